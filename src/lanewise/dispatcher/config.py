"""What a GEMM kernel is to be, with the fields and the name format of Composable Kernel's dispatcher."""

import re
from dataclasses import dataclass, replace
from typing import Any

from lanewise.errors import UsageError

LAYOUT_LETTERS = {"row": "r", "r": "r", "col": "c", "c": "c"}
TILE, WAVE, WARP_TILE = (tuple(f"{part}_{axis}" for axis in "mnk") for part in ("tile", "wave", "warp_tile"))
FLAGS = ("pad_m", "pad_n", "pad_k", "persistent")
TRAITS = ("pipeline", "epilogue", "scheduler")
SIZE_KEYS = {field.replace("wave", "warp"): field for field in (*TILE, *WAVE, *WARP_TILE)}
"""The field for each key of a sweep file's tile_config."""

_WORD, _COUNT = "[A-Za-z]+", "[0-9]{1,9}"
_NAME = re.compile(
    "gemm_(?P<dtype>[a-z0-9_]+?)_(?P<layout>[rc]{3})(?P<fourth>[rc])?"
    "_(?P<pipeline>[a-z0-9_]+)_(?P<epilogue>[a-z]+)_(?P<scheduler>[a-z]+)"
    + "".join(f"_(?P<{flag}>True|False)" for flag in FLAGS)
    + "".join("_" + "x".join(f"(?P<{size}>{_COUNT})" for size in sizes) for sizes in (TILE, WAVE, WARP_TILE))
    + "(?P<suffix>.*)"
)
_SUFFIXES = {
    "standard": "",
    "grouped": "_grouped",
    "stream_k": "_streamk(_(?P<reduction_strategy>linear|tree))?",
    "preshuffle": "_preshuffle(?P<permute_n>_permuteN)?",
    "multi_d": f"_multid_(?P<elementwise_op>{_WORD})_d(?P<num_d_tensors>{_COUNT})",
    "multi_abd": "_multiabd"
    + "".join(f"_{each}(?P<num_{each}_tensors>{_COUNT})" for each in "abd")
    + "".join(f"_(?P<{each}_elementwise_op>{_WORD})" for each in ("a", "b", "cde")),
}
_FOURTH_LAYOUT = {"multi_d": "d_layout", "multi_abd": "layout_d"}


def output_dtype(dtype: str) -> str:
    return {"fp8": "fp16", "bf8": "fp16", "int8": "int32"}.get(dtype, dtype)


def dtype_fields(dtype: str) -> dict[str, Any]:
    """The four types that follow from A's."""
    accumulator = "int32" if dtype == "int8" else "fp32"
    return {"dtype_a": dtype, "dtype_b": dtype, "dtype_c": output_dtype(dtype), "dtype_acc": accumulator}


def layout_fields(layout: str) -> dict[str, Any]:
    if not re.fullmatch("[rc]{3}", layout):
        raise UsageError(f"A layout is an r or a c for each of A, B and C, such as rcr, not {layout!r}.")
    return {f"layout_{matrix}": _word(letter) for matrix, letter in zip("abc", layout, strict=True)}


def _word(letter: str) -> str:
    return "row" if letter == "r" else "col"


@dataclass
class GemmKernelConfig:
    """Construction checks nothing: see `validate`."""

    dtype_a: str = "fp16"
    dtype_b: str = "fp16"
    dtype_c: str = "fp16"
    dtype_acc: str = "fp32"
    layout_a: str = "row"
    layout_b: str = "col"
    layout_c: str = "row"
    tile_m: int = 128
    tile_n: int = 128
    tile_k: int = 32
    wave_m: int = 2
    wave_n: int = 2
    wave_k: int = 1
    warp_tile_m: int = 32
    warp_tile_n: int = 32
    warp_tile_k: int = 16
    pipeline: str = "compv4"
    scheduler: str = "intrawave"
    epilogue: str = "cshuffle"
    pad_m: bool = True
    pad_n: bool = True
    pad_k: bool = True
    persistent: bool = False
    gfx_arch: str | None = None
    variant: str = "standard"
    reduction_strategy: str = "atomic"
    permute_n: bool = False
    num_a_tensors: int = 2
    num_b_tensors: int = 2
    num_d_tensors: int = 2
    a_elementwise_op: str = "PassThrough"
    b_elementwise_op: str = "PassThrough"
    cde_elementwise_op: str = "PassThrough"
    layout_d: str = "row"
    elementwise_op: str = "PassThrough"
    d_layout: str = "row"

    @classmethod
    def from_name(cls, name: str, gfx_arch: str | None = None) -> "GemmKernelConfig":
        """The configuration that has this `name`."""
        if found := _NAME.fullmatch(name):
            for variant, pattern in _SUFFIXES.items():
                suffix = re.fullmatch(pattern, found["suffix"])
                if suffix and bool(found["fourth"]) == (variant in _FOURTH_LAYOUT):
                    fields = dtype_fields(found["dtype"]) | layout_fields(found["layout"])
                    texts = {field: found[field] for field in (*TRAITS, *SIZE_KEYS.values())}
                    for field, text in (texts | suffix.groupdict()).items():
                        if text:
                            fields[field] = type(getattr(cls, field))(text)
                    fields |= {flag: found[flag] == "True" for flag in FLAGS}
                    if found["fourth"]:
                        fields[_FOURTH_LAYOUT[variant]] = _word(found["fourth"])
                    return cls(**fields, gfx_arch=gfx_arch, variant=variant)
        raise UsageError(f"{name!r} is no kernel name. One looks like {cls().name}.")

    def _letter(self, field: str) -> str:
        if (value := getattr(self, field)) not in LAYOUT_LETTERS:
            raise UsageError(f"{field} is {value!r}, and must be row or col.")
        return LAYOUT_LETTERS[value]

    def _values(self, fields: tuple[str, ...]) -> list[Any]:
        return [getattr(self, field) for field in fields]

    @property
    def layout(self) -> str:
        return "".join(self._letter(f"layout_{matrix}") for matrix in "abc")

    @property
    def layout4(self) -> str:
        return self.layout + self._letter("layout_d")

    @property
    def codegen_layout(self) -> str:
        return self.layout + self._letter("d_layout") if self.variant == "multi_d" else self.layout

    @property
    def tile_str(self) -> str:
        return "x".join(map(str, self._values(TILE)))

    @property
    def wave_str(self) -> str:
        return "x".join(map(str, self._values(WAVE)))

    @property
    def warp_tile_str(self) -> str:
        return "x".join(map(str, self._values(WARP_TILE)))

    @property
    def name(self) -> str:
        """It leaves out the target."""
        layout = self.layout4 if self.variant == "multi_abd" else self.codegen_layout
        parts = ["gemm", self.dtype_a, layout, *self._values(TRAITS), *map(bool, self._values(FLAGS))]
        return "_".join(map(str, [*parts, self.tile_str, self.wave_str, self.warp_tile_str, *self._suffix()]))

    def _suffix(self) -> list[str]:
        match self.variant:
            case "grouped":
                return ["grouped"]
            case "stream_k":
                return ["streamk"] + [self.reduction_strategy] * (self.reduction_strategy != "atomic")
            case "preshuffle":
                return ["preshuffle"] + ["permuteN"] * self.permute_n
            case "multi_d":
                return ["multid", self.elementwise_op, f"d{self.num_d_tensors}"]
            case "multi_abd":
                counts = f"a{self.num_a_tensors}_b{self.num_b_tensors}_d{self.num_d_tensors}"
                operations = self.a_elementwise_op, self.b_elementwise_op, self.cde_elementwise_op
                return ["multiabd", counts, *operations]
        return []

    def to_dict(self) -> dict[str, Any]:
        plain = (*dtype_fields(self.dtype_a), "layout", *TRAITS, "persistent", "gfx_arch", "variant", "name")
        triples = {"tile": TILE, "wave": WAVE, "warp_tile": WARP_TILE, "pad": FLAGS[:3]}
        return {key: getattr(self, key) for key in plain} | {
            key: self._values(fields) for key, fields in triples.items()
        }

    def to_codegen_json(self) -> dict[str, Any]:
        """The contents of a sweep file for only these sizes and traits. It names no type or layout."""
        contents: dict[str, Any] = {
            "tile_config": {key: [getattr(self, field)] for key, field in SIZE_KEYS.items()},
            "trait_config": {field: [getattr(self, field)] for field in (*TRAITS, *FLAGS)},
            "permute_n": self.permute_n,
        }
        match self.variant:
            case "stream_k":
                contents["streamk_config"] = {"reduction_strategy": [self.reduction_strategy]}
            case "multi_d":
                contents["multi_d_config"] = {
                    "elementwise_ops": [self.elementwise_op],
                    "num_d_tensors": [self.num_d_tensors],
                }
            case "multi_abd":
                fields = re.compile(_SUFFIXES["multi_abd"]).groupindex
                contents["multi_abd_config"] = {field: getattr(self, field) for field in fields}
        return contents

    def to_ctypes_config(self) -> "GemmKernelConfig":
        """What validation takes. Here that is a copy, with the layouts spelled out."""
        return replace(self, **layout_fields(self.layout))
