// __half and __half2 for a compiler without HIP. As in ROCm, they only hold and convert values.
#pragma once

#include <hip/detail/floats/codes.h>

struct __half_raw { unsigned short x; };
struct __half2_raw { unsigned short x, y; };

struct __half {
  __half() = default;
  constexpr __half(const __half_raw& raw) : __x(raw.x) {}
  operator __half_raw() const { return {__x}; }
#ifndef __HIP_NO_HALF_CONVERSIONS__
  template <class T, __lanewise::if_number<T> = 0>
  __half(T value) : __x(__lanewise::F16::encode(static_cast<double>(value))) {}
  operator float() const { return __lanewise::F16::decode(__x); }
#endif

 protected:
  unsigned short __x;
};

struct alignas(4) __half2 {
  __half x, y;

  __half2() = default;
  constexpr __half2(const __half& low, const __half& high) : x(low), y(high) {}
  constexpr __half2(const __half2_raw& raw) : x(__half_raw{raw.x}), y(__half_raw{raw.y}) {}
  operator __half2_raw() const { return {__half_raw(x).x, __half_raw(y).x}; }
};

inline __half __float2half(float x) { return __half_raw{static_cast<unsigned short>(__lanewise::F16::encode(x))}; }
inline float __half2float(__half x) { return __lanewise::F16::decode(__half_raw(x).x); }
