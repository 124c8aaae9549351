"""Random Python functions of two small integers, which plain Python and a kernel must agree on."""

import random

INTEGERS = ("a", "b", "c")
HELPERS = """
def pair(p, q):
    if p > q:
        return q, p
    for j in range(q % 3):
        if p == j:
            return j, -q
    return p, q
"""


class Program:
    """Integers stay small, and floats are multiples of a quarter, so that nothing overflows or rounds."""

    def __init__(self, seed):
        self.random, self.loops, self.callable = random.Random(seed), 0, ["pair"]

    def pick(self, *makers):
        chosen = self.random.choice(makers)
        return chosen() if callable(chosen) else chosen

    def integer(self, depth=2):
        if depth == 0:
            return self.pick(*INTEGERS, "x", "y", "t[0]", "t[1]", lambda: f"({self.random.randint(-5, 5)})")
        p, q = self.integer(depth - 1), self.integer(self.random.randrange(depth))
        return self.pick(
            p,
            lambda: f"({p} {self.pick('+', '-', '&', '|', '^', 'and', 'or')} {q})",
            lambda: f"({p} % 50 * {self.integer(0)})",
            lambda: f"({p} {self.pick('//', '%')} {self.pick('3', '4', '-3', '-4', f'({q} or 2)')})",
            lambda: f"({p} {self.pick('<<', '>>')} {q} % 4)",
            lambda: f"({p} if {self.test(depth - 1)} else {q})",
            lambda: f"{self.pick('min', 'max')}({p}, {q})",
            lambda: f"{self.pick('abs', '-', '~')}({p})",
            lambda: f"({p} + {self.pick('', '-')}({self.test(depth - 1)}))",
            lambda: f"{self.pick(*self.callable)}({p} % 100, {q} % 100)[{self.pick('0', '1')}]",
        )

    def test(self, depth=1):
        def relation():
            return f"{self.pick('<', '<=', '==', '!=', '>')} {self.integer(0)}"

        plain = f"{self.integer(depth)} {relation()}"
        if depth == 0:
            return plain
        return self.pick(
            plain,
            lambda: f"{plain} {relation()}",
            lambda: f"({plain} {self.pick('and', 'or')} {self.test(depth - 1)})",
            lambda: f"(not {self.integer(0)})",
            lambda: f"{self.integer(0)} {self.pick('in', 'not in')} (1, -2, {self.integer(0)})",
            lambda: f"{self.pick('any', 'all')}([{plain}, flag])",
            lambda: f"f {self.pick('<', '>=')} {self.random.randint(-8, 8) / 4}",
            "flag",
        )

    def assignment(self):
        first, second = self.random.sample(INTEGERS, 2)
        return self.pick(
            lambda: f"{first} = {self.integer()} % 201 - 100",
            lambda: f"{first} {self.pick('+=', '-=', '^=')} {self.integer(1)} % 7",
            lambda: f"{first} = {self.random.randint(-3, 3)}",
            f"{first}, {second} = {second}, {first}",
            lambda: f"t = {self.pick(*self.callable)}({first}, {self.integer(0)})",
            f"t, {first} = (t[1], {first}), t[0]",
            lambda: f"flag = {self.test()}",
            lambda: (
                f"f = {self.pick('-f', 'f + 0.25', 'min(f, 1.5)', '0.5', f'f - ({self.test(0)}) * 0.75')}"
            ),
        )

    def loop(self, depth):
        self.loops += 1
        i, bound = f"i{self.loops}", f"{self.integer(0)} % 5"
        head = self.pick(
            [f"for {i} in range({bound}):"],
            [f"for {i} in range({bound}, -2, {self.pick('-1', '-2', '-1 - y % 3')}):"],
            [f"for {i} in (1, {self.integer(0)} % 9):"],
            [f"{i} = 0", f"while {i} < {self.pick('2', bound)}:", f"    {i} += 1"],
            [f"{i} = 0", f"while ({i} := {i} + 1) < {bound}:"],
            [f"{i} = 0", "while True:", f"    {i} += 1", f"    if {i} > {bound}:", "        break"],
        )
        return [*head, f"    {self.pick(*INTEGERS)} += {i}", *self.block(depth, in_loop=True)]

    def statement(self, depth, in_loop):
        kind = self.random.random()
        if depth == 0 or kind < 0.3:
            return [self.assignment()]
        if kind < 0.5:
            jump = self.pick(*["break", "continue"] * 2 * in_loop, f"return {self.integer(0)}, a")
            return [f"if {self.test()}:", f"    {self.assignment()}", f"    {jump}"]
        is_branch = kind < 0.75
        lines = [f"if {self.test()}:", *self.block(depth - 1, in_loop)] if is_branch else self.loop(depth - 1)
        return lines + ["else:", *self.block(depth - 1, in_loop)] * (self.random.random() < 0.4)

    def block(self, depth, in_loop=False):
        count = self.random.randint(1, 3)
        return [f"    {line}" for _ in range(count) for line in self.statement(depth, in_loop)]

    def function(self, name):
        """It holds a closure, which has variables of its own and reads `y` from around it."""
        start = "    a, b, c, t, f, flag = x, 1, {}, (2, y), 0.25, False"
        inner = ["def inner(x, z):", start.format("z"), *self.block(1), "    return b % 100, c % 100"]
        self.callable.append("inner")
        body = [*(f"    {line}" for line in inner), start.format("y"), *self.block(3), *self.block(2)]
        result = "    return a + 3 * b + 7 * c + flag, t[0] - 5 * t[1] + (f > 0) + 2 * (f > 1)"
        return "\n".join([f"def {name}(x, y):", *body, result])


def source(seeds):
    """A module with a function `f<seed>` for each."""
    return "\n\n".join([HELPERS, *(Program(seed).function(f"f{seed}") for seed in seeds)])
