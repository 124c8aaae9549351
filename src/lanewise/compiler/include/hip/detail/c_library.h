// The part of the C and C++ libraries' memory functions that device code has. There is no device heap.
#pragma once

#include <hip/detail/qualifiers.h>

static __lanewise_device void* memcpy(void* to, const void* from, __SIZE_TYPE__ bytes) {
  return __builtin_memcpy(to, from, bytes);
}
static __lanewise_device void* memset(void* to, int value, __SIZE_TYPE__ bytes) {
  return __builtin_memset(to, value, bytes);
}
extern "C" __lanewise_device __attribute__((noreturn)) void abort() { __builtin_trap(); }

__lanewise_device void* operator new(__SIZE_TYPE__, void* place) noexcept { return place; }
__lanewise_device void* operator new[](__SIZE_TYPE__, void* place) noexcept { return place; }
__lanewise_device void operator delete(void*, void*) noexcept {}
__lanewise_device void operator delete[](void*, void*) noexcept {}

// This fails only a call that reaches the code object, so host code may share templates that allocate.
extern "C" __device__ void* __lanewise_device_heap(__SIZE_TYPE__) __attribute__((error(
    "lanewise has no malloc or new in device code. Allocate with hipMalloc and pass the pointer to the kernel.")));

extern "C" __lanewise_device void* malloc(__SIZE_TYPE__ bytes) { return __lanewise_device_heap(bytes); }
__lanewise_device void* operator new(__SIZE_TYPE__ bytes) { return __lanewise_device_heap(bytes); }
__lanewise_device void* operator new[](__SIZE_TYPE__ bytes) { return __lanewise_device_heap(bytes); }

// A virtual destructor refers to delete even if nothing is ever deleted, so these must link.
extern "C" __lanewise_device void free(void* pointer) {
  if (pointer) __builtin_trap();
}
__lanewise_device void operator delete(void* pointer) noexcept { free(pointer); }
__lanewise_device void operator delete[](void* pointer) noexcept { free(pointer); }
__lanewise_device void operator delete(void* pointer, __SIZE_TYPE__) noexcept { free(pointer); }
__lanewise_device void operator delete[](void* pointer, __SIZE_TYPE__) noexcept { free(pointer); }
