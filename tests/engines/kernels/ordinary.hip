// One kernel for each kind of thing that clang emits from ordinary code.
#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL positions(int* out) {
  const int group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int* own = out + 6 * (group * blockDim.x * blockDim.y * blockDim.z + thread);
  own[0] = blockIdx.z, own[1] = blockIdx.y, own[2] = blockIdx.x;
  own[3] = threadIdx.z, own[4] = threadIdx.y, own[5] = threadIdx.x;
}

KERNEL collatz(const unsigned* start, int* steps, int n) {
  if (INDEX >= n) return;
  int count = 0;
  for (unsigned long long x = start[INDEX]; x != 1; ++count) x = x % 2 ? 3 * x + 1 : x / 2;
  steps[INDEX] = count;
}

KERNEL divide(const long long* a, const long long* b, long long* wide, int* narrow) {
  wide[INDEX] = a[INDEX] / b[INDEX];
  narrow[INDEX] = int(a[INDEX]) % (int(b[INDEX]) | 1);
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int square(int n) { return n * n; }
__device__ int (*functions[])(int) = {fibonacci, square};

KERNEL calls(const int* in, int* out) { out[INDEX] = functions[INDEX % 2](in[INDEX]); }

KERNEL indexed_registers(const float* in, float* out, int read, int written) {
  using Row = float __attribute__((ext_vector_type(32)));
  Row row = reinterpret_cast<const Row*>(in)[INDEX];
  row[written] = row[read] + 1;
  reinterpret_cast<Row*>(out)[INDEX] = row;
}

KERNEL private_sort(int* values, int n) {
  int own[64];
  for (int i = 0; i < n; ++i) {
    int place = i;
    const int value = values[INDEX * n + i];
    for (; place > 0 && own[place - 1] > value; --place) own[place] = own[place - 1];
    own[place] = value;
  }
  for (int i = 0; i < n; ++i) values[INDEX * n + i] = own[i];
}

KERNEL block_sum(const int* in, int* sums) {
  extern __shared__ int partial[];
  partial[threadIdx.x] = in[INDEX];
  for (int half = blockDim.x / 2; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

KERNEL across_lanes(const int* in, int* sums, unsigned long long* odd, int* neighbours) {
  int sum = in[INDEX];
  for (int distance = 1; distance < warpSize; distance *= 2) sum += __shfl_xor(sum, distance);
  sums[INDEX] = sum;
  odd[INDEX] = __ballot(in[INDEX] & 1);
  constexpr int ROW_SHIFT_RIGHT_1 = 0x111;
  neighbours[INDEX] = __builtin_amdgcn_update_dpp(-1, in[INDEX], ROW_SHIFT_RIGHT_1, 15, 15, false);
}

KERNEL histogram(const unsigned char* in, unsigned* bins, float* total, int* largest) {
  __shared__ unsigned own_bins[256];
  own_bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&own_bins[in[INDEX]], 1u);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own_bins[threadIdx.x]);
  atomicAdd(total, float(in[INDEX] % 4));
  atomicMax(largest, in[INDEX] * int(INDEX));
}

KERNEL buffer_copy(int* in, int* out, int valid_bytes) {
#ifdef __GFX9__
  constexpr int RAW = 0x00020000;
#else
  constexpr int RAW = 0x31004000;
#endif
  const auto source = __builtin_amdgcn_make_buffer_rsrc(in, 0, valid_bytes, RAW);
  out[INDEX] = __builtin_amdgcn_raw_buffer_load_b32(source, 4 * INDEX, 0, 0);
}

KERNEL unaligned_copy(const char* in, char* out) {
  struct __attribute__((packed)) Chunk { unsigned words[4]; };
  *reinterpret_cast<Chunk*>(out + 17 * INDEX) = *reinterpret_cast<const Chunk*>(in + 19 * INDEX);
}

// Each workgroup waits for the next one, so the first finishes last.
KERNEL relay(int* batons) {
  if (threadIdx.x) return;
  int baton = 0;
  if (blockIdx.x + 1 < gridDim.x)
    while (!(baton = __hip_atomic_load(&batons[blockIdx.x + 1], __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT))) {}
  __hip_atomic_store(&batons[blockIdx.x], baton + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

// The first wave waits for the last, with no barrier.
KERNEL spin_on_lds(int* out) {
  __shared__ volatile int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    while (!flag) {}
    *out = flag;
  }
  __builtin_amdgcn_wave_barrier();
  if (threadIdx.x == blockDim.x - 1) flag = 7;
}
