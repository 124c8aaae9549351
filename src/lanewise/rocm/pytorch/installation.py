"""Everything that is changed in PyTorch when it is imported. The runtime opens only at first use."""

import os
import sys
import threading
from typing import Any

import torch

from lanewise.rocm.tools.machine import HIP_VERSION

_OLDEST_RELEASE = (2, 13)


def install() -> None:
    if torch.version.cuda or torch.version.hip or torch.__version__ < _OLDEST_RELEASE:
        print(
            f"lanewise: PyTorch {torch.__version__} gets no emulated device. "
            f"That needs a CPU build, of version {'.'.join(map(str, _OLDEST_RELEASE))} or later.",
            file=sys.stderr,
        )
        return

    from lanewise.rocm.pytorch import cuda_module, gradients, memory, methods, mode

    torch.version.hip = torch.version.rocm = HIP_VERSION
    # Inductor's code calls parts of PyTorch's C++ that a CPU build lacks. Eager mode means the same.
    os.environ.setdefault("TORCHDYNAMO_DISABLE", "1")
    for part in cuda_module, gradients, memory, methods, mode:
        part.install()
    start_thread = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start_thread_in_mode(thread: Any) -> None:
        with mode.MODE:
            start_thread(thread)

    threading.Thread._bootstrap_inner = start_thread_in_mode  # type: ignore[attr-defined]
