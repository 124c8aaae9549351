"""The handler that stands in for every instruction that touches memory, fences or meets a barrier.

A wave that holds undefined values takes a detour through it before every other step as well.
"""

import functools
from collections.abc import Callable

from lanewise import ir
from lanewise.checks.memory import accesses, divergence, ordering, races, twins, vouching
from lanewise.checks.memory.marks import Mark
from lanewise.checks.memory.native import fill, function_of, leave_if, rare_routine, routine
from lanewise.checks.memory.state import Kind, Part, Plan, Pool, Role, Trait, Visit
from lanewise.engines.cpu.state import LaunchState, Observed, Step, WaveState, WaveStatus, WorkgroupState
from lanewise.ir import Pointer, select, u32, u64
from lanewise.isa.wave import Space


class Supervisor:
    def __init__(self, observer_number: int) -> None:
        module = ir.Module(ir.host_machine())

        def handler(state: Pointer, step: Pointer) -> Pointer:
            visit = _enter(WaveState(state), observer_number)
            return _divert(visit, _run(visit, Step(step)))

        def detour(state: Pointer, own_step: Pointer) -> Pointer:
            visit, step = _enter(WaveState(state), observer_number), Step(Step(own_step).next)
            with ir.when(
                step.pointer.address != Step.element(visit.launch.steps, step.index).pointer.address
            ):
                ir.leave(_divert(visit, step.handler.call(Pointer, state, step.pointer)))
            return _divert(visit, _run(visit, step))

        def define_voucher(space: Space, kind: Kind) -> str:
            def voucher(state: Pointer, number: u32, address: u64, length: u32) -> u32:
                visit = _enter(WaveState(state), observer_number)
                return vouching.vouch(visit, space, kind, number, address, length)

            name = f"vouch_{space.name}_{kind.name}"
            module.define(voucher, name)
            return name

        function_of(accesses.examine, module, prefix="internal")
        function_of(twins.examine_twin, module, prefix="internal")
        module.define(detour, prefix="internal")
        module.define(handler)
        vouchers = [define_voucher(*sort) for sort in vouching.SORTS]
        self._library = ir.Library(module)
        self.handler = self._library.address("handler")
        self.vouchers = [self._library.address(name) for name in vouchers]


supervisor = functools.cache(Supervisor)


def _enter(wave: WaveState, observer_number: int) -> Visit:
    workgroup = WorkgroupState(wave.workgroup)
    observed = Observed.element(workgroup.observed, observer_number)
    visit = Visit(observed.workgroup)
    with ir.when(visit.shared_at.address == 0, likely=False):
        _start_workgroup(visit, workgroup, observed)
    visit.wave_at, visit.own_at = wave.pointer, visit.own_of(wave.index).pointer
    return visit


@rare_routine
def _start_workgroup(visit: Visit, workgroup: WorkgroupState, observed: Observed) -> None:
    visit.shared_at, visit.workgroup_at, visit.launch_at = (
        observed.shared,
        workgroup.pointer,
        workgroup.launch,
    )
    visit.spare, visit.notes, visit.owns = observed.spare, observed.thread, observed.waves
    id, grid = workgroup.id.load(u32, 3), LaunchState(workgroup.launch).grid.load(u32, 3)
    visit.id = (id[2] * grid[1] + id[1]) * grid[0] + id[0]
    pool = Pool(visit.pool)
    pool.cells, pool.capacity = visit.part(Part.CELLS), visit.shared.local_cells
    visit.trace.entries, visit.trace.examine = visit.part(Part.LOG), Pointer.named("@accesses.examine")
    twin = visit.twin_trace
    twin.entries, twin.examine, twin.is_twin = (
        visit.part(Part.TWIN_LOG),
        Pointer.named("@twins.examine_twin"),
        1,
    )
    fill(visit.part(Part.MARKS), Mark.UNWRITTEN, visit.shared.local_bytes)


@routine
def _run(visit: Visit, step: Step) -> Pointer:
    visit.number, visit.loads_undefined = step.index, 0
    plan = Plan.element(visit.shared.plans, step.index)
    visit.plan_at = plan.pointer
    with ir.when(plan.role > Role.COMPUTE):
        ordering.tick(visit)

    def trace() -> None:
        visit.trace.count = 0
        plan.tracer.call(Pointer, visit.wave_at, step.pointer, visit.pointer, visit.trace.pointer)

    def signal() -> None:
        divergence.arrive(visit)
        ordering.signal(visit)

    def leave() -> None:
        divergence.leave(visit)
        ordering.signal(visit)
        twins.forget(visit)

    _by_role(
        plan,
        {
            (Role.ACCESS,): trace,
            (Role.RELEASE,): lambda: ordering.fence_stores(visit),
            (Role.ACQUIRE,): lambda: ordering.fence_loads(visit),
            (Role.BARRIER, Role.SIGNAL): signal,
            (Role.CLUSTER_SIGNAL,): lambda: ordering.signal_cluster(visit),
            (Role.END,): leave,
        },
    )

    handler = (visit.launch.own_handlers + 8 * step.index).load(Pointer)
    following = ir.Variable(Pointer(0))
    with ir.when(visit.own.undefined_registers | visit.loads_undefined != 0, likely=False) as undefined:
        following.value = twins.run_with_twin(visit, step, handler)
    with undefined.otherwise():
        following.value = handler.call(Pointer, visit.wave_at, step.pointer)

    def accessed() -> None:
        races.end(visit)
        with ir.when(plan.has(Trait.LISTENS), likely=False):
            ordering.acquire(visit)

    def if_passed(then: Callable[[Visit], None]) -> Callable[[], None]:
        def emit() -> None:
            with ir.when(following.value.address != 0):
                then(visit)

        return emit

    _by_role(
        plan,
        {
            (Role.ACCESS,): accessed,
            (Role.BARRIER, Role.WAIT): lambda: ordering.wait(visit),
            (Role.NAMED_SIGNAL,): if_passed(ordering.signalled_named),
            (Role.NAMED_WAIT,): if_passed(ordering.passed_named),
            (Role.CLUSTER_WAIT,): if_passed(ordering.passed_cluster),
        },
    )
    return following.value


def _by_role(plan: Plan, cases: dict[tuple[Role, ...], Callable[[], None]]) -> None:
    labels, end = {roles: ir.Label() for roles in cases}, ir.Label()
    ir.switch(plan.role, {role: label for roles, label in labels.items() for role in roles}, end)
    for roles, emit in cases.items():
        labels[roles].place()
        emit()
        ir.jump(end)
    end.place()


@routine
def _divert(visit: Visit, following: Pointer) -> Pointer:
    wave = visit.wave
    leave_if((visit.own.undefined_registers == 0) | (wave.status >= WaveStatus.ENDED), following)
    has_stopped = following.address == 0
    detour, step = Step(visit.own.detour), Step(select(has_stopped, wave.resume, following))
    detour.handler, detour.next, detour.index = Pointer.named("@detour"), step.pointer, step.index
    leave_if(~has_stopped, detour.pointer)
    wave.resume = detour.pointer
    return following
