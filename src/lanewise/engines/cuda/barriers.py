"""Barriers that CUDA's own cannot stand for: split, counted, named, or across a cluster.

Their state lies in shared memory, ahead of the LDS, and a lock guards it. Sets of waves are bit masks.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lanewise import ir
from lanewise.engines.cuda import warp
from lanewise.engines.faults import Fault
from lanewise.host.ptx import special_register
from lanewise.ir import Bool, Pointer, SharedPointer, Variable, select, u32, u64
from lanewise.isa.instruction import NAMED_BARRIERS
from lanewise.isa.kernel import Kernel
from lanewise.isa.wave import BarrierCounts

if TYPE_CHECKING:
    from lanewise.engines.cuda.wave import CudaWave

STATE_BYTES = 256
_WORKGROUP = 0xFFFF
_ENDED = 0xFFFF_FFFF
_SLEEP_NANOSECONDS = 40


class _State(ir.Struct):
    lock = ir.Field(u32)
    live = ir.Field(u32, volatile=True)
    signalled = ir.Field(u32, volatile=True)
    opened = ir.Field(u32, volatile=True)
    """The waves whose named barrier has opened since they joined it or last waited."""
    held_by_workgroup = ir.Field(u32, volatile=True)
    held_by_name = ir.Field(u32, volatile=True)
    named = ir.Array(u32, 3 * (NAMED_BARRIERS + 1))


class _Named(ir.Struct):
    members = ir.Field(u32, volatile=True)
    signals = ir.Field(u32, volatile=True)
    joined = ir.Field(u32, volatile=True)


def state_bytes(kernel: Kernel) -> int:
    """0 if CUDA's barrier will do: if each signal is the workgroup's, with its wait next in its block."""
    for block in kernel.blocks.values():
        found = [
            (each.mnemonic, each.modifier("simm16"))
            for each in block.instructions
            if each.mnemonic.startswith(("s_barrier_", "s_get_barrier"))
        ]
        if found != [("s_barrier_signal", _WORKGROUP), ("s_barrier_wait", _WORKGROUP)] * (len(found) // 2):
            return STATE_BYTES
    return 0


class Barriers:
    """All threads of the warp run this code alike, and store the same values."""

    def __init__(self, wave: "CudaWave", kernel: Kernel, wave_count: int, cluster_signals: Pointer) -> None:
        self._wave, self._state = wave, _State(SharedPointer.dynamic())
        self._own, self._is_first = u32(1) << wave.index, wave.thread == 0
        self._joined, self._cluster_waits = Variable(u32(0)), Variable(u32(0))
        self._cluster_size = math.prod(kernel.descriptor.cluster or (1,))
        x, y, z, width, height = (
            special_register(name).to(u64)
            for name in ("ctaid.x", "ctaid.y", "ctaid.z", "nctaid.x", "nctaid.y")
        )
        self._signals = cluster_signals + 4 * ((z * height + y) * width + x)
        self._peers = self._signals + -(4 * (x % self._cluster_size))

        with ir.when(wave.index == 0):
            (self._state.pointer + 8 * wave.thread).store(u64(0), align=8, volatile=True)
            self._set(self._state, live=u32((1 << wave_count) - 1))
        ir.call_void("llvm.nvvm.barrier.cta.sync.all", u32(0))

    @contextmanager
    def locked(self) -> Iterator[None]:
        def take() -> Bool:
            taken = Variable(Bool(False))
            with ir.when(self._is_first):
                taken.value = self._state.pointer.atomic("xchg", u32(1)) == 0
            return taken.value

        self._wait_until(take, "cta")
        yield
        warp.fence("cta")
        with ir.when(self._is_first):
            self._state.pointer.atomic("xchg", u32(0))

    # These need the lock.

    def counts(self, named: u32 | None) -> BarrierCounts:
        if named is None:
            return BarrierCounts(self._state.live.count_ones(), self._state.signalled.count_ones())
        barrier = self._named(named)
        return BarrierCounts(barrier.members, barrier.signals)

    def set_counts(self, named: u32, counts: BarrierCounts) -> None:
        barrier, state = self._named(named), self._state
        opens = (counts.signals != 0) & (counts.signals >= counts.members)
        released = select(opens, barrier.joined, 0)
        self._set(barrier, members=counts.members, signals=select(opens, 0, counts.signals))
        self._set(state, opened=state.opened | released, held_by_name=state.held_by_name & ~released)

    def join(self, named: u32) -> u32:
        before = self._joined.value
        self._set(self._named(before), joined=self._named(before).joined & ~self._own)
        self._set(self._named(named), joined=self._named(named).joined | self._own)
        self._set(self._state, opened=self._state.opened & ~self._own)
        self._joined.value = named
        return before

    def signal(self) -> None:
        self._count(self._state.live, self._state.signalled | self._own)

    def signal_cluster(self) -> None:
        if self._cluster_size > 1:
            warp.fence("sys")
            with ir.when(self._is_first):
                self._signals.atomic("add", u32(1))

    # These take it themselves.

    def wait(self) -> None:
        state = self._state
        with self.locked():
            self._set(state, held_by_workgroup=state.held_by_workgroup | state.signalled & self._own)
            self._check_progress()
        self._wait_until(lambda: state.signalled & self._own == 0, "cta")

    def wait_at_named(self) -> None:
        state = self._state
        with ir.when(self._joined.value != 0):
            with self.locked():
                self._set(state, held_by_name=state.held_by_name | ~state.opened & self._own)
                self._check_progress()
            self._wait_until(lambda: state.opened & self._own != 0, "cta")
            with self.locked():
                self._set(state, opened=state.opened & ~self._own)

    def wait_at_cluster(self) -> None:
        """Each workgroup counts its own signals. Those of a cluster are neighbours in CUDA's grid."""
        if self._cluster_size > 1:
            peer = self._peers + 4 * (self._wave.thread % self._cluster_size)
            waits = self._cluster_waits.value
            self._wait_until(lambda: ~warp.anywhere(peer.load(u32, align=4, volatile=True) <= waits), "sys")
            self._cluster_waits.value = waits + 1

    def leave(self) -> None:
        state = self._state
        with self.locked():
            self._count(state.live & ~self._own, state.signalled & ~self._own)
            self._check_progress()
            if self._cluster_size > 1:
                warp.fence("sys")
                with ir.when(self._is_first & (state.live == 0)):
                    self._signals.atomic("xchg", u32(_ENDED))

    def _count(self, live: u32, signalled: u32) -> None:
        opens = signalled == live
        held = select(opens, 0, self._state.held_by_workgroup)
        warp.fence("cta")
        self._set(self._state, live=live, signalled=select(opens, 0, signalled), held_by_workgroup=held)

    def _check_progress(self) -> None:
        state = self._state
        stuck = (state.live != 0) & (state.held_by_workgroup | state.held_by_name == state.live)
        self._wave.fail_if(warp.anywhere(stuck), Fault.DEADLOCK, u64(0))

    def _wait_until(self, ready: Callable[[], Bool], scope: str) -> None:
        with ir.forever(unroll=False) as waiting:
            waiting.exit_if(warp.anywhere(ready()))
            ir.call_void("llvm.nvvm.nanosleep", u32(_SLEEP_NANOSECONDS))
            self._wave.count_turn()
        warp.fence(scope)

    def _named(self, number: u32) -> _Named:
        return _Named.element(self._state.named, number)

    @staticmethod
    def _set(struct: ir.Struct, **fields: u32) -> None:
        """No thread stores until all have loaded what the values came from."""
        warp.synchronise()
        for name, value in fields.items():
            setattr(struct, name, value)
        warp.synchronise()
