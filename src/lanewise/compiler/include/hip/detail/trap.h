// On gfx11, LLVM 22 fails to compile many kernels in which __builtin_trap stands under a branch.
#pragma once

#include <hip/detail/qualifiers.h>

#if defined(__HIP_DEVICE_COMPILE__) && defined(__GFX11__)
// The chip may ignore s_trap, so the wave also interrupts its queue with the code for an abort, as in LLVM's own trap.
// nodebug gives the instructions the caller's line.
static __lanewise_anywhere __attribute__((noreturn, nodebug)) void __lanewise_trap() {
  __asm__ volatile(
      "s_trap 2\n"
      "s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)\n"
      "s_waitcnt lgkmcnt(0)\n"
      "s_and_b32 s0, s0, 0x3ff\n"
      "s_or_b32 m0, s0, 0x400\n"
      "s_sendmsg sendmsg(MSG_INTERRUPT)\n"
      "s_endpgm" ::: "memory");
  __builtin_unreachable();
}
#define __builtin_trap() __lanewise_trap()
#endif
