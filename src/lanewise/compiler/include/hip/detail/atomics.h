// Atomic operations. Each is relaxed and returns the old value.
// The overloads are exactly ROCm's, because programs define the missing ones themselves.
#pragma once

#include <hip/detail/qualifiers.h>

// Some atomic loads and stores are encoded as plain ones. Inlined from here, their lines tell them apart.
#if defined(__HIP_DEVICE_COMPILE__) && defined(__OPTIMIZE__)
template <class T>
__lanewise_anywhere auto __lanewise_load(T* address, int order, int scope)
    -> decltype(__hip_atomic_load(address, order, scope)) {
  return __hip_atomic_load(address, order, scope);
}
template <class T>
__lanewise_anywhere void __lanewise_store(T* address, decltype(__lanewise_load(address, 0, 0)) value, int order,
                                          int scope) {
  __hip_atomic_store(address, value, order, scope);
}
#define __hip_atomic_load(...) __lanewise_load(__VA_ARGS__)
#define __hip_atomic_store(...) __lanewise_store(__VA_ARGS__)
#endif

#define __lanewise_in_both_scopes(define, T, name, ...) \
  define(T, name, AGENT, __VA_ARGS__) define(T, name##_system, SYSTEM, __VA_ARGS__)

#define __lanewise_update(T, name, scope, operation, sign)                                             \
  __lanewise_device T name(T* address, T value) {                                                      \
    return __hip_atomic_##operation(address, sign value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_##scope); \
  }
#define __lanewise_atomic(T, name, operation, sign) \
  __lanewise_in_both_scopes(__lanewise_update, T, name, operation, sign)

// Floats are compared by their bits.
#define __lanewise_swap_if_equal(T, name, scope, Bits)                                                      \
  __lanewise_device T name(T* address, T expected, T value) {                                               \
    Bits old = __builtin_bit_cast(Bits, expected);                                                          \
    __hip_atomic_compare_exchange_strong(reinterpret_cast<Bits*>(address), &old, __builtin_bit_cast(Bits, value), \
                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_##scope);   \
    return __builtin_bit_cast(T, old);                                                                      \
  }

#define __lanewise_extreme_atomics(T) \
  __lanewise_atomic(T, atomicMin, fetch_min, ) __lanewise_atomic(T, atomicMax, fetch_max, )
#define __lanewise_number_atomics(T, Bits)                                                     \
  __lanewise_atomic(T, atomicAdd, fetch_add, ) __lanewise_atomic(T, atomicSub, fetch_add, -)   \
  __lanewise_atomic(T, atomicExch, exchange, ) __lanewise_extreme_atomics(T)                   \
  __lanewise_in_both_scopes(__lanewise_swap_if_equal, T, atomicCAS, Bits)
#define __lanewise_integer_atomics(T)                                            \
  __lanewise_number_atomics(T, T) __lanewise_atomic(T, atomicAnd, fetch_and, )   \
  __lanewise_atomic(T, atomicOr, fetch_or, ) __lanewise_atomic(T, atomicXor, fetch_xor, )

__lanewise_integer_atomics(int)
__lanewise_integer_atomics(unsigned)
__lanewise_integer_atomics(unsigned long)
__lanewise_integer_atomics(unsigned long long)
__lanewise_number_atomics(float, unsigned)
__lanewise_number_atomics(double, unsigned long long)
__lanewise_extreme_atomics(long long)
__lanewise_in_both_scopes(__lanewise_swap_if_equal, unsigned short, atomicCAS, unsigned short)

__lanewise_device unsigned atomicInc(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
__lanewise_device unsigned atomicDec(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}

// An unsafe form lets the compiler pick an instruction that works only on the device's own memory.
#define __lanewise_unsafe [[clang::atomic(no_remote_memory, no_fine_grained_memory, ignore_denormal_mode)]]
#define __lanewise_safe [[clang::atomic(remote_memory, fine_grained_memory, no_ignore_denormal_mode)]]
#define __lanewise_float_atomic(T, safety, name, operation)                                              \
  __lanewise_device T safety##Atomic##name(T* address, T value) {                                        \
    __lanewise_##safety {                                                                                \
      return __hip_atomic_fetch_##operation(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); \
    }                                                                                                    \
  }
#define __lanewise_float_atomics(T, safety)                                                  \
  __lanewise_float_atomic(T, safety, Add, add) __lanewise_float_atomic(T, safety, Min, min)  \
  __lanewise_float_atomic(T, safety, Max, max)

__lanewise_float_atomics(float, safe) __lanewise_float_atomics(float, unsafe)
__lanewise_float_atomics(double, safe) __lanewise_float_atomics(double, unsafe)

__lanewise_device void atomicAddNoRet(float* address, float value) { unsafeAtomicAdd(address, value); }
