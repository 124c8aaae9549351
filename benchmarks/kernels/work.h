// The work of one element, which the emulated and the native kernels share.
#pragma once

// A pixel of the Mandelbrot set. Neighbours leave the loop at different times.
ELEMENT_FUNCTION int escape_time(float real, float imaginary) {
  float x = 0, y = 0;
  int steps = 0;
  while (steps < 256 && x * x + y * y <= 4) {
    const float next_x = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next_x;
    ++steps;
  }
  return steps;
}
