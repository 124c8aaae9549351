// Votes and shuffles among the lanes of a wave.
#pragma once

#include <hip/detail/indices.h>

__lanewise_device unsigned long long __ballot(int predicate) { return __builtin_amdgcn_ballot_w64(predicate); }
__lanewise_device unsigned long long __activemask() { return __ballot(1); }
__lanewise_device int __any(int predicate) { return __ballot(predicate) != 0; }
__lanewise_device int __all(int predicate) { return __ballot(!predicate) == 0; }

template <class T>
__lanewise_device T __lanewise_read_lane(T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute(lane << 2, word);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

// `width` splits the wave into groups. A lane whose source is past its group keeps its own value.
template <class T>
__lanewise_device T __shfl(T value, int source, int width = warpSize) {
  return __lanewise_read_lane(value, (__lane_id() & ~(width - 1)) + (source & (width - 1)));
}

template <class T>
__lanewise_device T __shfl_up(T value, unsigned delta, int width = warpSize) {
  unsigned lane = __lane_id();
  return __lanewise_read_lane(value, (lane & (width - 1)) < delta ? lane : lane - delta);
}

template <class T>
__lanewise_device T __shfl_down(T value, unsigned delta, int width = warpSize) {
  unsigned lane = __lane_id();
  return __lanewise_read_lane(value, delta >= width - (lane & (width - 1)) ? lane : lane + delta);
}

template <class T>
__lanewise_device T __shfl_xor(T value, int mask, int width = warpSize) {
  int lane = __lane_id();
  return __lanewise_read_lane(value, (lane ^ mask) > (lane | (width - 1)) ? lane : lane ^ mask);
}
