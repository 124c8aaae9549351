"""Whether the lanes of a wave can take different paths through a kernel's LLVM IR."""

import re
from collections import defaultdict
from collections.abc import Iterable

_NAMES = re.compile(r"%v\d+\.")
_LANE, _BRANCH = "lane", "branch"


def lanes_may_part(lines: Iterable[str]) -> bool:
    """They can if a branch depends on the thread's id or on an atomic, through values and stack slots."""
    users: defaultdict[str, list[str]] = defaultdict(list)
    for line in lines:
        names = _NAMES.findall(line)
        if line.startswith("br "):
            user, used = _BRANCH, names[:1]
        elif line.startswith("store ") and names:
            user, used = names[-1], names[:-1]
        elif line.startswith("%") and "ballot" not in line and "readfirstlane" not in line:
            is_source = "workitem" in line or "atomicrmw" in line or "cmpxchg" in line
            user, used = names[0], [_LANE] if is_source else names[1:]
        else:
            continue
        for name in used:
            users[name].append(user)
    waiting = [_LANE]
    while waiting and waiting[-1] != _BRANCH:
        waiting += users.pop(waiting.pop(), ())
    return bool(waiting)
