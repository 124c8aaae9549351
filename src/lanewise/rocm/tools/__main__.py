"""What the scripts in bin/ run: `python -m lanewise.rocm.tools PROGRAM ARGS...`."""

import importlib
import signal
import sys

from lanewise.errors import LanewiseError
from lanewise.rocm.tools import PROGRAMS

# A reader such as `head` may close the pipe early.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
program, *arguments = sys.argv[1:]
try:
    sys.exit(importlib.import_module(f"{__package__}.{PROGRAMS[program]}").main(arguments))
except LanewiseError as error:
    print(f"{program}: {error}", file=sys.stderr)
    sys.exit(2)
except KeyboardInterrupt:
    sys.exit(128 + signal.SIGINT)
