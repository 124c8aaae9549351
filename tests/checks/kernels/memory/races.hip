// Launched as four workgroups of 128 threads, with `data` and `out` zero.
#include "twins.h"

#define AGENT __HIP_MEMORY_SCOPE_AGENT
#define WORKGROUP __HIP_MEMORY_SCOPE_WORKGROUP
#define OWN (128 * GROUP + T)

TWINS(read_after_write) {
  __shared__ int tile[128];
  tile[T] = T;  // read_after_write
  if (FIXED) __syncthreads();
  out[OWN] = tile[127 - T];  // read_after_write
}

TWINS(write_after_read) {
  __shared__ int tile[128];
  tile[T] = T;
  __syncthreads();
  const int value = tile[opaque(127 - T)];  // write_after_read
  if (FIXED) __syncthreads();
  tile[T] = value;  // write_after_read
  __syncthreads();
  out[OWN] = tile[T];
}

// Faulty, all store their own number. Fixed, they store the same.
TWINS(different_values) {
  __shared__ int chosen;
  *(volatile int*)&chosen = FIXED ? 7 : T;  // different_values
  out[OWN] = *(volatile int*)&chosen * FIXED;  // different_values
}

// Fixed, each wave has its own bytes of every dword.
TWINS(neighbouring_bytes) {
  const int byte = FIXED ? T % 32 * 4 + T / 32 : T % 64;
  reinterpret_cast<char*>(out)[128 * GROUP + byte] = T;  // neighbouring_bytes
}

TWINS(reset_and_count) {
  __shared__ int total;
  if (T == 0) total = 0;  // reset_and_count
  if (FIXED) __syncthreads();
  atomicAdd(&total, 1);  // reset_and_count
  __syncthreads();
  out[OWN] = total;
}

TWINS(global_between_waves) {
  data[OWN] = T;  // global_between_waves
  if (FIXED) __syncthreads();
  out[OWN] = data[opaque(OWN ^ 64)];  // global_between_waves
}

TWINS(barrier_between_workgroups) {
  data[OWN] = T;  // barrier_between_workgroups
  __syncthreads();
  out[OWN] = data[opaque(OWN ^ (FIXED ? 64 : 128))];  // barrier_between_workgroups
}

TWINS(sum_without_atomic) {
  if (T != 0) return;
  if (FIXED) atomicAdd(out, 1);
  else *out += 1;  // sum_without_atomic
}

__device__ inline void wait_for(int* flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, AGENT)) __builtin_amdgcn_s_sleep(1);
}

TWINS(flag_without_release) {
  if (T != 0) return;
  if (GROUP == 0) {
    data[64] = 5;  // flag_without_release
    __hip_atomic_store(data, 1, FIXED ? __ATOMIC_RELEASE : __ATOMIC_RELAXED, AGENT);
  } else {
    wait_for(data);
    out[GROUP] = data[opaque(64)];  // flag_without_release
  }
}

// Workgroup 0 adds up what the others made, as stream-K does. Faulty, it skips the flag that comes first.
TWINS(one_flag_of_several) {
  if (GROUP != 0) {
    data[OWN] = T;  // one_flag_of_several
    __syncthreads();
    if (T == 0) __hip_atomic_store(data + GROUP, 1, __ATOMIC_RELEASE, AGENT);
    return;
  }
  if (T == 0)
    for (int other = FIXED ? 1 : 2; other < 4; ++other) wait_for(data + other);
  __syncthreads();
  int sum = 0;
  for (int other = 1; other < 4; ++other) sum += data[128 * other + T];  // one_flag_of_several
  out[T] = sum;
}

TWINS(lock_without_acquire) {
  if (T != 0) return;
  while (__hip_atomic_exchange(data, 1, FIXED ? __ATOMIC_ACQUIRE : __ATOMIC_RELAXED, AGENT)) {}
  out[opaque(0)] += 1;  // lock_without_acquire
  __hip_atomic_store(data, 0, __ATOMIC_RELEASE, AGENT);
}

// Faulty, the last workgroup is told before the partial sum is stored.
TWINS(last_block_done) {
  __shared__ bool is_last;
  if (T == 0) {
    if (FIXED) data[64 + GROUP] = GROUP;
    __threadfence();
    is_last = atomicAdd(data, 1) == 3;
    if (!FIXED) data[64 + GROUP] = GROUP;  // last_block_done
  }
  __syncthreads();
  if (is_last && T < 4) out[T] = data[64 + T];  // last_block_done
}

TWINS(flag_in_lds) {
  __shared__ int flag, message;
  if (T == 0) flag = message = 0;
  __syncthreads();
  if (T == 64) {
    if (FIXED) message = 5;
    __hip_atomic_store(&flag, 1, __ATOMIC_RELEASE, WORKGROUP);
    asm volatile("" ::: "memory");
    if (!FIXED) message = 5;  // flag_in_lds
  }
  if (T == 0) {
    while (!__hip_atomic_load(&flag, __ATOMIC_ACQUIRE, WORKGROUP)) {}
    out[GROUP] = message;  // flag_in_lds
  }
}

SOUND(lock_in_lds) {
  __shared__ int lock, total;
  if (T == 0) lock = total = 0;
  __syncthreads();
  if (T % warpSize == 0) {
    while (__hip_atomic_exchange(&lock, 1, __ATOMIC_ACQUIRE, WORKGROUP)) {}
    total += 1;
    __hip_atomic_store(&lock, 0, __ATOMIC_RELEASE, WORKGROUP);
  }
  __syncthreads();
  out[OWN] = total;
}

SOUND(compare_and_swap_loop) {
  int old = *out, expected;
  do {
    expected = old;
    old = atomicCAS(out, expected, expected + 2);
  } while (old != expected);
}

SOUND(histogram) { atomicAdd(&out[OWN % 7], 1); }

// Every workgroup reads its neighbour's data between barriers of the whole grid.
SOUND(grid_barriers) {
  auto meet = [&](int round) {
    __syncthreads();
    if (T == 0) {
      __hip_atomic_fetch_add(out + 1000, 1, __ATOMIC_RELEASE, AGENT);
      while (__hip_atomic_load(out + 1000, __ATOMIC_ACQUIRE, AGENT) < 4 * round) {}
    }
    __syncthreads();
  };
#pragma nounroll
  for (int step = 0; step < 12; ++step) {
    const int value = data[(OWN + 128) % 512];
    meet(2 * step + 1);
    data[OWN] = value + 1;
    meet(2 * step + 2);
  }
}

// `data` has a row for each step and thread: what to do, and at which byte. A last row of -1 ends it.
__device__ inline void play(const int* data, char* memory) {
  enum { LOAD_BYTE = 1, LOAD_WORD, STORE_BYTE, STORE_WORD, BARRIER };
#pragma nounroll
  for (int step = 0;; ++step) {
    const int* row = data + 2 * (128 * (gridDim.x * step + GROUP) + T);
    const int action = row[0], own = 1 + (gridDim.x * step + GROUP) * 4 + T / warpSize;
    char* place = memory + row[1];
    if (action < 0) return;
    if (action == LOAD_BYTE) opaque(*place);
    if (action == LOAD_WORD) opaque(*reinterpret_cast<int*>(place));
    if (action == STORE_BYTE) *place = own;
    if (action == STORE_WORD) *reinterpret_cast<int*>(place) = 0x01010101 * own;
    if (action == BARRIER) __syncthreads();
  }
}

SOUND(play_in_global) { play(data, reinterpret_cast<char*>(out)); }

SOUND(play_in_lds) {
  alignas(4) __shared__ char memory[4 * COUNT];
  play(data, memory);
}

#ifdef __GFX12__
__device__ inline void order() { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup"); }

// Faulty, the store comes between the two halves of the barrier.
TWINS(split_barrier) {
  __shared__ int tile[128];
  if (FIXED) tile[T] = T;
  order();
  __builtin_amdgcn_s_barrier_signal(-1);
  order();
  if (!FIXED) tile[T] = T;  // split_barrier
  order();
  __builtin_amdgcn_s_barrier_wait(-1);
  order();
  out[OWN] = tile[127 - T];  // split_barrier
}
#endif

#ifdef __gfx1250__
// Waves 0 and 1 meet at one barrier, and 2 and 3 at another. Faulty, they read across the pairs.
TWINS(named_barrier) {
  __shared__ int tile[128];
  __shared__ __amdgpu_named_workgroup_barrier_t low, high;
  if (T == 0) __builtin_amdgcn_s_barrier_init(&low, 2), __builtin_amdgcn_s_barrier_init(&high, 2);
  __syncthreads();
  tile[T] = T;  // named_barrier
  order();
  auto meet = [](auto* barrier) {
    __builtin_amdgcn_s_barrier_join(barrier);
    __builtin_amdgcn_s_barrier_signal_var(barrier, 2);
    __builtin_amdgcn_s_barrier_wait(1);
  };
  if (__builtin_amdgcn_readfirstlane(T) < 64) meet(&low);
  else meet(&high);
  order();
  out[OWN] = tile[T ^ (FIXED ? 32 : 64)];  // named_barrier
}

// Faulty, a workgroup reads from beyond its cluster of two.
template <bool FIXED>
__global__ __attribute__((cluster_dims(2, 1, 1))) void cluster_barrier(int* data, int* out) {
  data[OWN] = T;  // cluster_barrier
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "cluster");
  __builtin_amdgcn_s_cluster_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "cluster");
  out[OWN] = data[opaque(OWN ^ (FIXED ? 128 : 256))];  // cluster_barrier
}
void* cluster_barrier_twins[] = {(void*)cluster_barrier<false>, (void*)cluster_barrier<true>};
#endif
