"""`lw.matmul` against PyTorch on an NVIDIA GPU. Run: python benchmarks/gemm_gpu.py"""

import functools
import statistics
import time
from typing import NamedTuple

import torch

import lanewise as lw

ROUNDS, CHECKED_ROWS = 7, 512
# Enough that the L2 cache never holds the next product's operands.
ROTATED_BYTES = 210e6
normal, uniform = (functools.partial(draw, device="cuda") for draw in (torch.randn, torch.rand))


class Case(NamedTuple):
    shape: tuple[int, int, int]
    a: str
    b: str
    peer: str
    reach: float
    block: str = "tensor"
    gelu: bool = False

    def __str__(self):
        formats = self.a if self.a == self.b else f"{self.a} × {self.b}"
        extra = ", row scales" * (self.block == "row") + ", bias and GELU" * self.gelu
        return f"{formats}{extra}, {'×'.join(map(str, self.shape))}"


MEDIUM, LARGE, FEW_ROWS = (4096,) * 3, (8192,) * 3, (16, 8192, 8192)
CASES = [
    *(
        Case(shape, "e4m3fnuz", "e4m3fnuz", "e4m3", 0.8, block)
        for block in ("tensor", "row")
        for shape in (MEDIUM, LARGE, FEW_ROWS)
    ),
    Case(FEW_ROWS, "bf16", "mxfp4", "bf16", 2.2),
    Case(LARGE, "mxfp4", "mxfp4", "bf16", 1.4),
    Case(LARGE, "mxfp8", "mxfp8", "bf16", 0.95),
    *(Case(shape, "bf16", "bf16", "bf16", 0.9, gelu=True) for shape in (MEDIUM, LARGE)),
    *(Case(shape, "e4m3", "e4m3", "e4m3", 0.85) for shape in (MEDIUM, LARGE)),
]


def stored(values, name, block):
    if name == "bf16":
        return values.bfloat16()
    return lw.quantize(values, name, **({} if name.startswith("mx") else {"block": block}))


def exact(operand):
    values = operand.dequantize() if isinstance(operand, lw.Quantized) else operand
    return values[:CHECKED_ROWS].double()


def error(result, a, b, bias=None):
    """The norm of the error over the norm of a float64 product of the same stored values."""
    wanted = exact(a) @ exact(b).T
    if bias is not None:
        wanted = torch.nn.functional.gelu(wanted + bias[:CHECKED_ROWS], approximate="tanh")
    assert result.isfinite().all()
    return float((result[:CHECKED_ROWS, :CHECKED_ROWS] - wanted).norm() / wanted.norm())


def ours(a, b, bias, out_dtype="bf16"):
    return lw.matmul(a, b.T, bias=bias, activation=None if bias is None else "gelu", out_dtype=out_dtype)


def theirs(a, b, bias):
    if isinstance(a, lw.Quantized):
        scales = (
            (a.scales, b.scales) if a.scales.numel() == 1 else (a.scales.view(-1, 1), b.scales.view(1, -1))
        )
        return torch._scaled_mm(a.codes, b.codes.T, *scales, out_dtype=torch.bfloat16, use_fast_accum=False)
    return a @ b.T if bias is None else torch._addmm_activation(bias, a, b.T, use_gelu=True)


def captured(multiply, pairs, bias):
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    graph.capture_begin()
    for a, b in pairs:
        multiply(a, b, bias)
    graph.capture_end()
    return graph


def median_microseconds(graphs, calls):
    """The graphs take turns, so that heat and power slow them alike."""
    times = [[] for _ in graphs]
    for _ in range(ROUNDS):
        for graph, found in zip(graphs, times, strict=True):
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            time.sleep(0.005)
            graph.replay()
            start.record()
            graph.replay()
            stop.record()
            stop.synchronize()
            found.append(start.elapsed_time(stop) * 1e3 / calls)
    return map(statistics.median, times)


def measure(case):
    m, n, k = case.shape
    bias = normal(n).bfloat16() if case.gelu else None
    own, peer, size = [], [], 0
    while size < ROTATED_BYTES or len(own) < (16 if m < n else 2):
        a, b = normal(m, k), normal(n, k)
        own.append((stored(a, case.a, case.block), stored(b, case.b, case.block)))
        peer.append((stored(a, case.peer, case.block), stored(b, case.peer, case.block)))
        size += sum(operand.nbytes for operand in own[-1])
    errors = [
        error(ours(*own[0], bias, "f32"), *own[0], bias),
        error(ours(*own[0], bias), *own[0], bias),
        error(theirs(*peer[0], bias), *peer[0], bias),
    ]
    graphs = captured(ours, own, bias), captured(theirs, peer, bias)
    our_time, their_time = median_microseconds(graphs, len(own))
    ratio = their_time / our_time
    print(
        f"{case!s:44} {case.peer:5} {our_time:7.1f} {their_time:7.1f} {ratio:5.2f} {case.reach:5.2f}",
        *(f"{each:8.1e}" for each in errors),
        "short" * (ratio < case.reach),
    )


def precisions():
    print("\ne4m3 with K = 8192: the error of an f32 result, and µs at 8192³")
    m, _, k = LARGE
    sets = [[stored(draw(m, k), "e4m3", "tensor") for _ in "ab"] for draw in (normal, uniform)]
    for precision in ("fast", "promoted", "strict"):

        def multiply(a, b, _=None, out_dtype="bf16", precision=precision):
            return lw.matmul(a, b.T, precision=precision, out_dtype=out_dtype)

        centred, positive = (error(multiply(*pair, out_dtype="f32"), *pair) for pair in sets)
        multiply(*sets[0])
        (took,) = median_microseconds([captured(multiply, sets[:1] * 2, None)], 2)
        print(f"{precision:9} normal {centred:.1e}   uniform {positive:.1e} {took:8.1f}")


def host_cost():
    a, calls, costs = normal(16, 256).bfloat16(), 2000, []
    for multiply in (ours, theirs):
        multiply(a, a, None)
        start = time.perf_counter()
        for _ in range(calls):
            multiply(a, a, None)
        costs.append((time.perf_counter() - start) / calls * 1e6)
    print("\nThe host's µs for a small call: {:.1f}, and PyTorch's {:.1f}".format(*costs))


def main():
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'':44} peer       µs  peer's ratio reach  f32 err bf16 err   peer's")
    with torch.cuda.stream(torch.cuda.Stream()):
        for case in CASES:
            measure(case)
        precisions()
        host_cost()


if __name__ == "__main__":
    main()
