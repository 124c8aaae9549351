"""Give a NaN its one fixed form only where its bits can be seen.

`Float.settled` leaves a call here. Arithmetic does not care which NaN it is given, so it takes the value as
it was before. So does a value that a loop carries, if all that flows into it was settled.
"""

import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator

from lanewise import ir
from lanewise.engines.cuda.passes.statements import NAME, in_each_function, parse
from lanewise.ir import u32

DECLARATIONS = {
    f"settled.{name}": f"declare {kind} @settled.{name}({kind}) nounwind willreturn speculatable memory(none)"
    for name, kind in (("f32", "float"), ("f64", "double"), ("unseen", "i32"))
}
_BITS = {"float": 32, "i32": 32, "double": 64, "i64": 64}
_FLOATS = {32: "float", 64: "double"}
_ARITHMETIC = re.compile(
    r"f(add|sub|mul|div|cmp .*|pto[su]i|pext|ptrunc)|@settled.*|@llvm\.(fma|sqrt|floor|ceil|trunc|rint)\..*"
)
_COPIES = ("phi", "select", "bitcast", "freeze")
_SIGN_CHANGES = ("fneg", "@llvm.fabs.f32", "@llvm.fabs.f64")
_SIGN_MASKS = {("xor", str(-(1 << 31))), ("and", str((1 << 31) - 1))}


def unseen(bits: u32) -> u32:
    """Marks a float of which only arithmetic sees what it holds here, wherever it seems to flow."""
    return ir.call("settled.unseen", u32, bits)


def relax(text: str) -> str:
    return in_each_function(text, lambda lines: _Function(lines).rewritten())


class _Function:
    def __init__(self, lines: list[str]) -> None:
        self._lines, self._statements = lines, [parse(line) for line in lines]
        self._types: dict[str, str] = {}
        self._settled: dict[str, str] = {}
        self._unseen: set[str] = set()
        self._copies: dict[str, list[str]] = {}
        """The values that each may have the bits of."""
        self._sign_changes: dict[str, list[str]] = {}
        seen = []
        for line, statement in zip(lines, self._statements, strict=True):
            name, operation, kind, operands = statement or (None, "", "", [])
            made = operands[1] if operation == "bitcast" else kind
            if name and kind in _BITS and made in _BITS:
                self._types[name] = made
                if operation.startswith("@settled"):
                    self._settled[name] = operands[0]
                    self._unseen.update([name] * operation.endswith("unseen"))
                elif operation in _COPIES:
                    self._copies[name] = (
                        operands[:1] if operation == "bitcast" else operands[operation == "select" :]
                    )
                elif operation in _SIGN_CHANGES or (
                    kind == "i32" and (operation, operands[-1]) in _SIGN_MASKS
                ):
                    self._sign_changes[name] = operands[:1]
            if not (name in self._copies or name in self._sign_changes or _ARITHMETIC.fullmatch(operation)):
                seen += _inputs(line)
        self._seen = _closure(seen, self._copies | self._sign_changes)
        self._loose = self._find_loose()
        self._count = 0

    def _find_loose(self) -> set[str]:
        """The values that can go on unsettled, as any NaN among them stands for the fixed one."""
        users = defaultdict(list)
        spoilt = []
        for name, sources in self._copies.items():
            for source in sources:
                users[source].append(name)
                if not (
                    source in self._copies or source in self._settled or _is_number(source, self._types[name])
                ):
                    spoilt.append(name)
        return _closure(self._settled.keys() - self._unseen, users) - _closure(spoilt, users)

    def rewritten(self) -> Iterator[str]:
        for_phis = {
            source
            for statement in self._statements
            if statement and statement.operation == "phi" and self._sees_bits(statement.result, "phi")
            for source in statement.operands
        } & self._loose
        due: list[str] = []
        for line, statement in zip(self._lines, self._statements, strict=True):
            name, operation, kind, operands = statement or (None, "", "", [])
            if operation != "phi":
                for source in due:
                    yield from self._settling(source, f"%fixed.{source[1:]}")
                due.clear()
            if name in self._settled:
                line = f"  {name} = bitcast {kind} {operands[0]} to {kind}"
            elif self._sees_bits(name, operation):
                for source in dict.fromkeys(each for each in _inputs(line) if each in self._loose):
                    self._count += 1
                    fixed = f"%fixed.{source[1:]}" if operation == "phi" else f"%at.{self._count}"
                    if operation != "phi":
                        yield from self._settling(source, fixed)
                    line = re.sub(re.escape(source) + r"(?![\w.])", fixed, line)
                if operation in _SIGN_CHANGES and name in self._sign_changes:
                    line = _on_bits(line)
            elif operation == "xor" and name in self._sign_changes:  # As a float's sign, it costs nothing.
                yield f"  %from.{name[1:]} = bitcast i32 {operands[0]} to float"
                yield f"  %minus.{name[1:]} = fneg float %from.{name[1:]}"
                line = f"  {name} = bitcast float %minus.{name[1:]} to i32"
            yield line
            if name in for_phis:
                due.append(name)

    def _sees_bits(self, name: str | None, operation: str) -> bool:
        if name in self._copies or name in self._sign_changes:
            return name in self._seen and name not in self._loose
        return not _ARITHMETIC.fullmatch(operation)

    def _settling(self, source: str, result: str) -> Iterator[str]:
        kind = self._types[source]
        bits = _BITS[kind]
        real = _FLOATS[bits]
        yield f"  {result}.f = bitcast {kind} {source} to {real}"
        yield f"  {result}.nan = fcmp uno {real} {result}.f, 0.0"
        yield f"  {result}.ok = select i1 {result}.nan, {real} 0x7FF8000000000000, {real} {result}.f"
        yield f"  {result} = bitcast {real} {result}.ok to {kind}"


def _inputs(line: str) -> list[str]:
    """Without the sums that go into an mma."""
    if mma_arguments := line.partition("@llvm.nvvm.mma.")[2]:
        return re.findall(NAME, mma_arguments.partition(", float ")[0])
    return re.findall(NAME, line.partition(" = ")[2] or line)


def _on_bits(line: str) -> str:
    """The GPU's neg and abs are arithmetic, which changes a NaN's other bits."""
    name, operation, kind, operands = parse(line) or ("", "", "", [])
    bits = _BITS[kind]
    logic, mask = ("xor", 1 << bits - 1) if operation == "fneg" else ("and", (1 << bits - 1) - 1)
    register = "f" if bits == 32 else "d"
    assembly = f'"{logic}.b{bits} $0, $1, {mask:#x};", "={register},{register}"'
    return f"  {name} = call {kind} asm {assembly}({kind} {operands[0]})"


def _is_number(operand: str, kind: str) -> bool:
    """Whether it is a constant that is not a NaN."""
    if re.fullmatch(r"-?\d+", operand):
        size = _BITS[kind] // 8
        data = int(operand).to_bytes(size, "little", signed=True)
        return not math.isnan(struct.unpack("<f" if size == 4 else "<d", data)[0])
    if re.fullmatch("0x[0-9A-F]{16}", operand):
        return not math.isnan(struct.unpack(">d", bytes.fromhex(operand[2:]))[0])
    return re.fullmatch(r"-?\d\.\d+e[-+]\d+", operand) is not None


def _closure(seeds: Iterable[str], edges: dict[str, list[str]]) -> set[str]:
    found, pending = set(), list(seeds)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += edges.get(name, ())
    return found
