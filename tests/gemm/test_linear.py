import copy
import pickle

import numpy as np
import pytest
from support.tensors import torch_on

import lanewise as lw
from lanewise.errors import UsageError

torch = pytest.importorskip("torch")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    torch_on(request.param)
    return request.param


def layer(scheme="mxfp4", seed=0, device="cpu", **options):
    torch.manual_seed(seed)
    return lw.Linear.from_linear(torch.nn.Linear(64, 16).to(device), scheme, **options)


def expected(module, x):
    return (x.double() @ module.weight.dequantize("f64").T + module.bias.double()).to(x.dtype)


@pytest.mark.parametrize("shape", [(64,), (5, 64), (2, 3, 5, 64), (0, 64)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_any_leading_axes(device, shape, dtype):
    module, x = layer(device=device), torch.randn(shape, device=device).to(getattr(torch, dtype))
    torch.testing.assert_close(module(x), expected(module, x))


@pytest.mark.parametrize("activations, block", [(None, None), ("mxfp8", None), ("e4m3fnuz", "row")])
def test_activations_are_quantised_and_the_gradient_passes_through(device, activations, block):
    module = layer("e4m3fnuz", device=device, activations=activations, block="row")
    x, seed = torch.randn(2, 4, 64, device=device, requires_grad=True), torch.randn(2, 4, 16, device=device)
    rounded = lw.quantize(x, activations, block=block).dequantize() if activations else x
    result = module(x)
    torch.testing.assert_close(result, expected(module, rounded), atol=2e-3, rtol=0)
    result.backward(seed)
    torch.testing.assert_close(x.grad, seed @ module.weight.dequantize())
    torch.testing.assert_close(module.bias.grad, seed.sum((0, 1)))
    with torch.inference_mode():
        assert torch.equal(module(x), result)


@pytest.mark.parametrize("scheme", ["nvfp4", "e4m3fnuz"])
def test_conversions_move_the_weight_and_keep_its_bits(device, scheme):
    module, x = layer(scheme), torch.randn(3, 64, device=device, dtype=torch.float16)
    before = module.weight.dequantize()
    model = torch.nn.Sequential(module).to(device, torch.bfloat16).double().type(torch.float16)
    assert module.bias.dtype == torch.float16 and module.weight.device.type == device
    assert torch.equal(module.weight.dequantize().cpu(), before)
    torch.testing.assert_close(model(x), expected(module, x))


@pytest.mark.parametrize("assign", [False, True])
def test_a_state_dict_round_trip(tmp_path, assign):
    from safetensors.torch import load_file, save_file

    first, second, x = layer("nvfp4"), layer("nvfp4", seed=1), torch.randn(3, 64)
    assert not torch.equal(first(x), second(x))
    second = pickle.loads(pickle.dumps(copy.deepcopy(second)))
    second(x)
    save_file(first.state_dict(), tmp_path / "state")
    second.load_state_dict(load_file(tmp_path / "state"), assign=assign)
    assert torch.equal(first(x), second(x))


def test_a_state_in_another_format_is_refused_before_it_is_copied():
    module, x = layer("mxfp6"), torch.randn(64)
    before = module(x)
    with pytest.raises(UsageError, match=r"e2m3.*e3m2"):
        module.load_state_dict(layer("mxfp6_e3m2", seed=1).state_dict())
    with pytest.raises(UsageError, match="weight_codes"):
        module.load_state_dict({"weight_codes": torch.zeros(16, 48)}, strict=False)
    assert torch.equal(module(x), before)


def test_a_weight_from_a_file(tmp_path):
    values = np.random.default_rng(0).standard_normal((64, 16), "f4")
    lw.save(tmp_path / "file", {"weight": lw.quantize(values, "mxfp8").T, "bias": values[0]})
    module, x = lw.Linear(**lw.load(tmp_path / "file")), torch.randn(3, 64)
    module.load_state_dict(module.state_dict())
    torch.testing.assert_close(module(x), expected(module, x))


def test_a_compiled_model_gives_the_same(device):
    model, x = torch.nn.Sequential(layer(device=device), torch.nn.ReLU()), torch.randn(3, 64, device=device)
    assert torch.equal(torch.compile(model, backend="eager")(x), model(x))


def test_bad_input():
    with pytest.raises(UsageError, match=r"64 features, not torch.float32 of shape \(3, 8\)"):
        layer()(torch.ones(3, 8))
    with pytest.raises(UsageError, match="Quantized matrix"):
        lw.Linear(torch.ones(4, 4))
    with pytest.raises(UsageError, match="16 rows"):
        lw.Linear(layer().weight, torch.ones(4))
    with pytest.raises(UsageError, match="no scheme"):
        layer(activations="mxfp5")


@pytest.mark.parametrize("training", [False, True])
def test_in_a_transformer_whose_layers_read_the_weights(device, training):
    torch.manual_seed(0)
    block = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True)
    plain = torch.nn.TransformerEncoder(block, 2).to(device).train(training)
    model = copy.deepcopy(plain)
    for name, module in plain.named_modules():
        if isinstance(module, torch.nn.Linear):
            model.set_submodule(name, lw.Linear.from_linear(module, "mxfp4"))
            module.weight.data = model.get_submodule(name).weight.dequantize()
    x = torch.randn(2, 5, 64, device=device, requires_grad=training)
    with torch.set_grad_enabled(training):
        results = model(x), plain(x)
    torch.testing.assert_close(*results, atol=1e-4, rtol=0)
    if training:
        gradients = [torch.autograd.grad(result[..., 0].sum(), x)[0] for result in results]
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)


def test_pytorchs_linear_function_on_the_weight_is_the_layer():
    module, x = layer(activations="mxfp4"), torch.randn(3, 64)
    assert torch.equal(torch.nn.functional.linear(x, module.weight, bias=module.bias), module(x))
    with pytest.raises(UsageError, match="mm cannot take"):
        torch.mm(x, module.weight.T)
