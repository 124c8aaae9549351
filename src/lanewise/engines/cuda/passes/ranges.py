"""Find each integer's range and the bits that it may have, and put constants where that leaves one value.

This removes most checks of an address's alignment and of its place in LDS. LLVM looks only a few steps
back, and not around loops.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from lanewise.engines.cuda.passes.statements import Statement, in_each_function, parse

# A value that has grown this often in a loop keeps only its low zero bits.
_PATIENCE = 6
_INTEGER = re.compile(r"i(\d+)")
_CASTS = ("zext", "sext", "trunc")


class Range(NamedTuple):
    """As an unsigned number."""

    low: int
    high: int
    ones: int
    """The bits that may be set."""

    @classmethod
    def of(cls, low: int, high: int, ones: int, bits: int) -> "Range":
        """From bounds that may have wrapped around."""
        full = (1 << bits) - 1
        low, high = (low & full, high & full) if low >> bits == high >> bits else (0, full)
        ones &= low if low == high else (1 << high.bit_length()) - 1
        return cls(low, min(high, ones), ones)

    @property
    def step(self) -> int:
        """A power of two that divides every value, or 0 if they all are."""
        return self.ones & -self.ones

    def joined(self, other: "Range") -> "Range":
        return Range(min(self.low, other.low), max(self.high, other.high), self.ones | other.ones)


_Bounds = tuple[int, int, int]
_EITHER = Range(0, 1, 1)


def _anything(bits: int) -> _Bounds:
    return 0, (1 << bits) - 1, -1


def _add(a: Range, b: Range, bits: int) -> _Bounds:
    ones = a.ones | b.ones
    return a.low + b.low, a.high + b.high, -(ones & -ones) if a.ones & b.ones else ones


def _subtract(a: Range, b: Range, bits: int) -> _Bounds:
    ones = a.ones | b.ones
    return a.low - b.high, a.high - b.low, -(ones & -ones)


def _shift_left(a: Range, b: Range, bits: int) -> _Bounds:
    if b.high >= bits:
        return *_anything(bits)[:2], -a.step
    return a.low << b.low, a.high << b.high, a.ones << b.low if b.low == b.high else -a.step << b.low


def _shift_right(a: Range, b: Range, bits: int) -> _Bounds:
    return (
        a.low >> min(b.high, bits),
        a.high >> min(b.low, bits),
        a.ones >> min(b.low, bits) if b.low == b.high else -1,
    )


def _shift_signed(a: Range, b: Range, bits: int) -> _Bounds:
    if not a.high >> bits - 1:
        return _shift_right(a, b, bits)
    return *_anything(bits)[:2], -max(a.step >> min(b.high, bits), 1)


def _either_bits(a: Range, b: Range, bits: int) -> _Bounds:
    return 0, min(a.high + b.high, a.ones | b.ones), a.ones | b.ones


def _one_of(a: Range, b: Range, bits: int) -> _Bounds:
    return a.joined(b)


_BINARY: dict[str, Callable[[Range, Range, int], _Bounds]] = {
    "add": _add,
    "sub": _subtract,
    "mul": lambda a, b, bits: (a.low * b.low, a.high * b.high, -(a.step * b.step)),
    "udiv": lambda a, b, bits: (0, a.high // max(b.low, 1), -1),
    "urem": lambda a, b, bits: (0, min(a.high, max(b.high - 1, 0)), -1),
    "shl": _shift_left,
    "lshr": _shift_right,
    "ashr": _shift_signed,
    "and": lambda a, b, bits: (0, min(a.high, b.high), a.ones & b.ones),
    "or": lambda a, b, bits: (max(a.low, b.low), *_either_bits(a, b, bits)[1:]),
    "xor": _either_bits,
    "@llvm.umin": lambda a, b, bits: (min(a.low, b.low), min(a.high, b.high), a.ones | b.ones),
    "@llvm.umax": _one_of,
    "@llvm.smin": _one_of,
    "@llvm.smax": _one_of,
}
# Whichever thread a value comes from, it is among those of one operand.
_COPIES = {
    "freeze": 0,
    "@llvm.nvvm.vote.any.sync": 1,
    "@llvm.nvvm.shfl.sync.idx": 1,
    "@llvm.nvvm.shfl.sync.bfly": 1,
}


def fold(text: str) -> str:
    return in_each_function(text, _fold)


def _fold(lines: list[str]) -> list[str]:
    solver = _Solver(lines)
    solver.solve()
    for name, (low, high, _) in solver.ranges.items():
        if low == high and solver.statements[name].operation != "phi":
            lines[solver.places[name]] = f"  {name} = add i{solver.bits[name]} {low}, 0"
    return lines


class _Solver:
    def __init__(self, lines: list[str]) -> None:
        self.statements: dict[str, Statement] = {}
        self.places: dict[str, int] = {}
        self.bits: dict[str, int] = {}
        self.ranges: dict[str, Range] = {}
        """A value that is not here yet has not been reached."""
        self._users: defaultdict[str, list[str]] = defaultdict(list)
        for place, statement in enumerate(map(parse, lines)):
            if not (statement and statement.result and _INTEGER.fullmatch(statement.type)):
                continue
            name, operation = statement.result, re.sub(r"\.i\d+$", "", statement.operation)
            if operation.startswith("icmp"):
                kind = "i1"
            elif operation in _CASTS:
                kind = statement.operands[1]
            elif operation in (*_BINARY, *_COPIES, "phi", "select", "@llvm.ctpop"):
                kind = statement.type
            else:
                continue
            self.statements[name] = statement._replace(operation=operation)
            self.places[name], self.bits[name] = place, int(kind[1:])
            for operand in statement.operands:
                self._users[operand].append(name)

    def solve(self) -> None:
        pending = [(place, name) for name, place in self.places.items()]
        waiting, growths = set(self.places), Counter[str]()
        while pending:
            _, name = heapq.heappop(pending)
            waiting.remove(name)
            statement, bits, old = self.statements[name], self.bits[name], self.ranges.get(name)
            bounds = self._evaluate(statement, int(statement.type[1:]))
            if bounds is None:
                continue
            new = Range.of(*bounds, bits)
            new = new.joined(old or new)
            if new == old:
                continue
            growths[name] += 1
            if statement.operation == "phi" and growths[name] > _PATIENCE:
                new = Range.of(0, (1 << bits) - 1, -new.step, bits)
            self.ranges[name] = new
            for user in set(self._users[name]) - waiting:
                waiting.add(user)
                heapq.heappush(pending, (self.places[user], user))

    def _range(self, operand: str, bits: int) -> Range | None:
        if operand in self.statements:
            return self.ranges.get(operand)
        constant = {"true": "1", "false": "0"}.get(operand, operand)
        if constant.lstrip("-").isdigit():
            return Range.of(int(constant), int(constant), -1, bits)
        return Range.of(*_anything(bits), bits)

    def _evaluate(self, statement: Statement, bits: int) -> _Bounds | None:
        _, operation, _, operands = statement
        if operation == "phi":
            reached = [found for operand in operands if (found := self._range(operand, bits))]
            return reduce(Range.joined, reached) if reached else None
        if operation == "select":
            arms = [self._arm(operands[0], chosen, operands[2 - chosen], bits) for chosen in (True, False)]
            return reduce(Range.joined, filter(None, arms)) if any(arms) else None
        a = self._range(operands[_COPIES.get(operation, 0)], bits)
        if a is None or operation in (*_COPIES, "zext", "trunc"):
            return a
        if operation == "sext":
            return (0, (1 << self.bits[statement.result or ""]) - 1, -a.step) if a.high >> bits - 1 else a
        if operation == "@llvm.ctpop":
            return 0, a.ones.bit_count(), -1
        b = self._range(operands[1], bits)
        if b is None:
            return None
        return (
            _compare(operation[5:], a, b, bits)
            if operation.startswith("icmp")
            else _BINARY[operation](a, b, bits)
        )

    def _arm(self, condition: str, chosen: bool, operand: str, bits: int) -> Range | None:
        """A counter that wraps, as in `n < 3 ? n : 0`, is bounded by the condition that chooses it."""
        holds, value, test = (
            self._range(condition, 1),
            self._range(operand, bits),
            self.statements.get(condition),
        )
        if value is None or holds is None or not holds.low <= chosen <= holds.high:
            return None
        if not (test and test.operation.startswith("icmp")):
            return value
        if test.operands[0] == operand and test.operands[1].isdigit() and not value.high >> bits - 1:
            limit, relation = int(test.operands[1]), test.operation[5:]
            if relation in (("ult", "slt") if chosen else ("ugt", "sgt")):
                highest = limit - chosen
                return value._replace(high=min(value.high, highest)) if value.low <= highest else None
            if relation == ("ne" if chosen else "eq") and value.low < value.high == limit:
                return value._replace(high=limit - 1)
        return value


def _compare(relation: str, a: Range, b: Range, bits: int) -> Range:
    if relation[0] == "s" and max(a.high, b.high) >> bits - 1:
        return _EITHER
    if relation in ("eq", "ne"):
        always, never = a.low == a.high == b.low == b.high, a.high < b.low or b.high < a.low
        always, never = (always, never) if relation == "eq" else (never, always)
    else:
        a, b = (a, b) if relation[1] == "l" else (b, a)
        equal_will_do = relation[2] == "e"
        always, never = a.high < b.low + equal_will_do, a.low >= b.high + equal_will_do
    return Range(int(always), int(not never), int(not never))
