"""Call functions in child processes, so that a crash or a hang costs only that call.

A process pool will not do: one dead worker breaks it, and Dask's workers may not start one.
"""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from lanewise.errors import LanewiseError

T = TypeVar("T")


class Lost(LanewiseError):
    """The call raised, or its process died or ran out of time. The message says which."""


class _Child:
    def __init__(self) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        with theirs:
            # A group of its own, so that a compiler that it has started ends with it.
            self.process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                pass_fds=[theirs.fileno()],
                process_group=0,
            )

    def kill(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def end(self) -> int:
        self.kill()
        self.connection.close()
        return self.process.wait()


class Children:
    """As many as there are calls at once. Each is kept for further calls, and ends when this process does."""

    def __init__(self) -> None:
        self._idle: list[_Child] = []
        self._busy: set[_Child] = set()
        self._lock, self._is_closed = threading.Lock(), False

    def call(self, seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        child = self._take()
        try:
            child.connection.send((function, arguments))
            if not child.connection.poll(seconds):
                raise TimeoutError
            result: T
            result, error = child.connection.recv()
        except TimeoutError:
            child.end()
            raise Lost(f"It was stopped after {seconds:g} seconds.") from None
        except (EOFError, OSError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.process.wait(1)
            status = child.end()
            how = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise Lost(f"Its process crashed: {how}.") from None
        finally:
            with self._lock:
                self._busy.remove(child)
        # An exception may leave a GPU's context unusable.
        if error is not None:
            child.end()
            raise Lost(error)
        with self._lock:
            self._idle.append(child)
        return result

    def _take(self) -> _Child:
        with self._lock:
            if self._is_closed:
                raise Lost("It was cancelled.")
            while self._idle and self._idle[-1].process.poll() is not None:
                self._idle.pop().end()
            child = self._idle.pop() if self._idle else _Child()
            self._busy.add(child)
            return child

    def close(self) -> None:
        """Calls that are under way are lost."""
        with self._lock:
            self._is_closed = True
            for child in self._busy:
                child.kill()
            while self._idle:
                self._idle.pop().end()


def _end_with(parent: int) -> None:
    """Even in the middle of a call."""
    pause = threading.Event()
    while os.getppid() == parent:
        pause.wait(1)
    os.killpg(0, signal.SIGKILL)


def _serve(connection: Connection) -> None:
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    answer: tuple[Any, str | None]
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            function, arguments = connection.recv()
            try:
                answer = function(*arguments), None
            except LanewiseError as error:
                answer = None, str(error)
            except Exception as error:
                answer = None, f"{type(error).__name__}: {error}"
            connection.send(answer)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
