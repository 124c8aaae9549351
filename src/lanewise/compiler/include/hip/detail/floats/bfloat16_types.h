// __hip_bfloat16 and __hip_bfloat162. They hold bits, because few host compilers have the type.
#pragma once

#include <hip/detail/floats/codes.h>
#include <hip/hip_vector_types.h>

typedef struct { unsigned short x; } __hip_bfloat16_raw;
typedef struct alignas(4) { unsigned short x, y; } __hip_bfloat162_raw;

#ifdef __HIP__
typedef __bf16 __bf16_2 __attribute__((ext_vector_type(2)));
#endif

#define __lanewise_to_bfloat16(T, Exact) \
  __lanewise_anywhere __hip_bfloat16(T value) : __x(__round(static_cast<Exact>(value))) {}
#define __lanewise_from_bfloat16(T) \
  __lanewise_anywhere operator T() const { return static_cast<T>(__lanewise::bit_cast<float>(unsigned(__x) << 16)); }

struct __hip_bfloat16 {
  __hip_bfloat16() = default;
  __lanewise_anywhere constexpr __hip_bfloat16(const __hip_bfloat16_raw& raw) : __x(raw.x) {}
  __lanewise_anywhere operator __hip_bfloat16_raw() const { return {__x}; }
  __lanewise_anywhere operator __hip_bfloat16_raw() const volatile { return {__x}; }
  __lanewise_anywhere __hip_bfloat16& operator=(const __hip_bfloat16_raw& raw) { return __x = raw.x, *this; }
  __lanewise_anywhere volatile __hip_bfloat16& operator=(const __hip_bfloat16_raw& raw) volatile {
    __x = raw.x;
    return *this;
  }

  __lanewise_to_bfloat16(float, float) __lanewise_to_bfloat16(double, double)
  __lanewise_to_bfloat16(short, float) __lanewise_to_bfloat16(unsigned short, float)
  __lanewise_to_bfloat16(int, double) __lanewise_to_bfloat16(unsigned, double)

  __lanewise_from_bfloat16(float) __lanewise_from_bfloat16(bool) __lanewise_from_bfloat16(char)
  __lanewise_from_bfloat16(signed char) __lanewise_from_bfloat16(unsigned char)
  __lanewise_from_bfloat16(short) __lanewise_from_bfloat16(unsigned short)
  __lanewise_from_bfloat16(int) __lanewise_from_bfloat16(unsigned)
  __lanewise_from_bfloat16(long) __lanewise_from_bfloat16(unsigned long)
  __lanewise_from_bfloat16(long long) __lanewise_from_bfloat16(unsigned long long)

#ifdef __HIP__
  __lanewise_anywhere __hip_bfloat16(__bf16 value) : __x(__builtin_bit_cast(unsigned short, value)) {}
  __lanewise_anywhere operator __bf16() const { return __builtin_bit_cast(__bf16, __x); }
#endif

 protected:
  unsigned short __x;

 private:
  static __lanewise_anywhere unsigned short __round(double value) { return __lanewise::BF16::encode(value); }
  static __lanewise_anywhere unsigned short __round(float value) {
#ifdef __HIP_DEVICE_COMPILE__
    return __builtin_bit_cast(unsigned short, static_cast<__bf16>(value));
#else
    return __lanewise::BF16::encode(value);
#endif
  }
};

struct alignas(4) __hip_bfloat162 {
  __hip_bfloat16 x, y;

  __hip_bfloat162() = default;
  __lanewise_anywhere constexpr __hip_bfloat162(const __hip_bfloat16& low, const __hip_bfloat16& high) : x(low), y(high) {}
  __lanewise_anywhere constexpr __hip_bfloat162(const __hip_bfloat162_raw& raw)
      : x(__hip_bfloat16_raw{raw.x}), y(__hip_bfloat16_raw{raw.y}) {}
  __lanewise_anywhere operator __hip_bfloat162_raw() const { return __lanewise::bit_cast<__hip_bfloat162_raw>(*this); }
  __lanewise_anywhere operator float2() const { return float2(x, y); }

#ifdef __HIP__
  __lanewise_anywhere __hip_bfloat162(__bf16_2 both) { *this = __lanewise::bit_cast<__hip_bfloat162>(both); }
  __lanewise_anywhere operator __bf16_2() const { return __lanewise::bit_cast<__bf16_2>(*this); }
#endif
};
