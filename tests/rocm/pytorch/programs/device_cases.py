"""Run by pytest under `lanewise run --devices 2`. What is expected is what a GPU build of PyTorch does."""

import copy
import ctypes
import io
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import lanewise as lw
from lanewise.errors import IllegalAddressError, UnsupportedError
from lanewise.rocm import hip

HERE = Path(__file__).parent
FIRST, SECOND, HOST = torch.device("cuda:0"), torch.device("cuda:1"), torch.device("cpu")


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    library = tmp_path_factory.mktemp("build") / "scale.so"
    subprocess.run(["hipcc", "-shared", "-fPIC", "-O2", HERE / "scale.hip", "-o", library], check=True)
    launch = ctypes.CDLL(library).launch_scale
    launch.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_float, ctypes.c_int, ctypes.c_void_p)

    def scale(source, factor, count=None):
        assert source.is_cuda
        source, result = source.contiguous(), torch.empty(source.shape, device=source.device)
        count = count or source.numel()
        launch(source.data_ptr(), result.data_ptr(), factor, count, torch.cuda.current_stream())
        return result

    return scale


@pytest.fixture
def x():
    return torch.arange(6.0, device="cuda").reshape(2, 3)


def where_hip_finds(tensor):
    found = hip.hipPointerGetAttributes(tensor.data_ptr())
    return torch.device("cuda", found.device) if found.type == hip.hipMemoryTypeDevice else HOST


ON_DEVICE = """
    torch.ones(2, device="cuda"); torch.ones(2, device=0); torch.tensor([1, 2], device=FIRST)
    torch.as_tensor(np.ones(2), device="cuda"); torch.as_tensor(torch.ones(2), device="cuda"); torch.tensor(x)
    torch.ones(2).cuda(); torch.ones(2).cuda(0, True); torch.ones(2).to("cuda"); torch.ones(2).to(0)
    torch.ones(2).to("cuda", torch.half); torch.ones(2).to(device="cuda"); torch.ones(2).to(x)
    torch.ones(2).type_as(x); torch.ones(2).type(torch.cuda.HalfTensor); x.type(torch.half); x.half()
    x.to(torch.float8_e4m3fnuz); x + 1; 2 - x; x * torch.tensor(2.0); x @ x.T; x.sum(); x > 2; x[1]; x.mT
    x.data; x[torch.tensor([1, 0])]; x[x > 1]; x.view(torch.int32); x.detach(); x.clone(); x.max(1).indices
    next(iter(x)); x.split(1)[1]; torch.cat([x, x]); torch.zeros_like(x); torch.randn_like(x); x.new_ones(3)
    x.new([1, 2]); torch.empty_like(torch.ones(2), device="cuda"); nn.functional.softmax(x, 1)
    nn.Parameter(x); copy.deepcopy(x); pickle.loads(pickle.dumps(x)); torch.add(x, x, out=x.new_empty(0))
    x.clone().resize_(5000); x.share_memory_(); torch.ops.aten.add(x, x); torch.vmap(torch.sin)(x)
    torch.einsum("ij,kj", x, x); x.new_tensor(torch.ones(2)); nn.Linear(2, 2).cuda().weight
    nn.Linear(2, 2).to(0).bias; nn.Linear(2, 2).to(x).bias; nn.BatchNorm1d(3, device="cuda")(x)
    torch.randn(2, generator=torch.Generator("cuda"), device="cuda")
    torch.cat([torch.tensor([]), x])
"""
ON_HOST = """
    x.cpu(); x.to("cpu"); x.to(device=HOST); x.to("cpu", torch.half); x.to(torch.ones(2)); x.cpu() + 1
    x.type(torch.FloatTensor); torch.zeros_like(x, device="cpu"); torch.empty(2, 3).copy_(x); torch.ones(2)
    torch.ones(6).view_as(x); torch.tensor([x[0, 0], x[0, 1]]); torch.zeros(x.argmax()); x.cpu().pin_memory()
    torch.as_tensor(x, device="cpu"); nn.Linear(2, 2).cuda().cpu().weight
"""


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize(
    "expression, device",
    [
        (expression.strip(), device)
        for text, device in ((ON_DEVICE, FIRST), (ON_HOST, HOST))
        for expression in re.split("[;\n]", text.strip())
    ],
    ids=str,
)
def test_a_result_is_where_a_gpu_would_put_it(x, expression, device):
    result = eval(expression, globals() | {"pickle": pickle, "x": x})
    assert (result.device, where_hip_finds(result)) == (device, device)
    assert (result.is_cuda, result.is_cpu) == (device == FIRST, device == HOST)
    assert x.device == FIRST and x.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_moving_copies_and_staying_does_not(x):
    array = np.ones(3, "f4")
    host = torch.from_numpy(array)
    for moved in host.cuda(), host.to("cuda"), torch.as_tensor(array, device="cuda"):
        assert moved.add_(1).tolist() == [2, 2, 2]
    x.cpu().zero_()
    assert (array.sum(), host.device, x.sum().item()) == (3, HOST, 15)
    assert x.cuda() is x and x.to("cuda") is x and host.cpu() is host
    assert x.T.cpu().stride() == x.T.cuda(1).stride() == (1, 3)


def test_views_share_memory_and_growing_keeps_values(x):
    row = x[1]
    row += 10
    assert row.data_ptr() == x.data_ptr() + 12
    assert x.resize_(1000)[:6].tolist() == [0, 1, 2, 13, 14, 15] and row.tolist() == [13, 14, 15]


def test_a_tensor_describes_itself(x):
    assert repr(x[0]) == f"{x[0]}" == "tensor([0., 1., 2.], device='cuda:0')"
    assert (type(x), x.type(), x.get_device(), f"{x.sum():.1f}") == (
        torch.Tensor,
        "torch.cuda.FloatTensor",
        0,
        "15.0",
    )
    assert torch.empty(0, device="cuda").is_cuda and x.to("meta").is_meta


def test_mistakes_that_a_gpu_would_refuse(x):
    for other in torch.ones(3), torch.ones(3, device=SECOND):
        with pytest.raises(RuntimeError, match="same device"):
            x + other
    for convert in np.asarray, torch.Tensor.numpy:
        with pytest.raises(TypeError, match=r"Tensor\.cpu"):
            convert(x)
    with pytest.raises(RuntimeError, match="invalid device ordinal 2"):
        x.cuda(2)
    assert x.numpy(force=True).sum() == 15


def test_the_default_device():
    with torch.device("cuda"):
        assert (torch.ones(2).device, torch.ones(2, device="cpu").device) == (FIRST, HOST)
        assert nn.Linear(2, 2)(torch.ones(2)).device == FIRST
    torch.set_default_device("cuda:1")
    try:
        assert torch.ones(2).device == torch.get_default_device() == SECOND
    finally:
        torch.set_default_device(None)
    assert torch.ones(2).device == HOST


def test_the_current_device_is_hips():
    with torch.cuda.device(1):
        tensor = torch.ones(2).cuda()
        assert hip.hipGetDevice() == torch.cuda.current_device() == 1
    assert tensor.device == (tensor + 1).device == where_hip_finds(tensor) == SECOND
    assert torch.cuda.current_device() == 0


def test_other_threads_see_the_device(x):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(lambda: (x + torch.ones(3, device="cuda")).device).result() == FIRST


def test_properties():
    found = torch.cuda.get_device_properties(0)
    assert (found.gcnArchName, found.warp_size, found.multi_processor_count) == ("gfx942", 64, 304)
    assert (torch.cuda.is_available(), torch.cuda.device_count()) == (True, 2)
    assert torch.cuda.get_device_capability() == (9, 4) and "MI300X" in torch.cuda.get_device_name("cuda:1")
    assert torch.version.hip.startswith("7.") and torch.version.cuda is None


def test_memory_is_counted_and_freed():
    torch.cuda.reset_peak_memory_stats()
    before, (free, _) = torch.cuda.memory_allocated(), torch.cuda.mem_get_info()
    view = torch.empty(1 << 20, device="cuda")[5:]
    assert torch.cuda.memory_allocated() == before + (4 << 20)
    assert torch.cuda.mem_get_info()[0] <= free - (4 << 20)
    del view
    assert (torch.cuda.memory_allocated(), torch.cuda.mem_get_info()[0]) == (before, free)
    assert torch.cuda.max_memory_allocated() == before + (4 << 20)


def test_pinned_memory_is_hips():
    for tensor in torch.ones(3, pin_memory=True), torch.ones(3).pin_memory():
        assert tensor.is_pinned() and tensor.tolist() == [1, 1, 1]
        assert hip.hipPointerGetAttributes(tensor.data_ptr()).type == hip.hipMemoryTypeHost
    assert not torch.ones(3).is_pinned()


def test_seeds_repeat():
    def draw(seed):
        torch.cuda.manual_seed_all(seed)
        generator = torch.Generator(device="cuda").manual_seed(seed)
        assert generator.device == FIRST
        return [torch.rand(3, device="cuda", generator=chosen).tolist() for chosen in (None, generator)]

    assert draw(1) == draw(1) != draw(2)
    assert isinstance(torch.default_generator, torch.Generator)


@pytest.mark.parametrize(
    "location, device", [(None, FIRST), ("cpu", HOST), ("cuda:1", SECOND), (SECOND, SECOND)]
)
def test_saving_and_loading(x, location, device):
    torch.save([x, x[1]], file := io.BytesIO())
    whole, row = torch.load(io.BytesIO(file.getvalue()), map_location=location)
    assert whole.device == where_hip_finds(row) == device and whole.tolist() == x.tolist()
    assert row.data_ptr() == whole.data_ptr() + 12


def test_kernels_and_operations_take_turns(scale):
    values = torch.arange(200.0).cuda()
    for _ in range(3):
        values = scale(values + 1, 2.0)
    assert values.tolist() == [8 * n + 14 for n in range(200)]


def test_streams_and_events(scale, x):
    stream = torch.cuda.Stream()
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        assert torch.cuda.current_stream() == stream != torch.cuda.default_stream()
        start.record()
        result = scale(x, 3.0)
        stop.record()
    x.record_stream(stream)
    stop.synchronize()
    assert stream.query() and stop.query() and start.elapsed_time(stop) > 0
    assert torch.cuda.current_stream().cuda_stream == 0 and torch.equal(result, 3 * x)


def test_a_fault_is_an_exception(scale):
    with torch.cuda.device(1):
        source = torch.ones(64, device="cuda")
        result = scale(source, 2.0, count=4096)
        for use in result.cpu, result.sum, torch.cuda.synchronize:
            with pytest.raises(torch.AcceleratorError, match="past the end") as raised:
                use()
            assert isinstance(raised.value.__cause__, IllegalAddressError)
        hip.hipDeviceReset()


def test_training_matches_the_cpu(x):
    def train(model, inputs):
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(2):
            optimizer.zero_grad()
            checkpoint(model, inputs, use_reentrant=False).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        assert model[0].weight.grad.device == inputs.device
        return model[0].weight.tolist()

    model = nn.Sequential(nn.Linear(3, 4), nn.GELU(), nn.LayerNorm(4))
    assert train(torch.compile(copy.deepcopy(model).cuda()), x) == train(model, x.cpu())


def test_a_custom_backward_launches_kernels(scale):
    class Triple(torch.autograd.Function):
        @staticmethod
        def forward(context, source):
            return scale(source, 3.0)

        @staticmethod
        def backward(context, gradient):
            return scale(gradient, 3.0)

    leaf, seen = torch.tensor([1.0, 2.0], requires_grad=True), []
    moved = leaf.cuda()
    moved.register_hook(lambda gradient: seen.append(gradient.device))
    Triple.apply(moved).square().sum().backward()
    assert (leaf.grad.tolist(), leaf.grad.device, seen) == ([18, 36], HOST, [FIRST])
    gradients = torch.autograd.grad(moved.square().sum(), [moved, leaf])
    assert [gradient.device for gradient in gradients] == [FIRST, HOST]


def test_a_custom_operator_runs_the_kernel_of_its_device(scale, x):
    @torch.library.custom_op("cases::scale", mutates_args=(), device_types="cuda")
    def operator(source: torch.Tensor) -> torch.Tensor:
        return scale(source, 2.0)

    with pytest.raises(NotImplementedError):
        operator(x.cpu())
    assert torch.equal(operator(x), 2 * x)

    library = torch.library.Library("cases", "FRAGMENT")
    library.define("both(Tensor source) -> Tensor")
    library.impl("both", lambda source: scale(source, 2.0), "CUDA")
    library.impl("both", lambda source: -source, "CPU")
    assert torch.equal(torch.ops.cases.both(x), 2 * x)
    assert torch.equal(torch.ops.cases.both(x.cpu()), -x.cpu())


def test_lanewises_own_functions_take_the_tensors(x):
    source = "__global__ void negate(float* x) { x[threadIdx.x] *= -1; }"
    lw.Device().compile(source)["negate"][1, 6](x)
    assert lw.cast(x, "f16").tolist() == [[0, -1, -2], [-3, -4, -5]]
    assert lw.cast(x, "f16").device == lw.quantize(x, "mxfp4").dequantize().device == FIRST
    assert torch.equal(lw.matmul(x, x.T), x @ x.T)
    layer = lw.Linear.from_linear(nn.Linear(3, 2), "mxfp8", activations="mxfp8").cuda()
    assert torch.allclose(layer(x), x @ layer.weight.dequantize().T + layer.bias)


def test_what_is_absent_raises_and_is_documented(x):
    page = (HERE.parents[3] / "docs/pytorch.md").read_text()
    absent = re.findall(r"`(\w+)`", page.partition("## Absent from torch.cuda")[2].partition("\n## ")[0])
    refused = {
        name
        for name in torch.cuda.__all__
        if getattr(getattr(torch.cuda, name, 0), "__name__", "") == "refuse"
    }
    assert refused <= set(absent)
    for name in set(absent) - {"UnsupportedError"}:
        with pytest.raises(UnsupportedError, match=name):
            getattr(torch.cuda, name)()
    with torch.autocast("cuda"), pytest.raises(UnsupportedError, match="autocast"):
        x @ x.T
    with pytest.raises(UnsupportedError, match="sparse"):
        x.to_sparse()


def test_a_child_process_has_the_device():
    program = "import torch; print(torch.ones(1).cuda())"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"tensor([1.], device='cuda:0')\n"
