// Atomic operations. Each is relaxed, has device scope, and returns the old value.
#pragma once

#include <hip/detail/qualifiers.h>

#define __lanewise_atomic(T, name, operation)                                                  \
  __lanewise_device T name(T* address, T value) {                                              \
    return __hip_atomic_##operation(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
  }

#define __lanewise_number_atomics(T)                                                          \
  __lanewise_atomic(T, atomicAdd, fetch_add) __lanewise_atomic(T, atomicExch, exchange)       \
  __lanewise_atomic(T, atomicMin, fetch_min) __lanewise_atomic(T, atomicMax, fetch_max)       \
  __lanewise_device T atomicSub(T* address, T value) { return atomicAdd(address, -value); }   \
  __lanewise_device T atomicCAS(T* address, T expected, T value) {                            \
    __scoped_atomic_compare_exchange(address, &expected, &value, false, __ATOMIC_RELAXED,     \
                                     __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);                \
    return expected;                                                                          \
  }

#define __lanewise_integer_atomics(T)                                                 \
  __lanewise_number_atomics(T) __lanewise_atomic(T, atomicAnd, fetch_and)             \
  __lanewise_atomic(T, atomicOr, fetch_or) __lanewise_atomic(T, atomicXor, fetch_xor)

__lanewise_integer_atomics(int)
__lanewise_integer_atomics(unsigned)
__lanewise_integer_atomics(long)
__lanewise_integer_atomics(unsigned long)
__lanewise_integer_atomics(long long)
__lanewise_integer_atomics(unsigned long long)
__lanewise_number_atomics(float)
__lanewise_number_atomics(double)

__lanewise_device unsigned atomicInc(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
__lanewise_device unsigned atomicDec(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}
