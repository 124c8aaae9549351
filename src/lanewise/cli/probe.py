"""`lanewise probe`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lanewise.rocm.probe import DEFAULT_ITERATIONS, run


def probe(
    target: Annotated[
        str | None,
        typer.Option(help="The chip to emulate. With --hip-root, the chip to expect.", show_default="gfx942"),
    ] = None,
    engine: Annotated[str | None, typer.Option(help="cpu or cuda.", show_default="cpu")] = None,
    module: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", readable=False, help="A code object to use in place of the probe's own."
        ),
    ] = None,
    iterations: Annotated[int, typer.Option(help="How many sets of matrices to try.")] = DEFAULT_ITERATIONS,
    device: Annotated[int, typer.Option(help="The device's number.")] = 0,
    hip_root: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A ROCm, such as /opt/rocm, to probe a real card.")
    ] = None,
) -> None:
    """Check a device's WMMA or MFMA. Exits with 5 for a wrong value, and 4 if the probe cannot run."""
    result = run(
        target, engine=engine, module=module, iterations=iterations, device=device, hip_root=hip_root
    )
    print(result, file=sys.stdout if result.passed else sys.stderr)
    raise typer.Exit(result.status)
