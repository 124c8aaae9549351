"""The memory in which a workgroup runs: its state, its waves, its LDS and its scratch."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lanewise.engines.cpu.state import WaveState, WorkgroupState, aligned, wave_bytes
from lanewise.errors import OutOfMemoryError
from lanewise.host.threads import core_count
from lanewise.isa.launch import Launch
from lanewise.targets import MAX_WORKGROUP_THREADS

_STATE_BYTES = aligned(WorkgroupState.dtype.itemsize)
_LARGEST_KEPT_BYTES = 16 << 20
_CLEAN_STATE = bytes(_STATE_BYTES)

# Fresh pages cost more than a small launch does, so seats are used again.
_vacant: list["Seat"] = []


class Seat:
    def __init__(self, wave_size: int, size: int) -> None:
        self._wave_size = wave_size
        self._observed: object = None
        try:
            self._memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        except OSError as error:
            raise OutOfMemoryError(f"Cannot get {size} bytes for a workgroup: {error.strerror}.") from None
        self.state: Any = np.frombuffer(self._memory, WorkgroupState.dtype, 1)[0]
        self.address = np.frombuffer(self._memory, np.uint8, 1).ctypes.data

    @classmethod
    def take(cls, launch: Launch, launch_state: int, heat: int, claim: int) -> "Seat":
        wave_size = launch.kernel.wave_size
        # Room for the largest workgroup keeps each wave at one place, so its zero register stays zero.
        lds = _STATE_BYTES + MAX_WORKGROUP_THREADS // wave_size * wave_bytes(wave_size)
        scratch = lds + aligned(launch.lds_bytes)
        size = scratch + launch.waves_per_workgroup * wave_size * launch.scratch_bytes
        try:
            seat = _vacant.pop()
        except IndexError:
            seat = None
        if seat is None or seat._wave_size != wave_size or len(seat._memory) < size:
            seat = cls(wave_size, size)
        seat._memory[:_STATE_BYTES] = _CLEAN_STATE
        state, start = seat.state, seat.address
        state["waves"], state["lds"], state["scratch"] = start + _STATE_BYTES, start + lds, start + scratch
        state["launch"], state["heat"], state["claim"] = launch_state, heat, claim
        return seat

    def observe(self, rows: NDArray[np.void], memory: NDArray[np.uint8], spare: NDArray[np.uint8]) -> None:
        self._observed = (rows, memory, spare)
        self.state["observed"], self.state["observed_bytes"] = rows.ctypes.data, len(memory)

    def waves(self, count: int) -> Any:
        """Their WaveStates."""
        return np.ndarray(count, WaveState.dtype, self._memory, _STATE_BYTES, (wave_bytes(self._wave_size),))

    def release(self) -> None:
        self._observed = None
        if len(_vacant) < core_count() and len(self._memory) <= _LARGEST_KEPT_BYTES:
            _vacant.append(self)
