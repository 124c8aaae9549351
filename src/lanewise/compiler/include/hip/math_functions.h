// The math API with its std:: names, for host and device code.
#pragma once

#ifdef __HIP__
#include <hip/detail/math.h>

#include <cmath>

// Older versions of libstdc++ lack std::sinf and its kin. ROCm supplies them.
namespace std {
#define __lanewise_using(f, name, ...) using ::name##f;
__lanewise_standard_functions(__lanewise_using, float, f)
__lanewise_native_functions(__lanewise_using, float, f)
__lanewise_exponentials(__lanewise_unary, __lanewise_using, float, f)
}
#endif
