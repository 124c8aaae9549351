"""A hot path through a kernel, across branches and memory accesses, compiled as one handler."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise import ir
from lanewise.engines.cpu.handlers import emit_start
from lanewise.engines.cpu.state import Step
from lanewise.engines.cpu.traces.shortcuts import shortcut
from lanewise.engines.cpu.traces.wave import TraceWave
from lanewise.engines.cpu.wave import Variant
from lanewise.ir import Pointer, u32
from lanewise.ir.text import body
from lanewise.isa.descriptor import Descriptor
from lanewise.isa.effects import Effects
from lanewise.isa.forms.registry import execute
from lanewise.isa.instruction import Instruction


class Link(NamedTuple):
    """An instruction in a trace, and what it is expected to meet."""

    number: int
    """Its place in `Kernel.instructions`."""
    instruction: Instruction
    effects: Effects
    all_lanes: bool
    taken: bool | None = None
    """For a branch that the trace goes on after, which way."""


class Opening(NamedTuple):
    """The start of a wave, in a block of the expected shape."""

    descriptor: Descriptor
    block: Sequence[int]


def trace_handler(
    variant: Variant,
    links: Sequence[Link],
    opening: Opening | None,
    kind: Callable[..., TraceWave] = TraceWave,
) -> ir.Library:
    """It takes the place of the first link's handler or, with an opening, of the wave's start."""
    module = ir.Module(ir.host_machine())

    def handler(state: Pointer, step: Pointer) -> Pointer:  # type: ignore[return]
        body().shortcut = shortcut
        wave = kind(variant, state, module, starts=opening is not None)
        launch = wave.launch
        if opening:
            for axis, size in enumerate(opening.block):
                wave.exit_unless((launch.block + 4 * axis).load(u32) == size)
            emit_start(wave, Step(step), opening.descriptor, [u32(size) for size in opening.block])
        for link in links:
            is_first = link is links[0] and not opening
            wave.prepare(link.instruction, link.number, link.effects, is_first=is_first)
            if link.all_lanes:
                wave.expect_all_lanes()
            execute(wave, link.instruction)
            if link.taken is not None:
                wave.stay_if(link.taken)

        def first_step() -> Pointer:
            own = launch.start_wave if opening else (launch.own_handlers + 8 * links[0].number).load(Pointer)
            return own.call(Pointer, state, step)

        wave.conclude(first_step)

    module.define(handler)
    return ir.Library(module, ir.Effort.LIGHT)
