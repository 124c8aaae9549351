// The one bundle that all of a link's -fgpu-rdc objects register, and the handle that registering gives.

  .section .hip_fatbin, "a", %progbits
  .p2align 12
__hip_fatbin:
  .incbin "shared.bundle"

  .bss
  .p2align 3
__hip_gpubin_handle:
  .zero 8

  .include "aliases.s"

  .section .note.GNU-stack, "", %progbits
