"""libamdhip64, libhiprtc and libhipblaslt as files, under ROCm 7's names."""

import os
import sys
from pathlib import Path

from lanewise import cache
from lanewise.compiler import headers, host, portable
from lanewise.rocm import hip, hipblaslt, hiprtc
from lanewise.rocm.abi import native

LIBRARIES = (hip.LIBRARY, hiprtc.LIBRARY, hipblaslt.LIBRARY)
_PYTHON_DESCRIPTION = "lanewise-python"


def fingerprint() -> str:
    """Changes whenever what `install` writes would."""
    texts = [text for item in LIBRARIES for text in (*item.sources().values(), item.version_script())]
    options = repr([(item.soname, item.options) for item in LIBRARIES])
    builders = (headers.fingerprint(), host.support_fingerprint(), cache.source_key(native.__file__))
    return portable.key(*builders, options, sys.executable, sys.version, *texts)


def install(lib_dir: Path) -> None:
    for library in LIBRARIES:
        file = lib_dir / library.soname
        file.write_bytes(library.build())
        file.chmod(0o755)
        file.with_suffix("").symlink_to(library.soname)
    (lib_dir / _PYTHON_DESCRIPTION).write_bytes(_python())


def _python() -> bytes:
    """What loader.c needs to start this Python inside a native executable."""
    from find_libpython import find_libpython

    return b"".join(os.fsencode(path) + b"\0" for path in (find_libpython() or "", sys.executable))
