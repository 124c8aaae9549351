// The HIP language: the runtime API for host code, and the built-in functions of device code.
#pragma once

#include <hip/hip_runtime_api.h>

#ifdef __HIP__
#include <hip/detail/atomics.h>
#include <hip/detail/indices.h>
#include <hip/detail/launch.h>
#include <hip/detail/math.h>
#include <hip/detail/sync.h>
#include <hip/detail/warp.h>
#endif
