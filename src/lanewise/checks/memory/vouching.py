"""The short way through the checkers, for an access by adjacent lanes about which there is nothing to say.

It reports nothing. At the first doubt it declines, and the supervisor then takes the instruction from its
start. What was recorded until then is what the supervisor records again, with the same time.
"""

from lanewise import ir
from lanewise.checks.memory import accesses, marks, ordering, races
from lanewise.checks.memory.native import fill, leave_if
from lanewise.checks.memory.state import Kind, Part, Plan, Trait, Visit
from lanewise.ir import Bool, Pointer, u32, u64
from lanewise.isa.wave import Space

SORTS = [(space, kind) for space in (Space.GLOBAL, Space.LDS) for kind in (Kind.LOAD, Kind.STORE)]
"""Of the accesses that can be vouched for."""


def vouch(visit: Visit, space: Space, kind: Kind, number: u32, address: u64, length: u32) -> u32:
    """Zero if it declines. The caller sees to the bounds of LDS, and calls `races.end` after a store."""
    declined, stores = u32(0), kind is Kind.STORE
    leave_if(visit.own.absent_lanes != 0, declined)
    visit.number, visit.plan_at = number, Plan.element(visit.shared.plans, number).pointer
    if space is Space.GLOBAL:
        region = accesses.region_at_or_below(visit, address)
        is_inside = (address >= region.start) & (region.end.saturating_sub(address) >= length.to(u64))
        leave_if(~is_inside | (region.lines.address == 0), declined)
        lines, offset = region.lines, address - region.start
        is_marked = marks.is_device_memory(visit, address)
        own_marks = Pointer.at(address + visit.shared.marks_distance)
    else:
        lines, offset = visit.pointer + visit.shared.lines_offset, address
        is_marked, own_marks = Bool(True), visit.part(Part.MARKS) + address
    is_undefined = ir.Variable(Bool(False))
    with ir.when(is_marked):
        is_undefined.value = marks.is_any_set(own_marks, length)
    if not stores:
        leave_if(is_undefined.value, declined)

    time, is_scalar = visit.time, visit.plan.has(Trait.SCALAR)
    ordering.tick(visit)
    races.begin(visit, u32(kind), Bool(space is Space.GLOBAL), is_scalar & (length == 4))
    is_recorded = races.record_uncontested(
        visit, kind, lines, offset, length, is_shared=space is Space.GLOBAL
    )
    with ir.when(~is_recorded, likely=False):
        visit.time = time
        ir.leave(declined)
    if stores:
        with ir.when(is_undefined.value):
            fill(own_marks, marks.Mark.DEFINED, length)
    with ir.when(~is_scalar):
        visit.own.last_access = number + 1
    return u32(1)
