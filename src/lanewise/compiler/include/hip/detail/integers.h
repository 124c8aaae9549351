// Integer intrinsics: bit counts, bit fields, shifts and partial products.
#pragma once

#include <hip/detail/qualifiers.h>

__lanewise_device unsigned __popc(unsigned x) { return __builtin_popcount(x); }
__lanewise_device unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__lanewise_device int __clz(int x) { return __builtin_clzg(static_cast<unsigned>(x), 32); }
__lanewise_device int __clzll(long long x) { return __builtin_clzg(static_cast<unsigned long long>(x), 64); }
__lanewise_device unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__lanewise_device unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }

// One signature each, so that an argument of any integer type is unambiguous.
__lanewise_device int __ffs(unsigned x) { return __builtin_ctzg(x, -1) + 1; }
__lanewise_device int __ffsll(unsigned long long x) { return __builtin_ctzg(x, -1) + 1; }
__lanewise_device unsigned __lastbit_u32_u64(unsigned long long x) { return __builtin_ctzg(x, -1); }

// The place of the `offset`-th set bit, counting up from `base`, or down if negative. -1 if there is none.
__lanewise_device int __fns64(unsigned long long mask, unsigned base, int offset) {
  if (offset == 0) return mask >> base & 1 ? base : -1;
  unsigned long long ahead = offset > 0 ? mask >> base : __builtin_bitreverse64(mask << (63 - base));
  for (unsigned count = offset > 0 ? offset : 0u - offset; count > 1 && ahead; --count) ahead &= ahead - 1;
  if (!ahead) return -1;
  return offset > 0 ? base + __builtin_ctzll(ahead) : base - __builtin_ctzll(ahead);
}
__lanewise_device int __fns32(unsigned mask, unsigned base, int offset) { return __fns64(mask, base, offset); }
__lanewise_device int __fns(unsigned mask, unsigned base, int offset) { return __fns64(mask, base, offset); }

#define __lanewise_bit_fields(T, bits)                                                           \
  __lanewise_device T __bitextract_u##bits(T x, unsigned start, unsigned width) {                \
    return x >> start % bits & ((static_cast<T>(1) << width % bits) - 1);                                     \
  }                                                                                              \
  __lanewise_device T __bitinsert_u##bits(T x, T field, unsigned start, unsigned width) {        \
    T place = ((static_cast<T>(1) << width % bits) - 1) << start % bits;                                      \
    return (x & ~place) | (field << start % bits & place);                                       \
  }
__lanewise_bit_fields(__UINT32_TYPE__, 32)
__lanewise_bit_fields(__UINT64_TYPE__, 64)

// The shift wraps at 32, or with `c` stops there.
__lanewise_device unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __builtin_elementwise_fshl(high, low, shift);
}
__lanewise_device unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __builtin_elementwise_fshr(high, low, shift);
}
__lanewise_device unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_l(low, high, shift) : low;
}
__lanewise_device unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return shift < 32 ? __funnelshift_r(low, high, shift) : high;
}

// v_perm_b32 takes a byte of selector where this takes a nibble.
__lanewise_device unsigned __byte_perm(unsigned low, unsigned high, unsigned nibbles) {
  unsigned bytes = (nibbles & 0x7) | (nibbles & 0x70) << 4 | (nibbles & 0x700) << 8 | (nibbles & 0x7000) << 12;
  return __builtin_amdgcn_perm(high, low, bytes);
}

__lanewise_device int __hadd(int x, int y) { return (0ll + x + y) >> 1; }
__lanewise_device int __rhadd(int x, int y) { return (1ll + x + y) >> 1; }
__lanewise_device unsigned __uhadd(unsigned x, unsigned y) { return (0ull + x + y) >> 1; }
__lanewise_device unsigned __urhadd(unsigned x, unsigned y) { return (1ull + x + y) >> 1; }
__lanewise_device unsigned __sad(int x, int y, unsigned sum) { return x < y ? sum + y - x : sum + x - y; }
__lanewise_device unsigned __usad(unsigned x, unsigned y, unsigned sum) { return x < y ? sum + y - x : sum + x - y; }

__lanewise_device int __mul24(int x, int y) { return 1u * (int(1u * x << 8) >> 8) * (int(1u * y << 8) >> 8); }
__lanewise_device int __umul24(unsigned x, unsigned y) { return (x & 0xFFFFFF) * (y & 0xFFFFFF); }
__lanewise_device int __mulhi(int x, int y) { return 1ll * x * y >> 32; }
__lanewise_device unsigned __umulhi(unsigned x, unsigned y) { return 1ull * x * y >> 32; }
__lanewise_device long long __mul64hi(long long x, long long y) { return static_cast<__int128>(x) * y >> 64; }
__lanewise_device unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return static_cast<unsigned __int128>(x) * y >> 64;
}
