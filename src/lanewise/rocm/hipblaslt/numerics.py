"""Finds the first matmul whose D holds a NaN, as the HIPBLASLT_CHECK_NUMERICS variables ask."""

import datetime
import functools
import threading
from dataclasses import dataclass

import numpy as np

from lanewise.gemm.problem import Layout, Problem
from lanewise.rocm.hipblaslt import logs, work
from lanewise.rocm.hipblaslt.products import Scan
from lanewise.runtime import printf

_MODES = {"1": "info", "info": "info", "2": "warn", "warn": "warn"}
_LAST_ID = 2**32 - 1
_PIECE_BYTES = 1 << 22


def _variable(suffix: str) -> str:
    return logs.variable(f"CHECK_NUMERICS{suffix}").lower()


def _positive(suffix: str, default: int) -> int:
    text = _variable(suffix)
    return min(int(text), _LAST_ID) if text.isdecimal() and int(text) else default


@dataclass(frozen=True)
class NanSettings:
    mode: str | None
    """With "info" every drain is reported, and with "warn" only one that found a NaN."""
    scan_every: int
    scan_from: int
    scan_until: int
    stop_on_first: bool

    @classmethod
    def read(cls) -> "NanSettings":
        first, last = _positive("_SCAN_FROM", 1), _positive("_SCAN_UNTIL", _LAST_ID)
        window = (first, last) if first <= last else (1, _LAST_ID)
        stops = _variable("_STOP_ON_FIRST") in ("1", "true", "on", "yes")
        return cls(_MODES.get(_variable("")), _positive("_SCAN_EVERY", 1), *window, stops)


class NanCheck:
    def __init__(self) -> None:
        self.settings = NanSettings.read()
        self._lock = threading.Lock()
        self._calls = self._drained = self._first = 0

    def begin_call(self, *, is_captured: bool) -> Scan | None:
        """Give a matmul its id. Returns what looks at its result, if anything should."""
        settings = self.settings
        if settings.mode is None or is_captured:
            return None
        with self._lock:
            self._calls = call = self._calls + 1
        is_wanted = settings.scan_from <= call <= settings.scan_until and call % settings.scan_every == 0
        return functools.partial(self._scan, call) if is_wanted else None

    def drain(self) -> int:
        """The first id with a NaN since the last drain, or 0. The device must be idle."""
        settings = self.settings
        with self._lock:
            first, calls, self._drained = self._first, (self._drained + 1, self._calls), self._calls
            self._first *= settings.stop_on_first
        if settings.mode == "info" or (settings.mode and first):
            logs.write_line(self._report(first, *calls), printf.STDERR)
        return first

    def _scan(self, call: int, problem: Problem, batches: list[int]) -> None:
        if not problem.d.format.has_nan or 0 < self._first <= call:
            return
        if any(_holds_nan(address, problem.d, problem.m, problem.n) for address in batches):
            with self._lock:
                self._first = min(self._first or call, call)

    def _report(self, first: int, since: int, latest: int) -> str:
        settings = self.settings
        now = datetime.datetime.now().isoformat(" ", "milliseconds")
        found = f"first NaN in D at call_id={first}" if first else "no NaN in D"
        calls = f"calls {since} to {latest}" if since <= latest else "no new calls"
        text = (
            f"[{now}][hipBLASLt CHECK_NUMERICS] {found} ({calls}; mode={settings.mode} "
            f"window={settings.scan_from}..{settings.scan_until} scan_every={settings.scan_every})."
        )
        if first and settings.scan_every > 1:
            skipped = max(first - settings.scan_every + 1, settings.scan_from)
            text += (
                " An earlier call may have been skipped. To find it, run again with "
                "HIPBLASLT_CHECK_NUMERICS_SCAN_EVERY=1 "
                f"HIPBLASLT_CHECK_NUMERICS_SCAN_FROM={skipped} "
                f"HIPBLASLT_CHECK_NUMERICS_SCAN_UNTIL={first}"
            )
        return text


def _holds_nan(address: int, layout: Layout, m: int, n: int) -> bool:
    """The gaps between D's columns or rows do not count."""
    dtype = layout.format.dtype
    is_by_rows = layout.column == layout.format.bits and layout.row != layout.column
    lines, length, pitch = (m, n, layout.row // 8) if is_by_rows else (n, m, layout.column // 8)
    step = max(_PIECE_BYTES // max(pitch, 1), 1)
    for first in range(0, lines, step):
        count = min(step, lines - first)
        data = work.read(address + first * pitch, (count - 1) * pitch + length * dtype.itemsize)
        with np.errstate(invalid="ignore"):
            if np.isnan(np.ndarray((count, length), dtype, data, strides=(pitch, dtype.itemsize))).any():
                return True
    return False
