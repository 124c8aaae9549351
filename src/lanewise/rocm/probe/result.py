"""What a probe found, and the line that says so."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

ERROR_STATUS = 4
MISMATCH_STATUS = 5
_GENERATIONS = {"gfx9": "GFX9_MFMA", "gfx11": "GFX11_WMMA", "gfx12": "GFX12_WMMA"}


@dataclass(frozen=True)
class Result:
    status: int
    """The command's exit status: 0, 4 if the probe could not run, or 5 for a wrong value."""
    line: str
    architecture: str | None
    """The device's target, or the one asked for if the device was not reached."""
    max_abs: float | None = None
    max_rel: float | None = None

    @property
    def passed(self) -> bool:
        return self.status == 0

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.line

    @classmethod
    def error(cls, architecture: str | None, cause: str) -> "Result":
        return cls(ERROR_STATUS, f"FAIL {label(architecture)} {cause}", architecture)

    @classmethod
    def mismatch(cls, architecture: str, where: str) -> "Result":
        instruction = label(architecture).partition("_")[2]
        return cls(MISMATCH_STATUS, f"FAIL {instruction} {where}", architecture)

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self)), "ascii")

    @classmethod
    def load(cls, file: Path) -> "Result":
        return cls(**json.loads(file.read_text("ascii")))


def label(architecture: str | None) -> str:
    """Goes by the name, since a real card need not be one of lanewise's targets."""
    return _GENERATIONS.get((architecture or "")[:-2], _GENERATIONS["gfx12"])
