"""What follows from a mnemonic: its unit, its effect on control flow, and its wait counters."""

import re

from lanewise.isa.instruction import Flow, Unit

_FLOWS = (
    (Flow.JUMP, re.compile("s_branch")),
    (Flow.INDIRECT, re.compile("s_(set_?pc|add_pc|rfe|cbranch_join|cbranch_g_fork)")),
    (Flow.BRANCH, re.compile("s_(cbranch|subvector_loop)")),
    (Flow.CALL, re.compile("s_(call|swap_?pc)")),
    (Flow.END, re.compile("s_(endpgm|code_end)")),
)
_CONTROL = re.compile("s_(wait|barrier|get_barrier|wakeup|sendmsg|sleep|version)")
_MATRIX = re.compile("v_(mfma|smfmac|wmma|swmmac)")
_TRANSCENDENTAL = re.compile("v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_")
_MEMORY_UNITS = {"smem": Unit.SCALAR_MEMORY, "ds": Unit.LDS, "ldsdir": Unit.LDS}
_GFX9_COUNTERS = {"scalar": "lgkmcnt", "lds": "lgkmcnt", "load": "vmcnt", "store": "vmcnt"}
_COUNTERS = {
    9: _GFX9_COUNTERS,
    11: _GFX9_COUNTERS | {"store": "vscnt"},
    12: {"scalar": "kmcnt", "lds": "dscnt", "load": "loadcnt", "store": "storecnt"},
}
_UNCOUNTED = re.compile("(s|s_buffer|global|flat)_prefetch|buffer_gl._inv|ds_nop")
_MESSAGES = re.compile("s_(sendmsg|barrier_signal_isfirst|get_barrier_state)")
_GRAPHICS = re.compile("image_|v_interp|exp|l?ds_(param|direct)")


def is_graphics(mnemonic: str) -> bool:
    return _GRAPHICS.match(mnemonic) is not None


def flow(mnemonic: str) -> Flow:
    return next((kind for kind, pattern in _FLOWS if pattern.match(mnemonic)), Flow.NEXT)


def unit(mnemonic: str, encoding: str) -> Unit:
    if encoding.startswith("sop"):
        is_control = encoding == "sopp" or flow(mnemonic) is not Flow.NEXT or _CONTROL.match(mnemonic)
        return Unit.CONTROL if is_control else Unit.SALU
    if mnemonic.startswith("v_"):
        if _MATRIX.match(mnemonic):
            return Unit.MATRIX
        return Unit.TRANSCENDENTAL if _TRANSCENDENTAL.match(mnemonic) else Unit.VALU
    return _MEMORY_UNITS.get(encoding, Unit.VECTOR_MEMORY)


def counters(mnemonic: str, executor: Unit, generation: int, has_result: bool) -> tuple[str, ...]:
    names = _COUNTERS[generation]
    if _UNCOUNTED.match(mnemonic):
        return ()
    if "_async_" in mnemonic:
        return ("asynccnt",)
    if mnemonic.startswith("tensor_"):
        return ("tensorcnt",)
    if executor is Unit.SCALAR_MEMORY or _MESSAGES.match(mnemonic):
        return (names["scalar"],)
    if executor is Unit.LDS:
        return (names["lds"],)
    if executor is not Unit.VECTOR_MEMORY:
        return ()
    is_load = has_result or "_load_" in mnemonic or mnemonic.endswith("_inv")
    memory = names["load" if is_load else "store"]
    return (memory, names["lds"]) if mnemonic.startswith("flat_") else (memory,)
