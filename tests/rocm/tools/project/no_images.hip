#include <hip/hip_common.h>

static_assert(__HIP_NO_IMAGE_SUPPORT && __HIP_NO_IMAGE_SUPPORT__);
