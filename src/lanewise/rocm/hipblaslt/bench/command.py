"""The command: one set of flags, or a log of them."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from lanewise.errors import KernelError, LanewiseError, UsageError
from lanewise.rocm.hipblaslt.api import VERSION
from lanewise.rocm.hipblaslt.bench import flags, log
from lanewise.rocm.hipblaslt.bench.runs import Bench
from lanewise.runtime.settings import Settings

FAILED_CHECK, NOT_RUN = 1, 2
_FOR_THE_WHOLE_RUN = ("engine", "target", "replay", "help", "version")
_CHOICE = ("algo_method", "solution_index")


def main(argv: Sequence[str]) -> int:
    given = flags.parse(argv)
    if given.get("help"):
        print(flags.parser().format_help(), end="")
        return 0
    if given.get("version"):
        print(f"hipBLASLt version: {'.'.join(map(str, VERSION))} (lanewise)")
        return 0
    commands = log.commands(given["replay"]) if "replay" in given else None
    # HIP's first call reads its settings from there.
    os.environ.update(Settings.choose(engine=given.get("engine"), target=given.get("target")).environment())
    bench = Bench(is_replay=commands is not None)
    if commands is None:
        return 0 if bench.run(given) else FAILED_CHECK
    return _replay(bench, commands, given)


def _replay(bench: Bench, commands: Mapping[tuple[str, ...], list[int]], overrides: Mapping[str, Any]) -> int:
    failed, refused = [], []
    with _progress(len(commands)) as advance:
        for words, (line, *repeats) in commands.items():
            print(f"Line {line}{f', and {len(repeats)} more like it' * bool(repeats)}:")
            try:
                if not bench.run(_merged(flags.parse(words), overrides, bench.is_tuning)):
                    failed.append(line)
            except (LanewiseError, MemoryError) as error:
                print(f"Line {line} was not run: {error or 'The host is out of memory.'}", file=sys.stderr)
                if isinstance(error, KernelError) or bench.has_fault:
                    raise
                refused.append(line)
            advance()
    print(f"Ran {len(commands) - len(refused)} of {len(commands)} distinct commands.")
    if bench.foreign_indices:
        print(f"The heuristic chose for {bench.foreign_indices} whose solution index is another library's.")
    for lines, outcome in (refused, "Not run"), (failed, "VERIFICATION FAILED"):
        if lines:
            print(f"{outcome}: line {', '.join(map(str, lines))}.", file=sys.stderr)
    return FAILED_CHECK if failed else NOT_RUN if refused else 0


def _merged(logged: dict[str, Any], overrides: Mapping[str, Any], is_tuning: bool) -> dict[str, Any]:
    for name in _FOR_THE_WHOLE_RUN:
        if name in logged and logged[name] != overrides.get(name):
            raise UsageError(f"--{name} is for the whole run. Give it on the command line.")
    if is_tuning or overrides.keys() & {*_CHOICE, "requested_solution"}:
        logged = {name: value for name, value in logged.items() if name not in _CHOICE}
    if "precision" in overrides:
        logged = {name: value for name, value in logged.items() if name not in (f"{x}_type" for x in "abcd")}
    return logged | dict(overrides)


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True, soft_wrap=True)
    # A thread that redraws the bar would disturb the timings.
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("Replaying", total=total)
        yield lambda: bar.update(task, advance=1, refresh=True)
