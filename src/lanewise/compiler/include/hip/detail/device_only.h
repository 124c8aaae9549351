// What a source that is compiled for the device alone sees first. The standard library is left out, for speed.
#pragma once

#define __LANEWISE_DEVICE_ONLY__ 1

#include <hip/hip_runtime.h>

#if defined(NDEBUG)
#define assert(...) static_cast<void>(0)
#else
#define assert(...) \
  ((__VA_ARGS__) ? static_cast<void>(0) : __assert_fail(#__VA_ARGS__, __FILE__, __LINE__, __PRETTY_FUNCTION__))
#endif
