// The compiler makes vector code of saxpy, and scalar code of the divergent loop.
#define ELEMENT_FUNCTION static
#include "work.h"

void saxpy(float a, const float* restrict x, float* restrict y, int n) {
  for (int i = 0; i < n; ++i) y[i] = __builtin_fmaf(a, x[i], y[i]);
}

void mandelbrot(const float* real, const float* imaginary, int* steps, int n) {
  for (int i = 0; i < n; ++i) steps[i] = escape_time(real[i], imaginary[i]);
}
