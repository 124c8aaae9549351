"""Casts and quantisation on an NVIDIA GPU, against a copy of as many bytes. Needs PyTorch."""

import time

import torch

import lanewise as lw
from lanewise.host.arrays import as_integers

SIZE, REPLAYS = 8192, 10


def microseconds(work):
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(REPLAYS):
            work()
    samples = []
    for _ in range(3):
        start, stop = torch.cuda.Event(True), torch.cuda.Event(True)
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        samples.append(1e3 * start.elapsed_time(stop) / REPLAYS)
    return min(samples)


def host_microseconds(work, calls=300):
    work()
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(calls):
        work()
    return 1e6 * (time.perf_counter() - began) / calls


def bits(result):
    return as_integers(result.codes if isinstance(result, lw.Quantized) else result).cpu()


def main():
    x = torch.randn(SIZE, SIZE, device="cuda", dtype=torch.bfloat16)
    copy_rate = 2 * x.nbytes / microseconds(x.clone)
    print(f"{torch.cuda.get_device_name()}, {SIZE} × {SIZE} bf16. A copy moves {copy_rate / 1e3:.0f} GB/s.")
    unchanged = lambda values: values  # noqa: E731
    cases = {
        "cast to e4m3fnuz": (unchanged, lambda v: lw.cast(v, "e4m3fnuz", saturate=True)),
        "cast from e4m3fnuz": (lambda v: lw.cast(v, "e4m3fnuz"), lambda v: lw.cast(v, "bf16")),
        "quantize mxfp4": (unchanged, lambda v: lw.quantize(v, "mxfp4")),
        "quantize mxfp8": (unchanged, lambda v: lw.quantize(v, "mxfp8")),
        "quantize nvfp4": (unchanged, lambda v: lw.quantize(v, "nvfp4")),
        "quantize e4m3fnuz by row": (unchanged, lambda v: lw.quantize(v, "e4m3fnuz", block="row")),
        "quantize e4m3fnuz by tensor": (unchanged, lambda v: lw.quantize(v, "e4m3fnuz")),
        "quantize e4m3 by 128 × 128": (unchanged, lambda v: lw.quantize(v, "e4m3", block=(128, 128))),
        "dequantize mxfp4": (lambda v: lw.quantize(v, "mxfp4"), lambda q: q.dequantize("bf16")),
        "dequantize e4m3fnuz": (lambda v: lw.quantize(v, "e4m3fnuz"), lambda q: q.dequantize("bf16")),
    }
    for name, (prepare, work) in cases.items():
        source, small = prepare(x), prepare(x[:128])
        assert torch.equal(bits(work(small)), bits(work(prepare(x[:128].cpu())))), name
        took = microseconds(lambda: work(source))  # noqa: B023
        host = host_microseconds(lambda: work(small))  # noqa: B023
        share = (source.nbytes + work(source).nbytes) / took / copy_rate
        print(
            f"{name:30} {took:6.0f} µs {share:5.2f} of a copy's rate, {host:3.0f} µs on the host", flush=True
        )


if __name__ == "__main__":
    main()
