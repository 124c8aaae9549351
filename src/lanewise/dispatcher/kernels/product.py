"""One tile of C, and the moves from which the pipelines are made."""

import math
from typing import Any

from lanewise import tile
from lanewise.dispatcher.kernels.instructions import tiled_mma
from lanewise.dispatcher.kernels.matrices import Matrix, has_part, threads_part, widest
from lanewise.dispatcher.kernels.plan import Plan, Shape
from lanewise.ir import text
from lanewise.tile.values import vectors_of

_RAGGED_RUN = 8


def tile_count(plan: Plan, m: Any, n: Any) -> Any:
    return -(-m // plan.tile.m) * -(-n // plan.tile.n)


class Product:
    """The tile with this number, counting along n first. A step is `tile.k` of the sum."""

    def __init__(
        self, plan: Plan, lds: Any, pointers: tuple[Any, ...], sizes: tuple[Any, ...], number: Any
    ) -> None:
        (a, b, c), (m, n, k) = pointers, sizes
        self.plan, self.lds = plan, lds
        self.operands = Matrix(a, (m, k), plan.a), Matrix(b, (n, k), plan.b)
        self.c = Matrix(c, (m, n), plan.c)
        row, column = divmod(number, -(-n // plan.tile.n))
        self.corner = row * plan.tile.m, column * plan.tile.n
        shapes = zip(plan.tile, plan.waves, plan.warp_tile, strict=True)
        self.mma = tiled_mma(plan, Shape(*(size // (waves * each) for size, waves, each in shapes)))

    def buffer(self, number: int) -> tuple[Any, Any]:
        """The places of A and B in LDS."""
        (m, n, _), pitch = self.plan.tile, self.plan.operand_pitch
        start = self.lds.view(self.plan.a.dtype) + number * (m + n) * pitch
        return start, start + m * pitch

    def fetch(self, step: Any, stop: Any) -> list[Any]:
        """From global memory to registers. From `stop` on, a step is all zeros."""
        fetched = []
        for matrix, start in zip(self.operands, self.corner, strict=True):
            window = matrix.window((start, step * self.plan.tile.k), step < stop)
            part = threads_part(matrix.tiling, matrix.pitch)
            fetched.append(window.memory.load(part, matrix.tiling.vec, where=window.where()))
        return fetched

    @property
    def loads_per_fetch(self) -> int:
        tilings = self.plan.a, self.plan.b
        return sum(t.lines_per_thread * t.length // (t.threads_per_line * t.vec) for t in tilings)

    def stage(self, fetched: list[Any], buffer: tuple[Any, Any]) -> None:
        """From registers to LDS. An operand whose lines run across k is transposed on the way."""
        for (_, _, tiling), data, lds in zip(self.operands, fetched, buffer, strict=True):
            part = threads_part(tiling, self.plan.operand_pitch, transposed=not tiling.fast_axis)
            if not tiling.fast_axis:
                each = len(data) // tiling.lines_per_thread
                data = data.dtype([data[i] for first in range(each) for i in range(first, len(data), each)])
            run = tiling.vec if tiling.fast_axis else tiling.lines_per_thread
            lds.store(data, part, math.gcd(run, widest(part, tiling.dtype)), where=has_part(tiling))

    def stage_by_elements(self, step: Any, buffer: tuple[Any, Any]) -> None:
        """From global memory to LDS, for lines of any length."""
        for matrix, start, lds in zip(self.operands, self.corner, buffer, strict=True):
            tiling, window = matrix.tiling, matrix.window((start, step * self.plan.tile.k))
            run, pitch = math.gcd(tiling.length, _RAGGED_RUN), self.plan.operand_pitch
            for first in range(tile.thread_id() * run, tiling.lines * tiling.length, tile.block_size() * run):
                part = tile.layout((1, run), stride=(matrix.pitch, 1)).at(*divmod(first, tiling.length))
                data = window.memory.load(part, where=window.where())
                lds.store(data, part.with_stride((pitch, 1) if tiling.fast_axis else (1, pitch)))

    def read(self, buffer: tuple[Any, Any]) -> list[Any]:
        """From LDS to the matrix instruction's operands."""
        stride = self.plan.operand_pitch, 1
        parts = self.mma.partition_a(stride), self.mma.partition_b(stride)
        return [lds.load(part, widest(part, lds.dtype)) for lds, part in zip(buffer, parts, strict=True)]

    def multiply(self, fragments: list[Any], sums: Any) -> Any:
        return self._settled(self.plan.scheduler(self, *fragments, sums))

    def _settled(self, sums: Any) -> Any:
        if self.plan.idling:
            # It claims to read the sums, wherever they are, so that no matrix instruction sinks past it.
            pieces, code = vectors_of(sums), r"\0A".join(self.plan.idling)
            places = ",".join(["^VA" if tile.target().generation == 9 else "v"] * len(pieces))
            tile.sched_barrier()
            text.emit(f'call void asm sideeffect "{code}", "{places}"({", ".join(map(str, pieces))})')
            tile.sched_barrier()
        return sums

    def sum(self, first: Any, stop: Any) -> Any:
        """Over these steps."""
        a, b = self.operands
        tile.barrier()  # The last tile is done with LDS.
        if a.is_ragged(a.tiling.vec) | b.is_ragged(b.tiling.vec):
            sums = self._sum_by_elements(first, stop)
        else:
            sums = self.plan.pipeline(self, first, stop)
        return self.mma.sum_over_k(sums, self.lds)

    def _sum_by_elements(self, first: Any, stop: Any) -> Any:
        sums, buffer = self.mma.zeros(), self.buffer(0)
        for step in range(first, stop):
            self.stage_by_elements(step, buffer)
            tile.barrier()
            a, b = self.read(buffer)
            sums = self._settled(self.mma(a, b, sums))
            tile.barrier()
        return sums

    def store(self, sums: Any) -> None:
        self.plan.epilogue(self, tile.cast(sums, self.plan.c.dtype))
