// __half and __half2, over the compiler's _Float16.
#pragma once

#include <hip/detail/traits.h>

typedef _Float16 _Float16_2 __attribute__((ext_vector_type(2)));

struct __half_raw {
  union {
    _Float16 data;
    unsigned short x;
  };
};

struct __half2_raw {
  union {
    struct {
      __half_raw x, y;
    };
    _Float16_2 data;
  };
};

#define __lanewise_half_operator(T, op)                                                    \
  __lanewise_anywhere T& operator op##=(const T& other) { return data op##= other.data, *this; } \
  friend __lanewise_anywhere T operator op(const T& a, const T& b) { return T(a) op##= b; }
#define __lanewise_half_step(T, op)                                                 \
  __lanewise_anywhere T& operator op##op() { return data op##= _Float16(1), *this; } \
  __lanewise_anywhere T operator op##op(int) {                                      \
    T before = *this;                                                               \
    op##op *this;                                                                   \
    return before;                                                                  \
  }
// HIP derives four comparisons from == and <, so <= and >= are true of NaN.
#define __lanewise_half_operators(T)                                                       \
  __lanewise_half_operator(T, +) __lanewise_half_operator(T, -)                            \
  __lanewise_half_operator(T, *) __lanewise_half_operator(T, /)                            \
  __lanewise_half_step(T, +) __lanewise_half_step(T, -)                                    \
  __lanewise_anywhere T operator+() const { return *this; }                                \
  __lanewise_anywhere T operator-() const {                                                \
    T negated;                                                                             \
    negated.data = -data;                                                                  \
    return negated;                                                                        \
  }                                                                                        \
  friend __lanewise_anywhere bool operator!=(const T& a, const T& b) { return !(a == b); } \
  friend __lanewise_anywhere bool operator>(const T& a, const T& b) { return b < a; }      \
  friend __lanewise_anywhere bool operator<=(const T& a, const T& b) { return !(b < a); }  \
  friend __lanewise_anywhere bool operator>=(const T& a, const T& b) { return !(a < b); }

struct __half {
  __half() = default;
  __lanewise_anywhere constexpr __half(const __half_raw& raw) : __x(raw.x) {}
  __lanewise_anywhere operator __half_raw() const { return {{data}}; }
  __lanewise_anywhere operator __half_raw() const volatile { return {{data}}; }
  __lanewise_anywhere __half& operator=(const __half_raw& raw) { return data = raw.data, *this; }
  __lanewise_anywhere volatile __half& operator=(const __half_raw& raw) volatile {
    data = raw.data;
    return *this;
  }
  __lanewise_anywhere _Float16 __value() const { return data; }

#ifndef __HIP_NO_HALF_CONVERSIONS__
  __lanewise_anywhere __half(_Float16 value) : data(value) {}
  template <class T, __lanewise::if_number<T> = 0>
  __lanewise_anywhere __half(T value) : data(static_cast<_Float16>(value)) {}
  template <class T, __lanewise::if_number<T> = 0>
  __lanewise_anywhere __half& operator=(T value) { return data = static_cast<_Float16>(value), *this; }
  template <class T, __lanewise::if_number<T> = 0>
  __lanewise_anywhere operator T() const { return data; }
#endif

#ifndef __HIP_NO_HALF_OPERATORS__
  friend __lanewise_anywhere bool operator==(const __half& a, const __half& b) { return a.data == b.data; }
  friend __lanewise_anywhere bool operator<(const __half& a, const __half& b) { return a.data < b.data; }
  __lanewise_half_operators(__half)
#endif

 protected:
  union {
    _Float16 data;
    unsigned short __x;
  };
};

struct __half2 {
  union {
    struct {
      __half x, y;
    };
    _Float16_2 data;
  };

  __half2() = default;
  __lanewise_anywhere __half2(const __half2_raw& raw) : data(raw.data) {}
  __lanewise_anywhere __half2(_Float16_2 both) : data(both) {}
  __lanewise_anywhere constexpr __half2(const __half& low, const __half& high) : x(low), y(high) {}
  __lanewise_anywhere __half2& operator=(const __half2_raw& raw) { return data = raw.data, *this; }
  __lanewise_anywhere operator _Float16_2() const { return data; }
  __lanewise_anywhere operator __half2_raw() const { return __builtin_bit_cast(__half2_raw, data); }

#ifndef __HIP_NO_HALF_OPERATORS__
  friend __lanewise_anywhere bool operator==(const __half2& a, const __half2& b) {
    return a.data.x == b.data.x && a.data.y == b.data.y;
  }
  friend __lanewise_anywhere bool operator<(const __half2& a, const __half2& b) {
    return a.data.x < b.data.x && a.data.y < b.data.y;
  }
  __lanewise_half_operators(__half2)
#endif
};

namespace __lanewise {
__lanewise_anywhere __half to_half(_Float16 value) { return __half_raw{{value}}; }
}  // namespace __lanewise

__lanewise_anywhere __half __float2half(float x) { return __lanewise::to_half(x); }
__lanewise_anywhere float __half2float(__half x) { return x.__value(); }
