"""What a GEMM computes. A `Problem` holds no address, so one plan serves every `Call` of that shape.

    X = alpha × Σₖ a[i, k] × b[j, k] + beta × c_scale × C + bias
    aux = X × aux_scale,  Y = activation(X)        or, for a gradient,  Y = X × activation′(aux)
    amax = max |Y|,  D = Y × d_scale

All of it is in the accumulator's format, except that only the sum of an i32 problem is: its epilogue is in
f64, which holds that sum exactly. What a problem lacks counts as 1 or as 0. Where alpha is 0, A and B are not
read, and where beta is 0, C is not. Outputs round to nearest even. Integer outputs saturate, and so do finite
values in fp8. A NaN passes through every activation and through amax.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

from lanewise.formats.rows import E4M3, F32, Format

UE4M3 = replace(E4M3, name="ue4m3")
"""Scales in e4m3 whose sign is ignored, as hipBLASLt's are."""


class Layout(NamedTuple):
    """Element (batch, row, column) lies at the sum of these strides. They count bits, for fp4 and fp6.

    A stride of 0 repeats, so a vector or a single number is a layout too. Only packed elements may start
    inside a byte, lowest bits first; the others are aligned to their size. No stride is negative.
    """

    format: Format
    batch: int = 0
    row: int = 0
    column: int = 0


class Scales(NamedTuple):
    """A factor for each block of an operand. `layout` has a row and a column for each block."""

    layout: Layout
    rows: int
    depth: int
    """A block's extent along K. The last block on either axis may be partial."""
    swizzled: bool = False
    """In hipBLASLt's BLK32_UE8M0_32_8 order, in which only the batch stride of `layout` counts."""


class Operand(NamedTuple):
    """A is M × K and B is N × K. A value is its element, times its block's scale, times its matrix's."""

    layout: Layout
    scales: Scales | None = None
    matrix_scale: Layout | None = None
    """One factor for each batch."""
    tile_depth: int = 0
    """If not 0, the matrix is tiled: 16 rows × this many of K, with K padded to four tiles.

    Only the batch stride of `layout` counts then.
    """
    narrowed: Format | None = None
    """The scaled values are rounded to this before the product: xf32 toward zero, others as outputs are."""


class Activation(Enum):
    NONE = "none"
    RELU = "relu"
    GELU = "gelu"
    """In its tanh form."""
    SIGMOID = "sigmoid"
    SWISH = "swish"
    CLAMP = "clamp"


class BiasGradient(Enum):
    """What is summed into the bias, which is then an output. Each batch has its own sums."""

    A = "a"
    """A's elements over K, with no scales: one for each row of D."""
    B = "b"
    """Likewise B's: one for each column of D."""
    D = "d"
    """Y × d_scale before rounding, along the axis on which the bias's stride is 0 (columns, if both are)."""


class Precision(Enum):
    """How a GPU's fp8 tensor cores may sum. Their own accumulator is narrower than f32."""

    PROMOTED = "promoted"
    """Short sums, added in f32."""
    FAST = "fast"
    """Their own accumulator throughout."""
    STRICT = "strict"
    """Not at all: the elements are widened to 16 bits."""


class Epilogue(NamedTuple):
    """Each layout is batch × M × N."""

    alpha: Layout | None = None
    """In memory. It multiplies the call's own alpha."""
    beta: Layout | None = None
    """Likewise. One number."""
    c: Layout | None = None
    c_scale: Layout | None = None
    bias: Layout | None = None
    bias_gradient: BiasGradient | None = None
    """If the bias's batch stride is 0, the sums of all batches are added."""
    activation: Activation = Activation.NONE
    gradient: bool = False
    """Of relu or gelu. `aux` is then an input."""
    aux: Layout | None = None
    aux_scale: Layout | None = None
    amax: Layout | None = None
    """One number for all batches."""
    d_scale: Layout | None = None


@dataclass(frozen=True)
class Problem:
    batch: int
    m: int
    n: int
    k: int
    a: Operand
    b: Operand
    d: Layout
    epilogue: Epilogue = Epilogue()  # noqa: RUF009 - a tuple
    accumulator: Format = F32
    """f32, f64 or i32."""
    precision: Precision = Precision.PROMOTED
    indirect: bool = False
    """Whether the addresses of A, B, C and D are those of tables, with a pointer for each batch."""


class Call(NamedTuple):
    """The addresses, on the engine that runs the problem, and the numbers that the host supplies.

    D may be C itself. It overlaps nothing else.
    """

    a: int = 0
    b: int = 0
    d: int = 0
    c: int = 0
    a_scales: int = 0
    b_scales: int = 0
    a_matrix_scale: int = 0
    b_matrix_scale: int = 0
    alpha_address: int = 0
    beta_address: int = 0
    c_scale: int = 0
    bias: int = 0
    aux: int = 0
    aux_scale: int = 0
    amax: int = 0
    d_scale: int = 0
    workspace: int = 0
    alpha: float = 1.0
    beta: float = 0.0
    clamp_low: float = 0.0
    clamp_high: float = 0.0
    stream: int = 0
    """A CUDA stream. On the CPU a call returns when it is done."""
    allocate: Callable[[int], int] | None = None
    """Gives that many bytes of GPU memory, aligned to 256, for the work that this call queues.

    Operands that tensor cores cannot read as they are get rewritten there. By default it is a pool of ours.
    """
