// The 4-bit format, with the first of two values in the low nibble. As in HIP, every rounding mode means nearest even.
#pragma once

#include <hip/hip_fp8.h>

typedef unsigned char __hip_fp4_storage_t;
typedef unsigned char __hip_fp4x2_storage_t;
typedef unsigned short __hip_fp4x4_storage_t;

enum __hip_fp4_interpretation_t { __HIP_E2M1 = 0 };

namespace __lanewise {

struct Fp4 {
  static constexpr unsigned stride = 4;
  typedef Format<2, 1, 1, Specials::none> E2M1;

  __lanewise_anywhere Fp4(__hip_fp4_interpretation_t = __HIP_E2M1) {}
  __lanewise_anywhere unsigned encode(float x) const { return E2M1::encode(x); }
  __lanewise_anywhere float decode(unsigned code) const { return E2M1::decode(code); }
};

}  // namespace __lanewise

__lanewise_narrowings(fp4, __lanewise::Fp4(format), __hip_fp4_interpretation_t format, hipRoundMode)
__lanewise_widenings(fp4, __lanewise::Fp4)
__lanewise_microscaling_classes(fp4, e2m1, __lanewise::Fp4, low, high)
