"""The list of commands, and those that take a few lines. Each imports what it needs when it runs."""

from pathlib import Path
from typing import Annotated

import typer

import lanewise
from lanewise.cli.cache import cache
from lanewise.cli.gemm import gemm
from lanewise.cli.layout import layout
from lanewise.cli.probe import probe
from lanewise.cli.run import run
from lanewise.cli.sweep import sweep

_OWN_ARGUMENTS = {"ignore_unknown_options": True, "allow_extra_args": True}
app = typer.Typer(
    help="AMD's low-precision matrix stack, running with no AMD GPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(context_settings={"allow_interspersed_args": False}, no_args_is_help=True)(run)
app.command()(layout)
app.command()(probe)
app.command()(cache)
app.command(no_args_is_help=True)(sweep)
app.command(add_help_option=False, context_settings=_OWN_ARGUMENTS)(gemm)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"lanewise {lanewise.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command(add_help_option=False, context_settings=_OWN_ARGUMENTS)
def hipcc(context: typer.Context) -> None:
    """Compile and link HIP programs, with hipcc's arguments."""
    from lanewise.rocm.tools.hipcc import main

    raise typer.Exit(main(context.args))


@app.command()
def root() -> None:
    """Print a folder that serves as ROCM_PATH, building it on first use."""
    from lanewise.rocm.root import root

    print(root())


@app.command(no_args_is_help=True)
def disasm(
    file: Annotated[Path, typer.Argument(help="A code object or an offload bundle.")],
    target: Annotated[str | None, typer.Option(help="Which of a bundle's code objects to show.")] = None,
) -> None:
    """Print a code object's instructions."""
    from lanewise.host.files import read_file
    from lanewise.isa.code_object import CodeObject
    from lanewise.isa.decoding import disassemble
    from lanewise.targets import find_target

    code_object = CodeObject.read(read_file(file), None if target is None else find_target(target))
    for line in disassemble(code_object):
        print(line)
