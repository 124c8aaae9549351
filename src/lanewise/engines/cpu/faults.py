"""Put into words what stopped a kernel."""

from collections.abc import Iterable

from lanewise.engines.allocations import Allocation
from lanewise.engines.cpu.seats import Seat
from lanewise.engines.cpu.state import Fault
from lanewise.engines.translation import located
from lanewise.errors import IllegalAddressError, KernelError, TrapError
from lanewise.isa.instruction import Unit
from lanewise.isa.launch import Launch

# Further from an allocation than this, an address is not described by it.
_NEAR_BYTES = 1 << 32


def fault_error(launch: Launch, seat: Seat, allocations: Iterable[Allocation]) -> KernelError:
    state, kernel = seat.state, launch.kernel
    fault, address, size = Fault(state["fault"]), int(state["fault_address"]), int(state["fault_size"])
    instruction = kernel.instructions[state["fault_step"]]
    match fault:
        case Fault.LOAD | Fault.STORE:
            what = f"{fault.name.capitalize()} of {size} bytes {_whereabouts(address, size, allocations)}."
        case Fault.MISALIGNED_ATOMIC:
            what = f"Atomic of {size} bytes at {address:#x} is not aligned to its size."
        case Fault.SCRATCH:
            what = (
                f"Access of {size} bytes at {address} is outside a lane's {launch.scratch_bytes} of scratch."
            )
            if kernel.descriptor.dynamic_stack:
                what += " The stack may have overflowed."
        case Fault.JUMP:
            what = f"Jump to {address:#x}, where no function starts and no call returns."
        case Fault.TRAP:
            what = "The kernel executed a trap, as abort() and a failed assert do."
    lane = f", lane {state['fault_lane']}" if instruction.unit in (Unit.VECTOR_MEMORY, Unit.LDS) else ""
    who = f"{workgroup_name(launch, seat)}, wave {state['turn']}{lane}"
    message = f"{what}\n  {who}\n  {located(kernel, instruction)}"
    return TrapError(message) if fault is Fault.TRAP else IllegalAddressError(message)


def workgroup_name(launch: Launch, seat: Seat) -> str:
    return f"kernel {launch.kernel.name}, workgroup {tuple(seat.state['id'].tolist())}"


def _whereabouts(address: int, size: int, allocations: Iterable[Allocation]) -> str:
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
