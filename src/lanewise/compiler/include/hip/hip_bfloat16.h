// hip_bfloat16, the older bfloat16 of ROCm's libraries. Without HIP it is only its bits, as in ROCm.
#pragma once

#ifndef __HIP__

typedef struct { unsigned short data; } hip_bfloat16;

#else

#include <hip/hip_runtime.h>
#ifndef __LANEWISE_DEVICE_ONLY__
#include <ostream>
#endif

struct hip_bfloat16 {
  unsigned short data;

  enum truncate_t { truncate };

  hip_bfloat16() = default;
  __lanewise_anywhere explicit hip_bfloat16(float value) : hip_bfloat16(value, truncate) {
    unsigned bits = __builtin_bit_cast(unsigned, value);
    if (bits << 1 < 0xFF000000) data = (bits + 0x7FFF + (data & 1)) >> 16;
  }
  // A NaN whose payload lies wholly in the lost bits must not become infinity.
  __lanewise_anywhere explicit hip_bfloat16(float value, truncate_t) {
    unsigned bits = __builtin_bit_cast(unsigned, value);
    data = bits >> 16 | (bits << 1 > 0xFF000000 && bits << 16);
  }
  __lanewise_anywhere hip_bfloat16& operator=(const float& value) { return *this = hip_bfloat16(value); }
  __lanewise_anywhere operator float() const { return __builtin_bit_cast(float, unsigned(data) << 16); }

  static __lanewise_anywhere hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
  static __lanewise_anywhere hip_bfloat16 round_to_bfloat16(float value, truncate_t) { return hip_bfloat16(value, truncate); }
};

#define __lanewise_old_bfloat16_operator(op)                                                                      \
  __lanewise_anywhere hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { return hip_bfloat16(float(a) op float(b)); } \
  __lanewise_anywhere hip_bfloat16& operator op##=(hip_bfloat16& a, hip_bfloat16 b) { return a = a op b; }
__lanewise_old_bfloat16_operator(+) __lanewise_old_bfloat16_operator(-)
__lanewise_old_bfloat16_operator(*) __lanewise_old_bfloat16_operator(/)

#define __lanewise_old_bfloat16_step(op)                                                              \
  __lanewise_anywhere hip_bfloat16& operator op##op(hip_bfloat16& a) { return a op##= hip_bfloat16(1.0f); } \
  __lanewise_anywhere hip_bfloat16 operator op##op(hip_bfloat16& a, int) {                            \
    hip_bfloat16 before = a;                                                                          \
    op##op a;                                                                                         \
    return before;                                                                                    \
  }
__lanewise_old_bfloat16_step(+) __lanewise_old_bfloat16_step(-)

__lanewise_anywhere hip_bfloat16 operator+(hip_bfloat16 a) { return a; }
__lanewise_anywhere hip_bfloat16 operator-(hip_bfloat16 a) { return a.data ^= 0x8000, a; }

// As with __half, <= and >= are true of NaN.
__lanewise_anywhere bool operator==(hip_bfloat16 a, hip_bfloat16 b) { return float(a) == float(b); }
__lanewise_anywhere bool operator!=(hip_bfloat16 a, hip_bfloat16 b) { return float(a) != float(b); }
__lanewise_anywhere bool operator<(hip_bfloat16 a, hip_bfloat16 b) { return float(a) < float(b); }
__lanewise_anywhere bool operator>(hip_bfloat16 a, hip_bfloat16 b) { return float(a) > float(b); }
__lanewise_anywhere bool operator<=(hip_bfloat16 a, hip_bfloat16 b) { return !(float(a) > float(b)); }
__lanewise_anywhere bool operator>=(hip_bfloat16 a, hip_bfloat16 b) { return !(float(a) < float(b)); }

namespace std {
__lanewise_anywhere constexpr bool iszero(hip_bfloat16 a) { return (a.data & 0x7FFF) == 0; }
__lanewise_anywhere constexpr bool isinf(hip_bfloat16 a) { return (a.data & 0x7FFF) == 0x7F80; }
__lanewise_anywhere constexpr bool isnan(hip_bfloat16 a) { return (a.data & 0x7FFF) > 0x7F80; }
}  // namespace std

#ifndef __LANEWISE_DEVICE_ONLY__
inline std::ostream& operator<<(std::ostream& stream, const hip_bfloat16& value) { return stream << float(value); }
#endif

#endif
