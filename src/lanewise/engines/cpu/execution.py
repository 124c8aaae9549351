"""One launch in progress. Each thread runs native code in short slices, and looks up in between."""

import collections
import concurrent.futures
import mmap
import time
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from lanewise.engines.allocations import Allocation, Memory, Row
from lanewise.engines.cpu import interrupts, scheduler, spinning, whereabouts
from lanewise.engines.cpu.arena import arena
from lanewise.engines.cpu.observer import seat_memory
from lanewise.engines.cpu.program import Program
from lanewise.engines.cpu.scheduler import Outcome
from lanewise.engines.cpu.seats import Seat
from lanewise.engines.cpu.spinning import Worker
from lanewise.engines.cpu.state import CACHED_PAGES, Claim, LaunchState, wave_bytes
from lanewise.engines.faults import CLOSED_BARRIER, Place, fault_error
from lanewise.engines.limits import Limits
from lanewise.engines.protocol import HostArray
from lanewise.errors import DeadlockError
from lanewise.host.arrays import address_of
from lanewise.host.threads import offer
from lanewise.isa.launch import Launch

# Other threads are woken after the first slice, or at once if the last launch promises this much work.
_WORTH_SHARING_SECONDS = 0.005
_FIRST_SLICE_STEPS = 4096
_SLICE_SECONDS, _SLICE_GROWTH = 0.01, 16
_DISPATCH_PACKET_BYTES = 64
_LONG_SECONDS = 0.05
# Short workgroups are taken several at a time, or the threads would queue for the counter.
_CLAIM_SECONDS, _FEWEST_CLAIMS = 50e-6, 512


class Execution:
    def __init__(
        self, launch: Launch, program: Program, arrays: Sequence[HostArray], any_host_memory: bool,
        limits: Limits,
    ) -> None:  # fmt: skip
        self._launch, self._program, self._limits = launch, program, limits
        self._started = time.monotonic()
        self._stopped = self._is_long = False
        self._seats: list[collections.deque[Seat]] = []
        self._observed: list[list[NDArray[np.uint8]]] = []

        segment = launch.kernarg_segment()
        self._arguments = np.frombuffer(bytearray(_DISPATCH_PACKET_BYTES) + segment, np.uint8)
        dispatch_address = address_of(self._arguments)
        kernarg_address = dispatch_address + _DISPATCH_PACKET_BYTES
        self._arguments.data[:_DISPATCH_PACKET_BYTES] = launch.dispatch_packet(kernarg_address)
        self._host = [
            HostArray("the kernel's arguments", 0, dispatch_address, len(self._arguments), writable=False),
            *arrays,
        ]
        self._host_rows = np.array([_host_row(array) for array in self._host], Row.dtype)
        self._watches = [observer.watch(launch, self._host) for observer in program.observers]
        self._device_rows = arena().table.rows()
        self._known_pages = np.zeros(CACHED_PAGES, np.uint64) if any_host_memory else None

        wave_size, descriptor = launch.kernel.wave_size, launch.kernel.descriptor
        self._cluster_signals = np.zeros(launch.workgroup_count, np.uint32) if descriptor.cluster else None
        self._state = LaunchState.make(
            start=program.start,
            steps=address_of(program.steps),
            own_handlers=address_of(program.own_handlers),
            start_wave=program.start_wave,
            admit=scheduler.library().address("admit"),
            image_base=launch.image_base,
            jump_steps=address_of(program.jump_steps),
            jump_limit=4 * len(program.jump_steps),
            kernarg_address=kernarg_address,
            dispatch_address=dispatch_address,
            device_rows=address_of(self._device_rows),
            device_row_count=len(self._device_rows),
            host_rows=address_of(self._host_rows),
            host_row_count=len(self._host_rows),
            arena_start=arena().start,
            arena_bytes=arena().size,
            known_pages=0 if self._known_pages is None else address_of(self._known_pages),
            workgroup_count=launch.workgroup_count,
            claim_size=_claim_size(launch.workgroup_count, program.workgroup_seconds),
            grid=launch.grid,
            block=launch.block,
            cluster=descriptor.cluster or (1, 1, 1),
            cluster_signals=0 if self._cluster_signals is None else address_of(self._cluster_signals),
            named_barrier_count=descriptor.named_barriers,
            lane_mask=(1 << wave_size) - 1,
            wave_count=launch.waves_per_workgroup,
            wave_bytes=wave_bytes(wave_size),
            lds_bytes=launch.lds_bytes,
            scratch_bytes=launch.scratch_bytes,
            wave_scratch_bytes=wave_size * launch.scratch_bytes,
        )

    def run(self, threads: int, fuse_after: int) -> None:
        """The calling thread works too. It alone fuses, and Ctrl-C reaches it between slices."""
        program, workgroups = self._program, self._launch.workgroup_count
        helpers: list[concurrent.futures.Future[None]] = []

        def call_for_help(spare_workgroups: int) -> None:
            if not helpers:
                helpers.extend(offer(self._help) for _ in range(min(threads - 1, spare_workgroups)))

        try:
            if program.workgroup_seconds * workgroups > _WORTH_SHARING_SECONDS:
                call_for_help(workgroups - 1)
            with Worker(self._launch) as worker:
                for _ in self._slices(program.heat, worker):
                    call_for_help(self._unstarted_workgroups())
                    program.fuse(fuse_after // (1 + len(helpers)), self._launch.block, self._look_up)
            program.workgroup_seconds = (time.monotonic() - self._started) * (1 + len(helpers)) / workgroups
            program.fuse(fuse_after, self._launch.block)
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        except KeyboardInterrupt as interrupt:
            self._stopped = True
            interrupt.add_note(f"A kernel was running.\n  {self._where()}")
            raise
        finally:
            self._stopped = True
            for helper in helpers:
                if not helper.cancel():
                    helper.exception()  # The arrays must outlive the threads that write to them.
            if self._is_long:
                interrupts.leave(self._where)
            for number, watch in enumerate(self._watches):
                watch.finish([memories[number] for memories in self._observed])

    def _help(self) -> None:
        try:
            with Worker(self._launch) as worker:
                for _ in self._slices(np.zeros_like(self._program.heat), worker):
                    pass
        except BaseException:
            self._stopped = True
            raise

    def _slices(self, heat: NDArray[np.void], worker: Worker) -> Iterator[None]:
        """Work until no workgroup is left, yielding after each slice that leaves some.

        A workgroup that stalls keeps its seat while others run. When a whole round of the seats has
        finished nothing, their number doubles, up to what the chip could hold.
        """
        memories = [np.zeros(watch.thread_bytes, np.uint8) for watch in self._watches]
        self._observed.append(memories)
        claim = np.zeros((), Claim.dtype)

        def new_seat() -> Seat:
            seat = Seat.take(self._launch, address_of(self._state), address_of(heat), address_of(claim))
            if self._watches:
                seat.observe(*seat_memory(self._watches, memories, self._launch.waves_per_workgroup))
            return seat

        run = scheduler.entry()
        seats = collections.deque([new_seat()])
        self._seats.append(seats)
        steps, fruitless_stalls = _FIRST_SLICE_STEPS, 0
        while not self._stopped:
            seat = seats[0]
            began = time.monotonic()
            outcome = run(seat.address, steps)
            now = time.monotonic()
            if outcome == Outcome.FINISHED:
                seats.popleft().release()
                if not seats:
                    return
            elif outcome == Outcome.OUT_OF_STEPS:
                steps = 1 + int(steps * _SLICE_SECONDS / max(now - began, _SLICE_SECONDS / _SLICE_GROWTH))
            elif outcome == Outcome.STALLED:
                fruitless_stalls = 0 if seat.state["finished_workgroups"] else fruitless_stalls + 1
                seat.state["finished_workgroups"] = 0
                seats.rotate(-1)
                if fruitless_stalls >= len(seats):
                    fruitless_stalls = 0
                    seats.extendleft([new_seat() for _ in range(self._seats_to_add(len(seats), claim))])
                if worker.is_due() and not self._seats_to_add(len(seats), claim):
                    self._refuse_to_spin(worker, seats)
            elif outcome == Outcome.FAULTED:
                host = [Allocation(array.address, array.size, array.label) for array in self._host]
                raise fault_error(self._launch, seat.state["fault"][0], [*host, *arena().table])
            else:
                raise self._deadlock(CLOSED_BARRIER, [seat])
            self._look_up()
            yield

    def _look_up(self) -> None:
        seconds = time.monotonic() - self._started
        self._limits.check(seconds, self._where)
        if seconds > _LONG_SECONDS:
            self._is_long = True
            interrupts.listen(self._where)

    def _refuse_to_spin(self, worker: Worker, seats: Iterable[Seat]) -> None:
        is_stuck = worker.try_seats(seats, self._look_up)
        if not is_stuck or self._limits.waited_seconds() < spinning.GRACE_SECONDS:
            return
        if any(self._host_may_write(start) for start, _ in worker.touched):
            return
        what = "Every wave spins, or waits for one that does, and nothing is left to change what they read."
        if waiting := self._unstarted_workgroups():
            what += f" {waiting} workgroups have not started, as the chip has no room for them."
        raise self._deadlock(what, self._all_seats())

    def _host_may_write(self, address: int) -> bool:
        """With plain stores, of which the runtime knows nothing."""
        allocation = arena().table.find(address)
        if address == self._host[0].address or (allocation and allocation.kind is Memory.DEVICE):
            return False
        return allocation is not None or self._known_pages is not None

    def _deadlock(self, what: str, seats: Iterable[Seat]) -> DeadlockError:
        waves = sorted(whereabouts.positions(self._launch, seats), key=lambda wave: wave.is_at_barrier)
        error = DeadlockError(f"{what}\n  {whereabouts.describe(self._launch, waves)}")
        error.place = Place(waves[0].instruction, waves[0].workgroup, waves[0].wave, str(error))
        return error

    def _unstarted_workgroups(self) -> int:
        return max(self._launch.workgroup_count - int(self._state["next_workgroup"]), 0)

    def _seats_to_add(self, seats: int, claim: NDArray[np.void]) -> int:
        target = self._launch.kernel.target
        resident = target.compute_units * target.waves_per_compute_unit // self._launch.waves_per_workgroup
        claimed = min(int(claim["end"]), self._launch.workgroup_count) - int(claim["next"])
        return min(seats, resident - seats, self._unstarted_workgroups() + max(claimed, 0))

    def _all_seats(self) -> list[Seat]:
        return [seat for seats in self._seats for seat in seats.copy()]

    def _where(self) -> str:
        return whereabouts.describe(self._launch, whereabouts.positions(self._launch, self._all_seats()))


def _claim_size(workgroups: int, seconds_each: float) -> int:
    return (
        max(min(int(_CLAIM_SECONDS / seconds_each), workgroups // _FEWEST_CLAIMS), 1) if seconds_each else 1
    )


def _host_row(array: HostArray) -> tuple[int, int, int, int]:
    """A read may run on to the end of its page. A write may not, as that memory is someone else's."""
    end = array.address + array.size
    return array.address, end, end + -end % mmap.PAGESIZE, end if array.writable else array.address
