"""Runs when any Python starts under `lanewise run`, whatever its version and packages. It imports nothing."""

import os
import sys


class TorchFinder:
    """Has the other finders find PyTorch, and installs the device once it is loaded."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name != "torch":
            return None
        others = (other for other in sys.meta_path if id(other) != id(self) and hasattr(other, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
        if spec is not None and spec.origin is not None:
            load = spec.loader.exec_module  # type: ignore[union-attr]

            def load_and_install(module: object) -> None:
                load(module)  # type: ignore[arg-type]
                if self in sys.meta_path:  # type: ignore[comparison-overlap]
                    sys.meta_path.remove(self)  # type: ignore[arg-type]
                    _install()

            spec.loader.exec_module = load_and_install  # type: ignore[union-attr, method-assign]
        return spec


def _install() -> None:
    try:
        from lanewise.rocm.pytorch.installation import install
    except ImportError as error:
        print(f"lanewise: PyTorch gets no emulated device in {sys.executable}: {error}.", file=sys.stderr)
    else:
        install()


def _give_way() -> None:
    """Leave sys.path as it would have been, and run the sitecustomize that this one hides."""
    folder = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, TorchFinder())  # type: ignore[arg-type]
    _give_way()
