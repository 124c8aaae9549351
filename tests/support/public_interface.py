"""Lists what users may rely on. To record it: PYTHONPATH=tests python -m support.public_interface"""

import enum
import importlib
import inspect
import re
from pathlib import Path

import typer

from lanewise.cli.commands import app

RECORD = Path(__file__).parents[1] / "public_interface.txt"
MANUAL = "".join(page.read_text("utf-8") for page in RECORD.parents[1].glob("docs/*.md"))
MODULES = [
    "lanewise",
    *(f"lanewise.{name}" for name in ("errors", "matrix", "compiler", "tile", "dispatcher")),
    *(f"lanewise.rocm.{name}" for name in ("hip", "hiprtc", "hipblaslt", "probe")),
]


def _parameters(function):
    """Their names and kinds, and which may be left out."""
    signature = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in signature.parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=…")


def _entries(name, value):
    yield name + (_parameters(value) if inspect.isfunction(value) else "")
    if inspect.isclass(value) and not issubclass(value, enum.Enum):
        for member, function in vars(value).items():
            written = value.__name__ if member == "__init__" else member
            if inspect.isfunction(function) and re.search(rf"[`.]{written}\(", MANUAL):
                yield f"{name}.{member}{_parameters(function)}"


def lines():
    for name in MODULES:
        module = importlib.import_module(name)
        for member in sorted(module.__all__):
            yield from _entries(f"{name}.{member}", getattr(module, member))
    for name, command in sorted(typer.main.get_command(app).commands.items()):
        yield f"lanewise {name}"
        yield from (f"lanewise {name} {flag}" for option in command.params for flag in option.opts)


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in lines()), "utf-8")
