"""AMD's low-precision matrix stack, running with no AMD GPU."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lanewise.formats.conversion import Rounding as Rounding
    from lanewise.formats.rows import Format as Format
    from lanewise.runtime.device import Device as Device

# Each public name and its module. A name is imported on first use, so that `import lanewise` is quick.
_MODULES = {
    "Device": "runtime.device",
    "Format": "formats.rows",
    "Rounding": "formats.conversion",
}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
        module = importlib.import_module(f"lanewise.{_MODULES[name]}")
        # A row such as "matrix": "matrix" names the module itself.
        globals()[name] = module if _MODULES[name] == name else getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
