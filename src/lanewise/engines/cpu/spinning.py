"""Tell waves that spin for ever from waves that are only slow.

A workgroup spins if its registers and LDS come back to what they were. That is a deadlock once every thread
that runs a kernel in this process has had only such workgroups for a while, and the host is waiting too.
"""

import ctypes
import math
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from lanewise.engines.cpu import scheduler
from lanewise.engines.cpu.scheduler import Outcome
from lanewise.engines.cpu.seats import Seat
from lanewise.engines.cpu.state import WaveState, vector_offset, wave_bytes
from lanewise.isa.instruction import AGPR0_INDEX
from lanewise.isa.launch import Launch

GRACE_SECONDS = 2.0
"""For another stream or thread to step in."""
BUSY_GRACE_SECONDS = 30.0
"""While a host thread could. Some never rest, such as one that reads a socket for a test runner."""
_FUTEX_CALLS = ("202", "98")  # On x86-64 and on AArch64.
_FIRST_TRIAL_SECONDS, _LONGEST_GAP_SECONDS = 0.25, 4.0
_ROUNDS = 128


class Worker:
    """One thread's part in one launch, as a context."""

    _all: "set[Worker]" = set()  # noqa: RUF012
    _last_exit = 0.0

    def __init__(self, launch: Launch) -> None:
        self._launch, self._thread = launch, threading.get_native_id()
        self._gap = _FIRST_TRIAL_SECONDS
        self._next_trial = time.monotonic() + self._gap
        self._spinning_since, self._confirmed = math.inf, 0.0
        self._signature: object = None
        self.touched: set[tuple[int, int]] = set()
        """The ranges of memory in which its loops poll."""

    def __enter__(self) -> "Worker":
        self._all.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        Worker._last_exit = time.monotonic()
        self._all.discard(self)

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_trial

    def try_seats(self, seats: Iterable[Seat], between: Callable[[], None]) -> bool:
        """Run each a little. Returns whether all workers are stuck."""
        began, cycles, written = time.monotonic(), {}, set()
        self.touched = set()
        # Asked first, since a thread may release the waves and then end.
        working = {str(worker._thread) for worker in self._all.copy()}
        others = (thread for thread in Path("/proc/self/task").iterdir() if thread.name not in working)
        grace = GRACE_SECONDS if all(map(_rests, others)) else max(GRACE_SECONDS, BUSY_GRACE_SECONDS)
        for seat in seats:
            between()
            if (cycle := self._cycle(seat)) is None:
                self._spinning_since, self._signature = math.inf, None
                self._gap = min(2 * self._gap, _LONGEST_GAP_SECONDS)
                self._next_trial = time.monotonic() + self._gap
                return False
            cycles[seat.address] = cycle
            written |= set(seat.state["writable"].tolist())
            self.touched |= set(seat.state["readable"].tolist())
        self.touched = (self.touched | written) - {(0, 0)}
        signature = (cycles, {start: _checksum([(start, end - start)]) for start, end in written})
        if signature != self._signature:
            self._signature, self._spinning_since = signature, time.monotonic()
        self._confirmed, self._next_trial = began, time.monotonic() + GRACE_SECONDS / 8
        workers = self._all.copy()
        since = max(Worker._last_exit, *(worker._spinning_since for worker in workers))
        return min(worker._confirmed for worker in workers) - since >= grace

    def _cycle(self, seat: Seat) -> int | None:
        """A checksum that stands for the states through which it goes round, if it does."""
        run, spans = scheduler.entry(), self._spans(seat)
        seen: list[int] = []
        for _ in range(_ROUNDS):
            for _ in range(self._launch.waves_per_workgroup):
                if run(seat.address, 1) not in (Outcome.OUT_OF_STEPS, Outcome.STALLED):
                    return None  # The next slice ends in the same way.
            state = hash((_checksum(spans), int(seat.state["turn"]), *seat.state["id"].tolist()))
            if state in seen:
                # Once more round, to leave in the caches only the memory that the loop itself touches.
                seat.state["readable"] = seat.state["writable"] = 0
                cycle = seen[seen.index(state) :]
                turns = range(len(cycle) * self._launch.waves_per_workgroup)
                goes_on = all(run(seat.address, 1) in (Outcome.OUT_OF_STEPS, Outcome.STALLED) for _ in turns)
                return min(cycle) if goes_on else None
            seen.append(state)
        return None

    def _spans(self, seat: Seat) -> list[tuple[int, int]]:
        launch, kernel = self._launch, self._launch.kernel
        row_bytes, count = 4 * kernel.wave_size, kernel.descriptor.vgpr_count
        in_wave = [
            (WaveState.resume.offset, 8),
            (WaveState.scc.offset, 4),
            (vars(WaveState)["scalars"].offset, WaveState.dtype["scalars"].itemsize),
            (vector_offset(kernel.wave_size), count * row_bytes),
        ]
        if kernel.target.generation == 9:
            in_wave.append((vector_offset(kernel.wave_size) + AGPR0_INDEX * row_bytes, count * row_bytes))
        waves, step = launch.waves_per_workgroup, wave_bytes(kernel.wave_size)
        first = int(seat.state["waves"])
        return [
            (int(seat.state["lds"]), launch.lds_bytes),
            (int(seat.state["scratch"]), waves * kernel.wave_size * launch.scratch_bytes),
            *((first + wave * step + offset, size) for wave in range(waves) for offset, size in in_wave),
        ]


# A forked child has none of its parent's threads.
os.register_at_fork(after_in_child=Worker._all.clear)


def _rests(thread: Path) -> bool:
    """Whether it waits for another thread, with no time limit."""
    try:
        call = (thread / "syscall").read_bytes().decode().split()
    except OSError:
        return False
    return call[0] in _FUTEX_CALLS and call[4] == "0x0"


def _checksum(spans: Sequence[tuple[int, int]]) -> int:
    total = 0
    for start, size in spans:
        if size:
            total = zlib.crc32((ctypes.c_char * size).from_address(start), total)
    return total
