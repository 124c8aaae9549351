"""A CPU build of PyTorch that presents the emulated device as "cuda".

To PyTorch's C++ every tensor stays a CPU tensor. One is on the device if its storage's bytes are in device
memory, and a torch function mode makes Python see it so. This module does not import PyTorch.
"""

from pathlib import Path

STARTUP_DIRECTORY = Path(__file__).with_name("startup")
"""With this on PYTHONPATH, importing PyTorch installs the device."""
