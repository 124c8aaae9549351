# The device half of squares.hip, under the name by which its host half knows it.
.section .hip_fatbin, "a"
.globl __hip_fatbin
.p2align 12
__hip_fatbin:
.incbin "squares.bundle"
.section .note.GNU-stack, ""
