"""The matrix instructions of RDNA and gfx1250: WMMA and its sparse form, SWMMAC."""

from collections.abc import Iterator
from dataclasses import replace

from lanewise.formats.rows import BF16, E4M3, E8M0, F32, UE5M3, Format, find_format
from lanewise.matrix.modifiers import Modifiers
from lanewise.matrix.op import SPARSE_INDEX, MatrixOp
from lanewise.matrix.operand import REGISTER_BITS, Operand
from lanewise.matrix.row import FP8_PAIRS, Row, bits, deal, fixed_to, run_of
from lanewise.targets import GFX1100, GFX1201, GFX1250, Target

# Index bits, high to low: l is a bit of the lane number, e a bit of the element's place in that lane.
_OUTER = "l3 l2 l1 l0"
_SCALE_FORMATS = (E8M0, UE5M3, E4M3)
_SCALE_RUNS = {"wmma_scale": 32, "wmma_scale16": 16}


class _Wmma(Row):
    @property
    def sparse(self) -> bool:
        return self.kind == "swmmac"

    def build(self, target: Target, wave_size: int, modifiers: Modifiers) -> MatrixOp:
        codes = [0, 0]
        if self.inputs == "f8f6f4":
            codes = self.format_codes(modifiers, "matrix_a_fmt", "matrix_b_fmt")
        elif self.inputs.startswith("iu"):  # neg_lo says which inputs are signed.
            codes = [modifiers.flag("neg_lo", source) for source in (0, 1)]
        a_format, b_format = self.input_formats(target, modifiers, codes)
        c_format, d_format = (F32, BF16) if self.result == "bf16f32" else (find_format(self.result),) * 2
        op = self.lay_out(target, wave_size, modifiers, a_format, b_format, c_format, d_format)
        if d_format.is_integer:
            return replace(op, clamp=modifiers.flag("clamp"))
        if a_format.bits >= 16:
            negate_a, negate_b = (self._negation(modifiers, source, a_format) for source in (0, 1))
            op = replace(op, negate_a=negate_a, negate_b=negate_b)
        if self.sparse:
            return op
        return replace(op, negate_c=modifiers.flag("neg_lo", 2), abs_c=modifiers.flag("neg_hi", 2))

    def lay_out(self, target: Target, wave_size: int, modifiers: Modifiers, *formats: Format) -> MatrixOp:
        """The instruction without the modifiers that all generations share. `formats` are A's to D's."""
        raise NotImplementedError

    @staticmethod
    def _negation(modifiers: Modifiers, source: int, format: Format) -> tuple[bool, bool]:
        low = modifiers.flag("neg_lo", source)
        return low, modifiers.flag("neg_hi", source) if format.bits == 16 else low


class _Rdna3(_Wmma):
    """Every 16 lanes hold all of A and B. A 16-bit result takes the half of a register that op_sel picks."""

    def lay_out(self, target: Target, wave_size: int, modifiers: Modifiers, *formats: Format) -> MatrixOp:
        a_format, b_format, _, d_format = formats
        a = Operand(a_format, wave_size, m=_OUTER, k="e3 e2 e1 e0")
        b = Operand(b_format, wave_size, k="e3 e2 e1 e0", n=_OUTER)
        if d_format.bits == 16:
            half = {"e0": int(modifiers.flag("op_sel", 2))}
            d = Operand(
                d_format, wave_size, half, m={32: "e3 e2 e1 l4", 64: "e2 e1 l5 l4"}[wave_size], n=_OUTER
            )
        else:
            d = Operand(d_format, wave_size, m={32: "e2 e1 e0 l4", 64: "e1 e0 l5 l4"}[wave_size], n=_OUTER)
        return MatrixOp(self.name, target, a, b, d, d)


class _Rdna4(_Wmma):
    """A lane holds runs of 8 bytes, or 16 for a sparse form's B."""

    def lay_out(self, target: Target, wave_size: int, modifiers: Modifiers, *formats: Format) -> MatrixOp:
        a_format, b_format, _, d_format = formats
        run = 64 // a_format.bits
        a_k, idle_for_a = self._k(self.k >> self.sparse, run, a_format, wave_size)
        b_k, idle_for_b = self._k(self.k, run << self.sparse, b_format, wave_size)
        a = Operand(a_format, wave_size, idle_for_a, m=_OUTER, k=a_k)
        b = Operand(b_format, wave_size, idle_for_b, k=b_k, n=_OUTER)
        d = Operand(d_format, wave_size, m={32: "l4 e2 e1 e0", 64: "l4 l5 e1 e0"}[wave_size], n=_OUTER)
        op = MatrixOp(self.name, target, a, b, d, d)
        if not self.sparse:
            return op
        per_register = REGISTER_BITS // SPARSE_INDEX.bits
        chosen = fixed_to("e", a.slots, per_register, modifiers.number("index_key", per_register // a.slots))
        return replace(op, index=Operand(SPARSE_INDEX, wave_size, idle_for_a | chosen, m=_OUTER, k=a_k))

    @staticmethod
    def _k(k: int, run: int, format: Format, wave_size: int) -> tuple[str, dict[str, int]]:
        """In wave64, the upper half of each lane's registers moves 32 lanes up. A lone register stays."""
        in_wave32, slots = deal(k, run, 16, 32), k // 2
        if wave_size == 32:
            return in_wave32, {}
        if slots * format.bits == REGISTER_BITS:
            return in_wave32, {"l5": 0}
        return in_wave32.replace(bits("e", slots // 2, slots), "l5"), {}


class _Gfx1250(_Wmma):
    def lay_out(self, target: Target, wave_size: int, modifiers: Modifiers, *formats: Format) -> MatrixOp:
        a_format, b_format, c_format, d_format = formats
        # With 32 rows, the second 16 follow the first in each lane's registers.
        a_m, d_m = {16: (_OUTER, "l4 e2 e1 e0"), 32: ("e6 " + _OUTER, "e3 l4 e2 e1 e0")}[self.m]
        a = Operand(a_format, 32, m=a_m, k=deal(self.k >> self.sparse, run_of(a_format), 16, 32))
        b = Operand(b_format, 32, k=deal(self.k, run_of(b_format) << self.sparse, 16, 32), n=_OUTER)
        c, d = (Operand(format, 32, m=d_m, n=_OUTER) for format in (c_format, d_format))
        op = MatrixOp(self.name, target, a, b, c, d)
        if self.sparse:
            # Unlike A, the indices are dealt in one round. rocjitsu is the only source for this.
            return replace(op, index=Operand(SPARSE_INDEX, 32, m=_OUTER, k=deal(self.k // 2, self.k, 16, 32)))
        if self.kind not in _SCALE_RUNS:
            return op
        runs = bits("e", 1, self.k // _SCALE_RUNS[self.kind])
        a_scale, b_scale = (
            modifiers.format(
                f"{side}_scale_format",
                _SCALE_FORMATS,
                modifiers.number(f"matrix_{side}_scale_fmt", len(_SCALE_FORMATS)),
            )
            for side in "ab"
        )
        a_half = {"l4": modifiers.number("matrix_a_scale", 2)} if self.m == 16 else {}
        b_half = {"l4": modifiers.number("matrix_b_scale", 2)}
        return replace(
            op,
            a_scale=Operand(a_scale, 32, a_half, m=bits("l", 1, self.m), k=runs),
            b_scale=Operand(b_scale, 32, b_half, k=runs, n=_OUTER),
        )


_GENERATIONS = {GFX1100: _Rdna3, GFX1201: _Rdna4, GFX1250: _Gfx1250}


def _family(target: Target, kinds: str, results: str, inputs: str, *ks: int, m: int = 16) -> Iterator[Row]:
    for kind in kinds.split():
        for result in results.split():
            for name in inputs.split():
                for k in ks:
                    yield _GENERATIONS[target]((target,), kind, result, m, 16, k, name)


_SCALED_OR_NOT = "wmma wmma_scale wmma_scale16"
# fmt: off
ROWS = (
    *_family(GFX1100, "wmma",   "f32 f16",          "f16",     16),
    *_family(GFX1100, "wmma",   "f32 bf16",         "bf16",    16),
    *_family(GFX1100, "wmma",   "i32",              "iu8 iu4", 16),

    *_family(GFX1201, "wmma",   "f32 f16",          "f16",     16),
    *_family(GFX1201, "wmma",   "f32 bf16",         "bf16",    16),
    *_family(GFX1201, "wmma",   "f32",              FP8_PAIRS, 16),
    *_family(GFX1201, "wmma",   "i32",              "iu8",     16),
    *_family(GFX1201, "wmma",   "i32",              "iu4",     16, 32),
    *_family(GFX1201, "swmmac", "f32 f16",          "f16",     32),
    *_family(GFX1201, "swmmac", "f32 bf16",         "bf16",    32),
    *_family(GFX1201, "swmmac", "f32",              FP8_PAIRS, 32),
    *_family(GFX1201, "swmmac", "i32",              "iu8",     32),
    *_family(GFX1201, "swmmac", "i32",              "iu4",     32, 64),

    *_family(GFX1250, "wmma",   "f32",              "f32",     4),
    *_family(GFX1250, "wmma",   "f32 f16",          "f16",     32),
    *_family(GFX1250, "wmma",   "f32 bf16 bf16f32", "bf16",    32),
    *_family(GFX1250, "wmma",   "f32 f16",          FP8_PAIRS, 64, 128),
    *_family(GFX1250, "wmma",   "i32",              "iu8",     64),
    *_family(GFX1250, _SCALED_OR_NOT, "f32",        "f8f6f4",  128),
    *_family(GFX1250, _SCALED_OR_NOT, "f32",        "f4",      128, m=32),
    *_family(GFX1250, "swmmac", "f32 f16",          "f16",     64),
    *_family(GFX1250, "swmmac", "f32 bf16 bf16f32", "bf16",    64),
    *_family(GFX1250, "swmmac", "f32 f16",          FP8_PAIRS, 128),
    *_family(GFX1250, "swmmac", "i32",              "iu8",     128),
)
# fmt: on
