// About 5,000 instructions, all with their own constants, each of which runs once.
constexpr int ROUNDS = 570;

extern "C" __global__ void mix(const unsigned* in, unsigned* out) {
  unsigned a = in[threadIdx.x], b = 1;
#pragma unroll
  for (unsigned round = 0; round < ROUNDS; ++round) {
    a = (a ^ b >> (round % 31 + 1)) * (2 * round + 1001);
    b += max(a, in[64 * round + threadIdx.x]) + round;
  }
  out[threadIdx.x] = b;
}

extern "C" __global__ void increment(unsigned* counts) { ++counts[threadIdx.x]; }
