"""One function for the instructions that differ only in their float format and their form."""

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar

from lanewise import ir
from lanewise.ir import Float, Int, f32, f64
from lanewise.isa.forms import bf16, f16, packed, salu, valu
from lanewise.isa.forms.kinds import format_of
from lanewise.isa.instruction import Mode
from lanewise.isa.meanings.floating.precision import Precision

Function = TypeVar("Function", bound=Callable[..., Any])

_KINDS: dict[str, Any] = {"f16": f16, "bf16": bf16, "f32": f32, "f64": f64}


def floats(mnemonics: str, *, flush: str = "") -> Callable[[Function], Function]:
    """As `valu`, `packed` or `salu`, whichever each of the mnemonics calls for.

    `Float` stands for the format that ends the mnemonic, and `Int` for its bits. A parameter annotated
    `Precision` receives that format's. `flush` names a format whose subnormals always count as zero.
    """

    def register(function: Function) -> Function:
        for mnemonic in mnemonics.split():
            suffix = mnemonic.rpartition("_")[2]
            if mnemonic.startswith("v_pk_"):
                form = packed(mnemonic)
            else:
                form = (salu if mnemonic.startswith(("s_", "v_s_")) else valu)(
                    mnemonic, flush=suffix == flush
                )
            form(_specialised(function, suffix))
        return function

    return register


@functools.cache
def _specialised(function: Callable[..., Any], suffix: str) -> Callable[..., Any]:
    format = format_of(_KINDS[suffix])
    concrete = {Float: _KINDS[suffix], Int: ir.UNSIGNED[format.bits], Precision: Mode}

    def resolved(kind: Any) -> Any:
        if isinstance(kind, types.GenericAlias):
            return types.GenericAlias(tuple, tuple(map(resolved, kind.__args__)))
        return concrete.get(kind, kind)

    def lane(*arguments: Any) -> Any:
        return function(*(Precision(format, a) if isinstance(a, Mode) else a for a in arguments))

    lane.__annotations__ = {name: resolved(kind) for name, kind in function.__annotations__.items()}
    return lane
