"""The CPU engine: threaded code at first, fused runs once hot, workgroups over all cores."""

from lanewise.engines.cpu.engine import CpuEngine
from lanewise.engines.cpu.observer import Observer

__all__ = ["CpuEngine", "Observer"]
