// What the random functions are made of. It compiles for the device and, as plain C++, for the host.
// Every helper is defined for all inputs, and no result depends on a NaN's bits or on a zero's sign in min or max.
using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using f16 = _Float16;
using f32 = float;
using f64 = double;

// `shared` is the same for all threads, so what depends on it alone becomes scalar code.
#define UNIFORM(n) shared[n]
#ifdef __HIP_DEVICE_COMPILE__
#define HELPER template <class T> static __device__
#define FUNCTION(name)                                                                              \
  static __device__ void one_##name(const u64* in, const u64* shared, u64* out);                    \
  extern "C" __global__ void name(const u64* in, const u64* __restrict__ shared, u64* out, int) {   \
    const int i = blockIdx.x * blockDim.x + threadIdx.x;                                            \
    one_##name(in + INPUTS * i, shared + INPUTS * blockIdx.x, out + OUTPUTS * i);                   \
  }                                                                                                 \
  static __device__ void one_##name(const u64* in, const u64* shared, u64* out)
#else
#define HELPER template <class T> static
#define FUNCTION(name)                                                                              \
  static void one_##name(const u64* in, const u64* shared, u64* out);                               \
  extern "C" void name(const u64* in, const u64* shared, u64* out, int count) {                     \
    for (int i = 0; i < count; ++i)                                                                 \
      one_##name(in + INPUTS * i, shared + INPUTS * (i / BLOCK), out + OUTPUTS * i);                \
  }                                                                                                 \
  static void one_##name(const u64* in, const u64* shared, u64* out)
#endif

#define BITS (8 * sizeof(T))
#define IS_FLOAT __is_floating_point(T)
#define UNSIGNED(x) static_cast<__make_unsigned(T)>(x)

// A float is now any bits, and now a number of moderate size.
HELPER T input(u64 word) {
  if constexpr (!IS_FLOAT) return T(word);
  else if (word >> 61 & 3) return T(f32(i16(word)) / 64);
  else if constexpr (sizeof(T) == 2) return __builtin_bit_cast(T, u16(word));
  else if constexpr (sizeof(T) == 4) return __builtin_bit_cast(T, u32(word));
  else return __builtin_bit_cast(T, word);
}

HELPER u64 bits(T x) {
  if constexpr (IS_FLOAT) return x != x ? 1 : __builtin_bit_cast(u64, f64(x));
  else return x;
}

// The host has no instruction that makes f16 from f64 or from a 64-bit integer, so those go through f32.
template <class To, class From>
#ifdef __HIP_DEVICE_COMPILE__
__device__
#endif
static To convert(From x) {
  if constexpr (__is_same(To, f16) && !__is_same(From, f16)) {
    volatile f32 single = f32(x);
    return f16(single);
  } else if constexpr (__is_floating_point(From) && !__is_floating_point(To)) {
    constexpr f64 limit = f64(1ull << (8 * sizeof(To) - 1)) * (__is_signed(To) ? 1 : 2);
    return f64(x) < limit && f64(x) > (__is_signed(To) ? -limit : -1) ? To(x) : To(7);
  } else {
    return To(x);
  }
}

HELPER T plus(T a, T b) { return T(u64(a) + u64(b)); }
HELPER T minus(T a, T b) { return T(u64(a) - u64(b)); }
HELPER T times(T a, T b) { return T(u64(a) * u64(b)); }
HELPER T quotient(T a, T b) { return b == 0 || b == T(-1) ? a : T(a / b); }
HELPER T modulo(T a, T b) { return b == 0 || b == T(-1) ? a : T(a % b); }
HELPER T shift_left(T a, T b) { return T(UNSIGNED(a) << (b & (BITS - 1))); }
HELPER T shift_right(T a, T b) { return T(a >> (b & (BITS - 1))); }
HELPER T rotate(T a, T b) { return T(shift_left(a, b) | UNSIGNED(a) >> (-u64(b) & (BITS - 1))); }
HELPER T high_product(T a, T b) {
  if constexpr (__is_signed(T)) return T(__int128(a) * b >> BITS);
  else return T(static_cast<unsigned __int128>(a) * b >> BITS);
}
HELPER T saturating_plus(T a, T b) { return __builtin_elementwise_add_sat(a, b); }
HELPER T saturating_minus(T a, T b) { return __builtin_elementwise_sub_sat(a, b); }
HELPER T distance(T a, T b) { return a > b ? minus(a, b) : minus(b, a); }
HELPER T ones(T a) { return __builtin_popcountg(UNSIGNED(a)); }
HELPER T leading_zeros(T a) { return __builtin_clzg(UNSIGNED(a), int(BITS)); }
HELPER T trailing_zeros(T a) { return __builtin_ctzg(UNSIGNED(a), -1); }
HELPER T reversed(T a) { return T(__builtin_bitreverse64(UNSIGNED(a)) >> (64 - BITS)); }

HELPER T magnitude(T a) {
  if constexpr (IS_FLOAT) return __builtin_elementwise_abs(a);
  else return a < 0 ? minus(T(0), a) : a;
}
HELPER T smaller(T a, T b) {
  if constexpr (IS_FLOAT) return a != a || b != b || a == b ? a : __builtin_elementwise_minnum(a, b);
  else return a < b ? a : b;
}
HELPER T larger(T a, T b) {
  if constexpr (IS_FLOAT) return a != a || b != b || a == b ? a : __builtin_elementwise_maxnum(a, b);
  else return a > b ? a : b;
}
HELPER T with_sign(T a, T b) { return b != b ? a : __builtin_elementwise_copysign(a, b); }
HELPER T root(T a) { return __builtin_elementwise_sqrt(a); }
HELPER T rounded_down(T a) { return __builtin_elementwise_floor(a); }
HELPER T rounded_up(T a) { return __builtin_elementwise_ceil(a); }
HELPER T truncated(T a) { return __builtin_elementwise_trunc(a); }
HELPER T rounded_even(T a) { return __builtin_elementwise_roundeven(a); }
HELPER T rounded_away(T a) { return __builtin_elementwise_round(a); }
HELPER T fused(T a, T b, T c) {
  if constexpr (sizeof(T) == 2) return T(T(a * b) + c);  // The host would round an f16 fma twice.
  else return __builtin_elementwise_fma(a, b, c);
}
