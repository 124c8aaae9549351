// Barriers and fences.
#pragma once

#include <hip/detail/warp.h>

extern "C" __device__ void __lanewise_wait_dscnt(short) __asm("llvm.amdgcn.s.wait.dscnt");

// The fence should wait for LDS, but LLVM 22 drops its wait if only the previous turn of a loop needs it.
__lanewise_device void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
#if defined(__GFX12__)
  __lanewise_wait_dscnt(0);
#elif defined(__GFX11__)
  __builtin_amdgcn_s_waitcnt(0xFC07);  // lgkmcnt(0)
#else
  __builtin_amdgcn_s_waitcnt(0xC07F);
#endif
#if defined(__gfx1250__)
  // Past 256 VGPRs, LLVM 22 hoists an s_set_vgpr_msb too far if it directly follows the barrier.
  __builtin_amdgcn_sched_barrier(0);
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_sched_barrier(0);
#else
  __builtin_amdgcn_s_barrier();
#endif
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// Every wave clears the total, since any one of them may have ended already.
__lanewise_device int __syncthreads_count(int predicate) {
  __shared__ int total;
  int in_wave = __builtin_popcountll(__ballot(predicate));
  bool leads = __lanemask_lt() == 0;
  if (leads) __hip_atomic_exchange(&total, 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  if (leads) __hip_atomic_fetch_add(&total, in_wave, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  int count = total;
  __syncthreads();
  return count;
}
__lanewise_device int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }
__lanewise_device int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }

__lanewise_device void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__lanewise_device void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__lanewise_device void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
