// A kernel for each math function, under the function's name. A row of `in` holds one call's arguments.
#define KERNEL(T, name, ...)                                                  \
  extern "C" __global__ void call_##name(const T (*in)[4], T* out, int count) { \
    int index = blockIdx.x * blockDim.x + threadIdx.x;                        \
    if (index >= count) return;                                               \
    const T* row = in[index];                                                 \
    [[maybe_unused]] T x = row[0], y = row[1], z = row[2], w = row[3], first, second; \
    [[maybe_unused]] int whole;                                               \
    out[index] = (__VA_ARGS__);                                               \
  }
#define BOTH(name, ...) KERNEL(float, name##f, name##f(__VA_ARGS__)) KERNEL(double, name, name(__VA_ARGS__))
// For a result that comes back through a pointer.
#define OUTPUT(label, result, name, ...) \
  KERNEL(float, label##f, name##f(__VA_ARGS__), result) KERNEL(double, label, name(__VA_ARGS__), result)

// Between them, these use each part of the library's wide arithmetic.
BOTH(pow, x, y) BOTH(tan, x) BOTH(erfc, x) BOTH(acos, x) BOTH(fmod, x, y) BOTH(exp, x) BOTH(exp10, x)

#ifndef FEW
BOTH(exp2, x) BOTH(expm1, x) BOTH(powi, x, int(y))
BOTH(log, x) BOTH(log2, x) BOTH(log10, x) BOTH(log1p, x)
BOTH(sinh, x) BOTH(cosh, x) BOTH(tanh, x) BOTH(asinh, x) BOTH(acosh, x) BOTH(atanh, x)
BOTH(sin, x) BOTH(cos, x) BOTH(sinpi, x) BOTH(cospi, x) BOTH(asin, x) BOTH(atan, x) BOTH(atan2, x, y)
OUTPUT(sincos_sin, first, sincos, x, &first, &second) OUTPUT(sincos_cos, second, sincos, x, &first, &second)
OUTPUT(sincospi_sin, first, sincospi, x, &first, &second)
OUTPUT(sincospi_cos, second, sincospi, x, &first, &second)
BOTH(sqrt, x) BOTH(rsqrt, x) BOTH(cbrt, x) BOTH(rcbrt, x) BOTH(hypot, x, y) BOTH(rhypot, x, y)
BOTH(norm3d, x, y, z) BOTH(rnorm3d, x, y, z) BOTH(norm4d, x, y, z, w) BOTH(rnorm4d, x, y, z, w)
BOTH(norm, 4, row) BOTH(rnorm, 4, row)
BOTH(erf, x) BOTH(erfcx, x) BOTH(erfinv, x) BOTH(erfcinv, x) BOTH(normcdf, x) BOTH(normcdfinv, x)
BOTH(lgamma, x) BOTH(tgamma, x)
BOTH(j0, x) BOTH(j1, x) BOTH(y0, x) BOTH(y1, x) BOTH(jn, int(y), x) BOTH(yn, int(y), x)
BOTH(cyl_bessel_i0, x) BOTH(cyl_bessel_i1, x)

BOTH(ceil, x) BOTH(floor, x) BOTH(trunc, x) BOTH(rint, x) BOTH(nearbyint, x) BOTH(round, x) BOTH(fabs, x)
BOTH(lrint, x) BOTH(llrint, x) BOTH(lround, x) BOTH(llround, x) BOTH(logb, x) BOTH(ilogb, x)
BOTH(fmin, x, y) BOTH(fmax, x, y) BOTH(fdim, x, y) BOTH(copysign, x, y) BOTH(nextafter, x, y) BOTH(fma, x, y, z)
BOTH(remainder, x, y) BOTH(remquo, x, y, &whole) OUTPUT(remquo_quotient, whole % 8, remquo, x, y, &whole)
BOTH(modf, x, &first) OUTPUT(modf_whole, first, modf, x, &first)
BOTH(frexp, x, &whole) OUTPUT(frexp_exponent, whole, frexp, x, &whole)
BOTH(ldexp, x, int(y)) BOTH(scalbn, x, int(y)) BOTH(scalbln, x, long(y))

#define INTRINSIC(name, ...) KERNEL(float, name, name(__VA_ARGS__))
INTRINSIC(__expf, x) INTRINSIC(__exp10f, x) INTRINSIC(__logf, x) INTRINSIC(__log2f, x) INTRINSIC(__log10f, x)
INTRINSIC(__sinf, x) INTRINSIC(__cosf, x) INTRINSIC(__tanf, x) INTRINSIC(__powf, x, y) INTRINSIC(__frsqrt_rn, x)
INTRINSIC(__saturatef, x) INTRINSIC(__fdividef, x, y) INTRINSIC(fdividef, x, y)
KERNEL(float, __sincosf, __sincosf(x, &first, &second), first - second)
#endif
