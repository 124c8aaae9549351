"""Seeded random GEMM problems, which reach every field of a `Problem`."""

import random
from dataclasses import replace

from support.gemm_problems import FP8, PACKED, Matrix, case, operand

from lanewise.formats.schemes import SCHEMES


def random_case(seed, extremes=True):
    """Without `extremes`, scaled values stay within f32's range, as a GPU needs."""
    rng = random.Random(seed)

    def chance(probability):
        return rng.random() < probability

    def size(*usual):
        return 0 if chance(0.02) else rng.choice([*usual, rng.randint(1, 40), rng.randint(1, 200)])

    def placing():
        order = rng.choice(["column"] * 6 + ["row"] * 4 + ["none"])
        return {"order": order, "pad": rng.choice([0, 0, 0, 1, 3, 16])}

    def plain(name, narrowed=None):
        scales = rng.choice([None] * 4 + [("f32", 1, None), ("f32", None, None)])
        if name in FP8 and chance(0.3):
            scales = rng.choice([("f32", 1, 128), ("f32", 128, 128)])
        return formed(name, scales=scales, narrowed=narrowed, matrix_scale=chance(0.3))

    def blocked():
        name = rng.choice([*SCHEMES, "mxfp4", "mxfp8", *FP8[2:], "e2m1"])
        scales = rng.choice([("ue5m3", 1, 16), ("e4m3", 1, 32), ("e8m0", 1, 16)]) if name == "e2m1" else None
        return formed(name, scales=scales or ("e8m0", 1, 32), matrix_scale=chance(0.1))

    def weight():
        if chance(0.5):
            return blocked() if chance(0.6) else plain(rng.choice(FP8))
        block = rng.choice([(1, None), (1, 32), (1, 128), (1, 64), (128, 128), (3, 5), (16, 1), (None, 24)])
        name = rng.choice(["i8", "i4", "i4", *FP8, *PACKED])
        return formed(name, scales=(rng.choice(["f32", "f32", "f16", "bf16", "e8m0"]), *block))

    def formed(name, **options):
        form = operand(name, shared=chance(0.15), **placing(), **options)
        tiled = form.elements.format in ("f16", "bf16", "e4m3", "e4m3fnuz", "e2m1") and chance(0.15)
        swizzled = form.scales == ("e8m0", 1, 32) and chance(0.25)
        return replace(form, tiled=tiled, scale_order="swizzled" if swizzled else placing()["order"])

    kinds = ["f64", "f32", "narrowed", "i8", *["half", "fp8", "blocked", "weight"] * 2, "weight"]
    kind, half = kinds[seed % len(kinds)], rng.choice(["f16", "bf16"])
    outputs, biases = ["f32", "f32", "f16", "bf16"], ["f32", "f16", "bf16"]
    if kind == "f64":
        a, b, outputs, biases = formed("f64"), formed("f64"), ["f64"], ["f64"]
    elif kind == "i8":
        a, b = (formed("i8", scales=rng.choice([None, None, ("f32", 1, None)])) for _ in "ab")
        outputs, biases = ["i32", "i32", "i8", "f32", "bf16"], ["i32", "f32"]
    elif kind == "narrowed":
        stored, *narrowed = rng.choice(
            [("f32", "xf32", "xf32")] * 2 + [("f32", half, half), (half, *rng.choices(FP8, k=2))]
        )
        a, b = (plain(stored, to) for to in narrowed)
    elif kind in ("f32", "half"):
        a, b = (plain(half if kind == "half" else "f32") for _ in "ab")
    elif kind == "fp8":
        a, b, outputs = plain(rng.choice(FP8)), plain(rng.choice(FP8)), [*outputs, *FP8]
    elif kind == "blocked":
        a, b = blocked(), blocked()
    else:
        a, b = rng.sample([formed(rng.choice([half, half, "f32"])), weight()], 2)

    d = Matrix(rng.choice(outputs), **placing())
    options = {
        "batch": 0 if chance(0.01) else rng.choice([1, 1, 1, 2, 3]),
        "indirect": chance(0.1),
        "precision": rng.choice(["promoted", "promoted", "fast", "strict"]),
        "alpha": 0.0 if chance(0.04) else rng.choice([1.0, 1.0, 2.0, -3.0 if kind == "i8" else -0.3]),
        "alpha_memory": rng.choice([None] * 6 + ["all", "row", "column"]),
        "amax": chance(0.25),
        "d_scale": chance(0.25),
        "misaligned": chance(0.25),
        "data": rng.choice(["normal"] * 3 + ["integers"] * 3 + ["special", "special", "codes"]),
    }
    if kind == "blocked" and chance(0.15) and extremes:
        options["data"] = "extreme"
    if chance(0.5):
        other = Matrix(rng.choice(outputs), shared=chance(0.2), **placing())
        options |= {"c": rng.choice(["d", other]), "beta": rng.choice([0.0, 1.0, 1.0, -2.0])}
        options |= {"beta_memory": chance(0.25), "c_scale": chance(0.25)}
    in_memory = [name for name in ("alpha", "beta") if options.get(name + "_memory") in ("all", True)]
    if in_memory and chance(0.3):
        options["zero"] = rng.choice(in_memory)
    if chance(0.5):
        options |= {"bias": rng.choice(biases), "bias_along": rng.choice(["row", "column"])}
        options |= {"bias_per_batch": chance(0.4), "bias_gradient": rng.choice([None] * 4 + ["a", "b", "d"])}
    if chance(0.6):
        options["activation"] = rng.choice(["relu", "gelu", "relu", "gelu", "sigmoid", "swish", "clamp"])
        options["gradient"] = options["activation"] in ("relu", "gelu") and chance(0.35)
    if options.get("gradient") or chance(0.2):
        options["aux"] = Matrix(rng.choice(outputs), **placing())
        options["aux_scale"] = not options.get("gradient") and chance(0.4)
    m, n, k = size(1, 4, 16, 128), size(1, 8, 64, 130), size(32, 128, 256, 288, rng.randint(200, 1100))
    return case(m, n, k, a, b, d, seed=seed, **options)
