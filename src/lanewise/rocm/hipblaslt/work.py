"""Queues a native kernel on a HIP stream, once the memory that it will touch is known to be there."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from lanewise.errors import UsageError
from lanewise.host.arrays import address_of
from lanewise.rocm.hip.api import stream_of, system
from lanewise.rocm.hipblaslt.pointers import ArrayAddress, Span, whole_number
from lanewise.runtime.memory import Owned
from lanewise.runtime.process import Bounded
from lanewise.runtime.streams import Stream

_ALIGNMENT = 8
"""The widest element's, which a copy keeps."""

Moves = dict[int, int]
"""For host arrays on the cuda engine, the address of each one's copy."""
Kernel = Callable[[int, Moves], None]
"""It gets the CUDA stream to queue its work on, or 0 on the CPU."""
Then = Callable[[Moves], None]
"""What follows once the kernel's results are there."""


def as_stream(stream: Stream | int | None) -> Stream:
    return stream if isinstance(stream, Stream) else stream_of(whole_number("The stream", stream or 0))


def submit(stream: Stream, spans: Sequence[Span], kernel: Kernel) -> None:
    submit_checked(stream, spans, check(spans), kernel, lambda _: None)


def submit_checked(
    stream: Stream, spans: Sequence[Span], to_copy: Sequence[Span], kernel: Kernel, then: Then
) -> None:
    """Where a span is a Python array, the results are there on return, unless the stream is captured."""
    if stream.branch is not None:
        stream.submit(lambda: perform(spans, check(spans), kernel, then))  # A graph may outlive the memory.
    elif any(isinstance(span.address, Bounded) for span in spans):
        stream.run(lambda: perform(spans, to_copy, kernel, then))
    else:
        stream.submit(lambda: perform(spans, to_copy, kernel, then))


def in_order(stream: Stream, work: Callable[[], None]) -> None:
    """For work that finds its operands in device memory. Doing it now lets the caller learn of a bad one."""
    (stream.run if stream.branch is None else stream.submit)(work)


def check(spans: Sequence[Span]) -> list[Span]:
    """Returns those that need a copy on the GPU."""
    return [span for span in spans if span.check()]


def refuse_overlap(output: Span, others: Sequence[Span]) -> None:
    for other in others:
        if other is not output and output.overlaps(other):
            raise UsageError(f"{output.name} overlaps {other.name}.")


def perform(spans: Sequence[Span], to_copy: Sequence[Span], kernel: Kernel, then: Then) -> None:
    if system().shares_host_memory:
        kernel(0, {})
        note_written(spans)
        then({})
        return
    from lanewise.host.cuda import gpu, wait_for_writers

    for span in spans:
        if isinstance(span.address, ArrayAddress) and span.address.device == "cuda":
            wait_for_writers(span.address.owner)
    engine, stream, copies, moves = system().engine, gpu().stream(), [], Moves()
    for start, end, members in _ranges(to_copy):
        copies.append(Owned(engine, end - start + _ALIGNMENT, f"a copy of {members[0].name}"))
        place = copies[-1].address + start % _ALIGNMENT
        engine.copy(place, start, end - start)
        moves |= {span.address: place + span.address - start for span in members}
    kernel(int(stream), moves)
    gpu().wait(stream)
    then(moves)
    for span in to_copy:
        if span.is_written:
            engine.copy(int(span.address), moves[span.address], span.size)


def _ranges(spans: Sequence[Span]) -> list[tuple[int, int, list[Span]]]:
    """Spans that lie in each other's gaps share a copy, or one's way back would undo the other's results."""
    ranges: list[tuple[int, int, list[Span]]] = []
    for span in sorted(spans, key=lambda span: span.address):
        start = int(span.address)
        start, end, members = ranges.pop() if ranges and start < ranges[-1][1] else (start, start, [])
        ranges.append((start, max(end, span.address + span.size), [*members, span]))
    return ranges


def note_written(spans: Sequence[Span]) -> None:
    """The checkers see copies and not native kernels, so each result is copied onto itself."""
    if system().settings.check:
        for span in spans:
            if span.is_written and span.size:
                system().engine.copy(int(span.address), int(span.address), span.size)


def read(address: int, size: int) -> NDArray[np.uint8]:
    """A copy of memory that has been checked."""
    data = np.empty(size, np.uint8)
    system().engine.copy(address_of(data), int(address), size)
    return data
