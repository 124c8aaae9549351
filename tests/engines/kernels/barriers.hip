// gfx1250's named barriers and clusters.
#include <hip/hip_runtime.h>

#define KERNEL extern "C" __global__ void

__shared__ __amdgpu_named_workgroup_barrier_t full[2], empty[2];

// Waves 0 and 1 each hand numbers to the wave two above, at their own pace.
KERNEL __launch_bounds__(128) hand_over(int* sums, int rounds) {
  __shared__ volatile int slots[2][32];
  const int wave = __builtin_amdgcn_readfirstlane(threadIdx.x / 32), pair = wave % 2, lane = threadIdx.x % 32;
  const bool gives = wave < 2;
  if (gives) {
    __builtin_amdgcn_s_barrier_init(&full[pair], 2);
    __builtin_amdgcn_s_barrier_init(&empty[pair], 2);
  }
  __builtin_amdgcn_s_barrier_join(gives ? &empty[pair] : &full[pair]);
  __syncthreads();
  int sum = 0;
  for (int round = 0; round < rounds << pair; ++round) {
    if (gives) slots[pair][lane] = round * lane;
    __builtin_amdgcn_s_barrier_signal_var(&full[pair], 0);
    if (!gives) {
      __builtin_amdgcn_s_barrier_wait(1);
      sum += slots[pair][lane];
    }
    __builtin_amdgcn_s_barrier_signal_var(&empty[pair], 0);
    if (gives) __builtin_amdgcn_s_barrier_wait(1);
  }
  if (!gives) sums[32 * pair + lane] = sum;
}

KERNEL __launch_bounds__(32) count_members(unsigned* states) {
  __builtin_amdgcn_s_barrier_init(&full[0], 3);
  __builtin_amdgcn_s_barrier_join(&full[0]);
  __builtin_amdgcn_s_barrier_signal_var(&full[0], 0);
  states[0] = __builtin_amdgcn_s_get_named_barrier_state(&full[0]);
  __builtin_amdgcn_s_barrier_leave(1);
  states[1] = __builtin_amdgcn_s_get_named_barrier_state(&full[0]);
  __builtin_amdgcn_s_barrier_signal_var(&full[0], 5);
  __builtin_amdgcn_s_wakeup_barrier(&full[0]);
  states[2] = __builtin_amdgcn_s_get_named_barrier_state(&full[0]);
  states[3] = __builtin_amdgcn_s_get_barrier_state(-1);
}

KERNEL __launch_bounds__(64) wait_in_vain() {
  __builtin_amdgcn_s_barrier_init(&full[0], 3);
  __builtin_amdgcn_s_barrier_join(&full[0]);
  __syncthreads();
  __builtin_amdgcn_s_barrier_signal_var(&full[0], 0);
  __builtin_amdgcn_s_barrier_wait(1);
}

KERNEL __launch_bounds__(256) count_firsts(int* firsts) {
  for (int round = 0; round < 3; ++round) {
    const bool first = __builtin_amdgcn_s_barrier_signal_isfirst(-1);
    __builtin_amdgcn_s_barrier_wait(-1);
    if (first && threadIdx.x % 32 == 0) atomicAdd(firsts + round, 1);
  }
}

__device__ inline int place(unsigned x, unsigned y, unsigned z) {
  return (z * gridDim.y + y) * gridDim.x + x;
}

// Three times, each workgroup takes the number of the one opposite it in its cluster, and adds one.
KERNEL __attribute__((cluster_dims(3, 2, 2))) __launch_bounds__(64)
swap_in_cluster(volatile int* numbers, int* ids) {
  const int own = place(blockIdx.x, blockIdx.y, blockIdx.z);
  const int x = __builtin_amdgcn_cluster_workgroup_id_x();
  const int opposite = place(blockIdx.x + 2 - 2 * x, blockIdx.y ^ 1, blockIdx.z ^ 1);
  ids[2 * own] = __builtin_amdgcn_cluster_workgroup_flat_id();
  ids[2 * own + 1] = __builtin_amdgcn_cluster_id_x();
  for (int round = 0; round < 3; ++round) {
    const int taken = numbers[opposite];
    __builtin_amdgcn_s_cluster_barrier();
    numbers[own] = taken + 1;
    __builtin_amdgcn_s_cluster_barrier();
  }
}

KERNEL __attribute__((cluster_dims(2))) __launch_bounds__(64) leave_cluster_early(int* passed) {
  if (blockIdx.x % 2) return;
  __builtin_amdgcn_s_cluster_barrier();
  passed[blockIdx.x] = 1;
}

KERNEL __launch_bounds__(64) without_cluster(int* passed) {
  __builtin_amdgcn_s_cluster_barrier();
  passed[blockIdx.x] = 1 + __builtin_amdgcn_cluster_workgroup_max_flat_id();
}
