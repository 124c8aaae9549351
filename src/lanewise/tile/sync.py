"""Barriers, fences, waits, and hints to the instruction scheduler."""

from typing import Any

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.ir import text
from lanewise.tile import trace, values
from lanewise.tile.dtypes import i32, u32
from lanewise.tile.features import features
from lanewise.tile.memory import ordering
from lanewise.tile.pointers import Ptr
from lanewise.tile.trace import effect
from lanewise.tile.values import static
from lanewise.tile.waves import thread_id

_SCOPES = {"workgroup": "workgroup", "device": "agent", "system": ""}
_INSTRUCTION_CLASSES = {
    "alu": 0x1, "valu": 0x2, "salu": 0x4, "mma": 0x8, "vmem": 0x10, "vmem_read": 0x20, "vmem_write": 0x40,
    "lds": 0x80, "lds_read": 0x100, "lds_write": 0x200, "transcendental": 0x400,
}  # fmt: skip


def fence(scope: str = "device", order: str = "acq_rel") -> None:
    """Order this thread's accesses as the "workgroup", the "device" or the "system" sees them."""
    if scope not in _SCOPES:
        raise UsageError(f"A fence's scope is {' or '.join(_SCOPES)}, not {scope!r}.")
    trace.current()
    text.emit(f'fence syncscope("{_SCOPES[scope]}") {ordering(order, "acquire", "release", "acq_rel")}')


def barrier() -> None:
    """Wait for the whole workgroup. What it stored before is visible after, as with `__syncthreads`."""
    fence("workgroup", "release")
    waitcnt(lds=0)  # LLVM 22 drops the fence's own wait if only the previous turn of a loop needs it.
    # Past 256 VGPRs, LLVM 22 hoists an s_set_vgpr_msb that follows a barrier one instruction too far,
    # which then uses the wrong registers. It does not if something else directly follows the barrier.
    has_banks = trace.target().addressable_vgprs > 256
    if has_banks:
        sched_barrier()
    effect("s.barrier")
    if has_banks:
        sched_barrier()
    fence("workgroup", "acquire")


def waitcnt(*, loads: int | None = None, lds: int | None = None) -> None:
    """Wait until at most this many of the wave's global loads, and of its LDS accesses, are pending.

    The compiler adds the waits that registers need, so this only places them by hand.
    """
    generation = trace.target().generation
    most_lds = 15 if generation == 9 else 63
    vm = 63 if loads is None else static(loads, "The count of loads", 0, 63)
    lgkm = most_lds if lds is None else static(lds, "The count of LDS accesses", 0, most_lds)
    if generation == 9:
        effect("s.waitcnt", ir.u32(vm & 15 | 7 << 4 | lgkm << 8 | vm >> 4 << 14))
    elif generation == 11:
        effect("s.waitcnt", ir.u32(7 | lgkm << 4 | vm << 10))
    else:
        for counter, count in (("loadcnt", loads), ("dscnt", lds)):
            if count is not None:
                effect(f"s.wait.{counter}", ir.u16(count))


def wait_async() -> None:
    """Wait for this wave's `async_load`s. Other waves see them after a `barrier` that follows."""
    if features().async_follows_lanes:
        waitcnt(loads=0)
    elif features().async_bytes:
        effect("s.wait.asynccnt", ir.u16(0))
    fence("workgroup", "acq_rel")


def _mask(classes: tuple[str, ...]) -> ir.u32:
    for name in classes:
        if name not in _INSTRUCTION_CLASSES:
            raise UsageError(
                f"There are no {name!r} instructions. There are {', '.join(_INSTRUCTION_CLASSES)}."
            )
    return ir.u32(sum(_INSTRUCTION_CLASSES[name] for name in set(classes)))


def sched_barrier(*may_cross: str) -> None:
    """The compiler moves no instruction across this point, except those of the classes named."""
    effect("sched.barrier", _mask(may_cross))


def sched_group_barrier(kind: str, count: int, group: int = 0) -> None:
    """Ask for `count` instructions of one class next. The calls with one `group` are scheduled in order."""
    numbers = (ir.u32(static(number, "A count or group", 0, 1 << 16)) for number in (count, group))
    effect("sched.group.barrier", _mask((kind,)), *numbers)


def setprio(priority: int) -> None:
    """The wave's priority, from 0 to 3."""
    effect("s.setprio", ir.u16(static(priority, "The priority", 0, 3)))


class workgroup_barrier:
    """Counters in global memory, through which workgroups wait for each other.

    Every thread of a workgroup makes each call. What it stored before `inc` is visible after a wait that
    has seen that increment.
    """

    def __init__(self, counters: Ptr[Any]) -> None:
        if not isinstance(counters, Ptr) or counters._in_lds or counters.dtype not in (i32, u32):
            raise UsageError(
                f"workgroup_barrier takes a Ptr[u32] or Ptr[i32] to global memory, not {counters!r}."
            )
        self._counters = counters

    def ld(self, index: Any = 0) -> Any:
        """The count, with no ordering."""
        return self._counters.atomic_load(index)

    def inc(self, index: Any = 0) -> None:
        fence("device", "release")
        barrier()
        self._counters.atomic_add(1, index, where=thread_id() == 0, order="release")

    def wait_eq(self, value: Any, index: Any = 0) -> None:
        """Until the count is `value`."""
        self._wait(index, lambda count: count == value)

    def wait_lt(self, value: Any, index: Any = 0) -> None:
        """While the count is less than `value`."""
        self._wait(index, lambda count: count >= value)

    def _wait(self, index: Any, is_done: Any) -> None:
        with ir.when(values.vector_of(thread_id() == 0)):
            with ir.forever() as spin:
                # In 64 bits, so that it compares with a signed or an unsigned value.
                count = values.converted(self.ld(index), values.find_dtype("i64"))
                spin.exit_if(values.scalar_of(is_done(count), "The value waited for"))
                effect("s.sleep", ir.u32(1))
            fence("device", "acquire")
        barrier()
        fence("device", "acquire")
