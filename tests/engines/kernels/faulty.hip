#define KERNEL extern "C" __global__ void

KERNEL store_at(int* out, long long index) { out[index + threadIdx.x] = 1; }
KERNEL load_at(const int* in, int* out, long long index) { out[threadIdx.x] = in[index + threadIdx.x]; }
KERNEL forever(volatile int* flag) { while (!*flag) {} }
KERNEL trap_in_group(int group) { if (blockIdx.x == group) __builtin_trap(); }
KERNEL call_through(long long address) { reinterpret_cast<void (*)()>(address)(); }

__device__ __noinline__ int depth(int n) { return n ? depth(n - 1) ^ n * depth(n - 2) : 1; }
KERNEL overflow_stack(int* out, int n) { *out = depth(n); }
