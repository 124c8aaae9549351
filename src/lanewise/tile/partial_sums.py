"""The accumulator of a product whose k is shared among waves."""

from collections.abc import Sequence
from typing import Any, NoReturn

from lanewise.errors import UsageError
from lanewise.tile.values import Value


class PartialSums:
    """It is no Value, so that it cannot be stored or computed with as if it were the total."""

    def __init__(self, own: Value) -> None:
        self.own = own
        """This wave's share."""

    def __repr__(self) -> str:
        return "one wave's partial sums (mma.zeros() starts them, and mma.sum_over_k gives their total)"

    def _split(self) -> tuple[object, tuple[Any, ...]]:
        return PartialSums, (self.own,)

    def _rebuilt(self, parts: Sequence[Any]) -> "PartialSums":
        return PartialSums(*parts)

    def _refuse(self, *_: object) -> NoReturn:
        raise UsageError(f"A vector is due here, and these are {self!r}.")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __neg__ = _refuse
    __getitem__ = __len__ = _refuse
