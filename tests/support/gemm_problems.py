"""GEMM problems with their data.

case(16, 64, 256, a="bf16", b="mxfp4", d="bf16", bias="f32", activation="gelu")
case(5, 7, 64, a=operand("e4m3", order="row", scales=("f32", 1, None)), data="special")
"""

from dataclasses import dataclass, replace

import numpy as np

from lanewise.formats.rows import E8M0, F32, F64, UE5M3, find_format
from lanewise.formats.schemes import SCHEMES
from lanewise.gemm import reference
from lanewise.gemm.problem import (
    Activation,
    BiasGradient,
    Epilogue,
    Layout,
    Operand,
    Precision,
    Problem,
    Scales,
)

GUARD_BYTES = 256
FP8 = ("e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz")
PACKED = ("e2m1", "e2m3", "e3m2")


@dataclass(frozen=True)
class Matrix:
    """A layout that has no shape yet."""

    format: str
    order: str = "column"
    """The index whose stride is one element, or "none". An operand's columns run along K."""
    pad: int = 0
    """Elements added to the leading dimension, and to the batch stride."""
    shared: bool = False
    """One matrix for all batches."""

    def layout(self, rows, columns):
        format, step = find_format(self.format), 3 if self.order == "none" else 1
        inner, outer = (rows, columns) if self.order == "row" else (columns, rows)
        leading = max(inner, 1) * step + self.pad
        row, column = (step, leading) if self.order == "row" else (leading, step)
        batch = 0 if self.shared else leading * max(outer, 1) + self.pad
        return Layout(format, batch * format.bits, row * format.bits, column * format.bits)


@dataclass(frozen=True)
class OperandForm:
    elements: Matrix
    scales: tuple | None
    scale_order: str
    matrix_scale: bool
    tiled: bool
    narrowed: str | None

    def operand(self, rows, k):
        layout, scales, tile_depth = self.elements.layout(rows, k), None, 0
        if self.tiled:
            tile_depth = 128 // layout.format.bits
            size = round_up(rows, 16) * round_up(k, 4 * tile_depth) * layout.format.bits
            layout = Layout(layout.format, layout.batch and size)
        if self.scales:
            format, block_rows, depth = self.scales
            block_rows, depth = block_rows or max(rows, 1), depth or max(k, 1)
            grid, swizzled = (-(-rows // block_rows), -(-k // depth)), self.scale_order == "swizzled"
            place = replace(self.elements, format=format, order=self.scale_order).layout(*grid)
            if swizzled:
                place = Layout(place.format, place.batch and round_up(grid[0], 32) * round_up(grid[1], 8) * 8)
            scales = Scales(place, block_rows, depth, swizzled)
        matrix_scale = Layout(F32, layout.batch and 32) if self.matrix_scale else None
        return Operand(layout, scales, matrix_scale, tile_depth, self.narrowed and find_format(self.narrowed))


def operand(
    name,
    order="column",
    pad=0,
    shared=False,
    *,
    scales=None,
    scale_order="column",
    matrix_scale=False,
    tiled=False,
    narrowed=None,
):
    """`name` is a format's or a scheme's. `scales` is (format, rows, depth), where None is a whole axis.

    `scale_order` is an order or "swizzled".
    """
    if scheme := SCHEMES.get(name):
        name, scales = scheme.format.name, (scheme.scale_format.name, *scheme.block)
        matrix_scale = matrix_scale or scheme.has_tensor_scale
    return OperandForm(Matrix(name, order, pad, shared), scales, scale_order, matrix_scale, tiled, narrowed)


def round_up(count, step):
    return -(-count // step) * step


def _vector(format, along, m, n, per_batch):
    """One element for each "row" or "column" of D, or one for "all"."""
    format = find_format(format)
    length = {"row": m, "column": n, "all": 1}[along]
    batch = max(length, 1) * format.bits * per_batch
    return Layout(format, batch, format.bits * (along == "row"), format.bits * (along == "column"))


def case(
    m,
    n,
    k,
    a="f32",
    b=None,
    d="f32",
    *,
    batch=1,
    c=None,
    alpha_memory=None,
    beta_memory=False,
    c_scale=False,
    bias=None,
    bias_along="row",
    bias_per_batch=False,
    bias_gradient=None,
    activation="none",
    gradient=False,
    aux=None,
    aux_scale=False,
    amax=False,
    d_scale=False,
    accumulator=None,
    precision="promoted",
    indirect=False,
    **contents,
):
    """`a` and `b` are names or `operand`s. `d`, `c` and `aux` are names or `Matrix`es, and `c` may be "d".

    `alpha_memory` and `bias_along` are "row", "column" or "all". `contents` go to `Case`.
    """
    a, b = (operand(x) if isinstance(x, str) else x for x in (a, b or a))
    a, b = a.operand(m, k), b.operand(n, k)
    if accumulator is None:
        formats = a.layout.format.name, b.layout.format.name
        accumulator = "f64" if "f64" in formats else "i32" if formats == ("i8", "i8") else "f32"
    accumulator, in_place = find_format(accumulator), c == "d"
    d, c, aux = (
        x and (Matrix(x) if isinstance(x, str) else x).layout(m, n) for x in (d, d if in_place else c, aux)
    )
    if indirect:
        a, b = (x._replace(layout=x.layout._replace(batch=0)) for x in (a, b))
        d, c = (x and x._replace(batch=0) for x in (d, c))
    bias_along = {"a": "row", "b": "column"}.get(bias_gradient, bias_along)
    number = Layout(F64 if accumulator is F64 else F32)
    epilogue = Epilogue(
        alpha=alpha_memory and _vector(accumulator, alpha_memory, m, n, False),
        beta=Layout(accumulator) if beta_memory else None,
        c=c,
        c_scale=number if c_scale else None,
        bias=bias and _vector(bias, bias_along, m, n, bias_per_batch),
        bias_gradient=bias_gradient and BiasGradient(bias_gradient),
        activation=Activation(activation),
        gradient=gradient,
        aux=aux,
        aux_scale=number if aux_scale else None,
        amax=number if amax else None,
        d_scale=number if d_scale else None,
    )
    problem = Problem(batch, m, n, k, a, b, d, epilogue, accumulator, Precision(precision), indirect)
    return Case(problem, in_place=in_place, **{"beta": 1.0 if c else 0.0, **contents})


@dataclass
class Buffer:
    """The bytes behind one address, with guards on both sides."""

    data: np.ndarray
    start: int
    size: int
    writable: np.ndarray


class Case:
    """Any problem, with data.

    `data` is "normal"; "integers", for which sums are exact; "special", with a few NaNs, infinities and edge
    codes; "codes", with every finite code of a narrow format; or "extreme", with E8M0 scales at their limits.
    `zero` is "alpha" or "beta": that one is zero in memory. `misaligned` moves each base by one element.
    """

    def __init__(
        self,
        problem,
        *,
        seed=0,
        data="normal",
        alpha=1.0,
        beta=0.0,
        clamp=(-1.5, 2.5),
        zero=None,
        in_place=False,
        misaligned=False,
    ):
        self.problem, self.data, self.in_place, self.misaligned = problem, data, in_place, misaligned
        self.numbers = {"alpha": alpha, "beta": beta, "clamp_low": clamp[0], "clamp_high": clamp[1]}
        self.rng = np.random.default_rng(seed)
        self.buffers = {}
        """By the field of `Call`, with a list of one buffer, or of one for each batch if it is indirect."""
        summed = problem.epilogue.bias_gradient
        for name, rows in ("a", problem.m), ("b", problem.n):
            if (alpha and zero != "alpha") or (summed and summed.value == name):
                self._add_operand(name, getattr(problem, name), (problem.batch, rows, problem.k))
        self._add_epilogue(zero, reads_c=beta and zero != "beta")

    def __repr__(self):
        return f"{self.problem}, {self.numbers}, {self.data} data, {self.in_place=}, {self.misaligned=}"

    def _add_operand(self, name, operand, shape):
        format, scales = operand.layout.format, operand.scales
        offsets = reference.element_offsets(operand, shape)
        if operand.tile_depth:  # Its padding is there, and is zero.
            padded = shape[0], round_up(shape[1], 16), round_up(shape[2], 4 * operand.tile_depth)
            whole = reference.element_offsets(operand, padded)
            self._add(name, format, whole, np.zeros(whole.shape, format.code_dtype))
            self._write(name, format, offsets, self._elements(format, shape))
        else:
            self._add(name, format, offsets, self._elements(format, shape))
        if scales:
            offsets = reference.scale_offsets(scales, shape)
            codes = self._scales(scales.layout.format, offsets.shape)
            both_mx = all(
                x.scales and x.scales.layout.format is E8M0 for x in (self.problem.a, self.problem.b)
            )
            if self.data == "extreme" and both_mx:  # The products stay ordinary.
                codes = self.rng.integers(0, 3, offsets.shape, np.uint8)
                codes[..., name == "a" :: 2] += 252
            if self.data == "special" and codes.size and self.rng.random() < 0.5:
                codes.flat[self.rng.integers(codes.size)] = scales.layout.format.nan_code
            whole = offsets
            if scales.swizzled:
                grid = (
                    round_up(offsets.shape[1], 32) * scales.rows,
                    round_up(offsets.shape[2], 8) * scales.depth,
                )
                whole = reference.scale_offsets(scales, (shape[0], *grid))
            self._add(name + "_scales", scales.layout.format, whole, None)
            self._write(name + "_scales", scales.layout.format, offsets, codes)
        if layout := operand.matrix_scale:
            offsets = reference.layout_offsets(layout, (shape[0], 1, 1))
            self._add(
                name + "_matrix_scale", layout.format, offsets, self._scales(layout.format, offsets.shape)
            )

    def _add_epilogue(self, zero, reads_c):
        problem, epilogue = self.problem, self.problem.epilogue
        full = problem.batch, problem.m, problem.n

        def add(name, layout, make=None, output=False, shape=None):
            if layout:
                shape = shape or tuple(
                    size if step else 1 for size, step in zip(full, layout[1:], strict=True)
                )
                codes = make(layout.format, shape) if make else None
                self._add(name, layout.format, reference.layout_offsets(layout, shape), codes, output)

        def nans(format, shape):
            return np.full(shape, format.nan_code or format.max_code, format.code_dtype)

        def zeros(format, shape):
            return np.zeros(shape, format.code_dtype)

        c = self._elements if reads_c else nans
        add("d", problem.d, c if self.in_place else nans, True, full)
        add("c", None if self.in_place else epilogue.c, c, False, full)
        add("alpha_address", epilogue.alpha, zeros if zero == "alpha" else self._scales)
        add("beta_address", epilogue.beta, zeros if zero == "beta" else self._scales)
        for name in ("c_scale", "aux_scale", "d_scale"):
            add(name, getattr(epilogue, name), self._scales)
        add(
            "bias",
            epilogue.bias,
            nans if epilogue.bias_gradient else self._elements,
            bool(epilogue.bias_gradient),
        )
        add("aux", epilogue.aux, self._ordinary if epilogue.gradient else nans, not epilogue.gradient)
        add("amax", epilogue.amax, nans, True)

    def _ordinary(self, format, shape):
        if self.data == "integers":
            return _encode(self.rng.integers(-3, 4, shape), format)
        spread = min(format.max / 2, 60) if format.is_integer else 2 if format.bits < 8 else 1
        return _encode(
            self.rng.standard_normal(shape, np.float64 if format is F64 else np.float32) * spread, format
        )

    def _elements(self, format, shape):
        codes = self._ordinary(format, shape)
        if self.data == "codes" and format.bits <= 8:
            every = np.arange(1 << format.bits, dtype=np.uint8)
            return self.rng.choice(every[np.isfinite(reference.values_of(every, format))], shape)
        if self.data == "special" and codes.size:
            edges = [0, 1 << format.padding]
            if format.exponent < 8:  # Wider ones would overflow or not, by the order of their scaling.
                edges += [format.max_code, format.max_code - 1]
            edges += [code for code in (format.nan_code, format.infinity_code) if code]
            if format.bits == 8:
                edges += range(0x7C, 0x80)
            edges = np.array(edges + [code | format.sign_mask for code in edges], format.code_dtype)
            count = 1 + min(shape[1] // 4, codes.size // 8)
            codes.flat[self.rng.integers(codes.size, size=count)] = self.rng.choice(edges, count)
        return codes

    def _scales(self, format, shape):
        if self.data == "integers" or format.is_integer:
            return _encode(2.0 ** self.rng.integers(0, 2, shape), format)
        return _encode(2 ** self.rng.uniform(-2, 2, shape), format)

    def _add(self, name, format, offsets, codes, output=False):
        self.buffers[name] = []
        for part in offsets[:1].repeat(len(offsets), 0) if self.is_table(name) else [offsets]:
            size = (int(part.max()) + format.bits + 7) // 8 if part.size else 0
            start = GUARD_BYTES + self.misaligned * format.code_dtype.itemsize
            # What no element covers is NaN where it can be, so that reading it shows.
            poison = format.nan_code if format.bits == 8 and format.has_nan else 0xFF
            data = np.full(round_up(start + size + GUARD_BYTES, 8), poison, np.uint8)
            writable = np.zeros(len(data) // format.code_dtype.itemsize, bool)
            if output:
                writable[(start * 8 + part) // format.bits] = True
            self.buffers[name].append(Buffer(data, start, size, writable.repeat(format.code_dtype.itemsize)))
        if codes is not None:
            self._write(name, format, offsets, codes)

    def is_table(self, name):
        return self.problem.indirect and name in ("a", "b", "c", "d")

    def _write(self, name, format, offsets, codes):
        parts = [(offsets[0], part) for part in codes] if self.is_table(name) else [(offsets, codes)]
        for buffer, (places, part) in zip(self.buffers[name], parts, strict=True):
            places = places + buffer.start * 8
            if format.bits >= 8:
                buffer.data.view(format.code_dtype)[places // format.bits] = part
            else:
                bits = np.unpackbits(buffer.data, bitorder="little")
                for bit in range(format.bits):
                    bits[places + bit] = part >> bit & 1
                buffer.data[:] = np.packbits(bits, bitorder="little")


def _encode(values, format):
    values = np.clip(values, format.min, format.max) if format.bits <= 16 else values
    if format is UE5M3:
        return np.searchsorted(reference.values_of(np.arange(255), format), values).astype(np.uint8)
    values = np.rint(values) if format.is_integer else values
    return values.astype(format.dtype).view(format.code_dtype) & (1 << format.bits) - 1
