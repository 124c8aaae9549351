"""One content-addressed disk cache, safe for parallel processes. Deleting it loses only time.

It holds entries, which are bytes, and folders, for programs that need files. Both are made under
partial/ and renamed into place. Its folder may be any that the user names, so only what bears a name
of this package's making is ever deleted.
"""

from lanewise.cache.entries import cached, distrust, load, store
from lanewise.cache.folders import folder
from lanewise.cache.keys import key, machine_key, source_key
from lanewise.cache.space import (
    ENTRIES,
    FOLDER_KINDS,
    clear,
    count_written,
    directory,
    disk_bytes,
    items,
    limit_bytes,
    lock,
)

__all__ = [
    "ENTRIES",
    "FOLDER_KINDS",
    "cached",
    "clear",
    "count_written",
    "directory",
    "disk_bytes",
    "distrust",
    "folder",
    "items",
    "key",
    "limit_bytes",
    "load",
    "lock",
    "machine_key",
    "source_key",
    "store",
]
