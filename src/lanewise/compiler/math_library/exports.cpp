// The device math library's symbols. Every function is inlined, so that using one makes no kernel need calls.
#include <hip/detail/math/library.h>

#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)

// In a namespace, C's names are not the compiler's builtins.
namespace {
#include "bessel.h"
#include "directed.h"
#include "error_functions.h"
#include "gamma.h"
#include "roots.h"
}

#define EXPORT(f, name, result, parameters, arguments) \
  extern "C" result __lanewise_math_##name##f parameters { return name arguments; }
#define EXPORT_DIRECTED(direction, name, operation, result, parameters, ...) \
  extern "C" result __lanewise_math_##name##_##direction parameters {        \
    return directed_##operation<result>(Direction::direction, __VA_ARGS__);  \
  }

__lanewise_standard_functions(EXPORT, float, f)
__lanewise_standard_functions(EXPORT, double, )
__lanewise_extra_functions(EXPORT, float, f)
__lanewise_extra_functions(EXPORT, double, )
__lanewise_exponentials(__lanewise_unary, EXPORT, double, )
__lanewise_unary(EXPORT, double, , exp10)
__lanewise_each_direction(__lanewise_directed_conversions, EXPORT_DIRECTED)
__lanewise_each_direction(__lanewise_directed_arithmetic, EXPORT_DIRECTED)

#pragma clang attribute pop
