"""The headers of ROCm's libraries. They lie apart from HIP's, on which every kernel's cache key depends."""

from pathlib import Path

HIPBLASLT_INCLUDE_DIRECTORY = Path(__file__).parent / "hipblaslt/include"
FLAGS = ("-isystem", str(HIPBLASLT_INCLUDE_DIRECTORY))
"""To follow the user's options. A cached build's key then covers those of the headers that it reads."""
