"""GEMM kernels from Composable Kernel's configurations. Only the names here are public."""

from lanewise.dispatcher.building import GemmKernel, build, load
from lanewise.dispatcher.config import GemmKernelConfig
from lanewise.dispatcher.problems import GemmProblem, GemmResult, GroupedGemmProblem, GroupedGemmResult
from lanewise.dispatcher.runner import GemmRunner, GroupedGemmRunner
from lanewise.dispatcher.sweep.expansion import expand_sweep
from lanewise.dispatcher.validation import ValidationResult, validate

__all__ = [
    "GemmKernel",
    "GemmKernelConfig",
    "GemmProblem",
    "GemmResult",
    "GemmRunner",
    "GroupedGemmProblem",
    "GroupedGemmResult",
    "GroupedGemmRunner",
    "ValidationResult",
    "build",
    "expand_sweep",
    "load",
    "validate",
]
