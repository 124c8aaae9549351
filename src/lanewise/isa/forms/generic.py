"""One function for instructions that differ only in the last type in their names."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from lanewise.ir import Int, Number, f32, f64, i16, i32, i64, u16, u32, u64
from lanewise.isa.forms.kinds import Signature, f16, signature

AnyInt = TypeVar("AnyInt", bound=Int)
"""As an annotation, it is i16 for `v_min_i16`, u64 for `s_and_b64` and u32 for `v_mul_u32_u24`."""
AnyNumber = TypeVar("AnyNumber", bound=Number)

_BY_SUFFIX: dict[str, Any] = {
    **{"b16": u16, "u16": u16, "i16": i16, "f16": f16},
    **{"b32": u32, "u32": u32, "i32": i32, "f32": f32},
    **{"b64": u64, "u64": u64, "i64": i64, "f64": f64},
}


@functools.cache
def signature_for(function: Callable[..., Any], mnemonic: str) -> Signature:
    named = [_BY_SUFFIX[word] for word in mnemonic.split("_") if word in _BY_SUFFIX]

    def resolved(kinds: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(named[-1] if isinstance(kind, TypeVar) else kind for kind in kinds)

    return Signature(*map(resolved, signature(function)))
