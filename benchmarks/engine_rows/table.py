"""A row of the table, and how its times are taken."""

import time
from typing import NamedTuple

HEADING = ("Case", "Peer", "Measured", "Reach", "")


class Row(NamedTuple):
    case: str
    peer: str
    measured: str
    reach: str
    is_reached: bool | None
    """None if it could not be measured here."""

    def show(self):
        show(*self[:4], "short" if self.is_reached is not None and not self.is_reached else "")


def show(case, peer, measured, reach, verdict):
    print(f"{case:<54}{peer:<33}{measured:<30}{reach:<17}{verdict}".rstrip(), flush=True)


def speed_row(case, peer, seconds, peer_seconds, reach):
    """`reach` is our speed over the peer's."""
    ratio = peer_seconds / seconds
    return Row(
        case, f"{peer}, {ms(peer_seconds)}", f"{ms(seconds)}, {ratio:.2f}×", f"{reach}×", ratio >= reach
    )


def time_row(case, peer, seconds, peer_seconds, limit):
    """`limit` is our time over the peer's."""
    ratio = seconds / peer_seconds
    measured = f"{ms(seconds)}, {ratio:.2f}× the time"
    return Row(case, f"{peer}, {ms(peer_seconds)}", measured, f"within {limit}×", ratio <= limit)


def ms(seconds):
    return f"{seconds * 1e3:.{2 if seconds < 0.01 else 1}f} ms"


def seconds_of(run):
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def best_seconds(run, runs=5, at_least=0.5):
    """The first run, which compiles, does not count towards `at_least` seconds."""
    times = []
    while len(times) < runs or sum(times[1:]) < at_least:
        times.append(seconds_of(run))
    return min(times)
