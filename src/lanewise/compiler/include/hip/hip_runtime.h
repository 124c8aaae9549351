// The HIP language: the runtime API for host code, and the built-in functions of device code.
#pragma once

#include <hip/hip_common.h>
#include <hip/hip_runtime_api.h>
#include <hip/hip_vector_types.h>

#include <hip/detail/launch.h>

#ifdef __HIP__
#include <hip/detail/atomics.h>
#include <hip/detail/c_library.h>
#include <hip/detail/hardware.h>
#include <hip/detail/indices.h>
#include <hip/detail/integers.h>
#include <hip/detail/math.h>
#include <hip/detail/printing.h>
#include <hip/detail/sync.h>
#include <hip/detail/warp.h>
#include <hip/detail/warp_sync.h>
#endif

// ROCm's header brings these in, and programs rely on it. They come last so that `std::` has the device's overloads.
#ifndef __LANEWISE_DEVICE_ONLY__
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __cplusplus
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <tuple>
#include <type_traits>

#include <hip/math_functions.h>
#endif
#endif
