// float4 and its kin. Two and four elements are aligned to their whole size; three are not padded.
#pragma once

#include <hip/detail/qualifiers.h>

#ifdef __cplusplus

template <class T, unsigned rank> struct HIP_vector_type;

#define __lanewise_vector_members(rank)                                                              \
  typedef T value_type;                                                                              \
  HIP_vector_type() = default;                                                                       \
  template <class U>                                                                                 \
  __lanewise_anywhere explicit HIP_vector_type(const HIP_vector_type<U, rank>& other) {              \
    for (unsigned i = 0; i < rank; ++i) (*this)[i] = static_cast<T>(other[i]);                       \
  }                                                                                                  \
  __lanewise_anywhere T& operator[](__SIZE_TYPE__ i) { return reinterpret_cast<T*>(this)[i]; }       \
  __lanewise_anywhere const T& operator[](__SIZE_TYPE__ i) const { return reinterpret_cast<const T*>(this)[i]; }

// The constructors are templates because HIP allows narrowing in braces, as in `float2{i, j}`.
#define __lanewise_element(U) class U = T, class = decltype(static_cast<T>(*static_cast<U*>(nullptr)))

template <class T>
struct HIP_vector_type<T, 1> {
  T x;
  __lanewise_vector_members(1)
  template <__lanewise_element(X)>
  __lanewise_anywhere constexpr HIP_vector_type(X x) : x(static_cast<T>(x)) {}
};

template <class T>
struct alignas(2 * sizeof(T)) HIP_vector_type<T, 2> {
  T x, y;
  __lanewise_vector_members(2)
  template <__lanewise_element(X)>
  __lanewise_anywhere constexpr explicit HIP_vector_type(X all) : HIP_vector_type(all, all) {}
  template <__lanewise_element(X), class Y = T>
  __lanewise_anywhere constexpr HIP_vector_type(X x, Y y) : x(static_cast<T>(x)), y(static_cast<T>(y)) {}
};

template <class T>
struct HIP_vector_type<T, 3> {
  T x, y, z;
  __lanewise_vector_members(3)
  template <__lanewise_element(X)>
  __lanewise_anywhere constexpr explicit HIP_vector_type(X all) : HIP_vector_type(all, all, all) {}
  template <__lanewise_element(X), class Y = T, class Z = T>
  __lanewise_anywhere constexpr HIP_vector_type(X x, Y y, Z z)
      : x(static_cast<T>(x)), y(static_cast<T>(y)), z(static_cast<T>(z)) {}
};

template <class T>
struct alignas(4 * sizeof(T)) HIP_vector_type<T, 4> {
  T x, y, z, w;
  __lanewise_vector_members(4)
  template <__lanewise_element(X)>
  __lanewise_anywhere constexpr explicit HIP_vector_type(X all) : HIP_vector_type(all, all, all, all) {}
  template <__lanewise_element(X), class Y = T, class Z = T, class W = T>
  __lanewise_anywhere constexpr HIP_vector_type(X x, Y y, Z z, W w)
      : x(static_cast<T>(x)), y(static_cast<T>(y)), z(static_cast<T>(z)), w(static_cast<T>(w)) {}
};

#include <hip/detail/vector_operators.h>

// As templates, the make_ functions instantiate only the vectors that a program uses.
#define __lanewise_vector(name, T, rank, parameters, ...)                                    \
  typedef HIP_vector_type<T, rank> name##rank;                                               \
  template <class Vector = name##rank>                                                       \
  __lanewise_anywhere constexpr Vector make_##name##rank parameters { return {__VA_ARGS__}; }

#else

#define __lanewise_vector(name, T, rank, parameters, ...)                                                \
  typedef struct __attribute__((aligned((rank == 3 ? 1 : rank) * sizeof(T)))) { T __VA_ARGS__; } name##rank; \
  static inline name##rank make_##name##rank parameters { name##rank vector = {__VA_ARGS__}; return vector; }

#endif

#define __lanewise_vectors(name, T)                        \
  __lanewise_vector(name, T, 1, (T x), x)                  \
  __lanewise_vector(name, T, 2, (T x, T y), x, y)          \
  __lanewise_vector(name, T, 3, (T x, T y, T z), x, y, z)  \
  __lanewise_vector(name, T, 4, (T x, T y, T z, T w), x, y, z, w)

__lanewise_vectors(char, char)
__lanewise_vectors(uchar, unsigned char)
__lanewise_vectors(short, short)
__lanewise_vectors(ushort, unsigned short)
__lanewise_vectors(int, int)
__lanewise_vectors(uint, unsigned)
__lanewise_vectors(long, long)
__lanewise_vectors(ulong, unsigned long)
__lanewise_vectors(longlong, long long)
__lanewise_vectors(ulonglong, unsigned long long)
__lanewise_vectors(float, float)
__lanewise_vectors(double, double)
