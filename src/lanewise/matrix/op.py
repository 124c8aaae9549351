"""One matrix instruction on one target, with its modifiers applied."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lanewise.formats.rows import Format
from lanewise.matrix.operand import Operand
from lanewise.targets import Target


class _SparseIndex(Format):
    def __reduce__(self) -> Any:
        return "SPARSE_INDEX"  # No caller can name it, so `find_format` does not know it.


SPARSE_INDEX = _SparseIndex("u2", exponent=0, mantissa=2, signed=False)
"""Which of four consecutive k a kept element of a sparse A stands at."""


@dataclass(frozen=True, repr=False)
class MatrixOp:
    """D = A × B + C for each block. A has axes (m, k), B (k, n), and C and D (m, n), after any `block`."""

    name: str
    target: Target
    a: Operand
    b: Operand
    c: Operand
    d: Operand
    a_scale: Operand | None = None
    b_scale: Operand | None = None
    """The scales' axis k counts runs of `scale_run` consecutive k."""
    index: Operand | None = None
    """In a sparse form, A and this have K/2 columns, and column j stands at k = 4 (j // 2) + index."""
    a_lanes: tuple[int, ...] | None = None
    b_lanes: tuple[int, ...] | None = None
    """Before the layout applies, lane l takes the operand's registers from the lane given here."""
    negate_a: tuple[bool, bool] = (False, False)
    negate_b: tuple[bool, bool] = (False, False)
    """For the even slots, and for the odd ones."""
    abs_c: bool = False
    negate_c: bool = False
    """After `abs_c`."""
    clamp: bool = False
    """An integer result saturates where it would wrap."""
    fp16_overflow: bool = False
    """MODE's FP16_OVFL."""
    variant: str = field(default="", compare=False)
    """The modifiers, as they were asked for."""

    def __repr__(self) -> str:
        return f"<{self.name}{self.variant} on {self.target}, wave{self.wave_size}>"

    def _repr_html_(self) -> str:
        from lanewise.matrix.tables import instruction_html

        return instruction_html(self)

    @property
    def m(self) -> int:
        return self.d.size("m")

    @property
    def n(self) -> int:
        return self.d.size("n")

    @property
    def k(self) -> int:
        return self.b.size("k")

    @property
    def blocks(self) -> int:
        return self.d.size("block")

    @property
    def wave_size(self) -> int:
        return self.d.wave_size

    @property
    def scale_run(self) -> int | None:
        return self.k // self.a_scale.size("k") if self.a_scale else None

    @property
    def operands(self) -> dict[str, Operand]:
        """Those that it has, by attribute name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Operand)}

    def multiply(
        self,
        a: ArrayLike,
        b: ArrayLike,
        c: ArrayLike | None = None,
        *,
        a_scale: ArrayLike | None = None,
        b_scale: ArrayLike | None = None,
        exact: bool = True,
    ) -> NDArray[Any]:
        """D, from whole M×K, K×N and M×N matrices. Extra leading axes broadcast.

        `exact` follows the chip's order and rounding, and raises where they are unknown. Without it,
        sums are in f32. A sparse form takes A with its zeros: at least two in each four along k.
        """
        from lanewise.matrix.execution import multiply

        return multiply(self, a, b, c, a_scale, b_scale, exact)

    def execute(
        self,
        a: ArrayLike,
        b: ArrayLike,
        c: ArrayLike,
        *,
        a_scale: ArrayLike | None = None,
        b_scale: ArrayLike | None = None,
        index: ArrayLike | None = None,
        exact: bool = True,
    ) -> NDArray[np.uint32]:
        """D's registers, from 32-bit words of shape (..., registers, lanes). Extra leading axes broadcast."""
        from lanewise.matrix.execution import execute

        given = {"a": a, "b": b, "c": c, "a_scale": a_scale, "b_scale": b_scale, "index": index}
        return execute(self, given, exact)
