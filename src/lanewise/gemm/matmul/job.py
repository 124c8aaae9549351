"""A product that is checked and ready to run. All that does not depend on addresses is worked out once."""

import functools
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lanewise.errors import UsageError
from lanewise.formats.rows import U8
from lanewise.gemm import choice, timing, tuning, validation
from lanewise.gemm.algorithm import Algorithm
from lanewise.gemm.matmul import memory, statement
from lanewise.gemm.matmul.memory import Place, Use
from lanewise.gemm.matmul.request import Request, Settings, split
from lanewise.gemm.problem import BiasGradient, Call
from lanewise.host import arrays

_RECIPES_KEPT = 4096
_WORKSPACE = Call._fields.index("workspace")
_recipes: dict[tuple[Any, ...], "Recipe"] = {}


class Recipe:
    """It holds no array. Lists follow the order of the arrays, with a new result last."""

    def __init__(self, given: dict[str, Any], settings: Settings, numbers: tuple[float, ...]) -> None:
        self.problem, shape, fields, offsets, self.gathered = statement.state(given, settings)
        names = list(dict.fromkeys([*given, "out"]))
        places = {fields[name]: place for place, name in enumerate(names)}
        self._in_order = operator.itemgetter(*(places.get(field, -1) for field in Call._fields[:_WORKSPACE]))
        self.offsets = list(zip(*(offsets[name] for name in names), strict=True))
        sums_operand = self.problem.epilogue.bias_gradient in (BiasGradient.A, BiasGradient.B)
        self.is_empty = 0 in shape and not (sums_operand and self.problem.batch)
        """If so, every output is zero. A bias gradient may have axes that the problem has lost."""
        self.places = [Place.of(array) for array in given.values()]
        self.spans = [place.span for place in self.places]
        self.outputs = [name for name in given if name in statement.outputs(settings)]
        self.written_tensors = [name for name in self.outputs if arrays.is_torch(given[name])]
        tensors = [array for array in given.values() if arrays.is_torch(array)]
        self.has_gradient = any(tensor.requires_grad for tensor in tensors)
        self.on_gpu = arrays.on_gpu(given["a"])
        model = next((given[name] for name in "ab" if arrays.is_torch(given[name])), None)
        if model is None and self.has_gradient:
            model = tensors[0]
        self.new_result = None if "out" in given else memory.allocator(model, shape, self.problem.d.format)

        engine = "cuda" if self.on_gpu else "cpu"
        self.joins = {
            name: choice.plan(found.problem, choice.ranked(found.problem, engine, 0)[0])
            for name, found in self.gathered.items()
        }
        algorithm = self._choose(settings.algorithm, engine, given, numbers)
        self.plan = choice.plan(self.problem, algorithm)
        size = algorithm.workspace_bytes(self.problem)
        self.new_workspace = memory.allocator(model if self.on_gpu else None, (size,), U8) if size else None

    def allocate(self) -> Callable[[int], int] | None:
        """What it gives lasts as long as it does."""
        return functools.partial(memory.gpu_bytes, []) if self.on_gpu else None

    def call(self, addresses: list[int], workspace: int, numbers: tuple[float, ...], stream: int = 0) -> Call:
        values = self._in_order([*addresses, 0])
        return tuple.__new__(Call, (*values, workspace, *numbers, stream, self.allocate()))

    def _choose(
        self, wanted: object, engine: str, given: dict[str, Any], numbers: tuple[float, ...]
    ) -> Algorithm:
        if isinstance(wanted, int | np.integer):
            return choice.algorithm_at(engine, int(wanted))
        if wanted not in (None, "tune"):
            return choice.algorithm_named(engine, str(wanted))
        ranked = choice.ranked(self.problem, engine)
        if wanted is None or self.is_empty or tuning.winner(self.problem, engine) == ranked[0].name:
            return ranked[0]
        return self._tune(engine, ranked, given, numbers)

    def _tune(
        self, engine: str, ranked: list[Algorithm], given: dict[str, Any], numbers: tuple[float, ...]
    ) -> Algorithm:
        """The trials write to spare memory, since `out` may be `c`."""
        model = given["a"] if self.on_gpu else None
        if self.on_gpu:
            if sys.modules["torch"].cuda.is_current_stream_capturing():
                raise UsageError("Tuning waits for the GPU, which a capture forbids. Call once before it.")
            sys.modules["torch"].cuda.synchronize()
        sizes = dict(zip(given, self.spans, strict=True))
        sizes |= {name: found.size_bytes for name, found in self.gathered.items()}
        held = [
            memory.allocator(model, (sizes[name],), U8)() if name in self.outputs else array
            for name, array in given.items()
        ]
        held += [self.new_result()] if self.new_result else []
        seconds = []
        for algorithm in ranked:
            workspace = memory.allocator(model, (algorithm.workspace_bytes(self.problem),), U8)()
            call = self.call([*map(memory.address, held)], memory.address(workspace), (1.0, *numbers[1:]))
            call = call._replace(allocate=None)  # The trials are on a stream that PyTorch does not know.
            seconds.append(timing.seconds(choice.plan(self.problem, algorithm), call, engine))
        winner = ranked[seconds.index(min(seconds))]
        tuning.record(self.problem, engine, winner.name, min(seconds))
        _recipes.clear()
        return winner


class Job:
    """Making one raises whatever is wrong with the request, and writes to none of its arrays."""

    __slots__ = ("addresses", "arrays", "numbers", "recipe", "result")

    def __init__(self, request: Request) -> None:
        given, settings, self.numbers = split(request)
        forms, self.addresses = memory.identify(given)
        try:
            recipe = _recipes.get((settings, forms))
        except TypeError:
            raise UsageError("A format, a precision and an algorithm are each given by one name.") from None
        if recipe is None:
            chosen = Settings(*settings)
            given = memory.usable(given, chosen, statement.outputs(chosen))
            forms, self.addresses = memory.identify(given)
            recipe = _recipes.get((settings, forms))
            if recipe is None:
                recipe = Recipe(given, chosen, self.numbers)
                if not recipe.is_empty:
                    validation.check_call(recipe.problem, recipe.call([*self.addresses, 1], 0, self.numbers))
                if len(_recipes) >= _RECIPES_KEPT:
                    _recipes.clear()
                _recipes[settings, forms] = recipe
        self.recipe: Recipe = recipe
        self.arrays, self.result = given, request.out
        if recipe.new_result:
            self.result = recipe.new_result()
            self.addresses.append(memory.address(self.result))

    def check_apart(self) -> None:
        reach = 0
        for start, span in sorted(zip(self.addresses, self.recipe.spans)):  # noqa: B905
            if start < reach:
                return memory.check_apart(self.uses())
            reach = start + span
        return None

    def uses(self) -> Iterator[Use]:
        """The memory of the caller's arrays. `c` is left out where it is `out` itself."""
        recipe = self.recipe
        found = {
            name: Use(start, start + span, name in recipe.outputs, name, place)
            for name, start, span, place in zip(self.arrays, self.addresses, recipe.spans, recipe.places)  # noqa: B905
        }
        if "out" in found and "c" in found and _is_same(found["out"], found["c"]):
            del found["c"]
        return iter(found.values())

    def run(self) -> Any:
        recipe = self.recipe
        stream = arrays.current_stream(self.arrays["a"]) if recipe.on_gpu else 0
        held = recipe.new_workspace() if recipe.new_workspace else None
        workspace = 0 if held is None else memory.address(held)
        if recipe.is_empty:
            for name in recipe.outputs:
                memory.clear(self.arrays[name])
        elif len(recipe.offsets) == 1:
            recipe.plan(recipe.call(self.addresses, workspace, self.numbers, stream))
        else:
            self._run_each(workspace, stream)
        for name in recipe.written_tensors:  # So that autograd notices if it had saved the old values.
            sys.modules["torch"].autograd.graph.increment_version(self.arrays[name])
        return self.result

    def _run_each(self, workspace: int, stream: int) -> None:
        recipe = self.recipe
        model = self.arrays["a"] if recipe.on_gpu else None
        held = {name: memory.allocator(model, (x.size_bytes,), U8)() for name, x in recipe.gathered.items()}
        own = dict(zip(dict.fromkeys([*self.arrays, "out"]), self.addresses, strict=True))
        starts = own | {name: memory.address(shares) for name, shares in held.items()}
        for offsets in recipe.offsets:
            addresses = list(map(operator.add, starts.values(), offsets))
            recipe.plan(recipe.call(addresses, workspace, self.numbers, stream))
        for name, found in recipe.gathered.items():
            for call in found.calls(starts[name], own[name]):
                recipe.joins[name](call._replace(stream=stream, allocate=recipe.allocate()))


def _is_same(first: Use, second: Use) -> bool:
    def steps(place: Place) -> list[tuple[int, int, int]]:
        axes = enumerate(zip(place.shape[::-1], place.strides[::-1], strict=True))
        return [(axis, size, stride) for axis, (size, stride) in axes if size > 1]

    return first[:2] == second[:2] and (
        first.place == second.place or steps(first.place) == steps(second.place)
    )
