"""`lanewise gemm`."""

import typer


def gemm(context: typer.Context) -> None:
    """Time and check a matmul with hipblaslt-bench's flags, or replay a log of them."""
    from lanewise.rocm.hipblaslt.bench.command import main

    raise typer.Exit(main(context.args))
