"""Branches and loops. A value made inside one is not usable after it: carry it out in a Variable."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from lanewise.ir.memory import Pointer, Variable
from lanewise.ir.text import Fragment, body, emit
from lanewise.ir.values import Bool, Int, Value, call, i64, u32


class Label:
    def __init__(self) -> None:
        self.name = body().fresh_name()

    def place(self) -> None:
        """Code before the label falls into it."""
        emit(f"br label %{self.name}\n{self.name}:")


def _terminate(line: str) -> None:
    # Whatever follows goes into a block that nothing reaches, so callers need not track block ends.
    emit(f"{line}\n{body().fresh_name()}:")


def jump(label: Label) -> None:
    _terminate(f"br label %{label.name}")


def jump_if(condition: Bool, label: Label) -> None:
    following = body().fresh_name()
    emit(f"br {condition}, label %{label.name}, label %{following}\n{following}:")


def switch(value: Int, cases: Mapping[int, Label], default: Label) -> None:
    arms = " ".join(f"{value.of(number)}, label %{label.name}" for number, label in cases.items())
    _terminate(f"switch {value}, label %{default.name} [{arms}]")


def leave(result: Value | None = None) -> None:
    """Return from the function."""
    _terminate("ret void" if result is None else f"ret {result}")


class Branch:
    def __init__(self) -> None:
        self._otherwise = Fragment()

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        with self._otherwise.extend():
            yield


@contextmanager
def when(condition: Bool, *, likely: bool | None = None) -> Iterator[Branch]:
    """`with when(c) as branch: ...`, optionally followed by `with branch.otherwise(): ...`."""
    # PTX has no form for the hint, and until LLVM's late passes it hides a constant condition.
    if likely is not None and not body().machine.triple.startswith("nvptx"):
        condition = call("llvm.expect.i1", Bool, condition, Bool(likely))
    taken, skipped, end = Label(), Label(), Label()
    emit(f"br {condition}, label %{taken.name}, label %{skipped.name}\n{taken.name}:")
    branch = Branch()
    yield branch
    emit(f"br label %{end.name}\n{skipped.name}:")
    branch._otherwise.place()
    end.place()


class Loop:
    def __init__(self) -> None:
        self.start, self.end = Label(), Label()

    def exit_if(self, condition: Bool) -> None:
        jump_if(condition, self.end)


@contextmanager
def forever(*, unroll: bool = True) -> Iterator[Loop]:
    repeated = Loop()
    repeated.start.place()
    yield repeated
    if unroll:
        jump(repeated.start)
    else:
        # LLVM passes this on to NVIDIA's assembler, which otherwise unrolls any short loop.
        declarations = body().declarations
        declarations["!0"] = '!0 = !{!"llvm.loop.unroll.disable"}'
        node = f"!{len(declarations)}"
        declarations[node] = f"{node} = distinct !{{{node}, !0}}"
        _terminate(f"br label %{repeated.start.name}, !llvm.loop {node}")
    repeated.end.place()


@contextmanager
def loop(stop: Int | int, *, start: Int | int = 0, step: int = 1, unroll: bool = True) -> Iterator[i64]:
    """Count up, as `range` does."""
    first, limit = (bound.to(i64) if isinstance(bound, Int) else i64(bound) for bound in (start, stop))
    counter = Variable(first)
    with forever(unroll=unroll) as repeated:
        index = counter.value
        repeated.exit_if(index >= limit)
        yield index
        counter.value = index + step


@contextmanager
def locked(word: Pointer) -> Iterator[None]:
    """Hold a spin lock, which is a u32 that starts as zero. Do not leave or jump out of it."""
    with forever() as attempt:
        attempt.exit_if(u32.emitted(f"atomicrmw xchg {word}, i32 1 acquire") == 0)
    yield
    emit(f"store atomic i32 0, {word} release, align 4")
