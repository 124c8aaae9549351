"""hipblaslt-bench's command line. Neither a flag's case nor a value's matters."""

import argparse
import functools
import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn

from lanewise.errors import UsageError, suggestion
from lanewise.gemm.problem import Activation
from lanewise.rocm.hipblaslt import names
from lanewise.rocm.hipblaslt.enums import BatchMode, Operation, Order, ScaleMode, StreamKMode

Options = argparse.Namespace
"""An attribute for each flag, under its long name."""

SCALE_MODES = {
    0: None,
    1: ScaleMode.SCALAR_32F,
    2: ScaleMode.OUTER_VEC_32F,
    3: ScaleMode.VEC32_UE8M0,
    4: ScaleMode.VEC16_UE8M0_EXT,
    5: ScaleMode.VEC32_UE4M3_EXT,
    6: ScaleMode.VEC16_UE4M3,
    7: ScaleMode.VEC32_UE5M3_EXT,
    8: ScaleMode.VEC16_UE5M3_EXT,
    1001: ScaleMode.BLK32_UE8M0_32_8_EXT,
}
_UNNUMBERED_SCALE_MODES = (ScaleMode.VEC128_32F, ScaleMode.BLK128x128_32F)
INITIALIZATIONS = ("hpl", "rand_int", "trig_float", "special", "zero", "norm_dist", "uniform_01")
_COMPUTE_TYPES = {name: int(kind) for kind, name in names.rocblaslt_compute_type_string.rows.items()}
_REFUSED = {
    "--yaml": "Give the flags, or a log of them with --replay.",
    "--data": "Give the flags, or a log of them with --replay.",
    "--HMM": "The operands are in ordinary device memory.",
}
_NEGATIVE = re.compile(r"-(\d|\.\d|inf|nan)", re.IGNORECASE)
_LARGEST = (1 << 63) - 1


def _whole(lowest: int, highest: int = (1 << 31) - 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"[-+]?[0-9]{1,19}", text) and lowest <= int(text) <= highest):
            raise ArgumentTypeError(f"{text!r} is not a whole number from {lowest} to {highest}.")
        return int(text)

    return parse


def _one_of(choices: Mapping[str, Any] | Iterable[str]) -> dict[str, Any]:
    meanings = choices if isinstance(choices, Mapping) else {name: name for name in choices}

    def parse(text: str) -> Any:
        if text.lower() not in meanings:
            raise ArgumentTypeError(f"{text!r} is none of {', '.join(meanings)}.")
        return meanings[text.lower()]

    return {"type": parse, "metavar": "|".join(meanings)}


def _real(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a number such as 1.5 or 2e-3.") from None


def _zero(text: str) -> float:
    if _real(text):
        raise ArgumentTypeError("lanewise does not support complex numbers, so it must be 0.")
    return 0.0


def _type(text: str) -> str | None:
    """Still a name, since what f8_r means depends on the target. Logs call a type that is not set invalid."""
    return None if text.lower() in ("invalid", "default") else text.lower()


class _Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(
            "lanewise gemm",
            usage="%(prog)s [FLAGS] [--replay LOG]",
            description="Time and check a hipBLASLt matmul, with hipblaslt-bench's flags.",
            epilog="The exit status is 1 if a check failed, and otherwise 2 if something could not be run.",
            allow_abbrev=False,
            add_help=False,
            argument_default=argparse.SUPPRESS,
        )
        self.defaults: dict[str, Any] = {}
        self.spellings: dict[str, str] = {}
        self.group: Any = self

    def flag(self, spellings: str, default: Any, help: str, **how: Any) -> None:
        """With no `how`, it is a switch."""
        shown = default[0] if isinstance(default, list) and default else default
        if how and shown not in (None, []):
            help += f" Default: {getattr(shown, 'name', shown)}."
        action = self.group.add_argument(*spellings.split(), help=help, **(how or {"action": "store_true"}))
        self.defaults[action.dest] = default
        self.spellings |= {spelling.lower(): spelling for spelling in spellings.split()}

    def error(self, message: str) -> NoReturn:
        raise UsageError(message.removeprefix("argument "))


def _integer(lowest: int = 0, highest: int = (1 << 31) - 1) -> dict[str, Any]:
    return {"type": _whole(lowest, highest), "metavar": "N"}


def _list(lowest: int = 0, highest: int = (1 << 31) - 1) -> dict[str, Any]:
    return {**_integer(lowest, highest), "action": "extend", "nargs": "+"}


@functools.cache
def parser() -> _Parser:
    made = _Parser()
    flag, real = made.flag, {"type": _real, "metavar": "X"}
    kind = {"type": _type, "metavar": "TYPE"}

    made.group = made.add_argument_group("lanewise's own")
    flag("--engine", None, "What computes. Default: cpu.", metavar="cpu|cuda")
    flag("--target", None, "The chip. On gfx942, the default, f8_r and bf8_r are FNUZ.", metavar="NAME")
    flag("--replay", None, "Run a log's hipblaslt-bench lines. Other flags override theirs.", metavar="LOG")

    made.group = made.add_argument_group("shape (with --grouped_gemm, a size for each product)")
    for letter, meaning in ("m", "D's rows."), ("n", "D's columns."), ("k", "The length of each sum."):
        flag(f"-{letter} --size{letter}", [128], meaning, **_list())
    for letter in "abcde":
        flag(f"--ld{letter}", [], f"{letter.upper()}'s leading dimension.", **_list(-1, _LARGEST))
        flag(
            f"--stride_{letter}",
            [],
            f"Elements from one {letter.upper()} to the next.",
            **_list(-1, _LARGEST),
        )
    for letter in "ABCD":
        orders = _one_of({"col": Order.COL, "row": Order.ROW})
        flag(f"--order{letter}", Order.COL, f"How {letter} is stored. It is lanewise's own.", **orders)
    flag("--any_stride", False, "Keep batch strides that make matrices overlap.")
    for letter in "AB":
        operations = _one_of({op.name.lower(): op for op in Operation})
        flag(f"--trans{letter}", Operation.N, f"Whether {letter} is transposed.", **operations)
        flag(f"--swizzle{letter}", False, f"{letter} is in its type's tiled order.")
    flag("--batch_count", 1, "How many matrices.", **_integer(1))
    batch_modes = _one_of({str(mode.value): mode for mode in BatchMode})
    flag("--batch_mode", BatchMode.STRIDED, "Strides, or arrays of pointers.", **batch_modes)
    flag("--grouped_gemm", False, "Run several products as one GroupedGemm.")
    flag("--use_user_args", False, "Pass a group's arguments in device memory.")
    flag("--c_equal_d", False, "D is written over C.")

    made.group = made.add_argument_group("scalars and types")
    for name, default, factor in ("alpha", 1.0, "the product"), ("beta", 0.0, "C"):
        flag(f"--{name}", default, f"Multiplies {factor}.", **real)
        flag(f"--{name}i", 0.0, "Its imaginary part, which must be 0.", type=_zero, metavar="X")
    types = ", ".join(names.string_to_hip_datatype.rows)
    flag("-r --precision", "f16_r", f"Each matrix's type: {types}, or a name of lanewise's.", **kind)
    for letter in "abcd":
        flag(f"--{letter}_type", None, f"{letter.upper()}'s type.", **kind)
    # AMD's profiles and older releases put c_ before each name.
    older = {f"c_{name}": number for name, number in _COMPUTE_TYPES.items() if number < 100}
    older |= {f"c_f32_fast_{name}_r": _COMPUTE_TYPES[f"f32_{name}_r"] for name in ("f16", "bf16")}
    short = {"s": _COMPUTE_TYPES["f32_r"], "x": _COMPUTE_TYPES["xf32_r"]}
    computing = _one_of(_COMPUTE_TYPES | short | older) | {"metavar": "TYPE"}
    flag(
        "--compute_type",
        None,
        "f32_r, xf32_r, f64_r, i32_r, f32_f16_r and so on. Default: by A.",
        **computing,
    )
    for letter in "AB":
        flag(f"--compute_input_type{letter}", None, f"What {letter} is narrowed to.", **kind)
    flag("--scale_type", None, "Alpha's and beta's type.", **kind)
    flag("--bias_type", None, "The bias's type.", **kind)
    flag("--aux_type", None, "E's type.", **kind)

    made.group = made.add_argument_group("epilogue")
    activations = _one_of({activation.value: activation for activation in Activation})
    flag("--activation_type", Activation.NONE, "Applied last.", **activations)
    flag("--activation_arg1", 0.0, "The clamp's lower bound.", **real)
    flag("--activation_arg2", math.inf, "The clamp's upper bound.", **real)
    flag("--bias_vector", False, "Add a bias, or with --gradient compute its gradient.")
    flag("--bias_source", "d", "What the bias gradient sums.", **_one_of("abd"))
    flag("--bias_stride", 0, "Elements from one batch's bias to the next.", **_integer())
    flag("--use_e", False, "Write E, the activation's input, or with --gradient read it.")
    flag("--gradient", False, "Apply the activation's derivative.")
    flag("--amaxD", False, "Find D's largest magnitude.")

    made.group = made.add_argument_group("scales")
    modes = ", ".join(f"{number} {mode.name}" for number, mode in SCALE_MODES.items() if mode is not None)
    numbers: dict[str, int | str] = {str(number): number for number in SCALE_MODES}
    numbers |= {"s": 1, "v": 2, **{mode.name.lower(): mode.name for mode in _UNNUMBERED_SCALE_MODES}}
    modes += "".join(f", {mode.name}" for mode in _UNNUMBERED_SCALE_MODES)
    # Logs give some of these with no value.
    bare = {"nargs": "?", "const": 1, "metavar": "N"}
    for letter in "AB":
        flag(f"--scale{letter}", 0, f"{letter}'s scales: {modes}.", **_one_of(numbers) | bare)
        flag(f"--amaxScale{letter}", False, f"{letter}'s scalar scale is its largest magnitude.")
    for letter in "CD":
        flag(f"--scale{letter}", 0, f"Whether {letter} has a scale.", **_integer(0, 1) | bare)
    flag("--scaleAlpha_vector", False, "Alpha is a vector in device memory.")

    made.group = made.add_argument_group("algorithms")
    flag("--api_method", "c", "hipblasLtMatmul, or a Gemm object.", **_one_of(("c", "mix", "cpp")))
    flag("--algo_method", "heuristic", "Which to run.", **_one_of(("heuristic", "all", "index")))
    flag("--solution_index", -1, "For --algo_method index.", **_integer(-(1 << 31)))
    flag("--requested_solution", 1, "How many the heuristic gives. -1 is all.", **_integer(-1))
    flag("--workspace", 128 << 20, "The most bytes that one may use.", **_integer(0, _LARGEST))
    flag("--splitk", [], "Cut K into about so many parts. 0 leaves it to the algorithm.", **_list())
    flag("--wgm", [], "AMD's order of workgroups. Only 0 exists here.", **_list(-(1 << 15)))
    flag("--sm_count_target", 0, "The descriptor's hint of that name.", **_integer())
    scheduling = {name: mode for mode in StreamKMode for name in (mode.name.lower(), str(mode.value))}
    flag("--streamk_tile_scheduling", StreamKMode.OFF, "Likewise.", **_one_of(scheduling))

    made.group = made.add_argument_group("data, timing and output")
    flag("--initialization", "hpl", "The values of A, B and C.", **_one_of(INITIALIZATIONS))
    flag("-i --iters", 10, "Timed calls. 0, which logs give, is the default.", **_integer())
    flag("-j --cold_iters", 2, "Calls before those.", **_integer())
    flag("--rotating", 0, "Cycle through so many MiB of copies of the operands.", **_integer())
    flag("--flush", False, "Evict the caches before each timed call.")
    flag("--use_gpu_timer", False, "Time the device's work alone, without the calls that queue it.")
    flag("--skip_slow_solution_ratio", 0.0, "Skip one whose cold time × X exceeds the best.", **real)
    flag("-v --verify", False, "Check every output element against float64.")
    flag("--print_kernel_info", False, "Name each algorithm.")
    flag("-f --function", "matmul", "What to run.", **_one_of(["matmul"]))
    flag("--function_filter", "", "Run only if the function's name contains this.", metavar="TEXT")
    flag("--log_function_name", False, "Add the function's name as a column.")
    flag("--device", 0, "The device's number.", **_integer())
    flag("--version", False, "Print hipBLASLt's version.")
    flag("-h --help", False, "Print this.")
    return made


def scale_mode(value: int | str) -> ScaleMode | None:
    return ScaleMode[value] if isinstance(value, str) else SCALE_MODES[value]


def parse(words: Sequence[str]) -> dict[str, Any]:
    """The flags that are given."""
    spellings, tidy = parser().spellings, list[str]()
    for word in words:
        name, equals, value = word.partition("=")
        if _NEGATIVE.match(word) and tidy and tidy[-1] in spellings.values():
            tidy[-1] += f"={word}"  # argparse takes -1e-3 for a flag.
        elif name.lower() in spellings:
            tidy.append(spellings[name.lower()] + equals + value)
        elif word.startswith("--"):
            for refused, advice in _REFUSED.items():
                if name.lower() == refused.lower():
                    raise UsageError(f"lanewise does not support {refused}. {advice}")
            raise UsageError(f"There is no flag {name}.{suggestion(name, spellings.values())}")
        else:
            tidy.append(word)
    return vars(parser().parse_args(tidy))


def with_defaults(given: Mapping[str, Any], *, is_tuning: bool = False) -> Options:
    """A tuning run tries every algorithm, and times the kernels alone."""
    defaults = parser().defaults | ({"algo_method": "all", "use_gpu_timer": True} if is_tuning else {})
    options = Options(**defaults | dict(given))
    options.iters = options.iters or defaults["iters"]
    if "solution_index" in given and "algo_method" not in given and options.solution_index != -1:
        options.algo_method = "index"
    bounds = options.activation_arg1, options.activation_arg2
    # Swish takes its slope there, which is always 1.
    unused = (0.0, 1.0) if options.activation_type is Activation.SWISH else (0.0,)
    if options.activation_type is not Activation.CLAMP and (
        bounds[0] not in unused or bounds[1] not in (*unused, math.inf)
    ):
        raise UsageError("--activation_arg1 and --activation_arg2 need --activation_type clamp.")
    if options.use_user_args and not options.grouped_gemm:
        raise UsageError("--use_user_args needs --grouped_gemm.")
    return options
