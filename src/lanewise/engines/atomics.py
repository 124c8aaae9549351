"""One lane's atomic update of memory that other threads use too."""

from collections.abc import Sequence

from lanewise import ir
from lanewise.ir import Int, Pointer
from lanewise.isa.wave import Atomic


def apply_atomic(place: Pointer, operation: Atomic, data: Sequence[Int]) -> Int:
    """Returns the old value."""
    if operation.native:
        return place.atomic(operation.native, data[0])
    kind = type(data[0])
    old = ir.Variable(place.load(kind, align=kind.bits // 8, volatile=True))
    with ir.forever() as retry:
        expected = old.value
        old.value = place.compare_exchange(expected, operation.update(expected, *data))
        retry.exit_if(old.value == expected)
    return old.value
