// Each kernel has one fault unless `fixed`. A comment marks the line of its use and of its load.
#ifdef __GFX12__
#define WAIT(old, new) asm volatile("s_wait_" #new " 0" ::: "memory")
#define BARRIER() asm volatile("s_barrier_signal -1\ns_barrier_wait -1" ::: "memory")
#else
#define WAIT(old, new) asm volatile("s_waitcnt " #old "(0)" ::: "memory")
#define BARRIER() asm volatile("s_barrier" ::: "memory")
#endif
#define WAIT_FOR_MEMORY() WAIT(vmcnt, loadcnt)
#define WAIT_FOR_LDS() WAIT(lgkmcnt, dscnt)
#define KERNEL(name) extern "C" __global__ void name(int* data, int fixed)

// The launch gives LDS, and these address it by the byte.
__device__ inline int read_lds(int byte) {
  int value;
  asm volatile("ds_read_b32 %0, %1" : "=v"(value) : "v"(byte) : "memory");  // lds_read
  WAIT_FOR_LDS();
  return value;
}

KERNEL(global) {
  int value;
  asm volatile("global_load_dword %0, %1, off" : "=v"(value) : "v"(data + threadIdx.x));  // global_load
  if (fixed) WAIT_FOR_MEMORY();
  asm volatile("v_xor_b32 %0, 1, %0" : "+v"(value));  // global_use
}

KERNEL(overwritten) {
  int value;
  asm volatile("global_load_dword %0, %1, off" : "=v"(value) : "v"(data + threadIdx.x));  // overwritten_load
  if (fixed) WAIT_FOR_MEMORY();
  asm volatile("v_mov_b32 %0, 1" : "+v"(value));  // overwritten_use
}

KERNEL(scalar) {
  int value;
  asm volatile("s_load_dword %0, %1, 0" : "=&s"(value) : "s"(data), "s"(fixed));  // scalar_load
  if (fixed) WAIT(lgkmcnt, kmcnt);
  asm volatile("s_bitset1_b32 %0, 1" : "+s"(value));  // scalar_use
}

KERNEL(shared) {
  int value;
  asm volatile("ds_read_b32 %0, %1" : "=v"(value) : "v"(4 * threadIdx.x), "s"(fixed));  // shared_load
  if (fixed) WAIT_FOR_LDS();
  asm volatile("v_xor_b32 %0, 1, %0" : "+v"(value));  // shared_use
}

KERNEL(barrier_overtakes_write) {
  asm volatile("ds_write_b32 %0, %0" ::"v"(4 * threadIdx.x), "s"(fixed), "s"(data) : "memory");  // lds_write
  if (fixed) WAIT_FOR_LDS();
  BARRIER();
  data[threadIdx.x] = read_lds(4 * (threadIdx.x ^ 64));
}

KERNEL(barrier_overtakes_read) {
  int value;
  asm volatile("ds_read_b32 %0, %1" : "=v"(value) : "v"(4 * threadIdx.x), "s"(fixed) : "memory");  // slow_read
  if (fixed) WAIT_FOR_LDS();
  BARRIER();
  asm volatile("ds_write_b32 %0, %0" ::"v"(4 * (threadIdx.x ^ 64)) : "memory");  // refill
  WAIT_FOR_LDS();
  asm volatile("" ::"v"(value));
}

KERNEL(write_overtakes_write) {
  asm volatile("ds_write_b32 %0, %0" ::"v"(4 * threadIdx.x), "s"(fixed) : "memory");  // first_write
  if (fixed) WAIT_FOR_LDS();
  BARRIER();
  asm volatile("ds_write_b32 %0, %0" ::"v"(4 * (threadIdx.x ^ 64)) : "memory");  // second_write
}

KERNEL(atomics_around_barrier) {
  asm volatile("ds_add_u32 %0, %0" ::"v"(4 * threadIdx.x) : "memory");
  BARRIER();
  asm volatile("ds_add_u32 %0, %0" ::"v"(4 * (threadIdx.x ^ 64)) : "memory");
}

#if defined(__GFX9__) || defined(__gfx1250__)
__device__ inline void copy_to_lds(const int* data) {
#ifdef __GFX9__
  const int start = __builtin_amdgcn_readfirstlane(4 * threadIdx.x);
  asm volatile("s_mov_b32 m0, %1\ns_nop 0\nglobal_load_lds_dword %0, off" ::"v"(data + threadIdx.x), "s"(start));  // dma
#else
  asm volatile("global_load_async_to_lds_b32 %1, %0, off" ::"v"(data + threadIdx.x), "v"(4 * threadIdx.x));  // async
#endif
}

KERNEL(own_copy) {
  copy_to_lds(data);
  if (fixed) WAIT(vmcnt, asynccnt);
  data[threadIdx.x] = read_lds(4 * threadIdx.x);
}

// Only the first wave's copy is read, and that wave has waited by the time that the last one reads.
KERNEL(wait_after_barrier) {
  copy_to_lds(data);
  if (fixed) WAIT(vmcnt, asynccnt);
  BARRIER();
  WAIT(vmcnt, asynccnt);
  if (threadIdx.x == 127) data[0] = read_lds(0);
}
#endif
