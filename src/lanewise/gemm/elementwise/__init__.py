"""What surrounds a GEMM: scaled sums and transposes of matrices, softmax, layer norm and amax.

Each takes an engine's name and addresses on that engine, which the caller has checked. On a GPU it only
queues work on `stream`. Outputs are rounded as a GEMM's are.
"""

from lanewise.gemm.elementwise.reductions import amax, layer_norm, softmax
from lanewise.gemm.elementwise.sums import Term, transform

__all__ = ["Term", "amax", "layer_norm", "softmax", "transform"]
