import math
import re

import ml_dtypes
import numpy as np
import pytest
from support.memory import (
    EXEC,
    active,
    gathered,
    matching,
    named,
    names_first_seen_on,
    registers,
    resource,
    sampled,
    segments,
)

from lanewise.targets import find_target


def signed(value, bits):
    return value - (value >> bits - 1 << bits)


def marked_dwords(old, data):
    pairs = zip(divmod(old, 2**32), divmod(data, 2**32), strict=True)
    high, low = (new - 2**31 if new >= 2**31 else kept for kept, new in pairs)
    return high * 2**32 + low


# Each takes the value in memory, the data, the second data and the size in bits.
INTEGERS = {
    r"swap|wrxchg|storexchg": lambda old, a, b, n: a,
    r"cmpswap|cmpstore": lambda old, a, b, n: a if old == b else old,
    r"cmpst": lambda old, a, b, n: b if old == a else old,
    r"add": lambda old, a, b, n: old + a,
    r"sub": lambda old, a, b, n: old - a,
    r"rsub": lambda old, a, b, n: a - old,
    r"csub|sub_clamp": lambda old, a, b, n: max(old - a, 0),
    r"cond_sub": lambda old, a, b, n: old if a > old else old - a,
    r"smin|min_i": lambda old, a, b, n: min(signed(old, n), signed(a, n)),
    r"smax|max_i": lambda old, a, b, n: max(signed(old, n), signed(a, n)),
    r"umin|min": lambda old, a, b, n: min(old, a),
    r"umax|max": lambda old, a, b, n: max(old, a),
    r"and": lambda old, a, b, n: old & a,
    r"or": lambda old, a, b, n: old | a,
    r"xor": lambda old, a, b, n: old ^ a,
    r"inc": lambda old, a, b, n: old + 1 if old < a else 0,
    r"dec": lambda old, a, b, n: old - 1 if 0 < old <= a else a,
    r"mskor": lambda old, a, b, n: (old | a) - a | b,
    r"wrap": lambda old, a, b, n: old + b if old < a else old - a,
    r"condxchg32": lambda old, a, b, n: marked_dwords(old, a),
}
FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


def float_update(operation, dtype, bits, old, a, b):
    def floats(value):
        return np.array([value], f"u{bits // 8}").view(dtype)

    if operation.startswith("cmp"):
        new, expected = (b, a) if operation == "cmpst" else (a, b)
        return new if floats(old) == floats(expected) else old
    with np.errstate(all="ignore"):
        if operation.endswith("add"):
            result = (floats(old).astype(np.float64) + floats(a).astype(np.float64)).astype(dtype)
        else:
            numbers = [x for x in (floats(old)[0], floats(a)[0]) if not np.isnan(x)] or [np.nan]
            choose = max if operation.startswith("max") else min
            result = np.array([choose(numbers, key=lambda x: (x, math.copysign(1, x)))], dtype)
        result[np.isnan(result)] = np.nan
    return int(result.view(f"u{bits // 8}")[0])


class Atomic:
    def __init__(self, name):
        self.name = name
        stem = re.sub(r"^(\w+_atomic|ds)_|_rtn|_x2", "", name)
        self.bits = 64 if name.endswith(("64", "_x2")) else 32
        self.dwords = self.bits // 32
        self.dtype = FLOATS.get(stem.rpartition("_")[2])
        self.operation = re.sub(r"_(b?f|[bu])\d\d$|(?<=_i)\d\d$", "", stem)
        self.has_second = re.match("cmp|mskor|wrap", stem) is not None

    def __call__(self, old, a, b):
        if self.dtype:
            return float_update(self.operation, self.dtype, self.bits, old, a, b)
        (update,) = (update for pattern, update in INTEGERS.items() if re.fullmatch(pattern, self.operation))
        return update(old, a, b, self.bits) % 2**self.bits

    def values(self, count):
        """Memory, data and second data, with many that are equal or at an edge."""
        rng = np.random.default_rng(count)
        unsigned = f"u{self.bits // 8}"
        if self.dtype:
            tiny, big = ml_dtypes.finfo(self.dtype).smallest_subnormal, ml_dtypes.finfo(self.dtype).max
            edges = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, tiny, big, 1.0], self.dtype)
            shape = 3, count * self.bits // 8 // edges.itemsize
            ordinary = rng.standard_normal(shape).astype(self.dtype)
        else:
            edges, shape = np.array([0, 1, 5, 2**self.bits - 1, 2 ** (self.bits - 1)], unsigned), (3, count)
            ordinary = rng.integers(0, 2**self.bits, shape, dtype=unsigned)
        values = np.where(rng.random(shape) < 0.5, rng.choice(edges, shape), ordinary).view(unsigned)
        values[1, 2::7], values[2, ::3] = values[0, 2::7], values[0, ::3]
        return values.astype(np.uint64)


def vector_snippet(atomic, target, start):
    """The old value ends in v12, and for LDS the new one in v14."""
    name, n, family = atomic.name, atomic.dwords, atomic.name.partition("_")[0]
    dst, data, second = (registers("v", first, n) for first in (12, 4, 4 + n))
    loads = [
        f"v_or_b32 v1, {start}, v0",
        f"global_load_b{32 * n} {data}, v1, s[88:89] offset:512",
        f"global_load_b{32 * n} {second}, v1, s[88:89] offset:1024",
    ]
    returning = {"gfx950": "sc0", "gfx1100": "glc"}.get(target, "th:TH_ATOMIC_RETURN")
    both = registers("v", 4, n * (1 + atomic.has_second))
    if family == "ds":
        operands = [dst] * ("_rtn" in name) + ["v0", data] + [second] * atomic.has_second
        lines = [
            f"global_load_b{32 * n} {dst}, v1, s[88:89]\nds_write_b{32 * n} v0, {dst} offset:8",
            *[f"v_mov_b32 v{12 + k}, 0" for k in range(n) if "_rtn" in name],
            f"{name} {', '.join(operands)} offset:8",
            f"ds_read_b{32 * n} {registers('v', 14, n)}, v0 offset:8",
        ]
    elif family == "buffer":
        lines = [resource(target), f"{name} {both}, v1, s[8:11], m0 offen {returning}"]
        lines += [f"v_mov_b32 v{12 + k}, v{4 + k}" for k in range(n)]
    elif family == "flat":
        add = "v_addc_co_u32" if target == "gfx950" else "v_add_co_ci_u32"
        lines = [f"v_mov_b32 v3, s89\nv_add_co_u32 v2, vcc, s88, v1\n{add} v3, vcc, 0, v3, vcc"]
        lines += [f"{name} {dst}, v[2:3], {both} {returning}"]
    else:
        lines = [f"{name} {dst}, v1, {both}, s[88:89] {returning}"]
    text = "\n".join(loads + lines)
    return text.replace("load_b32", "load_dword").replace("load_b64", "load_dwordx2")


LDS_OPERATIONS = r"add|r?sub|min|max|and|x?or|inc|dec|mskor|wrap|cmpst|cmpstore|\w+xchg(32)?"
LDS = rf"ds_(pk_|cond_)?({LDS_OPERATIONS})_((num|clamp|rtn)_)*\w?\w\d\d"
PATTERNS = {family: rf"{family}_atomic_(?!ordered).*" for family in ("global", "flat", "buffer")} | {
    "ds": LDS
}


@pytest.mark.parametrize("family", PATTERNS)
@pytest.mark.parametrize("target", ["gfx950", "gfx1100", "gfx1201", "gfx1250"])
def test_each_atomic_updates_memory_and_returns_what_was_there(wave, target, family):
    atomics = [Atomic(name) for name in sampled(wave, names_first_seen_on(target, PATTERNS[family]))]
    atomics = atomics or [Atomic("ds_add_rtn_f64")]  # gfx1250 has no new ones in LDS.
    lanes = max(find_target(target).wave_sizes)
    memory = np.zeros((len(atomics), 4, 64), np.uint64)
    memory[:, :3] = [atomic.values(64) for atomic in atomics]
    snippets = [vector_snippet(atomic, target, 2048 * number) for number, atomic in enumerate(atomics)]
    results = wave.run_each(
        [snippet.replace("vcc", "vcc_lo" if lanes == 32 else "vcc") for snippet in snippets],
        target=target,
        wave_size=lanes,
        v0=8 * np.arange(lanes),
        exec=EXEC,
        memory=memory,
        directives=segments(1024),
    )
    on = active(EXEC, lanes)
    for number, (atomic, after) in enumerate(zip(atomics, results, strict=True)):
        old = memory[number, 0, :lanes]
        new = np.array([atomic(*values) for values in memory[number, :3, :lanes].T.tolist()], np.uint64)
        read = after.pair if atomic.bits == 64 else after.__getattr__
        np.testing.assert_array_equal(read("v12")[on], old[on], atomic.name)
        if family == "ds":
            np.testing.assert_array_equal(read("v14")[on], new[on], atomic.name)
        else:
            np.testing.assert_array_equal(
                after.memory[number, 0, :lanes], np.where(on, new, old), atomic.name
            )


def test_scalar_atomics_act_once_whatever_exec_is(wave):
    atomics, waves = (
        [Atomic(name) for name in sampled(wave, matching("gfx942", r"s_(buffer_)?atomic_.*"), 17)],
        16,
    )
    memory = np.array([atomic.values(waves) for atomic in atomics])
    snippets = []
    for number, atomic in enumerate(atomics):
        n, start = atomic.dwords, number * memory[0].nbytes
        load = "s_load_dword" + "x2" * (n == 2)
        base = "s[8:11]" if "buffer" in atomic.name else "s[88:89]"
        snippets.append(
            f"{resource('gfx942')}{load} {registers('s', 4, n)}, s[88:89], s0 offset:{start + 8 * waves}\n"
            f"{load} {registers('s', 4 + n, n)}, s[88:89], s0 offset:{start + 16 * waves}\n"
            f"{atomic.name} {registers('s', 4, n * (1 + atomic.has_second))}, {base}, s0 offset:{start} glc"
        )
    results = wave.run_each(snippets, s0=8 * np.arange(waves), exec=[0, 6] * (waves // 2), memory=memory)
    for number, (atomic, after) in enumerate(zip(atomics, results, strict=True)):
        np.testing.assert_array_equal(after.pair("s4") if atomic.bits == 64 else after.s4, memory[number, 0])
        new = np.array([atomic(*values) for values in memory[number].T.tolist()], np.uint64)
        np.testing.assert_array_equal(after.memory[number, 0], new, atomic.name)


def test_no_update_is_lost_when_all_lanes_of_many_waves_meet(wave):
    after = wave.run(
        "global_atomic_add v2, v0, v1, s[88:89] sc0\nglobal_atomic_add_f32 v0, v3, s[88:89] offset:4",
        v0=np.zeros((40, 64), np.uint32),
        v1=1,
        v3=0.5,
        memory=np.zeros(2, np.uint32),
    )
    assert sorted(after.v2.ravel()) == list(range(2560))
    assert after.memory[1:].view(np.float32) == 1280.0


def test_a_flat_atomic_reaches_lds(wave):
    after = wave.run(
        "s_mov_b64 s[2:3], src_shared_base\nv_mov_b32 v1, s3\nds_write_b32 v0, v2 offset:4\n"
        "flat_atomic_add v3, v[0:1], v2 offset:4 sc0\nds_read_b32 v4, v0 offset:4",
        v0=8,
        v2=3,
        directives=segments(16),
    )
    assert sorted(after.v3) == list(range(3, 195, 3))
    assert set(after.v4) == {195}


def test_only_lds_flushes_subnormals_when_mode_says_so(wave):
    after = wave.run(
        "ds_write_b32 v0, v1\nds_add_f32 v0, v1\nds_read_b32 v2, v0\nglobal_atomic_add_f32 v0, v1, s[88:89]",
        v0=4 * np.arange(64),
        v1=3,
        memory=np.full(64, 2, np.uint32),
        directives=segments(256) | {"float_denorm_mode_32": 0},
    )
    assert (set(after.v2), set(after.memory)) == ({0}, {5})


@pytest.mark.parametrize(
    "target, name, result", [("gfx942", "max", 0x7FC0_0000), ("gfx1201", "max_num", 0x3F80_0000)]
)
def test_a_signalling_nan_wins_only_before_rdna4(wave, target, name, result):
    snippet = f"ds_write_b32 v0, v1\nds_{name}_f32 v0, v2\nds_read_b32 v3, v0"
    after = wave.run(snippet, target=target, v0=0, v1=1.0, v2=0x7F80_0001, exec=1, directives=segments(4))
    assert after.v3[0] == result


def test_append_and_consume_move_a_counter_by_the_active_lanes(wave):
    after = wave.run(
        "ds_write_b32 v0, v1\nds_append v4 offset:4\nds_append v5 offset:4\n"
        "ds_consume v6 offset:4\nds_read_b32 v7, v0",
        v0=12,
        v1=100,
        m0=8,
        exec=EXEC,
        directives=segments(16),
        **named("v", 4, [0] * 4),
    )
    count = EXEC.bit_count()
    expected = np.outer(active(EXEC, 64), [100, 100 + count, 100 + 2 * count, 100 + count])
    np.testing.assert_array_equal(gathered(after, "v", 4, 4), expected)
