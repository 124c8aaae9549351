"""What stopped a kernel: recorded by emitted code, and put into words here."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

from lanewise.engines.allocations import Allocation
from lanewise.engines.translation import located
from lanewise.errors import DeadlockError, IllegalAddressError, KernelError, TrapError
from lanewise.ir import Array, Field, Struct, u32, u64
from lanewise.isa.instruction import Instruction, Unit
from lanewise.isa.launch import Launch

# Further from an allocation than this, an address is not described by it.
_NEAR_BYTES = 1 << 32
CLOSED_BARRIER = "Every wave waits at a barrier that cannot open."


class Place(NamedTuple):
    """What a KernelError knows of the wave that was stopped, for a finding."""

    instruction: Instruction
    workgroup: Sequence[int]
    wave: int
    message: str


class Fault(IntEnum):
    LOAD = auto()
    STORE = auto()
    MISALIGNED_ATOMIC = auto()
    SCRATCH = auto()
    JUMP = auto()
    TRAP = auto()
    REFUSAL = auto()
    DEADLOCK = auto()


class FaultRecord(Struct):
    kind = Field(u32)
    instruction = Field(u32)
    workgroup = Array(u32, 3)
    wave = Field(u32)
    lane = Field(u32)
    size = Field(u32)
    address = Field(u64)

    def fill(
        self,
        kind: Fault,
        instruction: u32,
        workgroup: Sequence[u32],
        wave: u32,
        lane: u32 | int,
        address: u64,
        size: int,
    ) -> None:
        self.kind, self.instruction, self.wave, self.lane = kind, instruction, wave, lane
        self.address, self.size = address, size
        for axis, id in enumerate(workgroup):
            (self.workgroup + 4 * axis).store(id, align=4)


def fault_error(launch: Launch, record: Any, allocations: Iterable[Allocation]) -> KernelError:
    """`record` is a FaultRecord, as numpy reads it."""
    kernel = launch.kernel
    fault, address, size = Fault(record["kind"]), int(record["address"]), int(record["size"])
    instruction = kernel.instructions[record["instruction"]]
    match fault:
        case Fault.LOAD | Fault.STORE:
            what = f"{fault.name.capitalize()} of {size} bytes {whereabouts(address, size, allocations)}."
        case Fault.MISALIGNED_ATOMIC:
            what = f"Atomic of {size} bytes at {address:#x} is not aligned to its size."
        case Fault.SCRATCH:
            what = (
                f"Access of {size} bytes at {address} is outside a lane's {launch.scratch_bytes} of scratch."
            )
            if kernel.descriptor.dynamic_stack:
                what += " The stack may have overflowed. In HIP, hipLimitStackSize sets its size."
        case Fault.JUMP:
            what = f"Jump to {address:#x}, where no function starts and no call returns."
        case Fault.TRAP:
            what = "The kernel executed a trap, as abort() and a failed assert do."
        case Fault.REFUSAL:
            what = "The values in this instruction's scalar operands ask for what is not implemented."
        case Fault.DEADLOCK:
            what = CLOSED_BARRIER
    lane = int(record["lane"]) if instruction.unit in (Unit.VECTOR_MEMORY, Unit.LDS) else None
    kinds = {Fault.TRAP: TrapError, Fault.REFUSAL: KernelError, Fault.DEADLOCK: DeadlockError}
    who = f"{workgroup_name(launch, record['workgroup'])}, wave {record['wave']}"
    who += "" if lane is None else f", lane {lane}"
    error = kinds.get(fault, IllegalAddressError)(f"{what}\n  {who}\n  {located(kernel, instruction)}")
    error.place = Place(instruction, record["workgroup"].tolist(), int(record["wave"]), what)
    return error


def workgroup_name(launch: Launch, id: Iterable[int]) -> str:
    return f"kernel {launch.kernel.plain_name}, workgroup {tuple(map(int, id))}"


def whereabouts(address: int, size: int, allocations: Iterable[Allocation]) -> str:
    def distance(allocation: Allocation) -> int:
        return max(allocation.address - address, address + 1 - allocation.end, 0)

    nearest = min(allocations, key=distance, default=None)
    if nearest is None or distance(nearest) > _NEAR_BYTES:
        return f"at {address:#x} is in no allocation and no array argument"
    name = f"{nearest.label} ({nearest.size} bytes)"
    if address < nearest.address:
        return f"starts {nearest.address - address} bytes before {name}"
    if address >= nearest.end:
        return f"starts {address - nearest.end} bytes past the end of {name}"
    if address + size > nearest.end:
        return f"ends {address + size - nearest.end} bytes past the end of {name}"
    return f"is inside {name}, which is read-only"
