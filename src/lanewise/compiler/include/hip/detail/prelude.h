// What every HIP source sees before its first line, whether or not it includes hip_runtime.h.
#pragma once

#include <hip/detail/math.h>
#include <hip/detail/qualifiers.h>
#include <hip/detail/tensor_builtins.h>
#include <hip/detail/trap.h>
