// Host code that uses the types, for HIP's compiler and for a plain one. It prints the codes of its arguments.
#include <hip/hip_bfloat16.h>
#include <hip/hip_complex.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp4.h>
#include <hip/hip_fp6.h>
#include <hip/hip_runtime.h>

template <class T, size_t size, size_t alignment>
constexpr bool laid_out = sizeof(T) == size && alignof(T) == alignment && std::is_trivial<T>::value;

static_assert(laid_out<char3, 3, 1> && laid_out<short2, 4, 4> && laid_out<float3, 12, 4> && laid_out<int4, 16, 16>);
static_assert(laid_out<__half, 2, 2> && laid_out<__half2, 4, 4> && laid_out<__hip_bfloat162, 4, 4>);
static_assert(laid_out<hip_bfloat16, 2, 2> && laid_out<__hip_fp8x4_e4m3, 4, 4> && laid_out<__hip_fp4x2_e2m1, 1, 1>);
static_assert(make_float2(1, 2).y == 2);

int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    float x = (make_float2(0, strtof(words[i], nullptr)) * 1).y;
    printf("%u %u %u %u %u\n", __half_as_ushort(__float2half(x)), __bfloat16_as_ushort(x), __hip_fp8_e4m3_fnuz(x).__x,
           __hip_fp6_e3m2(x).__x, __hip_fp4_e2m1(__half2float(__hip_cvt_fp4_to_halfraw(i, __HIP_E2M1))).__x);
  }
}
