"""The cuda engine: a kernel as PTX, with a wave for each warp and matrix instructions on tensor cores."""

from lanewise.engines.cuda.engine import CudaEngine

__all__ = ["CudaEngine"]
