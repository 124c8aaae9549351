"""What a runner is asked, and what it answers. The names are those of Composable Kernel's dispatcher."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from numpy.typing import NDArray

SUCCESS, DOES_NOT_FIT = 0, -2


@dataclass
class GemmProblem:
    M: int
    N: int
    K: int

    @property
    def flops(self) -> float:
        return 2.0 * self.M * self.N * self.K

    def to_dict(self) -> dict[str, int]:
        return asdict(self)

    @classmethod
    def from_dict(cls, sizes: Mapping[str, Any]) -> "GemmProblem":
        return cls(*(int(sizes[axis]) for axis in "MNK"))


@dataclass
class GroupedGemmProblem:
    groups: Sequence[tuple[int, int, int]]
    """M, N and K of each."""

    @classmethod
    def uniform(cls, group_count: int, M: int, N: int, K: int) -> "GroupedGemmProblem":
        return cls([(M, N, K)] * group_count)

    @property
    def group_count(self) -> int:
        return len(self.groups)

    @property
    def flops(self) -> float:
        return sum(GemmProblem(*group).flops for group in self.groups)

    def to_dict(self) -> dict[str, Any]:
        return {"groups": [list(map(int, group)) for group in self.groups]}

    @classmethod
    def from_dict(cls, contents: Mapping[str, Any]) -> "GroupedGemmProblem":
        return cls([(int(m), int(n), int(k)) for m, n, k in contents["groups"]])


@dataclass
class GemmResult:
    output: NDArray[Any] | None
    """None unless it succeeded."""
    time_ms: float
    """Of the emulation, which says nothing of the chip. -1 if nothing ran."""
    status: int
    tflops: float
    kernel_name: str
    max_rel: float | None = None
    """For the caller's own use."""
    message: str = ""
    """Why the problem does not fit."""

    @property
    def success(self) -> bool:
        return self.status == SUCCESS


@dataclass
class GroupedGemmResult:
    outputs: list[NDArray[Any]] | None
    time_ms: float
    status: int
    tflops: float
    kernel_name: str
    message: str = ""

    @property
    def success(self) -> bool:
        return self.status == SUCCESS
