// Device printf and assert. Both append records to a buffer that the runtime prints after the kernel.
#pragma once

#include <hip/detail/warp.h>

extern "C" __device__ int printf(const char* format, ...);

#ifdef __HIP_DEVICE_COMPILE__
// clang's printf calls this behind the front end's back, so an inline function would never be emitted.
// The buffer starts with the count of bytes used and the room for them.
extern "C" __device__ __attribute__((weak)) __attribute__((address_space(1))) void* __printf_alloc(unsigned bytes) {
  typedef __attribute__((address_space(1))) unsigned* Words;
  Words header = ((const Words*)__builtin_amdgcn_implicitarg_ptr())[__LANEWISE_CODE_OBJECT_VERSION__ >= 5 ? 9 : 3];
  unsigned used = __hip_atomic_load(header, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  do {
    if (bytes > header[1] - used) return nullptr;
  } while (!__hip_atomic_compare_exchange_strong(header, &used, used + bytes, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                                 __HIP_MEMORY_SCOPE_AGENT));
  return (__attribute__((address_space(1))) char*)(header + 2) + used;
}
#endif

// printf cannot write to stderr, so the record is laid out here: size and stream, format, arguments.
extern "C" __lanewise_device __attribute__((noreturn)) void __assert_fail(const char* condition, const char* file,
                                                                          unsigned line, const char* function) {
#ifdef __HIP_DEVICE_COMPILE__
  struct __attribute__((packed)) Record {
    unsigned control;
    char format[48];
    const char* file;
    unsigned long long line;
    const char *function, *condition;
  };
  // A kernel is given the buffer only if its module was seen to call printf.
  if (bool never = false) printf("%d", never);
  if (__lanemask_lt() == 0)
    if (Record* record = (Record*)__printf_alloc(sizeof(Record)))
      *record = {sizeof(Record) << 2 | 1, "%s:%u: %s: Device-side assertion `%s' failed.\n", file, line, function, condition};
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
  __builtin_amdgcn_wave_barrier();
#endif
  __builtin_trap();
}
