"""The modifiers asked of an instruction. A row takes those that it has, and any left over is an error."""

from collections.abc import Mapping, Sequence
from numbers import Integral

from lanewise.errors import UnsupportedError, UsageError, suggestion
from lanewise.formats.rows import Format, find_format
from lanewise.targets import Target

# The encoding's fields go by LLVM's names. A list, such as neg_lo:[1,0,0], is a number with src0 in bit 0.
_FIELDS = (
    "cbsz", "abid", "blgp", "neg", "neg_lo", "neg_hi", "clamp", "op_sel", "op_sel_hi", "index_key",
    "matrix_a_fmt", "matrix_b_fmt", "matrix_a_scale", "matrix_b_scale", "matrix_a_scale_fmt",
    "matrix_b_scale_fmt", "matrix_a_reuse", "matrix_b_reuse", "fp16_overflow",
)  # fmt: skip
_FORMATS = ("a_format", "b_format", "a_scale_format", "b_scale_format")
# The bits that change no result: hints, and op_sel_hi's, which assemblers set by default.
_HARMLESS = {"matrix_a_reuse": 1, "matrix_b_reuse": 1, "op_sel_hi": 0b111}


class Modifiers:
    def __init__(self, instruction: str, target: Target, given: Mapping[str, object]) -> None:
        self._instruction, self._target = instruction, target
        self._fields: dict[str, int] = {}
        self._formats: dict[str, Format] = {}
        for name, value in given.items():
            if name in _FORMATS:
                self._formats[name] = find_format(value, target.fp8)
            elif name not in _FIELDS:
                raise UsageError(f"There is no modifier {name!r}.{suggestion(name, _FIELDS + _FORMATS)}")
            elif not isinstance(value, Integral) or int(value) < 0:
                raise UsageError(f"{name} is the number in an instruction's field, not {value!r}.")
            elif value:
                self._fields[name] = int(value)
        self._given = self._formats | self._fields

    def __str__(self) -> str:
        return "".join(f" {name}={value}" for name, value in self._given.items())

    def number(self, name: str, choices: int) -> int:
        value = self._fields.pop(name, 0)
        if value >= choices:
            raise UsageError(f"{self._instruction} needs {name} below {choices} here, but it is {value}.")
        return value

    def flag(self, name: str, bit: int = 0) -> bool:
        value = self._fields.get(name, 0)
        self._fields[name] = value & ~(1 << bit)
        return bool(value >> bit & 1)

    def format(self, name: str, choices: Sequence[Format], code: int = 0) -> Format:
        """The format asked for by `name`, or else by `code`, its place in `choices`."""
        chosen = self._formats.pop(name, choices[code])
        if chosen not in choices:
            listed = " or ".join(map(str, choices))
            raise UsageError(f"{name} of {self._instruction} on {self._target} is {listed}, not {chosen}.")
        if code and chosen is not choices[code]:
            raise UsageError(f"{name} is {chosen}, but the instruction's field asks for {choices[code]}.")
        return chosen

    def refuse_the_rest(self) -> None:
        for name in self._formats:
            raise UsageError(f"{self._instruction} has no scales, so it takes no {name}.")
        for name, value in self._fields.items():
            if value & ~_HARMLESS.get(name, 0):
                raise UnsupportedError(
                    f"What {name}={self._given[name]} does to {self._instruction} on {self._target} is not "
                    "established, so lanewise does not run it."
                )
