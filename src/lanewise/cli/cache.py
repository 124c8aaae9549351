"""`lanewise cache`."""

from typing import Annotated

import typer

from lanewise.errors import UsageError

_CONTENTS = {
    "entries": "compiled kernels, programs and headers",
    "kernels": "the dispatcher's code objects",
    "rocm": "folders that serve as ROCM_PATH",
    "zig": "builds of the C++ standard library",
}


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Delete what it holds. Tuning results stay.")
    ] = False,
) -> None:
    """Show where the disk cache is and what it holds, or clear it."""
    from lanewise import cache

    folder, limit = cache.directory().absolute(), cache.limit_bytes()
    try:
        items = list(cache.items())
        if clear:
            cache.clear()
    except OSError as error:
        verb = "clear" if clear else "read"
        raise UsageError(f"Cannot {verb} the cache: {error.filename}: {error.strerror}.") from None
    total = _mib(sum(item.disk_bytes for item in items))
    if clear:
        print(f"Deleted {total} from {folder}.")
        if any(item.kind == "rocm" for item in items):
            print("Executables that hipcc linked run again after `lanewise root`.")
        return
    print(f"{folder}: {total} of at most {_mib(limit)}")
    for kind, contents in _CONTENTS.items():
        if sizes := [item.disk_bytes for item in items if item.kind == kind]:
            print(f"  {kind:8}{len(sizes):7,}{_mib(sum(sizes)):>13}  {contents}")
    if reason := cache.distrust():
        print(f"It is not used. {reason}")


def _mib(size: int) -> str:
    return f"{size / (1 << 20):,.1f} MiB"
