"""Streams and events, with HIP's ordering.

Work runs on whichever thread gets to it first: one that waits for it, or the stream's own. So a launch
followed by a wait changes threads not at all, and a kernel still starts when nobody waits for it.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lanewise.errors import CaptureError, KernelError, LanewiseError
from lanewise.runtime.graphs import Branch, Capture, CaptureMode, Graph, Work

_POLL_SECONDS = 0.001
_IDLE_POLLS = 50
_MAX_PENDING = 1 << 16
# A thread follows a chain of waits through so many streams, and leaves the rest to their own threads.
_MAX_DEPTH = 32


class Point(NamedTuple):
    """The moment at which a stream has completed so many tasks."""

    stream: "Stream"
    tasks: int

    def is_reached(self) -> bool:
        return self.stream.completed >= self.tasks

    def wait(self) -> None:
        waits, thread = self.stream.scheduler.waits, threading.get_ident()
        waits[thread] = time.monotonic()
        try:
            self.stream.advance(self.tasks)
        finally:
            waits.pop(thread, None)


class Scheduler:
    """The streams of one device, and the fault that stops them all."""

    def __init__(self, ordinal: int, report: Callable[[LanewiseError], None]) -> None:
        self.ordinal = ordinal
        self.fault: LanewiseError | None = None
        self.lock = threading.Lock()
        self.active: set[Stream] = set()
        """The streams that have a thread, among them all that have work."""
        self.capturing: set[Stream] = set()
        self.waits: dict[int, float] = {}
        """When each thread that is waiting for a stream began to."""
        self.is_immediate = False
        """Whether the call that queues work also waits for it."""
        self.null_stream = Stream(self)
        self._report = report

    def synchronize(self) -> None:
        self.drain()
        self.check()

    def drain(self) -> None:
        with self.lock:
            points = [stream.end() for stream in self.active]
        for point in points:
            point.wait()

    def abandon(self) -> None:
        """For a process that is ending: skip queued work, and report no more faults."""
        self.fault = self.fault or KernelError("The device's work was abandoned.")
        self._report = lambda _: None

    def check(self) -> None:
        if self.fault is not None:
            raise self.fault.with_traceback(None)

    def fail(self, error: LanewiseError) -> None:
        self._report(error)
        self.fault = self.fault or error


_Task = tuple[Sequence[Point], Work | None, bool]
"""What to wait for, what to do, and whether to do it after a fault."""


class Stream:
    def __init__(self, scheduler: Scheduler, *, blocking: bool = True, priority: int = 0) -> None:
        self.scheduler = scheduler
        self.blocking = blocking
        """Whether it and the null stream wait for each other."""
        self.priority = priority
        self.branch: Branch | None = None
        """Its part in a capture, during which work is recorded instead of run."""
        self.submitted = self.completed = 0
        self._pending: deque[_Task] = deque()
        self._is_taken = False
        """Whether a thread is at work on it."""
        self._waiters = 0
        self._changed = threading.Condition(scheduler.lock)

    def submit(self, work: Work | None, after: Sequence[Point] = (), *, despite_fault: bool = False) -> Point:
        """Queue `work` to follow `after`, and whatever HIP orders before it."""
        scheduler = self.scheduler
        if self.branch is not None:
            if work is not None:
                self.branch.add(work)
            return self.end()
        self._check_usable()
        with scheduler.lock:
            self._pending.append(((*after, *self._implicit_points()), work, despite_fault))
            self.submitted += 1
            end = Point(self, self.submitted)
            if self not in scheduler.active:
                threading.Thread(target=self._serve, name="lanewise stream", daemon=True).start()
                scheduler.active.add(self)
        if scheduler.is_immediate:
            end.wait()
        elif len(self._pending) > _MAX_PENDING:
            self.advance(end.tasks - _MAX_PENDING // 2)
        return end

    def run(self, work: Work) -> None:
        """Do `work` on this thread, once it is its turn."""
        self._refuse_if_capturing("Waiting for a stream")
        self._check_usable()
        self._wait(including_implicit=True)
        work()

    def synchronize(self) -> None:
        self._refuse_if_capturing("Waiting for a stream")
        self._wait(including_implicit=self is self.scheduler.null_stream)

    def is_idle(self) -> bool:
        self._refuse_if_capturing("Querying a stream")
        points = self._frontier(including_implicit=self is self.scheduler.null_stream)
        idle = all(point.is_reached() for point in points)
        self.scheduler.check()
        return idle

    def end(self) -> Point:
        return Point(self, self.submitted)

    def wait_for(self, event: "Event") -> None:
        """Order later work after the event's latest record."""
        if event.branch is not None and event.branch.capture.is_open:
            self._join(event.branch)
        elif event.point is not None and self.branch is None:
            self.submit(None, [event.point])
        elif event.point is not None and self.branch is not None and not event.point.is_reached():
            raise self.branch.capture.invalidate(
                "StreamCaptureIsolation", "A capturing stream cannot wait for uncaptured work."
            )

    def begin_capture(self, mode: CaptureMode) -> None:
        if self is self.scheduler.null_stream:
            raise CaptureError(
                "StreamCaptureUnsupported", "The null stream cannot be captured. Create a stream."
            )
        self._enter(Branch(Capture(self, mode)))

    def end_capture(self) -> Graph:
        assert self.branch is not None
        return self.branch.capture.end(self, self.branch)

    def advance(self, tasks: int, depth: int = 0) -> None:
        """Return once so many tasks are complete, running those that no other thread has taken."""
        lock = self.scheduler.lock
        while self.completed < tasks:
            with lock:
                if self.completed >= tasks:
                    return
                if self._is_taken or depth > _MAX_DEPTH:
                    self._waiters += 1
                    self._changed.wait()
                    continue
                self._is_taken = True
                task = self._pending.popleft()
            try:
                self._perform(*task, depth)
            finally:
                del task
                with lock:
                    self._is_taken = False
                    self.completed += 1
                    if self._waiters:
                        self._waiters = 0
                        self._changed.notify_all()

    def _perform(self, after: Sequence[Point], work: Work | None, despite_fault: bool, depth: int) -> None:
        try:
            for point in after:
                point.stream.advance(point.tasks, depth + 1)
            if work is not None and (self.scheduler.fault is None or despite_fault):
                work()
        except LanewiseError as error:
            self.scheduler.fail(error)
        except Exception as error:
            failure = KernelError(f"Work on a stream raised {error!r}.")
            failure.__cause__ = error
            self.scheduler.fail(failure)
        except BaseException as error:
            what = "Work on a stream was interrupted, so its results are incomplete."
            self.scheduler.fail(KernelError(" ".join([what, *getattr(error, "__notes__", ())])))
            raise

    def _serve(self) -> None:
        """Polling, unlike being woken, costs the submitting thread nothing."""
        idle_polls, seen = 0, -1
        while True:
            time.sleep(_POLL_SECONDS)
            idle_polls, seen = idle_polls + 1 if seen == self.submitted else 0, self.submitted
            while self.completed < self.submitted:
                self.advance(self.submitted)
            with self.scheduler.lock:
                if idle_polls >= _IDLE_POLLS and self.completed == self.submitted:
                    self.scheduler.active.discard(self)
                    return

    def _implicit_points(self) -> list[Point]:
        null = self.scheduler.null_stream
        if self is not null:
            return [null.end()] if self.blocking and null.completed < null.submitted else []
        return [
            other.end()
            for other in self.scheduler.active
            if other is not null and other.blocking and other.completed < other.submitted
        ]

    def _frontier(self, including_implicit: bool) -> list[Point]:
        with self.scheduler.lock:
            return [*self._implicit_points(), self.end()] if including_implicit else [self.end()]

    def _wait(self, including_implicit: bool) -> None:
        for point in self._frontier(including_implicit):
            point.wait()
        self.scheduler.check()

    def _check_usable(self) -> None:
        scheduler = self.scheduler
        scheduler.check()
        if scheduler.capturing and self is scheduler.null_stream:
            for other in scheduler.capturing.copy():
                if other.blocking and other.branch is not None:
                    message = "The null stream cannot be used while a blocking stream is being captured."
                    raise other.branch.capture.invalidate("StreamCaptureImplicit", message)

    def _refuse_if_capturing(self, action: str) -> None:
        if self.branch is not None:
            raise self.branch.capture.invalidate(
                "StreamCaptureUnsupported", f"{action} is not allowed while it is captured."
            )

    def _join(self, other: Branch) -> None:
        if self is self.scheduler.null_stream:
            raise other.capture.invalidate(
                "StreamCaptureImplicit", "The null stream cannot wait for a captured event."
            )
        if self.branch is None:
            self._enter(Branch(other.capture))
        assert self.branch is not None
        self.branch.follow(other)

    def _enter(self, branch: Branch) -> None:
        self.branch = branch
        self.scheduler.capturing.add(self)
        branch.capture.on_end.append(self._leave)

    def _leave(self) -> None:
        self.branch = None
        self.scheduler.capturing.discard(self)


class Event:
    def __init__(self, *, timed: bool = True) -> None:
        self.timed = timed
        self.point: Point | None = None
        self.branch: Branch | None = None
        """Where it was recorded, if that was in a capture."""
        self._seconds: list[float] = []

    def record(self, stream: Stream) -> None:
        if stream.branch is not None:
            self.point, self.branch = None, stream.branch.copy()
            return
        seconds: list[float] = []
        point = stream.submit(lambda: seconds.append(time.perf_counter()), despite_fault=True)
        self.point, self.branch, self._seconds = point, None, seconds

    def is_complete(self) -> bool:
        """An event that was never recorded counts as complete."""
        self._refuse_if_captured()
        if (point := self.point) is None:
            return True
        reached = point.is_reached()
        point.stream.scheduler.check()
        return reached

    def synchronize(self) -> None:
        self._refuse_if_captured()
        if (point := self.point) is not None:
            point.wait()
            point.stream.scheduler.check()

    @property
    def seconds(self) -> float:
        """When its stream reached it, from an arbitrary start. It must be complete."""
        return self._seconds[0]

    def _refuse_if_captured(self) -> None:
        if self.branch is not None and self.branch.capture.is_open:
            raise self.branch.capture.invalidate(
                "CapturedEvent", "The event was last recorded in a capturing stream."
            )
