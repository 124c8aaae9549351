"""Observers of the CPU engine."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lanewise.checks.findings import Findings
    from lanewise.engines.cpu.observer import Observer


def checkers(findings: "Findings") -> "list[Observer]":
    """All that `--check` runs. They are imported here, so that a plain run does not pay for them."""
    from lanewise.checks.hazards import HazardChecker
    from lanewise.checks.memory import MemoryChecker
    from lanewise.checks.waits import WaitChecker

    return [WaitChecker(findings), HazardChecker(findings), MemoryChecker(findings)]
