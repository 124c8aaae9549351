// `<<<>>>` hands its four values to the kernel's stub through these. A launch's arguments may launch too.

#include <hip/hip_runtime_api.h>

enum { MAX_DEPTH = 64 };

static __thread struct {
  dim3 grid, block;
  size_t lds_bytes;
  hipStream_t stream;
} stack[MAX_DEPTH];

// It is a ring, since an argument that throws leaves its configuration behind.
static __thread unsigned depth;

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds_bytes, hipStream_t stream) {
  stack[depth++ % MAX_DEPTH] = (__typeof__(*stack)){grid, block, lds_bytes, stream};
  return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* lds_bytes, hipStream_t* stream) {
  const __typeof__(*stack) top = depth ? stack[--depth % MAX_DEPTH] : (__typeof__(*stack)){0};
  *grid = top.grid;
  *block = top.block;
  *lds_bytes = top.lds_bytes;
  *stream = top.stream;
  return hipSuccess;
}
