#include "twins.h"

TWINS(some_lanes_skip) {
  if (FIXED || T % 32 < 16) __syncthreads();  // some_lanes_skip
  out[T] = data[T];
}

TWINS(some_waves_skip) {
  if (FIXED || T < 64) __syncthreads();  // some_waves_skip
  out[T] = data[T];
}

TWINS(first_waves_skip) {
  if (FIXED || T >= 64) __syncthreads();  // first_waves_skip
  out[T] = data[T];
}

TWINS(two_barriers) {
  if (FIXED || T < 64) {
    out[T] = 1;
    __syncthreads();  // two_barriers
    out[T + 256] = data[T];
  } else {
    data[T] = 2;
    __syncthreads();  // two_barriers
    data[T + 512] = 3;
  }
}

TWINS(uneven_loop) {
  const int count = opaque(FIXED ? 256 : 192);
  for (int i = T; i < count; i += 128) {
    out[i] = data[i];
    __syncthreads();  // uneven_loop
  }
}

SOUND(early_return) {
  const int value = data[T];
  if (T >= 40) return;
  out[T] = value;
  __syncthreads();
  out[T + 128] = value;
}

// Half of the waves run one barrier ahead of the others, as in a ping-pong GEMM.
SOUND(staggered) {
  const bool is_late = __builtin_amdgcn_readfirstlane(T) >= 64;
  if (is_late) __builtin_amdgcn_s_barrier();
  for (int i = 0; i < 3; ++i) {
    out[128 * i + T] = i;
    __builtin_amdgcn_s_barrier();
  }
  if (!is_late) __builtin_amdgcn_s_barrier();
  out[512 + T] = 1;
}
