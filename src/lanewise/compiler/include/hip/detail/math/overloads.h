// What C++ adds to C's math: classification, mixed and integer arguments, abs, min and max.
#pragma once
#pragma clang system_header

#include <hip/detail/math/functions.h>

#define __lanewise_predicates(each, ...)                                                            \
  each(__VA_ARGS__, isfinite) each(__VA_ARGS__, isinf) each(__VA_ARGS__, isnan) each(__VA_ARGS__, isnormal) \
  each(__VA_ARGS__, signbit)
#define __lanewise_predicate(T, name) \
  __lanewise_device bool name(T __x) { return __builtin_##name(__x); }
__lanewise_predicates(__lanewise_predicate, float)
__lanewise_predicates(__lanewise_predicate, double)

// The numbers are those of FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL and FP_ZERO in <math.h>.
__lanewise_device int fpclassify(float __x) { return __builtin_fpclassify(0, 1, 4, 3, 2, __x); }
__lanewise_device int fpclassify(double __x) { return __builtin_fpclassify(0, 1, 4, 3, 2, __x); }

// Types that exist only where an overload applies.
template <bool, class> struct __lanewise_when {};
template <class _R> struct __lanewise_when<true, _R> { using type = _R; };
template <class _R, class _X> using __lanewise_if_integer = typename __lanewise_when<__is_integral(_X), _R>::type;
template <class _R, class... _X>
using __lanewise_if_numbers = typename __lanewise_when<(__is_arithmetic(_X) && ...), _R>::type;

#define __lanewise_of_integer(result, name) \
  template <class _X> __lanewise_device __lanewise_if_integer<result, _X> name(_X __x) { return name(double(__x)); }
__lanewise_standard_unary(__lanewise_of_integer, double)
__lanewise_exponentials(__lanewise_of_integer, double)
__lanewise_native_unary(__lanewise_of_integer, double)
__lanewise_predicates(__lanewise_of_integer, bool)
__lanewise_of_integer(int, fpclassify) __lanewise_of_integer(int, ilogb)
__lanewise_of_integer(long, lrint) __lanewise_of_integer(long long, llrint)
__lanewise_of_integer(long, lround) __lanewise_of_integer(long long, llround)

#define __lanewise_scaling_of_integer(name, second)                                     \
  template <class _X> __lanewise_device __lanewise_if_integer<double, _X> name(_X __x, second __n) { \
    return name(double(__x), __n);                                                      \
  }
__lanewise_scaling_of_integer(frexp, int*) __lanewise_scaling_of_integer(ldexp, int)
__lanewise_scaling_of_integer(scalbn, int) __lanewise_scaling_of_integer(scalbln, long)

// Arguments of one floating type match a plain function, which wins over these.
#define __lanewise_of_mixed(result, name)                                                \
  template <class _X, class _Y> __lanewise_device __lanewise_if_numbers<result, _X, _Y> name(_X __x, _Y __y) { \
    return name(double(__x), double(__y));                                               \
  }
__lanewise_standard_binary(__lanewise_of_mixed, double)
__lanewise_native_binary(__lanewise_of_mixed, double)

template <class _X, class _Y, class _Z>
__lanewise_device __lanewise_if_numbers<double, _X, _Y, _Z> fma(_X __x, _Y __y, _Z __z) {
  return fma(double(__x), double(__y), double(__z));
}
template <class _X, class _Y>
__lanewise_device __lanewise_if_numbers<double, _X, _Y> remquo(_X __x, _Y __y, int* __quotient) {
  return remquo(double(__x), double(__y), __quotient);
}

#define __lanewise_comparison(name)                                                      \
  template <class _X, class _Y> __lanewise_device __lanewise_if_numbers<bool, _X, _Y> name(_X __x, _Y __y) { \
    return __builtin_##name(double(__x), double(__y));                                   \
  }
__lanewise_comparison(isgreater) __lanewise_comparison(isgreaterequal) __lanewise_comparison(isunordered)
__lanewise_comparison(isless) __lanewise_comparison(islessequal) __lanewise_comparison(islessgreater)

__lanewise_device _Float16 fma(_Float16 __x, _Float16 __y, _Float16 __z) { return __builtin_fmaf16(__x, __y, __z); }
__lanewise_device float pow(float __x, int __n) { return powif(__x, __n); }
__lanewise_device double pow(double __x, int __n) { return powi(__x, __n); }

__lanewise_device int abs(int __x) { return __builtin_abs(__x); }
__lanewise_device long abs(long __x) { return labs(__x); }
__lanewise_device long long abs(long long __x) { return llabs(__x); }
__lanewise_device float abs(float __x) { return fabsf(__x); }
__lanewise_device double abs(double __x) { return fabs(__x); }

// HIP's set, which is smaller than CUDA's: integers of two different types meet as ints.
#define __lanewise_extreme(name, beats)                                                                   \
  template <class _X> __lanewise_device _X name(_X __x, _X __y) { return __x beats __y ? __x : __y; }     \
  __lanewise_device int name(int __x, int __y) { return __x beats __y ? __x : __y; }                      \
  __lanewise_device float name(float __x, float __y) { return f##name##f(__x, __y); }                     \
  __lanewise_device double name(double __x, double __y) { return f##name(__x, __y); }                     \
  __host__ inline int name(int __x, int __y) { return __x beats __y ? __x : __y; }
__lanewise_extreme(min, <) __lanewise_extreme(max, >)
