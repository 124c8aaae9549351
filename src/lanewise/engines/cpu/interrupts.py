"""Let a long kernel have its say before Ctrl-C ends a program that has no handler for it.

Python's handlers run only on the main thread, and only while it runs Python. So the handler here is a C
function that does nothing, and Linux is told to remove it after one signal. That it is gone is the news.
"""

import ctypes
import os
import signal
import threading
from collections.abc import Callable

_LIBC = ctypes.CDLL(None)
_DO_NOTHING = ctypes.cast(_LIBC.getpid, ctypes.c_void_p).value
_SA_RESTART, _SA_RESETHAND = 0x1000_0000, 0x8000_0000


class _Action(ctypes.Structure):
    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_uint64 * 16),
        ("flags", ctypes.c_uint32),
        ("restorer", ctypes.c_void_p),
    )


_lock = threading.Lock()
_listeners: set[Callable[[], str]] = set()


def listen(where: Callable[[], str]) -> None:
    """Call it often, and `leave` at the end. If Ctrl-C has come, it ends the process as Ctrl-C would."""
    with _lock:
        if _end_if_interrupted().handler is None:
            _LIBC.sigaction(
                signal.SIGINT, ctypes.byref(_Action(_DO_NOTHING, flags=_SA_RESTART | _SA_RESETHAND)), None
            )
        _listeners.add(where)


def leave(where: Callable[[], str]) -> None:
    with _lock:
        action = _end_if_interrupted()
        _listeners.discard(where)
        if not _listeners and action.handler == _DO_NOTHING:
            _LIBC.sigaction(signal.SIGINT, ctypes.byref(_Action()), None)


def handle_unless_handled(number: int, handler: int) -> None:
    """`handler` is the address of a C function."""
    action = _Action()
    _LIBC.sigaction(number, None, ctypes.byref(action))
    if action.handler is None:
        _LIBC.sigaction(number, ctypes.byref(_Action(handler)), None)


def report() -> str:
    """Where all the long kernels are. Empty if there are none."""
    return "".join(f"lanewise: Interrupted.\n  {where()}\n" for where in _listeners.copy())


def _end_if_interrupted() -> _Action:
    action = _Action()
    _LIBC.sigaction(signal.SIGINT, None, ctypes.byref(action))
    if _listeners and action.handler is None and action.flags == action.flags | _SA_RESTART | _SA_RESETHAND:
        try:
            os.write(2, report().encode(errors="backslashreplace"))
        finally:
            signal.raise_signal(signal.SIGINT)
    return action
