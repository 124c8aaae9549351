"""What `lanewise sweep` does once its options are read."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from lanewise.dispatcher.building import write_file
from lanewise.dispatcher.sweep import reports, running
from lanewise.dispatcher.sweep.expansion import Expansion
from lanewise.errors import UsageError
from lanewise.runtime.settings import Settings

_INTERRUPTED = 130


def tell(message: str) -> None:
    print(f"lanewise: {message}", file=sys.stderr, flush=True)


def check_outputs(outputs: Sequence[Path], source: Path) -> None:
    """Before the work, and not after it."""
    for path in outputs:
        if path.suffix.lower() not in reports.FORMATS:
            raise UsageError(f"The name {path} must end in {' or '.join(reports.FORMATS)}.")
        if path.exists() and source.exists() and path.samefile(source):
            raise UsageError(f"Writing to {path} would overwrite the sweep file.")
        if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise UsageError(f"Cannot write {path}. It must be a file in a folder that can be written.")


def run(
    expansion: Expansion,
    workers: contextlib.AbstractContextManager[running.Submit],
    settings: Settings,
    outputs: Sequence[Path],
) -> int:
    """Returns the exit status. After Ctrl-C, what has finished is still reported."""
    console, done, status = Console(stderr=True), {}, 0
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    try:
        with (
            workers as submit,
            Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar,
        ):
            task = bar.add_task("Building and verifying", total=len(expansion.configs))
            for row in running.sweep(expansion.configs, submit, settings.engine, settings.check):
                done[id(row.config)] = row
                bar.advance(task)
    except KeyboardInterrupt:
        tell(f"Interrupted after {len(done)} of {len(expansion.configs)} kernels. A rerun goes on from here.")
        status = _INTERRUPTED
    rows = [done[id(config)] for config in expansion.configs if id(config) in done]
    try:
        for path in outputs if rows else ():
            write_file(path, reports.FORMATS[path.suffix.lower()](rows, expansion.skipped).encode())
    finally:
        for line in (*reports.table(rows), *reports.summary(rows, expansion.skipped)):
            print(line)
    return status or int(any(row.outcome.result != "pass" for row in rows))
