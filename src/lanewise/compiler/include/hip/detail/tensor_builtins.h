// Clang 23 gave the tensor DMA builtins a fifth descriptor group, which gfx1250 ignores. Both forms are
// taken here. Overloads tell them apart, since a macro would miscount arguments that hold commas.
#pragma once

#include <hip/detail/qualifiers.h>

#ifdef __HIP__
typedef int __lanewise_group4 __attribute__((vector_size(16)));
typedef int __lanewise_group8 __attribute__((vector_size(32)));

// The cache policy is six bits of the instruction, so each value needs a call of its own.
#define __lanewise_policy(call, n) case n: return call(a, b, c, d, n);
#define __lanewise_4_policies(call, n) \
  __lanewise_policy(call, n) __lanewise_policy(call, n + 1) __lanewise_policy(call, n + 2) __lanewise_policy(call, n + 3)
#define __lanewise_16_policies(call, n)                             \
  __lanewise_4_policies(call, n) __lanewise_4_policies(call, n + 4) \
  __lanewise_4_policies(call, n + 8) __lanewise_4_policies(call, n + 12)
#define __lanewise_known_policy \
  __attribute__((enable_if(policy >= 0 && policy < 64, "the cache policy must be a constant from 0 to 63")))

#define __lanewise_both_forms(name, call)                                                                       \
  __lanewise_device void name##_by_policy(__lanewise_group4 a, __lanewise_group8 b, __lanewise_group4 c,        \
                                          __lanewise_group4 d, int policy) {                                    \
    switch (policy) {                                                                                           \
      __lanewise_16_policies(call, 0) __lanewise_16_policies(call, 16)                                          \
      __lanewise_16_policies(call, 32) __lanewise_16_policies(call, 48)                                         \
    }                                                                                                           \
  }                                                                                                             \
  __lanewise_device void name(__lanewise_group4 a, __lanewise_group8 b, __lanewise_group4 c,                    \
                              __lanewise_group4 d, int policy) __lanewise_known_policy {                        \
    name##_by_policy(a, b, c, d, policy);                                                                       \
  }                                                                                                             \
  __lanewise_device void name(__lanewise_group4 a, __lanewise_group8 b, __lanewise_group4 c,                    \
                              __lanewise_group4 d, __lanewise_group8, int policy) __lanewise_known_policy {     \
    name##_by_policy(a, b, c, d, policy);                                                                       \
  }

__lanewise_both_forms(__lanewise_tensor_load, __builtin_amdgcn_tensor_load_to_lds)
__lanewise_both_forms(__lanewise_tensor_store, __builtin_amdgcn_tensor_store_from_lds)
#define __builtin_amdgcn_tensor_load_to_lds(...) __lanewise_tensor_load(__VA_ARGS__)
#define __builtin_amdgcn_tensor_store_from_lds(...) __lanewise_tensor_store(__VA_ARGS__)
#endif
