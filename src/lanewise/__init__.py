"""AMD's low-precision matrix stack, running with no AMD GPU."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lanewise import dispatcher as dispatcher
    from lanewise import matrix as matrix
    from lanewise import tile as tile
    from lanewise.formats.casting import cast as cast
    from lanewise.formats.codes import classify as classify
    from lanewise.formats.codes import decode_table as decode_table
    from lanewise.formats.codes import pack as pack
    from lanewise.formats.codes import unpack as unpack
    from lanewise.formats.comparison import compare as compare
    from lanewise.formats.files import load as load
    from lanewise.formats.files import save as save
    from lanewise.formats.quantization import quantize as quantize
    from lanewise.formats.quantization import to_fnuz as to_fnuz
    from lanewise.formats.quantization import to_ocp as to_ocp
    from lanewise.formats.quantized import Quantized as Quantized
    from lanewise.gemm.linear import Linear as Linear
    from lanewise.gemm.matmul.api import matmul as matmul
    from lanewise.runtime.device import Device as Device
    from lanewise.targets import finfo as finfo

__version__ = "0.1.0"

# Each public name and its module. A name is imported on first use, so that `import lanewise` is quick.
_MODULES = {
    "dispatcher": "dispatcher",
    "errors": "errors",
    "matrix": "matrix",
    "tile": "tile",
    "Quantized": "formats.quantized",
    "cast": "formats.casting",
    "classify": "formats.codes",
    "compare": "formats.comparison",
    "decode_table": "formats.codes",
    "finfo": "targets",
    "load": "formats.files",
    "pack": "formats.codes",
    "quantize": "formats.quantization",
    "save": "formats.files",
    "to_fnuz": "formats.quantization",
    "to_ocp": "formats.quantization",
    "unpack": "formats.codes",
    "Linear": "gemm.linear",
    "matmul": "gemm.matmul.api",
    "Device": "runtime.device",
}

if not TYPE_CHECKING:
    # Whatever visits every name must work without PyTorch.
    __all__ = sorted(_MODULES.keys() - {"Linear"})

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
        module = importlib.import_module(f"lanewise.{_MODULES[name]}")
        # A row such as "matrix": "matrix" names the module itself.
        globals()[name] = module if _MODULES[name] == name else getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
