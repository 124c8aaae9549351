"""What rewritten code calls in place of Python's control flow.

A test whose value is known at compile time is simply obeyed. Otherwise each side is traced once.
`break`, `continue` and `return` arrive at a Join and raise Unreachable, which the enclosing `with` swallows.
"""

import builtins
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType, FunctionType, MethodType
from typing import Any, NoReturn

from lanewise import ir
from lanewise.errors import UsageError
from lanewise.tile import functions, trace, values
from lanewise.tile.dtypes import i32, i64, u32
from lanewise.tile.frontend.merging import Header, Join, Unset, check_chosen, read
from lanewise.tile.frontend.rewrite import rewritten
from lanewise.tile.frontend.watch import Watch, is_library, names_in
from lanewise.tile.values import Value, boolean

Variables = Mapping[str, Any]

# A `while` whose test stays known is unrolled this many times, and then becomes a run-time loop.
_UNROLLED_WHILE_ROUNDS = 16
MAX_UNROLL = 4096


class Unreachable(BaseException):
    """No path goes on from here."""


def unroll(*bounds: int) -> Sequence[int]:
    """`range` for a loop that runs at compile time, so that its counter is a Python number."""
    counts = range(*(values.static(bound, "A bound of tile.unroll", -sys.maxsize) for bound in bounds))
    if len(counts) > MAX_UNROLL:
        raise UsageError(f"tile.unroll takes up to {MAX_UNROLL} rounds, not {len(counts)}. Use range.")
    return tuple(counts)


def truth(value: Any) -> Any:
    if not isinstance(value, Value):
        return bool(value)
    if len(value) > 1:
        raise UsageError(f"The truth of {value!r} is ambiguous. Use any(), all(), &, | or tile.select.")
    return boolean(value)


def negation(value: Any) -> Any:
    known = truth(value)
    return ~known if isinstance(known, Value) else not known


def is_in(item: Any, container: Any) -> Any:
    is_listed = isinstance(container, tuple | list | set | frozenset)
    if is_listed and any(isinstance(each, Value) for each in (item, *container)):
        return _quantifier(True, (item == each for each in container))
    return item in container


def is_same(a: Any, b: Any) -> bool:
    if values.is_number(a) and values.is_number(b) and isinstance(a, Value) != isinstance(b, Value):
        raise UsageError(f"`is` compares Python objects, so {a!r} is never {b!r}. Use ==.")
    return a is b


def check_unchanged() -> None:
    check_chosen()
    for watch in reversed(trace.current().watches):
        if (name := watch.changed()) is not None:
            raise UsageError(
                f"`{name}` is a Python object, and changes inside {watch.construct}. That would happen once, "
                f"at compile time. Assign a new value to a local variable, as in `{name} = ...`, "
                "or loop over tile.unroll."
            )


class _Construct:
    """`with self:` traces one path, which arrives at `self._next` unless it jumps away."""

    def __init__(self, kind: str, names: Sequence[str], frame: FrameType) -> None:
        self._names, self._frame = names, frame
        self._text = f"the run-time {kind} at line {frame.f_lineno}"
        self._run_time = False
        self._watches: dict[Join, Watch] = {}
        self._depth = len(trace.current().watches)
        self._next = self._join()
        self._variables = self._snapshot()

    def _join(self) -> Join:
        return Join(self._names, self._text)

    def _snapshot(self) -> Variables:
        found = self._frame.f_locals if self._names else {}
        return {name: found[name] if name in found else Unset(name) for name in self._names}

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(self._variables[name] for name in self._names)

    def _go_on(self, join: Join) -> tuple[Any, ...]:
        variables = self._place(join)
        if variables is None:
            raise Unreachable
        self._variables = variables
        return self.variables

    def _watch(self, until: Join, construct: str = "", frames: Sequence[FrameType] = ()) -> None:
        """Until that join, nothing that the frames can reach may change."""
        if until in self._watches:
            return
        state = trace.current()
        watch = self._watches[until] = Watch(state.module, construct or self._text, self._names)
        for frame in frames or [self._frame]:
            for name, item in list(frame.f_locals.items()):
                watch.add(name, item)
        for frame in (*frames, self._frame):
            watch.add_namespace(frame.f_globals, names_in(frame.f_code))
        state.watches.append(watch)

    def _unwatch(self, join: Join) -> None:
        if join in self._watches:
            check_unchanged()
            trace.current().watches.remove(self._watches.pop(join))

    def _place(self, join: Join) -> Variables | None:
        self._unwatch(join)
        return join.place()

    def _jump(self, join: Join, variables: Variables, word: str, frames: Sequence[FrameType]) -> NoReturn:
        """What comes between a run-time jump and its join runs on some paths only."""
        if frames and len(trace.current().watches) > self._depth + self._run_time:
            self._watch(
                join, f"code that the run-time `{word}` at line {self._frame.f_lineno} may skip", frames
            )
        join.arrive(variables)
        raise Unreachable

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if error is None:
            self._next.arrive(self._snapshot())
        elif not isinstance(error, Unreachable) and (self._watches or self._next.arrivals):
            trace.current().abandoned = trace.current().abandoned or error
        return isinstance(error, Unreachable)


class Branch(_Construct):
    def __init__(self, test: Any, names: Sequence[str], frame: FrameType | None = None) -> None:
        super().__init__("condition" if frame else "`if`", names, frame or sys._getframe(1))
        self._test = truth(test)
        self._run_time = isinstance(self._test, Value)

    def takes(self, side: bool) -> bool:
        if not self._run_time:
            return self._test is side
        if side:
            self._watch(self._next)
            self._otherwise = ir.Label()
            ir.jump_if(~values.vector_of(self._test), self._otherwise)
        else:
            self._otherwise.place()
        return True

    def merge(self) -> tuple[Any, ...]:
        return self._go_on(self._next)


class _Loop(_Construct):
    """Each `advance` starts a round. A loop becomes a run-time one by opening its header for a last round."""

    def __init__(self, kind: str, names: Sequence[str], frame: FrameType) -> None:
        super().__init__(kind, names, frame)
        self._exhausted, self._end = self._join(), self._join()
        self._header = Header(names, self._text)
        self._next.arrive(self._variables)

    def advance(self) -> bool:
        variables, self._next = self._place(self._next), self._join()
        if self._run_time:
            if variables is not None:
                self._header.arrive(variables)
            self._header.close()
            self._unwatch(self._header)
            self._run_time = False
            return False
        if variables is None:
            return False
        self._variables = variables
        return self._start_round()

    def _start_round(self) -> bool:
        raise NotImplementedError

    def _open(self) -> None:
        self._run_time = True
        self._watch(self._header)
        self._variables = self._header.open(self._variables)

    def _leave_unless(self, condition: ir.Bool, variables: Variables) -> None:
        stay = ir.Label()
        ir.jump_if(condition, stay)
        self._exhausted.arrive(variables)
        stay.place()

    def on_continue(self) -> None:
        self._jump(self._next, self._snapshot(), "continue", [self._frame])

    def on_break(self) -> None:
        self._jump(self._end, self._snapshot(), "break", [self._frame])

    def ran_out(self) -> bool:
        """Start the loop's `else`."""
        variables, self._next = self._exhausted.place(), self._end
        self._variables = variables or self._variables
        if variables is not None and self._end.arrivals:
            self._watch(self._end, f"the `else` of {self._text}")
        return variables is not None

    def merge(self) -> tuple[Any, ...]:
        return self._go_on(self._end)


class Range:
    """What `range` gives at the head of a `for`."""

    def __init__(self, *bounds: Any) -> None:
        if not 1 <= len(bounds) <= 3:
            raise UsageError(f"range takes one to three arguments, not {len(bounds)}.")
        start, stop, self.known_step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        # The counter is signed, so a u32 bound makes it an i64.
        wide = [i64(0) for bound in bounds if isinstance(bound, u32)]
        self.dtype = values.common_type([i32(0), *wide, start, stop, self.known_step], "range")
        self.start, self.stop, self.step = (
            values.integer_of(values.coerce(bound, self.dtype), "A bound of range")
            for bound in (start, stop, self.known_step)
        )
        if isinstance(self.known_step, Value):
            trace.trap_if(self.step == 0, "the step of a range is zero")
        elif self.known_step == 0:
            raise UsageError("The step of a range must not be zero.")

    def holds(self, counter: ir.Int) -> ir.Bool:
        return ir.select(self.step > 0, counter < self.stop, counter > self.stop)

    def after(self, counter: ir.Int) -> tuple[ir.Int, ir.Bool]:
        """The next count, and whether it is in the range. The count may wrap only when it is not."""
        unsigned = ir.UNSIGNED[counter.bits]
        left = ir.select(self.step > 0, self.stop - counter, counter - self.stop).view(unsigned)
        return counter + self.step, left > abs(self.step).view(unsigned)


class For(_Loop):
    def __init__(self, iterable: Any, names: Sequence[str]) -> None:
        super().__init__("`for`", names, sys._getframe(1))
        self._range = iterable if isinstance(iterable, Range) else None
        self._items: Iterator[Any] = iter(() if self._range else iterable)
        _check_iterator(self._items)

    def _start_round(self) -> bool:
        if self._range is None:
            for self.item in self._items:  # noqa: B020
                return True
            self._exhausted.arrive(self._variables)
            return False
        self._leave_unless(self._range.holds(self._range.start), self._variables)
        self._counter = ir.Variable(self._range.start)
        self._open()
        self.item = values.join(self._range.dtype, [self._counter.value])
        return True

    def advance(self) -> bool:
        if self._run_time and self._range and (variables := self._place(self._next)) is not None:
            self._counter.value, more = self._range.after(self._counter.value)
            self._leave_unless(more, variables)
            self._next = self._join()
            self._next.arrive(variables)
        return super().advance()


class While(_Loop):
    def __init__(self, is_endless: bool, names: Sequence[str]) -> None:
        super().__init__("`while`", names, sys._getframe(1))
        self._rounds_left = 0 if is_endless else _UNROLLED_WHILE_ROUNDS
        self._instructions = trace.current().instructions

    def _start_round(self) -> bool:
        state = trace.current()
        self._rounds_left -= state.instructions != self._instructions
        self._instructions, self._mark = state.instructions, len(state.cursor.lines)
        if self._rounds_left <= 0:
            self._open()
        return True

    def holds(self, test: Any) -> bool:
        known = truth(test)
        if not isinstance(known, Value):
            if not known:
                self._exhausted.arrive(self._snapshot())
            return bool(known)
        if self._run_time:
            self._leave_unless(values.vector_of(known), self._snapshot())
            return True
        # The test belongs inside the loop. Forget its code, and trace it again there.
        del trace.current().cursor.lines[self._mark :]
        self._rounds_left = 0
        self._next.arrive(self._variables)
        return False


class Function(_Construct):
    def __init__(self) -> None:
        super().__init__("", (), sys._getframe(1))
        self._next = Join(("",), f"the returns of {self._frame.f_code.co_name}")

    def _snapshot(self) -> Variables:
        return {"": None}

    def on_return(self, value: Any = None) -> None:
        # Only what its callers can reach outlives a function.
        self._jump(self._next, {"": value}, "return", list(trace.current().users_frames())[1:])

    def result(self) -> Any:
        variables = self._place(self._next)
        if variables is None:
            raise Unreachable
        return read(variables[""])


def choose(test: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    known = truth(test)
    if not isinstance(known, Value):
        return if_true() if known else if_false()
    branch = Branch(known, (), next(trace.current().users_frames()))
    join = Join(("",), branch._text)
    for side, evaluate in ((True, if_true), (False, if_false)):
        branch.takes(side)
        try:
            join.arrive({"": evaluate()})
        except Exception as error:
            trace.current().abandoned = trace.current().abandoned or error
            raise
    branch._unwatch(branch._next)
    return read((join.place() or {})[""])


def both(first: Any, second: Callable[[], Any]) -> Any:
    return choose(first, second, lambda: first)


def either(first: Any, second: Callable[[], Any]) -> Any:
    return choose(first, lambda: first, second)


def holds(test: Any) -> bool:
    """The test of an `assert`."""
    known = truth(test)
    if isinstance(known, Value):
        trace.trap_if(~values.vector_of(known), "the assertion fails")
        if trace.current().batch is None:
            ir.call_void("llvm.assume", values.vector_of(known))
        return True
    return bool(known)


def refuse_finally() -> None:
    raise UsageError(
        "A kernel cannot break, continue or return through a `finally`. Move that code after it."
    )


def _check_iterator(iterator: object) -> None:
    for watch in trace.current().watches:
        if watch.knows(iterator):
            raise UsageError(
                f"This iterator was made outside {watch.construct}, and would advance once, at compile time. "
                "Count in a variable instead."
            )


def _next(iterator: Any, *default: Any) -> Any:
    _check_iterator(iterator)
    return next(iterator, *default)


def _extreme(builtin: Any, *arguments: Any, **options: Any) -> Any:
    items = list(arguments[0] if len(arguments) == 1 else arguments)
    if options or not any(isinstance(item, Value) for item in items):
        return builtin(items, **options)
    return functools.reduce(
        lambda best, item: functions.select(
            truth(item < best if builtin is min else item > best), item, best
        ),
        items,
    )


def _quantifier(decisive: bool, iterable: Any) -> Any:
    result: Any = not decisive
    for item in iterable:
        known = truth(item)
        if known is decisive:
            return decisive
        if isinstance(known, Value):
            result = result | known if decisive else result & known
    return result


_BUILTINS: dict[int, Any] = {
    id(min): functools.partial(_extreme, min),
    id(max): functools.partial(_extreme, max),
    id(any): functools.partial(_quantifier, True),
    id(all): functools.partial(_quantifier, False),
    id(bool): lambda value=False: truth(value),
    id(next): _next,
}


def callee(function: Any) -> Any:
    """What to call in place of `function`, so that its own control flow is traced too."""
    if isinstance(function, MethodType):
        return MethodType(callee(function.__func__), function.__self__)
    if isinstance(function, functools.partial):
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    module = trace.current().module
    if isinstance(function, FunctionType):
        return (
            function
            if is_library(function.__module__, module)
            else rewritten(function, sys.modules[__name__])
        )
    if callable(function) and isinstance(method := type(function).__call__, FunctionType):
        return MethodType(callee(method), function)
    return _BUILTINS.get(id(function), function)


def iterable_maker(function: Any) -> Any:
    return Range if function is builtins.range else callee(function)
