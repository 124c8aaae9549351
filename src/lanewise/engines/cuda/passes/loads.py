"""Issue a block's global loads together, so that their latencies overlap.

To save registers, compilers often wait for each load and store it to LDS before the next. The chip hides
that behind more waves than the GPU can hold.
"""

import re

from lanewise.engines.cuda.passes.statements import NAME, in_each_function, parse

_MOST_IN_FLIGHT = 8
_GLOBAL_LOAD = re.compile(r"= load (?!volatile|atomic).*, ptr addrspace\(1\) ")
_PURE = re.compile(
    r"add|sub|mul|and|or|xor|shl|[al]shr|icmp .*|select|[sz]ext|trunc"
    r"|inttoptr|getelementptr|freeze|@llvm\.[su]m(in|ax)\..*"
)
_PASSABLE = re.compile(
    r"= (insert|extract)element |= bitcast |(load|store) (?!volatile).*, ptr addrspace\(3\) "
    r"|@llvm\.nvvm\.bar\.warp\.sync"
)


def gather(text: str) -> str:
    return in_each_function(text, _gather)


def _gather(lines: list[str]) -> list[str]:
    """`placed` ends with a load, and `passed` has the statements since, which a later load may go before."""
    placed: list[str] = []
    passed: list[str] = []
    in_flight: set[str] = set()
    for line in lines:
        statement = parse(line)
        if _GLOBAL_LOAD.search(line):
            needed = _address_steps(line, passed, in_flight) if 0 < len(in_flight) < _MOST_IN_FLIGHT else None
            if needed is None:
                needed, in_flight = passed, set()
            placed += [*needed, line]
            passed = [] if needed is passed else [each for each in passed if each not in needed]
            in_flight.add(line.split()[0])
        elif in_flight and statement and (_PURE.fullmatch(statement.operation) or _PASSABLE.search(line)):
            passed.append(line)
        else:
            placed += [*passed, line]
            passed, in_flight = [], set()
    return placed + passed


def _address_steps(load: str, passed: list[str], in_flight: set[str]) -> list[str] | None:
    """Those of `passed` that compute its address, or None if that needs anything loaded."""
    wanted, steps = set(re.findall(NAME, load)), []
    for line in reversed(passed):
        statement = parse(line)
        if statement and statement.result in wanted:
            if not _PURE.fullmatch(statement.operation):
                return None
            wanted.update(re.findall(NAME, line))
            steps.append(line)
    return steps[::-1] if wanted.isdisjoint(in_flight) else None
