// Kernels to mutate. All take the same two arrays.
#define KERNEL extern "C" __global__ void

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int square(int n) { return n * n; }
__device__ int (*functions[])(int) = {fibonacci, square};
__device__ int counts[64];

namespace shapes {
using Length = float;
__device__ inline Length area(Length side) { return side * side + __shfl_xor(side, 1); }
}  // namespace shapes

KERNEL calls(int* in, int* out) { out[threadIdx.x] = functions[threadIdx.x % 2](in[threadIdx.x] % 5); }

KERNEL sums(int* in, int* out) {
  __shared__ float partial[128];
  partial[threadIdx.x] = shapes::area(in[threadIdx.x]);
  for (int half = blockDim.x / 2; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  atomicAdd(&counts[threadIdx.x % 64], 1);
  out[blockIdx.x] = partial[0];
}

KERNEL sorts(int* in, int* out) {
  int own[80];
  const int count = in[6] % 80;
  for (int i = 0; i < count; ++i) {
    int place = i;
    for (; place > 0 && own[place - 1] < in[i]; --place) own[place] = own[place - 1];
    own[place] = in[i];
  }
  out[threadIdx.x] = own[threadIdx.x % count];
}

// Room for any instructions, once the registers hold addresses and indices.
KERNEL room(int* in, int* out) {
  const int value = in[threadIdx.x];
  asm volatile(".rept 12\ns_nop 3\n.endr" ::"v"(value), "v"(out + threadIdx.x), "s"(in) : "memory");
  out[threadIdx.x] = value;
}
