"""Graphs, made by capturing streams.

The order of capture respects every dependency, so a graph is a list, and runs its nodes one at a time.
"""

import itertools
import threading
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import ClassVar

from lanewise.errors import CaptureError

Work = Callable[[], None]


class CaptureMode(IntEnum):
    """Who may not make calls that cannot be captured, with HIP's values."""

    GLOBAL = 0
    THREAD_LOCAL = 1
    RELAXED = 2


class Graph:
    def __init__(self, nodes: Iterable[Work] = ()) -> None:
        self.nodes = tuple(nodes)

    def run(self) -> None:
        for work in self.nodes:
            work()


class Capture:
    _open: ClassVar[set["Capture"]] = set()
    _numbers = itertools.count(1)

    def __init__(self, origin: object, mode: CaptureMode) -> None:
        self.number = next(self._numbers)
        self.is_invalid = False
        self.on_end: list[Callable[[], None]] = []
        self._origin = origin
        self._mode = mode
        self._thread = threading.get_ident()
        self._nodes: list[Work] = []
        self._leaves: set[int] = set()
        self._lock = threading.Lock()
        self._open.add(self)

    @property
    def is_open(self) -> bool:
        return self in self._open

    @classmethod
    def refuse_unsafe(cls, action: str, thread_mode: CaptureMode) -> None:
        """For a call that acts at once, and so would be missing from any graph."""
        if not cls._open or thread_mode is CaptureMode.RELAXED:
            return
        for capture in cls._open.copy():
            is_own = capture._thread == threading.get_ident() and capture._mode is not CaptureMode.RELAXED
            if is_own or capture._mode is thread_mode is CaptureMode.GLOBAL:
                raise capture.invalidate(
                    "StreamCaptureUnsupported", f"{action} is not allowed while a stream is captured."
                )

    def add(self, work: Work, after: set[int]) -> int:
        if self.is_invalid:
            raise CaptureError("StreamCaptureInvalidated", "An earlier error spoiled this capture. End it.")
        with self._lock:
            self._nodes.append(work)
            node = len(self._nodes) - 1
            self._leaves -= after
            self._leaves.add(node)
        return node

    def invalidate(self, rule: str, message: str) -> CaptureError:
        self.is_invalid = True
        return CaptureError(rule, message)

    def end(self, stream: object, branch: "Branch") -> Graph:
        if stream is not self._origin:
            raise CaptureError("StreamCaptureUnmatched", "A capture must end on the stream that began it.")
        if self._mode is not CaptureMode.RELAXED and self._thread != threading.get_ident():
            raise CaptureError(
                "StreamCaptureWrongThread", "This capture must end on the thread that began it."
            )
        self._close()
        nodes, self._nodes = self._nodes, []
        if self.is_invalid:
            raise CaptureError("StreamCaptureInvalidated", "An earlier error spoiled this capture.")
        if not self._leaves <= branch.tips:
            raise CaptureError(
                "StreamCaptureUnjoined", "A stream that joined the capture has work that nothing waits for."
            )
        return Graph(nodes)

    def forget(self, stream: object) -> None:
        """For a stream that is destroyed. Without its origin, nothing could end the capture."""
        if stream is self._origin:
            self._close()

    def _close(self) -> None:
        self._open.discard(self)
        while self.on_end:
            self.on_end.pop()()


class Branch:
    """A place in a capture: the nodes that the next one will depend on."""

    def __init__(self, capture: Capture, tips: Iterable[int] = ()) -> None:
        self.capture = capture
        self.tips = set(tips)

    def add(self, work: Work) -> None:
        self.tips = {self.capture.add(work, self.tips)}

    def follow(self, other: "Branch") -> None:
        if other.capture is not self.capture:
            raise self.capture.invalidate(
                "StreamCaptureMerge", "A captured stream cannot wait for another capture's event."
            )
        self.tips |= other.tips

    def copy(self) -> "Branch":
        return Branch(self.capture, self.tips)
