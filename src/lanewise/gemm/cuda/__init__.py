"""Products on an NVIDIA GPU. The kernels are CUDA C++, compiled by NVRTC for each kind of problem."""

from lanewise.gemm.cuda.algorithms import ALGORITHMS, ranked

__all__ = ["ALGORITHMS", "ranked"]
