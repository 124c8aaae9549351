// Correct kernels as people write them, for 4 workgroups of 256 threads.
// `in` holds numbers below 1000, `out` is new memory, and `zeros` is cleared. Each has 4096 elements.
#include <hip/hip_runtime.h>

#define KERNEL(name) extern "C" __global__ void name(const int* in, int* out, int* zeros, int count)
#define T int(threadIdx.x)
#define GROUP int(blockIdx.x)
#define OWN (GROUP * 256 + T)

// Only the turn before leaves a write for the barrier's fence to wait for.
KERNEL(odd_even_sort) {
  __shared__ int keys[256];
  keys[T] = in[OWN];
  __syncthreads();
  for (int turn = 0; turn < count / 100; ++turn) {
    __syncthreads();
    const int left = 2 * T + (turn & 1);
    if (left < 255 && keys[left] > keys[left + 1]) {
      const int larger = keys[left];
      keys[left] = keys[left + 1];
      keys[left + 1] = larger;
    }
  }
  __syncthreads();
  out[OWN] = keys[T];
}

KERNEL(sum_that_ends_in_one_wave) {
  __shared__ int partial[256];
  partial[T] = OWN < count ? in[OWN] : 0;
  __syncthreads();
  for (int half = blockDim.x / 2; half > 32; half /= 2) {
    if (T < half) partial[T] += partial[T + half];
    __syncthreads();
  }
  volatile int* seen = partial;
  for (int half = 32; T < 32 && half > 0; half /= 2) seen[T] += seen[T + half];
  if (T == 0) out[GROUP] = partial[0];
}

KERNEL(compaction) {
  __shared__ int kept, start, queue[256];
  if (T == 0) kept = 0;
  __syncthreads();
  if (in[OWN] & 1) queue[atomicAdd(&kept, 1)] = in[OWN];
  __syncthreads();
  if (T == 0) start = atomicAdd(zeros, kept);
  __syncthreads();
  if (T < kept) out[start + T] = queue[T];
}

KERNEL(chain_of_volatile_flags) {
  volatile int* done = zeros;
  while (T == 0 && GROUP > 0 && !done[GROUP - 1]) {}
  __syncthreads();
  __threadfence();
  out[OWN] = in[OWN] + (GROUP ? out[OWN - 256] : 0);
  __threadfence();
  __syncthreads();
  if (T == 0) done[GROUP] = 1;
}

KERNEL(volatile_flag_in_lds) {
  __shared__ volatile int ready;
  __shared__ int parcel[32];
  if (T == 0) ready = 0;
  __syncthreads();
  if (T < 32) {
    parcel[T] = in[OWN];
    __threadfence_block();
    if (T == 0) ready = 1;
  } else if (T >= 128) {
    while (!ready) {}
    __threadfence_block();
    out[OWN] = parcel[T % 32];
  }
}

KERNEL(float_maximum) {
  int old = *zeros, assumed;
  do {
    assumed = old;
    old = atomicCAS(zeros, assumed, __float_as_int(fmaxf(in[OWN], __int_as_float(assumed))));
  } while (assumed != old);
}

#ifdef __OPTIMIZE__
KERNEL(atomic_load_in_lds) {
  __shared__ int best;
  __hip_atomic_store(&best, -T, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  if (in[OWN] > __hip_atomic_load(&best, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP)) atomicMax(&best, in[OWN]);
  __syncthreads();
  out[OWN] = best;
}

KERNEL(last_atomic_store_wins) { __hip_atomic_store(zeros + T % 4, OWN, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); }
#endif
