"""The matrix instructions of CDNA: MFMA and its sparse form, SMFMAC."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from lanewise.formats.rows import E8M0, F32, F64, find_format
from lanewise.matrix.modifiers import Modifiers
from lanewise.matrix.op import SPARSE_INDEX, MatrixOp
from lanewise.matrix.operand import REGISTER_BITS, Operand
from lanewise.matrix.row import FP8_PAIRS, Row, bits, deal, fixed_to, run_of
from lanewise.targets import GFX942, GFX950, Target

_LANES = 64

# Index bits, high to low: l is a bit of the lane number, e a bit of the element's place in that lane.
# Keyed by (M, blocks). n is always the lowest lane bits.
_RESULTS = {
    (32, 1): {"m": "e3 e2 l5 e1 e0"},
    (32, 2): {"block": "e4", "m": "e3 e2 l5 e1 e0"},
    (16, 1): {"m": "l5 l4 e1 e0"},
    (16, 4): {"block": "e3 e2", "m": "l5 l4 e1 e0"},
    (4, 16): {"block": "l5 l4 l3 l2", "m": "e1 e0"},
}
_F64_RESULTS = {
    (16, 1): {"m": "e1 e0 l5 l4"},
    (4, 4): {"block": "l3 l2", "m": "l5 l4"},
}

# By blgp: the lane from which a lane reads B.
_B_PATTERNS: tuple[Callable[[int], int], ...] = (
    lambda lane: lane,
    lambda lane: lane % 32,
    lambda lane: lane % 32 + 32,
    lambda lane: (lane + 16) % 64,
    lambda lane: lane % 16,
    lambda lane: lane % 16 + 16,
    lambda lane: lane % 16 + 32,
    lambda lane: lane % 16 + 48,
)


class _Mfma(Row):
    @property
    def aliases(self) -> tuple[str, ...]:
        # gfx90a's spellings, which the compiler's builtins keep.
        old = f"v_{self.kind}_{self.result}_{self.m}x{self.n}x{self.k}{self.inputs}"
        if self.kind != "mfma" or "f8" in self.inputs or "fp8" in self.inputs:
            return ()
        return (old, old + "_1k") if self.inputs == "bf16" and GFX942 in self.targets else (old,)

    def build(self, target: Target, wave_size: int, modifiers: Modifiers) -> MatrixOp:
        sparse = self.kind == "smfmac"
        codes = self.format_codes(modifiers, "cbsz", "blgp") if self.inputs == "f8f6f4" else [0, 0]
        a_format, b_format = self.input_formats(target, modifiers, codes)
        outer, group = bits("l", 1, self.m), self.m * self.blocks
        block = {"block": bits("l", self.m, group)} if self.blocks > 1 else {}
        a_k = deal(self.k >> sparse, run_of(a_format), group, _LANES)
        a = Operand(a_format, _LANES, None, **block, m=outer, k=a_k)
        b = Operand(b_format, _LANES, None, **block, k=deal(self.k, run_of(b_format), group, _LANES), n=outer)
        result = (_F64_RESULTS if a_format is F64 else _RESULTS)[self.m, self.blocks]
        d = Operand(find_format(self.result), _LANES, None, **result, n=outer)
        op = MatrixOp(self.name, target, a, b, d, d)

        if sparse:
            # One register holds several sets of indices. abid picks one, unless cbsz turns that off.
            per_register = REGISTER_BITS // SPARSE_INDEX.bits
            abid = modifiers.number("abid", 16) % (per_register // a.slots)
            chosen = fixed_to("e", a.slots, per_register, 0 if modifiers.number("cbsz", 8) & 3 else abid)
            return replace(op, index=Operand(SPARSE_INDEX, _LANES, chosen, m=outer, k=a_k))
        if self.kind == "mfma_scale":
            a_byte, b_byte = (
                {"e0": int(modifiers.flag("op_sel", source)), "e1": int(modifiers.flag("op_sel_hi", source))}
                for source in (0, 1)
            )
            runs = bits("l", self.m, _LANES)
            a_scale = Operand(modifiers.format("a_scale_format", [E8M0]), _LANES, a_byte, m=outer, k=runs)
            b_scale = Operand(modifiers.format("b_scale_format", [E8M0]), _LANES, b_byte, k=runs, n=outer)
            return replace(op, a_scale=a_scale, b_scale=b_scale)
        if a_format is F64:
            # The field is blgp, which LLVM prints as neg here.
            negate_a, negate_b, negate_c = (
                modifiers.flag("blgp", i) | modifiers.flag("neg", i) for i in range(3)
            )
            return replace(op, negate_a=(negate_a,) * 2, negate_b=(negate_b,) * 2, negate_c=negate_c)
        if self.blocks > 1 or a_format is F32:
            return self._with_broadcasts(op, modifiers)
        return op

    def _with_broadcasts(self, op: MatrixOp, modifiers: Modifiers) -> MatrixOp:
        sharing = 1 << modifiers.number("cbsz", self.blocks.bit_length())
        source, blgp = modifiers.number("abid", sharing), modifiers.number("blgp", len(_B_PATTERNS))
        a_lanes = tuple(lane + (source - lane // self.m % sharing) * self.m for lane in range(_LANES))
        b_lanes = tuple(map(_B_PATTERNS[blgp], range(_LANES)))
        return replace(op, a_lanes=a_lanes if sharing > 1 else None, b_lanes=b_lanes if blgp else None)


def _family(targets: tuple[Target, ...], kind: str, inputs: str, *shapes: tuple[int, ...]) -> Iterator[Row]:
    """A shape is (M, K) or (M, K, blocks)."""
    for name in inputs.split():
        result = {"f64": "f64", "i8": "i32"}.get(name, "f32")
        for m, k, *blocks in shapes:
            yield _Mfma(targets, kind, result, m, m, k, name, *blocks)


_BOTH = (GFX942, GFX950)
# fmt: off
ROWS = (
    *_family(_BOTH,     "mfma",       "f64",             (16, 4), (4, 4, 4)),
    *_family(_BOTH,     "mfma",       "f32",             (16, 4), (32, 2)),
    *_family(_BOTH,     "mfma",       "f32",             (4, 1, 16), (16, 1, 4), (32, 1, 2)),
    *_family((GFX942,), "mfma",       "xf32",            (16, 8), (32, 4)),
    *_family(_BOTH,     "mfma",       "f16 bf16",        (16, 16), (32, 8)),
    *_family((GFX950,), "mfma",       "f16 bf16",        (16, 32), (32, 16)),
    *_family(_BOTH,     "mfma",       "f16 bf16 i8",     (4, 4, 16), (16, 4, 4), (32, 4, 2)),
    *_family(_BOTH,     "mfma",       "i8 " + FP8_PAIRS, (16, 32), (32, 16)),
    *_family((GFX950,), "mfma",       "i8",              (16, 64), (32, 32)),
    *_family((GFX950,), "mfma",       "f8f6f4",          (16, 128), (32, 64)),
    *_family((GFX950,), "mfma_scale", "f8f6f4",          (16, 128), (32, 64)),
    *_family(_BOTH,     "smfmac",     "f16 bf16",        (16, 32), (32, 16)),
    *_family((GFX950,), "smfmac",     "f16 bf16",        (16, 64), (32, 32)),
    *_family(_BOTH,     "smfmac",     "i8 " + FP8_PAIRS, (16, 64), (32, 32)),
    *_family((GFX950,), "smfmac",     "i8 " + FP8_PAIRS, (16, 128), (32, 64)),
)
# fmt: on
