// The two 6-bit formats, a byte for each value. As in HIP, every rounding mode means nearest even.
#pragma once

#include <hip/hip_fp8.h>

typedef unsigned char __hip_fp6_storage_t;
typedef unsigned short __hip_fp6x2_storage_t;
typedef unsigned __hip_fp6x4_storage_t;

enum __hip_fp6_interpretation_t { __HIP_E3M2 = 0, __HIP_E2M3 = 1 };

namespace __lanewise {

struct Fp6 {
  static constexpr unsigned stride = 8;
  typedef Format<3, 2, 3, Specials::none> E3M2;
  typedef Format<2, 3, 1, Specials::none> E2M3;

  bool e2m3;

  __lanewise_anywhere Fp6(__hip_fp6_interpretation_t format) : e2m3(format == __HIP_E2M3) {}
  __lanewise_anywhere unsigned encode(float x) const { return e2m3 ? E2M3::encode(x) : E3M2::encode(x); }
  __lanewise_anywhere float decode(unsigned code) const { return e2m3 ? E2M3::decode(code) : E3M2::decode(code); }
};

template <__hip_fp6_interpretation_t format>
struct Fp6As : Fp6 {
  __lanewise_anywhere Fp6As() : Fp6(format) {}
};

}  // namespace __lanewise

__lanewise_narrowings(fp6, __lanewise::Fp6(format), __hip_fp6_interpretation_t format, hipRoundMode)
__lanewise_widenings(fp6, __lanewise::Fp6)

// The two orders are ROCm's.
__lanewise_microscaling_classes(fp6, e2m3, __lanewise::Fp6As<__HIP_E2M3>, low, high)
__lanewise_microscaling_classes(fp6, e3m2, __lanewise::Fp6As<__HIP_E3M2>, high, low)
