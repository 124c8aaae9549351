#include "twins.h"

TWINS(store_past_end) {
  out[COUNT - 128 + T + !FIXED] = T;  // store_past_end
}

TWINS(load_before_start) {
  out[T] = data[T - !FIXED];  // load_before_start
}

TWINS(one_byte_past_end) {
  if (T == 5) out[0] = reinterpret_cast<char*>(data)[opaque(4 * COUNT - FIXED)];  // one_byte_past_end
}

TWINS(vector_across_end) {
  const int4 four = *reinterpret_cast<int4*>(data + COUNT - 4 * T - 3 - FIXED);  // vector_across_end
  out[T] = four.x + four.y + four.z + four.w;
}

TWINS(atomic_past_end) {
  atomicAdd(&out[COUNT - T - FIXED], 1);  // atomic_past_end
}

TWINS(scalar_past_end) {
  out[T] = data[COUNT - FIXED];  // scalar_past_end
}

// The two loads become one.
TWINS(scalar_pair_across_end) {
  out[T] = data[COUNT - 1 - FIXED] + data[COUNT - FIXED];  // scalar_pair_across_end
}

TWINS(lds_past_end) {
  __shared__ int tile[128];
  tile[opaque(T + !FIXED)] = T;  // lds_past_end
  __syncthreads();
  out[T] = tile[T | 1];
}

TWINS(scratch_past_end) {
  volatile int own[40];
  for (int i = 0; i < 40; ++i) own[i] = i;
  out[T] = own[opaque(FIXED ? 39 : 48)];  // scratch_past_end
}

__device__ int counts[128], neighbour[128];

TWINS(variable_past_end) {
  counts[T + !FIXED] = T;  // variable_past_end
  if (data[0] < 0) neighbour[0] = 1;
}

// Padding lies between these.
alignas(64) __constant__ int primes[5] = {2, 3, 5, 7, 11}, evens[2] = {2, 4};

TWINS(constant_past_end) {
  out[T] = primes[opaque(5 - FIXED)] + evens[T % 2];  // constant_past_end
}

// The compiler keeps these among the variables, with no symbol.
SOUND(unnamed_constants) {
  const int squares[40] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121, 144, 169, 196, 225, 256, 289};
  out[T] = squares[T % 40] + "some text"[T % 10];
}

// With three elements, or one short, the compiler loads more than there is.
SOUND(widened_scalar_load) {
  const int* three = static_cast<const int*>(__builtin_assume_aligned(data, 16));
  using Three = int __attribute__((ext_vector_type(3)));
  const Three values = *reinterpret_cast<const Three*>(three);
  out[T] = values.x + values.y + values.z;
}

SOUND(widened_short_load) { out[T] = *static_cast<const short*>(__builtin_assume_aligned(data, 4)); }

#ifndef __gfx1250__
SOUND(range_checked_buffer) {
#ifdef __GFX9__
  const int format = 0x00020000;
#else
  const int format = 0x31004000;
#endif
  auto buffer = __builtin_amdgcn_make_buffer_rsrc(data, 0, 4 * COUNT, format);
  out[T] = __builtin_amdgcn_raw_buffer_load_b32(buffer, 4 * (COUNT - 64 + T), 0, 0);
}
#endif

SOUND(masked_by_lds_address) {
  __shared__ int tile[128];
  using Pointer = __attribute__((address_space(3))) int*;
  *(T < 100 ? Pointer(tile + T) : Pointer(size_t(opaque(0x7FFFFFFF)))) = T;
  __syncthreads();
  out[T] = tile[T % 100];
}

SOUND(copy) {
  out[T] = data[T];  // copy
}
