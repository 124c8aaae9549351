"""hipblaslt-bench is `lanewise gemm`."""

from lanewise.rocm.hipblaslt.bench.command import main

__all__ = ["main"]
