// The warp functions that take a mask of the lanes that call them.
#pragma once

#include <hip/detail/traits.h>
#include <hip/detail/warp.h>

namespace __lanewise {

// As in ROCm, a mask that is not exactly the lanes that pass it stops the kernel, unless NDEBUG is set.
template <class Mask>
__lanewise_device unsigned long long checked_mask(Mask given) {
  static_assert(is_integer<Mask>::value && sizeof(Mask) == 8,
                "HIP's lane masks are 64-bit integers on every target. Write ~0ull for all lanes.");
  unsigned long long mask = given & ~0ull >> (64 - warpSize);
#ifndef NDEBUG
  if (__any(mask != __activemask()) && __any(mask != __match_any(mask))) __builtin_trap();
#endif
  return mask;
}

// Each round, a lane takes in its successor's partial result and skips to that lane's successor.
template <class T, class Combine>
__lanewise_device T reduce_lanes(unsigned long long mask, T value, Combine combine) {
  int next = __builtin_ctzg(mask & ~1ull << __lane_id(), -1);
  for (int span = 1; span < warpSize; span *= 2) {
    T rest = read_lane(value, next < 0 ? __lane_id() : next);
    int after = read_lane(next, next < 0 ? __lane_id() : next);
    if (next >= 0) value = combine(value, rest);
    next = after;
  }
  return read_lane(value, __builtin_ctzll(mask));
}

}  // namespace __lanewise

__lanewise_device void __syncwarp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

template <class Mask>
__lanewise_device void __syncwarp(Mask mask) {
  __lanewise::checked_mask(mask);
  __syncwarp();
}

template <class Mask>
__lanewise_device unsigned long long __ballot_sync(Mask mask, int predicate) {
  return __lanewise::checked_mask(mask) & __ballot(predicate);
}
template <class Mask>
__lanewise_device int __any_sync(Mask mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
template <class Mask>
__lanewise_device int __all_sync(Mask mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }

template <class Mask, class T>
__lanewise_device unsigned long long __match_any_sync(Mask mask, T value) {
  return __lanewise::checked_mask(mask) & __match_any(value);
}

template <class Mask, class T>
__lanewise_device unsigned long long __match_all_sync(Mask mask, T value, int* all_same) {
  unsigned long long lanes = __lanewise::checked_mask(mask);
  *all_same = (__ballot(__lanewise::read_lane(value, __builtin_ctzll(lanes)) != value) & lanes) == 0;
  return *all_same ? lanes : 0;
}

#define __lanewise_shuffle_sync(name, Place)                                                                   \
  template <class Mask, class T>                                                                               \
  __lanewise_device T name##_sync(Mask mask, __lanewise_maybe_unset T value, Place place, int width = warpSize) { \
    __lanewise::checked_mask(mask);                                                                            \
    return name(value, place, width);                                                                          \
  }
__lanewise_shuffle_sync(__shfl, int)
__lanewise_shuffle_sync(__shfl_up, unsigned)
__lanewise_shuffle_sync(__shfl_down, unsigned)
__lanewise_shuffle_sync(__shfl_xor, int)

#define __lanewise_reduce_sync(name, result)                                                                    \
  template <class Mask, class T>                                                                                \
  __lanewise_device T __reduce_##name##_sync(Mask mask, T value) {                                              \
    return __lanewise::reduce_lanes(__lanewise::checked_mask(mask), value, [](T a, T b) -> T { return result; }); \
  }
__lanewise_reduce_sync(add, a + b)
__lanewise_reduce_sync(min, b < a || a != a ? b : a)
__lanewise_reduce_sync(max, a < b || a != a ? b : a)
__lanewise_reduce_sync(and, a & b)
__lanewise_reduce_sync(or, a | b)
__lanewise_reduce_sync(xor, a ^ b)
