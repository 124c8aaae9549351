// hipBLASLt: matrix products with fused epilogues.
#pragma once

#include <hip/hip_runtime.h>
#include <hip/hip_version.h>
#include <hipblaslt/detail/functions.h>
#include <hipblaslt/hipblaslt-types.h>
#include <hipblaslt/hipblaslt-version.h>

// AMD's header brings these in, and programs rely on it.
#ifdef __cplusplus
#include <memory>
#include <string>
#include <vector>
#endif
