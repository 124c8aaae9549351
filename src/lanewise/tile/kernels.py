"""`@tile.kernel`: trace a function for a target, compile it, and keep the result."""

import functools
import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, overload

from lanewise.errors import LanewiseError, TileError, UsageError, suggestion
from lanewise.runtime.device import Device
from lanewise.targets import MAX_WORKGROUP_THREADS, Target, find_target
from lanewise.tile import codegen, parameters, trace, values
from lanewise.tile.compiled import CompiledKernel, bind, device_and_grid
from lanewise.tile.frontend import control, source
from lanewise.tile.frontend.rewrite import rewritten
from lanewise.tile.frontend.watch import Watch
from lanewise.tile.parameters import Parameter
from lanewise.tile.trace import Place, Trace
from lanewise.tile.traps import at_place

# Python 3.11 fails when two threads parse source at once. clang still runs in parallel.
_TRACING = threading.RLock()


def _located(error: BaseException, fallback: Place) -> TileError:
    """The error, at the innermost line of the user's that it passed."""
    passed = [
        (frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if trace.is_users(frame)
    ]
    place = Place(passed[-1][0].f_code.co_filename, passed[-1][1]) if passed else fallback
    located = TileError(at_place(place, str(error)))
    located.file, located.line = place
    return located.with_traceback(error.__traceback__)


class Kernel:
    """`kernel[device, grid](arguments)` compiles it for the device, if need be, and runs it."""

    def __init__(self, function: Any, *, scope: Mapping[str, Any], **options: Any) -> None:
        if not isinstance(function, FunctionType) or inspect.isgeneratorfunction(function):
            raise UsageError(
                f"@tile.kernel goes on a plain function, and takes its options by name. This is {function!r}."
            )
        functools.update_wrapper(self, function)
        source.remember(function)
        self._function, self._options = function, options
        self.name: str = options["name"] or function.__name__
        self._start = Place(function.__code__.co_filename, function.__code__.co_firstlineno)
        self._signature = inspect.signature(function)
        try:
            self._annotations = parameters.annotations_of(function, scope)
        except UsageError as error:
            raise _located(error, self._start) from None
        self._consts = [
            name for name, annotation in self._annotations.items() if parameters.is_const(annotation)
        ]
        self._compiled: dict[object, tuple[CompiledKernel, Watch, tuple[Any, ...]]] = {}

    def __repr__(self) -> str:
        return f"<tile kernel {self.name}>"

    def __call__(self, *_: object, **__: object) -> None:
        device_and_grid(self.name, None)

    def __getitem__(self, key: tuple[Device, Any]) -> Callable[..., None]:
        device, grid = device_and_grid(self.name, key)

        def launch(*arguments: Any, **named: Any) -> None:
            given = bind(self.name, self._signature, arguments, named)
            compiled = self.compile(device.target, **{name: given.pop(name) for name in self._consts})
            compiled[device, grid](**given)

        return launch

    def compile(self, target: str | Target, /, **consts: Any) -> CompiledKernel:
        """For one target, with a value for each Const parameter that has no default."""
        target, consts = find_target(target), self._settled(consts)
        key = target, repr(list(consts.values()))
        known = self._compiled.get(key)
        if known is None or known[1].changed() or not all(map(_unchanged, known[2], consts.values())):
            compiled = self._build(target, consts)
            watch = Watch(self._function.__module__ or "")
            watch.add(self.name, (self._function, *consts.values()))
            known = self._compiled[key] = compiled, watch, tuple(consts.values())
        return known[0]

    def _settled(self, given: Mapping[str, Any]) -> dict[str, Any]:
        for name in given.keys() - self._consts:
            raise UsageError(f"{self.name} has no Const parameter `{name}`.{suggestion(name, self._consts)}")
        consts = {name: given.get(name, self._signature.parameters[name].default) for name in self._consts}
        for name, value in consts.items():
            if value is inspect.Parameter.empty:
                raise UsageError(f"{self.name} needs a value for its Const parameter `{name}`.")
            parameters.check_const(name, self._annotations[name], value)
        return consts

    def _new_trace(self, target: Target) -> Trace:
        waves, threads, wave_size = (self._options[name] for name in ("waves", "threads", "wave_size"))
        wave_size = target.wave_size if wave_size is None else wave_size
        if wave_size not in target.wave_sizes:
            raise UsageError(
                f"A wave on {target} has {' or '.join(map(str, target.wave_sizes))} lanes, not {wave_size}."
            )
        if threads is None:
            most = MAX_WORKGROUP_THREADS // wave_size
            threads = wave_size * values.static(
                1 if waves is None else waves, f"On {target}, `waves`", 1, most
            )
        elif waves is not None or values.static(threads, "`threads`", 1, MAX_WORKGROUP_THREADS) % wave_size:
            raise UsageError(
                f"Give either `waves`, or `threads` as a multiple of {target}'s {wave_size} lanes."
            )
        return Trace(target, wave_size, threads, self._options["checked"], self._function)

    def _build(self, target: Target, consts: Mapping[str, Any]) -> CompiledKernel:
        try:
            state = self._new_trace(target)
            listed = [
                Parameter.on(target, *each) for each in self._annotations.items() if each[0] not in consts
            ]
            state.root = sys._getframe()
            with _TRACING, state.active():
                self._run({each.name: each.traced() for each in listed} | dict(consts))
        except LanewiseError as error:
            raise _located(error, self._start) from None
        if state.abandoned is not None:
            caught = UsageError(
                f"{state.abandoned!r} was raised under a run-time condition, so it cannot be caught."
            )
            raise _located(caught.with_traceback(state.abandoned.__traceback__), self._start)
        module = codegen.module_text(state, self.name, [str(each.declared()) for each in listed])
        kept = [each for each in self._signature.parameters.values() if each.name not in consts]
        signature = inspect.Signature(
            [each.replace(kind=max(each.kind, each.POSITIONAL_OR_KEYWORD)) for each in kept]
        )
        return CompiledKernel(self.name, codegen.code_object(module, target), state, listed, signature)

    def _run(self, arguments: Mapping[str, Any]) -> None:
        bound = self._signature.bind_partial()
        bound.arguments.update({name: arguments[name] for name in self._signature.parameters})
        try:
            result = rewritten(self._function, control)(*bound.args, **bound.kwargs)
        except control.Unreachable:
            return
        control.check_unchanged()
        if result is not None:
            raise UsageError(
                f"A kernel returns nothing, and {self.name} returns {result!r}. Store it through a pointer."
            )


def _unchanged(before: Any, now: Any) -> bool:
    """Objects may print alike and still differ."""
    return before is now or (type(before) is type(now) and (before == now) is True)


@overload
def kernel(function: Callable[..., None], /) -> Kernel: ...
@overload
def kernel(
    *,
    waves: int | None = None,
    threads: int | None = None,
    wave_size: int | None = None,
    checked: bool = True,
    name: str | None = None,
) -> Callable[[Callable[..., None]], Kernel]: ...
def kernel(
    function: Any = None,
    /,
    *,
    waves: int | None = None,
    threads: int | None = None,
    wave_size: int | None = None,
    checked: bool = True,
    name: str | None = None,
) -> Any:
    """Make a function a kernel, whose workgroups have `waves` waves (one by default) or `threads` threads.

    `checked=False` leaves out the run-time checks, such as for integer overflow. `name` is its symbol.
    """
    options = {"waves": waves, "threads": threads, "wave_size": wave_size, "checked": checked, "name": name}
    scope = sys._getframe(1).f_locals
    make: Any = functools.partial(Kernel, scope=scope, **options)
    return make if function is None else make(function)
