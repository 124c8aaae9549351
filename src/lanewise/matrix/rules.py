"""Which accumulation rule a target follows, and how far it can be trusted."""

import functools
import logging
from collections.abc import Sequence

from lanewise.errors import UnsupportedError
from lanewise.formats.rows import F32, F64, Format
from lanewise.ir import f32
from lanewise.matrix.accumulation import Cdna3, Cdna4, Rdna3, Rdna4, Rule
from lanewise.matrix.op import MatrixOp
from lanewise.targets import GFX942, GFX950, GFX1100, GFX1201, Target

_RULES: dict[Target, type[Rule]] = {GFX942: Cdna3, GFX950: Cdna4, GFX1100: Rdna3, GFX1201: Rdna4}
_UNCONFIRMED = (GFX950,)
_WITH_DOT_PRODUCTS = (GFX1100, GFX1201)


def require_exact(target: Target) -> None:
    """Refuse exact mode where the rule is unknown. Where it is unconfirmed, say so once in a process."""
    _rule_type(target)
    if target in _UNCONFIRMED:
        _warn_of(target)


def exact_rule(op: MatrixOp) -> Rule | None:
    """The rule, or None where plain arithmetic is the chip's: integers, and one FMA for each k."""
    if op.d.format.is_integer:
        return None
    rule = _rule_type(op.target)
    if op.index:
        raise UnsupportedError(
            f"How {op.name} rounds is not established, as for every sparse form, so it has no exact mode. "
            "Without exact mode it sums in f32."
        )
    if op.a.format in (F32, F64):
        return None
    return rule(op.a.format, op.b.format, op.d.format, op.fp16_overflow)


def clamps_specials(op: MatrixOp) -> bool:
    """Whether MODE turns a NaN result into +0 and an infinite one into the largest f32."""
    if op.target not in _RULES or op.d.format is not F32 or op.a.format is F32:
        return False
    return _RULES[op.target](op.a.format, op.b.format, F32, op.fp16_overflow).clamps_specials


def dot(target: Target, a: Sequence[f32], b: Sequence[f32], c: f32, *formats: Format) -> f32 | None:
    """c + a·b as a `v_dot2` or `v_dot4` instruction sums it, or None if its rule is not known on `target`.

    `formats` are those that a, b and c were decoded from. The result is a value of c's.
    """
    if target not in _WITH_DOT_PRODUCTS:
        return None
    a_format, b_format, result = formats
    rule = _RULES[target](a_format, b_format, result)
    return rule.step([rule.factor(x, rule.a) for x in a], [rule.factor(x, rule.b) for x in b], c)


def _rule_type(target: Target) -> type[Rule]:
    if target not in _RULES:
        raise UnsupportedError(
            f"How {target}'s matrix instructions round is not known, so it has no exact mode. "
            "Without exact mode they sum in f32."
        )
    return _RULES[target]


@functools.cache
def _warn_of(target: Target) -> None:
    # Not `warnings`, which would show a C program's user a line of our source.
    logging.getLogger("lanewise").warning(
        "lanewise: exact mode on %s follows one published model, which no recorded result has confirmed.",
        target,
    )
