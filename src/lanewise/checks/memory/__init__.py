"""The checkers of memory and barriers: bounds, uninitialised reads, races and barrier divergence.

Before an instruction that touches memory, its tracer lists the accesses that it is about to make. The
supervisor hands each to the checkers, and then runs the instruction's ordinary handler.
"""

from lanewise.checks.memory.checker import MemoryChecker

__all__ = ["MemoryChecker"]
