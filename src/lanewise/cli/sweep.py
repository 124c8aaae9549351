"""`lanewise sweep`."""

from pathlib import Path
from typing import Annotated

import typer

from lanewise.errors import UsageError

_MOST_SECONDS = 1_000_000


def sweep(
    file: Annotated[Path, typer.Argument(metavar="CONFIG.json", help="A Composable Kernel sweep file.")],
    target: Annotated[str | None, typer.Option(help="The chip to build for.", show_default="gfx942")] = None,
    dtype: Annotated[
        str | None,
        typer.Option(help="fp16, bf16, fp8, bf8 or int8, or several with commas.", show_default="fp16"),
    ] = None,
    layout: Annotated[
        str | None,
        typer.Option(help="r or c for each of A, B and C, or several with commas.", show_default="rcr"),
    ] = None,
    variant: Annotated[
        str | None, typer.Option(help="standard, stream_k or grouped.", show_default="standard")
    ] = None,
    engine: Annotated[str | None, typer.Option(help="cpu or cuda.", show_default="cpu")] = None,
    check: Annotated[bool, typer.Option("--check", help="Also look for races and missing waits.")] = False,
    output: Annotated[
        list[Path] | None, typer.Option("--output", "-o", metavar="FILE", help="Write a .csv or .json file.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, help="Kernels at once.", show_default="all cores")
    ] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="Give up on a kernel after this.")] = 600,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the work over this Dask cluster.")
    ] = None,
    only_list: Annotated[bool, typer.Option("--list", help="Only print the valid kernels' names.")] = False,
) -> None:
    """Build and verify every GEMM kernel of a sweep file. Exits with 1 unless all pass."""
    from lanewise.dispatcher.sweep import command, reports, running
    from lanewise.dispatcher.sweep.expansion import expand
    from lanewise.host.threads import core_count
    from lanewise.runtime.settings import Settings

    settings = Settings.choose(target=target, engine=engine, check=check or None)
    if not 0 < timeout <= _MOST_SECONDS:
        raise UsageError(f"--timeout is {timeout:g}, and must be above 0 and at most {_MOST_SECONDS}.")
    if scheduler is not None and not scheduler.strip():
        raise UsageError("--scheduler is empty, and needs an address such as tcp://host:8786.")
    if scheduler is not None and jobs is not None:
        raise UsageError("--jobs is for this machine. With --scheduler, the cluster's threads set the count.")
    if only_list and output:
        raise UsageError("--list verifies nothing, so there is nothing for --output.")
    command.check_outputs(output or (), file)
    expansion = expand(file, settings.target.name, dtype, layout, variant)
    for message in expansion.warnings:
        command.tell(message)
    if only_list:
        for line in reports.skips(expansion.skipped):
            command.tell(line)
        print(*(config.name for config in expansion.configs), sep="\n")
        return
    if scheduler is not None:
        workers = running.on_cluster(scheduler, timeout, command.tell)
    else:
        if settings.engine == "cuda":
            from lanewise.runtime.device import Device

            Device(engine="cuda")  # So that a missing GPU is one error, and not one for each kernel.
        workers = running.locally(jobs or core_count(), timeout)
    raise typer.Exit(command.run(expansion, workers, settings, output or ()))
