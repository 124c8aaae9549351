"""The Python part of check_install.sh: a matmul, and every import that needs no extra."""

import importlib
import importlib.resources
import pkgutil

import numpy as np

import lanewise as lw

OPTIONAL = {"cuda", "distributed", "matplotlib", "pytest", "torch"}

random = np.random.default_rng(0)
x = random.integers(-3, 4, (16, 64)).astype(np.float32)
weights = random.integers(-4, 5, (32, 64)).astype(np.float32)
product = lw.matmul(lw.cast(x, "bf16"), lw.quantize(weights, "mxfp4").T, out_dtype="f32")
assert np.array_equal(product, x @ weights.T)

assert (importlib.resources.files(lw) / "py.typed").is_file()
for module in pkgutil.walk_packages(lw.__path__, "lanewise.", onerror=lambda _: None):
    try:
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in OPTIONAL:
            raise
print("matmul is exact, and every module imports.")
