"""The fastest algorithm found for each problem, kept as JSON lines. The last line for a problem counts."""

import functools
import json
import os
import warnings
from pathlib import Path

import platformdirs

from lanewise import cache
from lanewise.errors import UsageError
from lanewise.gemm.problem import Layout, Operand, Problem

VERSION = 1
_FILE_NAME = "gemm-tuning.jsonl"
_KEY_FIELDS = ("engine", "hardware", "problem")

_File = str | os.PathLike[str] | None


def default_path() -> Path:
    named = os.environ.get("LANEWISE_TUNING_FILE", "").strip()
    return Path(named).expanduser() if named else platformdirs.user_data_path("lanewise") / _FILE_NAME


def winner(problem: Problem, engine: str, file: _File = None) -> str | None:
    """The name of the algorithm last recorded for this problem on this hardware."""
    path = Path(file or default_path())
    try:
        status = path.stat()
        winners = _read(path, status.st_mtime_ns, status.st_size)
    except OSError as error:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            warnings.warn(f"The tuning file {path} cannot be read: {error.strerror}.", stacklevel=1)
        return None
    return winners.get(_key(problem, engine)) if winners else None


def record(problem: Problem, engine: str, algorithm_name: str, seconds: float, file: _File = None) -> None:
    """Append a winner. Any number of processes may do so at once."""
    path = Path(file or default_path())
    entry = {
        "version": VERSION,
        **dict(zip(_KEY_FIELDS, _key(problem, engine), strict=True)),
        "algorithm": algorithm_name,
        "microseconds": round(seconds * 1e6, 2),
    }
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as stream:
            cache.lock(stream)
            stream.seek(max(stream.seek(0, os.SEEK_END) - 1, 0))
            # An editor may have left the last line unended.
            start = "" if stream.read(1) in (b"", b"\n") else "\n"
            stream.write(f"{start}{json.dumps(entry)}\n".encode())
    except OSError as error:
        raise UsageError(f"The tuning file {path} cannot be written: {error.strerror}.") from error


@functools.lru_cache(maxsize=8)
def _read(path: Path, *_stamp: int) -> dict[tuple[str, ...], str]:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        cache.lock(stream, shared=True)
        lines = stream.readlines()
    winners, unread = {}, []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
            if entry["version"] == VERSION:
                winners[tuple(entry[field] for field in _KEY_FIELDS)] = entry["algorithm"]
                continue
        except (ValueError, LookupError, TypeError):
            pass
        unread.append(number)
    if unread:
        warnings.warn(
            f"{len(unread)} lines of the tuning file {path} are ignored, from line {unread[0]} on. "
            f"They are not lanewise's tuning results of version {VERSION} in UTF-8.",
            stacklevel=1,
        )
    return winners


def _key(problem: Problem, engine: str) -> tuple[str, ...]:
    """Files store this wording. Leading dimensions and epilogues rarely matter, and are left out."""
    parts = (
        f"batch={problem.batch} m={problem.m} n={problem.n} k={problem.k}",
        f"a={_operand(problem.a, problem.k)} b={_operand(problem.b, problem.k)} d={_layout(problem.d)}",
        f"sum={problem.accumulator},{problem.precision.value}",
    )
    return engine, _hardware(engine), " ".join(parts)


def _layout(layout: Layout) -> str:
    return f"{layout.format},{'rows' if layout.column == layout.format.bits else 'columns'}"


def _operand(operand: Operand, k: int) -> str:
    words = [_layout(operand.layout)]
    if (scales := operand.scales) and scales.depth < k:
        words.append(f"{scales.layout.format}/{scales.rows}x{scales.depth}")
        words += ["swizzled"] * scales.swizzled
    words += ["tiled"] * bool(operand.tile_depth) + [f"as-{operand.narrowed}"] * bool(operand.narrowed)
    return ",".join(words)


@functools.cache
def _hardware(engine: str) -> str:
    if engine == "cuda":
        from lanewise.host.cuda import gpu

        return gpu().name
    from lanewise.host.threads import core_count
    from lanewise.ir import host_machine

    return f"{host_machine().cpu}, {core_count()} cores"
