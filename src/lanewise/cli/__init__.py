"""The `lanewise` command."""

import errno
import sys

from lanewise.errors import CompileError, LanewiseError

USAGE_STATUS = 2


def main() -> None:
    from lanewise.cli.commands import app

    try:
        app(prog_name="lanewise")
    except LanewiseError as error:
        print(error if isinstance(error, CompileError) else f"lanewise: {error}", file=sys.stderr)
        sys.exit(USAGE_STATUS)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print(f"lanewise: {error}", file=sys.stderr)
        sys.exit(USAGE_STATUS)
