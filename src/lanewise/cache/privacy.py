"""The cache holds code that is run, so no other user may be able to write to it."""

import functools
import os
import stat
import sys
from pathlib import Path


class UntrustedError(OSError):
    pass


def require_private(*folders: Path) -> None:
    for each in folders:
        if not is_private(each.stat()):
            raise UntrustedError(
                f"Other users can write to {each}, and the cache holds code that is run. "
                "It must belong to you and be closed to them, as by `chmod go-w`."
            )


def is_private(status: os.stat_result) -> bool:
    if sys.platform == "win32":  # Rights are not in the mode there.
        return True
    if status.st_uid not in (0, os.geteuid()) or status.st_mode & stat.S_IWOTH:
        return False
    return not status.st_mode & stat.S_IWGRP or _is_own_group(status.st_uid, status.st_gid)


@functools.cache
def _is_own_group(user_id: int, group_id: int) -> bool:
    """Many systems give each user a group, and let it write to every new folder."""
    import grp
    import pwd

    try:
        user, group = pwd.getpwuid(user_id), grp.getgrgid(group_id)
    except KeyError:
        return False
    return user_id != 0 and {group.gr_name, *group.gr_mem} == {user.pw_name}
