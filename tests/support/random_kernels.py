"""Random C functions with no undefined behaviour, whose results IEEE 754 and C fix to the bit."""

import random

INPUTS, OUTPUTS = 8, 12
"""64-bit words for each thread. `differential.h` has the types and helpers that the functions use."""

_INTEGERS = ["u8", "i8", "u16", "i16", "u32", "i32", "u32", "i32", "u64", "i64"]
_FLOATS = ["f32", "f32", "f64", "f16"]
_COMPARISONS = ["<", "<=", "==", "!=", ">", ">="]
_INTEGER_CALLS = ["plus", "minus", "times", "quotient", "modulo", "shift_left", "shift_right", "rotate"]
_INTEGER_CALLS += ["smaller", "larger", "high_product", "saturating_plus", "saturating_minus", "distance"]
_INTEGER_UNARY = ["ones", "leading_zeros", "trailing_zeros", "reversed", "magnitude"]
_FLOAT_UNARY = [
    "root",
    "magnitude",
    "rounded_down",
    "rounded_up",
    "truncated",
    "rounded_even",
    "rounded_away",
]


def function(name, seed):
    """`void name(const u64* in, u64* out)`."""
    return _Writer(random.Random(seed)).function(name)


class _Writer:
    def __init__(self, chance):
        self._chance = chance
        self._variables = {f"x{n}": chance.choice(_INTEGERS + _FLOATS) for n in range(OUTPUTS)}
        self._loops = 0

    def function(self, name):
        lines = [
            f"{kind} {x} = input<{kind}>(in[{n % INPUTS}]);"
            for n, (x, kind) in enumerate(self._variables.items())
        ]
        lines += [f"u32 table[8] = {{{', '.join(self._value('u32', 0) for _ in range(8))}}};"]
        lines += self._statements(14, depth=2)
        lines += [f"out[{n}] = bits({x});" for n, x in enumerate(self._variables)]
        return f"FUNCTION({name}) {{\n" + "\n".join(lines) + "\n}\n"

    def _statements(self, count, depth):
        return [self._statement(depth) for _ in range(count)]

    def _statement(self, depth):
        kind = self._chance.random()
        if depth and kind < 0.15:
            return f"if ({self._condition(2)}) {self._block(depth)} else {self._block(depth)}"
        if depth and kind < 0.25:
            self._loops += 1
            i = f"i{self._loops}"
            leave = f"if ({self._condition(1)}) {self._chance.choice(['break', 'continue'])};"
            head = f"for (u32 {i} = {self._value('u32', 1)} % 7; {i}; --{i})"
            return f"{head} {{ {self._block(depth)} {leave} {self._statement(0)} }}"
        if kind > 0.95:
            return f"table[{self._value('u32', 1)} % 8] = {self._value('u32', 2)};"
        x = self._chance.choice(list(self._variables))
        return f"{x} = {self._value(self._variables[x], 3)};"

    def _block(self, depth):
        return "{\n" + "\n".join(self._statements(self._chance.randint(1, 3), depth - 1)) + "\n}"

    def _condition(self, depth):
        if depth > 1 and self._chance.random() < 0.3:
            joint = self._chance.choice(["&&", "||", "^"])
            return f"({self._condition(depth - 1)} {joint} !{self._condition(depth - 1)})"
        kind = self._chance.choice(_INTEGERS + _FLOATS)
        relation = self._chance.choice(_COMPARISONS)
        return f"({self._value(kind, depth - 1)} {relation} {self._value(kind, depth - 1)})"

    def _value(self, kind, depth):
        pick = self._chance.choice
        if depth <= 0:
            return self._leaf(kind)

        def inner():
            return self._value(kind, depth - pick([1, 1, 2]))

        forms = [
            lambda: f"({self._condition(depth - 1)} ? {inner()} : {inner()})",
            lambda: f"convert<{kind}>({self._value(pick(_INTEGERS + _FLOATS), depth - 1)})",
        ]
        if kind in _FLOATS:
            forms += [lambda: f"{kind}({inner()} {pick('+-*/')} {inner()})"] * 4
            forms += [
                lambda: f"{pick(_FLOAT_UNARY)}({inner()})",
                lambda: f"{pick(['smaller', 'larger', 'with_sign'])}({inner()}, {inner()})",
                lambda: f"fused({inner()}, {inner()}, {inner()})",
                lambda: f"{kind}(-{inner()})",
            ]
        else:
            forms += [lambda: f"{pick(_INTEGER_CALLS)}({inner()}, {inner()})"] * 5
            forms += [lambda: f"{kind}({inner()} {pick('&|^')} {pick(['', '~'])}{inner()})"] * 2
            forms += [lambda: f"{pick(_INTEGER_UNARY)}({inner()})", lambda: f"{kind}(table[{inner()} & 7])"]
        return pick(forms)()

    def _leaf(self, kind):
        chance = self._chance
        roll = chance.random()
        if roll < 0.2 and kind in _FLOATS:
            return (
                f"{kind}({chance.choice([0.5, 1.0, -2.0, 4.0, 0.15915494309189532, chance.uniform(-9, 9)])})"
            )
        if roll < 0.2:
            arbitrary = chance.getrandbits(chance.randint(1, 64))
            return f"{kind}({chance.choice([1, 8, 16, 24, 255, 0xFFFF, 0xFF_FFFF, arbitrary])}ull)"
        if roll < 0.3:
            return f"input<{kind}>(UNIFORM({chance.randrange(INPUTS)}))"
        alike = [x for x, other in self._variables.items() if other == kind]
        return (
            chance.choice(alike)
            if alike and roll < 0.8
            else f"convert<{kind}>({chance.choice(list(self._variables))})"
        )
