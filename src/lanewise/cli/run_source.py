"""Build a HIP program as a shared object, and make this process that program."""

import ctypes
import locale
import os
import signal
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn

from lanewise.compiler.program import build_program_with_log
from lanewise.rocm import hip, includes
from lanewise.rocm.abi.native import load_bytes
from lanewise.rocm.hip.api import system
from lanewise.runtime.process import LIBC
from lanewise.runtime.reports import RunStatus
from lanewise.runtime.settings import LINE_OPTIONS, Settings

_LINE_BUFFERED = 1


def run_source(path: Path, words: Sequence[str], options: Sequence[str], settings: Settings) -> NoReturn:
    system()  # An engine that cannot start should say so before a long build.
    built = build_program_with_log(path, settings.target, [*LINE_OPTIONS, *options, *includes.FLAGS])
    print(built.log, end="", file=sys.stderr, flush=True)
    hip.LIBRARY.load()
    if b"hiprtc" in built.data:
        from lanewise.rocm import hiprtc

        hiprtc.LIBRARY.load()
    if b"hipblaslt" in built.data.lower():
        from lanewise.rocm import hipblaslt

        hipblaslt.LIBRARY.load()

    # Ctrl-C and a closed pipe act as in any C program, and what it has printed is not lost to them.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    locale.setlocale(locale.LC_CTYPE, "C")
    LIBC.setvbuf(ctypes.c_void_p.in_dll(LIBC, "stdout"), None, _LINE_BUFFERED, ctypes.c_size_t(0))
    last_handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)(
        partial(_after_exit_handlers, RunStatus())
    )
    LIBC.on_exit(last_handler, None)

    main = load_bytes(built.data, path.name).main
    argv = (ctypes.c_char_p * (len(words) + 1))(*map(os.fsencode, words))
    # C's exit, since the program's exit handlers call HIP, and Python's exit would finalize first.
    LIBC.exit(main(len(words), argv, ctypes.c_void_p.in_dll(LIBC, "environ")))
    raise AssertionError("exit returned")


def _after_exit_handlers(outcome: RunStatus, status: int, _: object) -> None:
    """Registered before the program is loaded, so it runs after all of the program's."""
    system().finish()
    if (final := outcome.final(status & 0xFF)) != status & 0xFF:
        LIBC.exit(final)  # glibc goes on with the remaining handlers, under the new status.
