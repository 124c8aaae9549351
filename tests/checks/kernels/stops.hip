#define KERNEL extern "C" __global__ void

__device__ inline int peek(int* flag) { return __hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT); }

KERNEL asserts(int* values) {
  assert(values[0] == 0);
  assert(values[threadIdx.x] < 5);  // second_assert
}

// The workgroups wait for a count that only `expected == gridDim.x` reaches.
KERNEL meets(int* arrived, int expected) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (__hip_atomic_load(arrived, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) < expected) {}  // poll
  }
  __syncthreads();  // barrier
}

KERNEL spins_on_lds(int value) {
  __shared__ volatile int flag;
  flag = value;
  while (!flag) {}  // lds_poll
}

// Its registers repeat, but memory does not.
KERNEL counts_in_memory(int* count) {
  while (__hip_atomic_load(count + 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) == 0)
    __hip_atomic_fetch_add(count, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

KERNEL gives_up_one_day(int* flag) {
  for (long tries = 0; tries < 1l << 60 && !peek(flag); ++tries) {}
}
