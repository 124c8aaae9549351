// The few type traits that the headers need, since <type_traits> is slow to compile.
#pragma once

#include <hip/detail/qualifiers.h>

namespace __lanewise {

template <bool condition, class T = int> struct enable_if {};
template <class T> struct enable_if<true, T> { typedef T type; };

template <class T> struct is_integer { static constexpr bool value = false; };
template <class T> struct is_number : is_integer<T> {};

#define __lanewise_holds(trait, T) template <> struct trait<T> { static constexpr bool value = true; }
#define __lanewise_both_signs(T) __lanewise_holds(is_integer, signed T); __lanewise_holds(is_integer, unsigned T)
__lanewise_holds(is_integer, bool);
__lanewise_holds(is_integer, char);
__lanewise_both_signs(char);
__lanewise_both_signs(short);
__lanewise_both_signs(int);
__lanewise_both_signs(long);
__lanewise_both_signs(long long);
__lanewise_holds(is_number, float);
__lanewise_holds(is_number, double);
__lanewise_holds(is_number, long double);
#ifdef __HIP__
__lanewise_holds(is_number, _Float16);
#endif

template <class T> using if_integer = typename enable_if<is_integer<T>::value>::type;
template <class T> using if_number = typename enable_if<is_number<T>::value>::type;

template <class To, class From>
__lanewise_anywhere To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

}  // namespace __lanewise
