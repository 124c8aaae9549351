// The groups that span waves, and the type that can stand for any group.
#pragma once

#include <hip/hip_runtime.h>

namespace __lanewise {

// What a cooperative launch passes as hidden_multigrid_sync_arg, in ROCm's layout. Other launches pass null.
struct GridInfo {
  void* barrier_of_grids;
  unsigned grid_rank, grid_count;
  unsigned long long threads_before, threads_in_all;
  unsigned arrived, round, block_count;
};

__lanewise_device GridInfo* grid_info() {
  return ((GridInfo* const*)__builtin_amdgcn_implicitarg_ptr())[__LANEWISE_CODE_OBJECT_VERSION__ >= 5 ? 11 : 6];
}

__lanewise_device unsigned block_threads() { return blockDim.x * blockDim.y * blockDim.z; }
__lanewise_device unsigned grid_blocks() { return gridDim.x * gridDim.y * gridDim.z; }
__lanewise_device unsigned rank_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
__lanewise_device unsigned block_rank() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }

// The last block to arrive resets the count and starts the next round.
__lanewise_device void sync_grid() {
  GridInfo* info = grid_info();
  if (!info) __assert_fail("the kernel was started by a cooperative launch", __FILE_NAME__, __LINE__, "grid_group::sync");
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
  __syncthreads();
  if (rank_in_block() == 0) {
    unsigned round = __hip_atomic_load(&info->round, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    if (__hip_atomic_fetch_add(&info->arrived, 1, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_AGENT) == info->block_count - 1) {
      __hip_atomic_store(&info->arrived, 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
      __hip_atomic_fetch_add(&info->round, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
    }
    while (__hip_atomic_load(&info->round, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) == round) __builtin_amdgcn_s_sleep(1);
  }
  __syncthreads();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
}

}  // namespace __lanewise

namespace cooperative_groups {

class thread_group {
 public:
  __lanewise_device unsigned size() const { return __size; }
  __lanewise_device unsigned num_threads() const { return __size; }
  __lanewise_device unsigned thread_rank() const { return __rank; }
  __lanewise_device bool is_valid() const { return __span != __grid || __lanewise::grid_info(); }
  __lanewise_device void sync() const {
    if (__span == __grid) __lanewise::sync_grid();
    else if (__span == __block) __syncthreads();
    else __syncwarp();
  }

  // The members that share the caller's wave.
  __lanewise_device unsigned long long __lanes() const { return __mask; }

 protected:
  enum __Span { __grid, __block, __wave };

  __lanewise_device thread_group(__Span span, unsigned size, unsigned rank, unsigned long long mask)
      : __span(span), __size(size), __rank(rank), __mask(mask) {}

  static __lanewise_device unsigned long long __whole_wave() {
    unsigned from_here = __lanewise::block_threads() - __lanewise::rank_in_block() / warpSize * warpSize;
    return ~0ull >> (64 - (from_here < warpSize ? from_here : warpSize));
  }

 private:
  __Span __span;
  unsigned __size, __rank;
  unsigned long long __mask;
};

class thread_block : public thread_group {
  friend __device__ thread_block this_thread_block();
  __lanewise_device thread_block() : thread_group(__block, size(), thread_rank(), __whole_wave()) {}

 public:
  static __lanewise_device unsigned size() { return __lanewise::block_threads(); }
  static __lanewise_device unsigned num_threads() { return size(); }
  static __lanewise_device unsigned thread_rank() { return __lanewise::rank_in_block(); }
  static __lanewise_device dim3 thread_index() { return threadIdx; }
  static __lanewise_device dim3 group_index() { return blockIdx; }
  static __lanewise_device dim3 group_dim() { return blockDim; }
  static __lanewise_device void sync() { __syncthreads(); }
};

class grid_group : public thread_group {
  friend __device__ grid_group this_grid();
  __lanewise_device grid_group()
      : thread_group(__grid, __lanewise::grid_blocks() * thread_block::size(),
                     __lanewise::block_rank() * thread_block::size() + thread_block::thread_rank(), __whole_wave()) {}

 public:
  __lanewise_device unsigned block_rank() const { return __lanewise::block_rank(); }
  __lanewise_device dim3 group_dim() const { return gridDim; }
  __lanewise_device void sync() const { __lanewise::sync_grid(); }
};

__lanewise_device thread_block this_thread_block() { return {}; }
__lanewise_device grid_group this_grid() { return {}; }

template <class Group> __lanewise_device unsigned group_size(const Group& group) { return group.size(); }
template <class Group> __lanewise_device unsigned thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> __lanewise_device bool is_valid(const Group& group) { return group.is_valid(); }
template <class Group> __lanewise_device void sync(const Group& group) { group.sync(); }

}  // namespace cooperative_groups
