// The device math API. As in ROCm, it precedes every HIP source, so that <cmath>'s `using ::sin` finds it.
#pragma once

#include <hip/detail/math/functions.h>
#include <hip/detail/math/intrinsics.h>
#include <hip/detail/math/overloads.h>
