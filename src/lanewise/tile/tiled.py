"""A workgroup's matrix product, from one instruction repeated within each wave and across the waves."""

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple

from lanewise.errors import UsageError
from lanewise.formats.rows import Format
from lanewise.matrix import MatrixOp
from lanewise.matrix.catalogue import names
from lanewise.matrix.operand import ELEMENT, LANE, Bit
from lanewise.matrix.row import run_of
from lanewise.targets import TARGETS, Target
from lanewise.tile import atoms, functions, sync, trace, values, waves
from lanewise.tile.dtypes import e8m0
from lanewise.tile.layouts import Hole, Layout, layout, packed_strides
from lanewise.tile.memory import require_lds
from lanewise.tile.partial_sums import PartialSums
from lanewise.tile.pointers import smem
from lanewise.tile.values import Value, static


class Shape(NamedTuple):
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return "x".join(map(str, self))


def _shape(given: Any, what: str) -> Shape:
    if not isinstance(given, tuple | list) or len(given) != 3:
        raise UsageError(f"`{what}` is an (m, n, k) triple, not {given!r}.")
    return Shape(*(static(size, f"Each size in `{what}`", 1, 1024) for size in given))


@functools.cache
def candidates(
    target: Target,
    wave_size: int,
    a: Format,
    b: Format,
    c: Format,
    scale: Format | None,
    scale_block: int | None,
) -> list[MatrixOp]:
    """The dense, single-block instructions for these types."""
    formats = {"a_format": a, "b_format": b} | (
        {"a_scale_format": scale, "b_scale_format": scale} if scale else {}
    )
    found = []
    for name in names(target):
        try:
            op = atoms.find(name, target, wave_size, **formats)
        except UsageError:
            continue
        if (
            op.c.format is c
            and op.d.format is c
            and op.blocks == 1
            and not op.index
            and op.scale_run == scale_block
        ):
            found.append(op)
    return found


class tiled_mma:
    """C[m, n] += A[m, k] × B[n, k]ᵀ, for a block of `wave` × `tile` × `expand`.

    `wave` is the instruction's shape, `tile` the count of waves, and `expand` each wave's repeats. Where the
    target has no instruction with that k, a narrower one is repeated. With `swap_ab`, a lane holds neighbours
    along n, where it otherwise holds them along m. `scale_block` picks the instructions that scale each run
    of that many k. Waves count through (m, n, k), the last fastest, by `wave_id` or else by their own id.
    """

    def __init__(
        self,
        a: Any,
        b: Any,
        c: Any,
        *,
        expand: tuple[int, int, int] = (1, 1, 1),
        tile: tuple[int, int, int] = (1, 1, 1),
        wave: tuple[int, int, int] | None = None,
        swap_ab: bool = False,
        scale_block: int | None = None,
        scale_type: Any = e8m0,
        wave_id: Any = None,
    ) -> None:
        self.a, self.b, self.c = map(values.find_dtype, (a, b, c))
        self.expand, self.tile, self.swap_ab = _shape(expand, "expand"), _shape(tile, "tile"), bool(swap_ab)
        self.scale_block, self.scale_type = scale_block, values.find_dtype(scale_type)
        if scale_block is None and self.scale_type is not e8m0:
            raise UsageError("scale_type needs a scale_block, such as 32.")
        self.op = self._choose(None if wave is None else _shape(wave, "wave"))
        self.wave = Shape(*wave) if wave else self._shape_of(self.op)
        self.m, self.n, self.k = map(math.prod, zip(self.expand, self.tile, self.wave, strict=True))
        self._splits = self.wave.k // self.op.k
        needed, present = math.prod(self.tile), waves.block_size() // waves.wave_size()
        if wave_id is None and needed != present:
            raise UsageError(
                f"tile={tuple(self.tile)} takes {needed} waves, and the kernel has {present}. "
                f"Use @tile.kernel(waves={needed}), or say with wave_id= which part each wave takes."
            )
        number = waves.wave_id() if wave_id is None else wave_id
        self.wave_coord = tuple(
            number // step % size if size > 1 else 0
            for size, step in zip(self.tile, packed_strides(self.tile), strict=True)
        )

    def _shape_of(self, op: MatrixOp) -> Shape:
        return Shape(op.n, op.m, op.k) if self.swap_ab else Shape(op.m, op.n, op.k)

    def _offered(self, target: Target, wave_size: int) -> list[MatrixOp]:
        first, second = (self.b, self.a) if self.swap_ab else (self.a, self.b)
        scale = self.scale_type.format if self.scale_block else None
        return candidates(
            target, wave_size, first.format, second.format, self.c.format, scale, self.scale_block
        )

    def _fitting(self, ops: list[MatrixOp], wave: Shape | None) -> list[MatrixOp]:
        if wave is None:
            return [op for op in ops if op.m == op.n == 16]
        return [op for op in ops if self._shape_of(op)[:2] == wave[:2] and wave.k % op.k == 0]

    def _choose(self, wave: Shape | None) -> MatrixOp:
        state = trace.current()
        offered = self._offered(state.target, state.wave_size)
        if fitting := self._fitting(offered, wave):
            return max(fitting, key=lambda op: (op.k, "f8f6f4" not in op.name))
        types = f"{self.a.__name__} × {self.b.__name__} into {self.c.__name__}"
        types += f", scaled in blocks of {self.scale_block}" if self.scale_block else ""
        others = " and ".join(str(t) for t in TARGETS if self._fitting(self._offered(t, t.wave_size), wave))
        message = f"{state.target} has no {f'{wave} ' if wave else ''}matrix instruction for {types}"
        message += f"; {others} can do it." if others else "."
        if offered:
            shapes = " or ".join(dict.fromkeys(str(tuple(self._shape_of(op))) for op in offered))
            raise UsageError(f"{message} Here, use wave={shapes}, or a multiple of that k.")
        raise UsageError(f"{message} Here, use types that `lanewise layout --target {state.target}` lists.")

    def __repr__(self) -> str:
        return f"a {self.m}x{self.n}x{self.k} tiled_mma of {self.op.name}"

    def _operand(self, name: str) -> str:
        """The instruction's name for one of ours."""
        return {"a": "b", "b": "a"}[name[0]] + name[1:] if self.swap_ab else name

    def _k_bits(self, name: str) -> list[Bit]:
        """The bits of k within `wave`. The repeats of a narrow instruction count as further slots."""
        operand = self.op.operands[self._operand(name)]
        first_free = operand.slots.bit_length() - 1
        repeats = [
            Bit(ELEMENT, first_free + place)
            for place in range((self._splits & -self._splits).bit_length() - 1)
        ]
        bits = [*operand.axes["k"], *repeats]
        if self.scale_block or self.a.format.bits != self.b.format.bits:
            return bits
        # Any order of k will do if A and B share it. This one gives a lane the longest runs to load.
        slots = sorted(bit for bit in bits if bit.kind == ELEMENT)
        run = run_of(operand.format).bit_length() - 1
        return [*slots[:run], *(bit for bit in bits if bit.kind == LANE), *slots[run:]]

    def _spread(self, part: Layout, axes: tuple[int, int], units: tuple[int, int], stride: Any) -> Layout:
        """From a lane's part of `wave`, whose extents are `units`, to the block. `axes` index (m, n, k)."""
        holes = [Hole(i, self.expand[axis], self.tile[axis] * units[i]) for i, axis in enumerate(axes)]
        origin = [part.origin[i] + self.wave_coord[axis] * units[i] for i, axis in enumerate(axes)]
        if stride is None:
            stride = (self.expand[axes[1]] * self.tile[axes[1]] * units[1], 1)
        kept = tuple(hole for hole in (*holes, *part.holes) if hole.size > 1)
        return replace(part, origin=tuple(origin), holes=kept).with_stride(stride)

    def _partition_input(self, name: str, stride: Any) -> Layout:
        if self._operand(name) not in self.op.operands:
            raise UsageError("This tiled_mma has no scales. Make it with scale_block=32.")
        axes = self.op.operands[self._operand(name)].axes
        k_bits = self._k_bits(name)
        part = atoms.fragment([axes.get("m") or axes["n"], k_bits])
        odd_repeats = Hole(1, self._splits // (self._splits & -self._splits), 1 << len(k_bits))
        side = "ab".index(name[0])
        units = self.wave[side], odd_repeats.size * odd_repeats.step
        return self._spread(replace(part, holes=(odd_repeats, *part.holes)), (side, 2), units, stride)

    def partition_a(self, stride: Any = None) -> Layout:
        """The thread's part of A[m, k]. Without strides the block is dense and row-major."""
        return self._partition_input("a", stride)

    def partition_b(self, stride: Any = None) -> Layout:
        """The thread's part of B[n, k]."""
        return self._partition_input("b", stride)

    def partition_a_scale(self, stride: Any = None) -> Layout:
        """The thread's part of A's scales, [m, k / scale_block]."""
        return self._partition_input("a_scale", stride)

    def partition_b_scale(self, stride: Any = None) -> Layout:
        return self._partition_input("b_scale", stride)

    def partition_c(self, stride: Any = None) -> Layout:
        """The thread's part of C[m, n]."""
        axes = [self.op.d.axes[name] for name in ("nm" if self.swap_ab else "mn")]
        return self._spread(atoms.fragment(axes), (0, 1), self.wave[:2], stride)

    def zeros(self) -> Any:
        return self._sums(self._accumulator(0))

    def _sums(self, own: Value) -> Any:
        return own if self.tile.k == 1 else PartialSums(own)

    def _accumulator(self, c: Any) -> Value:
        """The wave's share of `c`. Of several waves along k, only the first takes a plain value."""
        each, count = atoms.length(self.op.c), self.expand.m * self.expand.n
        if self.tile.k > 1 and isinstance(c, PartialSums):
            c = c.own
        elif self.tile.k > 1 and (isinstance(c, Value) or c != 0):
            c = c if isinstance(c, Value) else self.c(c)
            c = functions.select(self.wave_coord[2] == 0, c, 0)
        if isinstance(c, Value) and len(c) > 1:
            return atoms.checked(c, self.c, each * count, "`c`")
        piece = values.vector_of(atoms.checked(c, self.c, 1, "`c`")).splat(each)
        return values.join(self.c, [piece] * count)

    def __call__(self, a: Any, b: Any, c: Any = 0, *, a_scale: Any = None, b_scale: Any = None) -> Any:
        return self._multiply(range(self.expand.k), c, a=a, b=b, a_scale=a_scale, b_scale=b_scale)

    def step_k(
        self, step: int, a: Any, b: Any, c: Any = 0, *, a_scale: Any = None, b_scale: Any = None
    ) -> Any:
        """One of the `expand.k` steps of the product, from the same whole vectors."""
        step = static(step, "The step", 0, self.expand.k - 1)
        return self._multiply(range(step, step + 1), c, a=a, b=b, a_scale=a_scale, b_scale=b_scale)

    def _multiply(self, steps: range, c: Any, **given: Any) -> Any:
        if (given["a_scale"] is not None, given["b_scale"] is not None) != (bool(self.scale_block),) * 2:
            raise UsageError(
                "A tiled_mma takes both a_scale and b_scale if it has a scale_block, and else neither."
            )
        per_row, inputs = self.expand.k * self._splits, {}
        for name, value in given.items():
            if value is not None:
                operand = self.op.operands[self._operand(name)]
                each, rows = atoms.length(operand), self.expand["ab".index(name[0])]
                whole = atoms.checked(value, atoms.dtype_of(operand), rows * per_row * each, f"`{name}`")
                inputs[name] = _cut(whole, each)
        sums = _cut(self._accumulator(c), atoms.length(self.op.c))
        atoms.require_whole_wave()
        for k in range(steps.start * self._splits, steps.stop * self._splits):
            for place in range(len(sums)):
                row = dict(zip("ab", divmod(place, self.expand.n), strict=True))
                parts = {self._operand(name): cut[row[name[0]] * per_row + k] for name, cut in inputs.items()}
                sums[place] = atoms.issue(self.op, {**parts, "c": sums[place]})
        return self._sums(values.concatenate(sums))

    def sum_over_k(self, c: Any, scratch: Any = None) -> Any:
        """With several waves along k, each has a partial sum. This gives them all the total.

        It passes through `scratch`, or else through new LDS, one instruction's results at a time.
        """
        if self.tile.k == 1:
            return c
        each, size, totals = atoms.length(self.op.c), waves.wave_size(), []
        if scratch is None:
            scratch = smem(self.c, math.prod(self.tile) * size * each)
        require_lds(scratch, "The scratch of sum_over_k")
        scratch = scratch.view(self.c)
        group = (self.wave_coord[0] * self.tile.n + self.wave_coord[1]) * self.tile.k
        shape = math.prod(self.tile), each, size
        for piece in _cut(self._accumulator(c), each):
            sync.barrier()
            scratch.store(piece, layout(shape, coord=(group + self.wave_coord[2], None, waves.lane_id())))
            sync.barrier()
            parts = [
                scratch.load(layout(shape, coord=(group + k, None, waves.lane_id())))
                for k in range(self.tile.k)
            ]
            totals.append(sum(parts[1:], parts[0]))
        sync.barrier()
        return values.concatenate(totals)


def _cut(value: Value, each: int) -> list[Value]:
    return [value[first : first + each] for first in range(0, len(value), each)]
