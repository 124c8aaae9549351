"""`lanewise run`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from lanewise.errors import UsageError

_SOURCE_SUFFIXES = (".hip", ".cu", ".cpp")
_BUILD = "Options for a source file"


def run(
    program: Annotated[str, typer.Argument(help="A .hip, .cu or .cpp file to build, or else a command.")],
    arguments: Annotated[list[str] | None, typer.Argument(help="The program's own.")] = None,
    target: Annotated[str | None, typer.Option(help="The chip to emulate.", show_default="gfx942")] = None,
    engine: Annotated[str | None, typer.Option(help="cpu or cuda.", show_default="cpu")] = None,
    threads: Annotated[
        int | None, typer.Option(help="CPU threads for each kernel.", show_default="all cores")
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop a kernel that runs longer.")
    ] = None,
    devices: Annotated[
        int | None, typer.Option(help="How many GPUs the program sees.", show_default="1")
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Sum matrix products bit for bit as the chip does.")
    ] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="Find races, missing waits and bad accesses. Exits with 66 if any."),
    ] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the findings there, as JSON lines.")
    ] = None,
    profile: Annotated[
        bool, typer.Option("--profile", help="Print each kernel's instruction mix and bank conflicts.")
    ] = False,
    profile_json: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Profile, and also write the profiles there as JSON lines."),
    ] = None,
    defines: Annotated[
        list[str] | None,
        typer.Option("-D", metavar="NAME[=VALUE]", help="Define a macro.", rich_help_panel=_BUILD),
    ] = None,
    includes: Annotated[
        list[str] | None,
        typer.Option("-I", metavar="FOLDER", help="Search for headers.", rich_help_panel=_BUILD),
    ] = None,
    level: Annotated[
        str | None,
        typer.Option("-O", metavar="LEVEL", help="Optimise.", show_default="3", rich_help_panel=_BUILD),
    ] = None,
    debug: Annotated[
        bool, typer.Option("-g", help="Keep debug information.", rich_help_panel=_BUILD)
    ] = False,
) -> None:
    """Run a HIP program on an emulated GPU. Options go before it, and have LANEWISE_* twins."""
    from lanewise.runtime.settings import Settings

    settings = Settings.choose(
        target=target,
        engine=engine,
        threads=threads,
        timeout=timeout,
        devices=devices,
        exact=exact or None,
        check=check or None,
        report=report,
        profile=profile or None,
        profile_json=profile_json,
    )
    for output in filter(None, (report, profile_json)):
        if output.exists() and Path(program).exists() and output.samefile(program):
            raise UsageError(f"Writing to {output} would overwrite the program.")
        output.write_bytes(b"")
    os.environ.update(settings.environment())
    options = [word for define in defines or () for word in ("-D", define)]
    options += [word for folder in includes or () for word in ("-I", folder)]
    options += [f"-O{level}"] * (level is not None) + ["-g"] * debug
    words = [program, *(arguments or ())]
    if program.lower().endswith(_SOURCE_SUFFIXES):
        from lanewise.cli.run_source import run_source

        run_source(Path(program), words, options, settings)
    if options:
        raise UsageError(
            f"{options[0]} is for building a .hip, .cu or .cpp file, and {program} is a command."
        )

    from lanewise.cli.run_command import run_command

    raise typer.Exit(run_command(words, settings))
