"""How a checker watches the CPU engine: it emits IR into the handlers, and reads the outcome in Python."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lanewise.ir import Bool, Pointer, u32
from lanewise.isa.kernel import Kernel
from lanewise.isa.launch import Launch
from lanewise.isa.wave import Access, Lanes, Wave


class Site(NamedTuple):
    wave: Wave
    number: u32
    """The instruction's place in `Kernel.instructions`."""
    memory: Pointer
    """The observer's own, for this launch and this thread. It starts as zeros."""


class Observer(ABC):
    """What the hooks emit is cached by the observer's class, so it may depend on their arguments alone."""

    @abstractmethod
    def memory_bytes(self, kernel: Kernel) -> int: ...

    def before_instruction(self, site: Site) -> None:  # noqa: B027
        """Waits and nops are included."""

    def before_access(self, site: Site, lanes: Lanes, access: Access, enabled: Bool, writes: bool) -> None:  # noqa: B027
        """For a vector load, store or atomic, inside the loop over lanes."""

    @abstractmethod
    def finish(self, launch: Launch, memories: Sequence[NDArray[np.uint8]]) -> None:
        """The launch has ended or was stopped. There is a memory for each thread that took part."""
