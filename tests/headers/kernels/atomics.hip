// Each kernel applies every atomic of one type to a cell of its own, with one value from each thread.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

template <class T>
__device__ void on_numbers(T* cells, T value) {
  atomicAdd(cells, value), atomicSub(cells + 1, value), atomicMin(cells + 2, value), atomicMax(cells + 3, value);
  atomicAdd_system(cells + 4, atomicExch_system(cells + 5, value));
  for (T seen = 0, expected = 1; seen != expected;) {
    expected = seen;
    seen = atomicCAS(cells + 6, expected, expected + value);
  }
}

template <class T>
__device__ void on_integers(T* cells, T value) {
  on_numbers(cells, value);
  atomicAnd(cells + 7, value | 0x55), atomicOr(cells + 8, value & 0x55), atomicXor_system(cells + 9, value);
}

template <class T>
__device__ void on_floats(T* cells, T value) {
  on_numbers(cells, value);
  unsafeAtomicAdd(cells + 7, value), safeAtomicAdd(cells + 7, value);
  unsafeAtomicMin(cells + 8, value), safeAtomicMax(cells + 9, value);
}

#define KERNEL(name, T, apply) \
  extern "C" __global__ void name(T* cells, const T* values) { apply(cells, values[blockIdx.x * blockDim.x + threadIdx.x]); }
KERNEL(int32, int, on_integers)
KERNEL(uint64, unsigned long long, on_integers)
KERNEL(float32, float, on_floats)
KERNEL(float64, double, on_floats)

extern "C" __global__ void wrapping(unsigned* cells) { atomicInc(cells, 9), atomicDec(cells + 1, 9); }

extern "C" __global__ void sixteen_bits(void* halves, void* bfloats) {
  unsafeAtomicAdd(static_cast<__half2*>(halves), __half2(1, 2));
  unsafeAtomicAdd(static_cast<__half*>(halves) + 3, __half(3));
  unsafeAtomicAdd(static_cast<__hip_bfloat162*>(bfloats), __hip_bfloat162(1, 2));
  unsafeAtomicAdd(static_cast<__hip_bfloat16*>(bfloats) + 3, __hip_bfloat16(4));
}
