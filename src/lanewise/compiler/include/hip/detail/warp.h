// Votes, matches and shuffles among the active lanes of a wave.
#pragma once

#include <hip/detail/indices.h>

// Programs shuffle a variable that only the source lane has set. Without this, that is undefined behaviour.
#define __lanewise_maybe_unset __attribute__((maybe_undef))

__lanewise_device unsigned long long __ballot(int predicate) { return __builtin_amdgcn_ballot_w64(predicate); }
__lanewise_device unsigned long long __ballot64(int predicate) { return __ballot(predicate); }
__lanewise_device unsigned long long __activemask() { return __ballot(1); }
__lanewise_device int __any(int predicate) { return __ballot(predicate) != 0; }
__lanewise_device int __all(int predicate) { return __ballot(!predicate) == 0; }

__lanewise_device __UINT64_TYPE__ __lanemask_eq() { return 1ull << __lane_id(); }
__lanewise_device __UINT64_TYPE__ __lanemask_lt() { return __activemask() & (__lanemask_eq() - 1); }
__lanewise_device __UINT64_TYPE__ __lanemask_gt() { return __activemask() & ~1ull << __lane_id(); }
__lanewise_device unsigned __mbcnt_lo(unsigned mask, unsigned base) { return __builtin_amdgcn_mbcnt_lo(mask, base); }
__lanewise_device unsigned __mbcnt_hi(unsigned mask, unsigned base) { return __builtin_amdgcn_mbcnt_hi(mask, base); }

namespace __lanewise {

template <class T>
__lanewise_device T read_lane(__lanewise_maybe_unset T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __builtin_amdgcn_ds_bpermute(lane << 2, word);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

}  // namespace __lanewise

// `width` splits the wave into groups. A lane whose source is past its group keeps its own value.
template <class T>
__lanewise_device T __shfl(__lanewise_maybe_unset T value, int source, int width = warpSize) {
  return __lanewise::read_lane(value, (__lane_id() & ~(width - 1)) + (source & (width - 1)));
}

template <class T>
__lanewise_device T __shfl_up(__lanewise_maybe_unset T value, unsigned delta, int width = warpSize) {
  unsigned lane = __lane_id();
  return __lanewise::read_lane(value, (lane & (width - 1)) < delta ? lane : lane - delta);
}

template <class T>
__lanewise_device T __shfl_down(__lanewise_maybe_unset T value, unsigned delta, int width = warpSize) {
  unsigned lane = __lane_id();
  return __lanewise::read_lane(value, delta >= width - (lane & (width - 1)) ? lane : lane + delta);
}

template <class T>
__lanewise_device T __shfl_xor(__lanewise_maybe_unset T value, int mask, int width = warpSize) {
  int lane = __lane_id();
  return __lanewise::read_lane(value, (lane ^ mask) > (lane | (width - 1)) ? lane : lane ^ mask);
}

// The lanes that hold the same value. All lanes make every round, so none is left out of a ballot.
template <class T>
__lanewise_device unsigned long long __match_any(T value) {
  unsigned long long peers = 0;
  for (unsigned long long left = __activemask(); left;) {
    unsigned leader = __builtin_ctzll(left);
    bool same = (__lanewise::read_lane(value, leader) == value) | (__lane_id() == leader);  // NaN matches itself.
    unsigned long long found = __ballot(same);
    if (same) peers = found;
    left &= ~found;
  }
  return peers;
}

template <class T>
__lanewise_device unsigned long long __match_all(T value, int* all_same) {
  unsigned long long active = __activemask();
  *all_same = __all(__lanewise::read_lane(value, __builtin_ctzll(active)) == value);
  return *all_same ? active : 0;
}

#define __lanewise_permutes(T, suffix)                                                                     \
  __lanewise_device T __hip_ds_bpermute##suffix(int byte_index, T value) {                                 \
    return __builtin_bit_cast(T, __builtin_amdgcn_ds_bpermute(byte_index, __builtin_bit_cast(int, value))); \
  }                                                                                                        \
  __lanewise_device T __hip_ds_permute##suffix(int byte_index, T value) {                                  \
    return __builtin_bit_cast(T, __builtin_amdgcn_ds_permute(byte_index, __builtin_bit_cast(int, value))); \
  }                                                                                                        \
  template <int pattern>                                                                                   \
  __lanewise_device T __hip_ds_swizzle##suffix##_N(T value) {                                              \
    return __builtin_bit_cast(T, __builtin_amdgcn_ds_swizzle(__builtin_bit_cast(int, value), pattern));    \
  }
__lanewise_permutes(unsigned, )
__lanewise_permutes(float, f)

#define __hip_ds_swizzle(value, pattern) __hip_ds_swizzle_N<(pattern)>(value)
#define __hip_ds_swizzlef(value, pattern) __hip_ds_swizzlef_N<(pattern)>(value)
#define __hip_move_dpp(value, control, rows, banks, bound) \
  __builtin_amdgcn_mov_dpp(static_cast<int>(value), (control), (rows), (banks), (bound))
