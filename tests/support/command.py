"""Running the `lanewise` command as a user would."""

import os
import subprocess
import sys

COMMAND = (sys.executable, "-m", "lanewise")


def lanewise(*arguments, env=None, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
