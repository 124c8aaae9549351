import json
import tracemalloc

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from support import exact_formats as exact
from support.exact_formats import assert_same

import lanewise as lw
from lanewise.errors import UnsupportedError, UsageError

E4M3 = ml_dtypes.float8_e4m3fn


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model one é.safetensors"


def foreign(path, tensors):
    safetensors.numpy.save_file(tensors, path)
    return lw.load(path)


def fp4_bytes(*shape):
    packed = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    codes = np.stack([packed & 15, packed >> 4], axis=-1).reshape(*shape[:-1], -1)
    return packed, exact.table("e2m1")[codes]


def test_everything_comes_back_as_it_was_saved(path):
    array = np.random.default_rng(0).standard_normal((2, 5, 67)).astype(np.float32)
    plain = {name: lw.cast(array, name).T for name in [*exact.DEFINITIONS, "i4", "f64"]}
    plain |= {
        "mask": array > 0,
        "scalar": np.array(3),
        "empty": np.zeros((0, 2)),
        "big-endian": array.astype(">f4"),
    }
    scaled = {name: lw.quantize(array, name) for name in ("mxfp4", "mxfp6", "mxfp8", "nvfp4", "i8")}
    scaled["turned"] = lw.quantize(array, "e4m3fnuz", block=(2, 16), scale_format="ue5m3").T
    lw.save(path, plain | scaled)
    loaded = lw.load(path)
    assert loaded.keys() == plain.keys() | scaled.keys()
    for name, tensor in plain.items():
        assert loaded[name].dtype.name == tensor.dtype.name
        assert_same(loaded[name], tensor)
    for name, tensor in scaled.items():
        assert repr(loaded[name]) == repr(tensor)
        assert_same(loaded[name].dequantize(), tensor.dequantize())


def test_loading_maps_the_file_and_saving_over_it_is_safe(path):
    lw.save(path, {"w": lw.quantize(np.ones((1024, 4096), np.float32), "mxfp8")})
    tracemalloc.start()
    first = lw.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000 and not first["w"].codes.flags.writeable
    lw.save(path, {"a": np.zeros(9), **first})
    assert (first["w"].dequantize() == 1).all() and (lw.load(path)["w"].dequantize() == 1).all()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "name, shape, block",
    [
        ("weight_scale_inv", (2, 2), (128, 128)),
        ("scale", (2, 2), (128, 128)),
        ("weight_scale", (), (130, 192)),
        ("weight_scale", (1,), (130, 192)),
        ("weight_scale", (130,), (1, 192)),
        ("weight_scale", (130, 1), (1, 192)),
        ("scale_weight", (), (130, 192)),
        ("qscale_weight", (), (130, 192)),
    ],
)
def test_fp8_checkpoints(path, name, shape, block):
    rng = np.random.default_rng(1)
    codes, scales = rng.standard_normal((130, 192)).astype(E4M3), np.array(rng.random(shape), np.float32)
    loaded = foreign(path, {"q.weight": codes, f"q.{name}": scales, "q.input_scale": np.ones(1, "f4")})
    spread = np.kron(scales.reshape(-(-130 // block[0]), -1), np.ones(block, "f4"))[:130, :192]
    assert loaded.keys() == {"q.weight", "q.input_scale"}
    assert_same(loaded["q.weight"].dequantize(), codes.astype("f4") * spread)
    assert len(lw.load(path, raw=True)) == 3


@pytest.mark.parametrize(
    "codes, scales, shape",
    [
        ("w_blocks", "w_scales", (2, 3, 4, 16)),
        ("w.blocks", "w.scales", (2, 3, 4, 16)),
        ("w", "w_scale", (2, 3, 64)),
        ("w_packed", "w_scale", (2, 3, 64)),
    ],
)
def test_mxfp4_checkpoints(path, codes, scales, shape):
    packed, values = fp4_bytes(2, 3, 64)
    powers = np.arange(115, 139, dtype=np.uint8).reshape(2, 3, 4)
    loaded = foreign(path, {codes: packed.reshape(shape), scales: powers})
    assert list(loaded) == ["w"]
    assert_same(loaded["w"].dequantize(), values * 2.0 ** (powers.repeat(32, -1) - 127.0))


@pytest.mark.parametrize(
    "codes, second, factor", [("w", "w_scale_2", 4), ("w_packed", "w_global_scale", 0.25)]
)
def test_nvfp4_checkpoints(path, codes, second, factor):
    packed, values = fp4_bytes(3, 16)
    scales = np.arange(1, 7).reshape(3, 2)
    loaded = foreign(path, {codes: packed, "w_scale": scales.astype(E4M3), second: np.float32([4])})
    assert list(loaded) == ["w"]
    assert_same(loaded["w"].dequantize(), values * scales.repeat(16, -1) * factor)


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)], ids=["along rows", "down columns"])
def test_modelopts_stacked_experts(path, axes):
    packed, values = fp4_bytes(2, 8, 16)
    scales, experts = np.arange(32).reshape(2, 8, 2) % 13 + 1, np.float32([4, 0.5])
    stored = {
        "down_proj": packed.transpose(axes).copy(),
        "down_proj_weight_scale": scales.astype(E4M3).transpose(axes).copy(),
        "down_proj_weight_scale_2": experts,
    }
    loaded = foreign(path, stored)
    assert list(loaded) == ["down_proj"] and not loaded["down_proj"].codes.flags.writeable
    expected = values * scales.repeat(16, -1) * experts[:, None, None]
    assert_same(loaded["down_proj"].dequantize(), expected.transpose(axes))


@pytest.mark.parametrize(
    "marker, metadata",
    [({"q.comfy_quant": np.frombuffer(b"{}", "u1")}, None), ({}, {"_quantization_metadata": "{}"})],
)
def test_only_plain_fp8_is_taken_from_comfyuis_files(path, marker, metadata):
    """Its tiled scales have the shape of untiled ones whenever the matrix fills whole tiles."""

    def load(codes, scales):
        safetensors.numpy.save_file({"q.weight": codes, "q.weight_scale": scales, **marker}, path, metadata)
        return lw.load(path)["q.weight"]

    assert (load(np.ones((128, 128), E4M3), np.float32([3])).dequantize() == 3).all()
    for codes, scales in [
        (np.ones((128, 32), "u1"), np.ones((128, 4), E4M3)),
        (np.ones((128, 128), E4M3), np.ones((128, 4), "u1")),
        (np.ones((128, 128), "i1"), np.ones((128, 1), "f4")),
    ]:
        with pytest.raises(UsageError, match=r"ComfyUI.*raw=True"):
            load(codes, scales)


def test_the_files_own_fp4_type(path):
    packed, values = fp4_bytes(2, 16)
    spec = safetensors.TensorSpec(
        dtype="float4_e2m1fn_x2", shape=(2, 16), data_ptr=packed.ctypes.data, data_len=32
    )
    safetensors.serialize_file({"w": spec}, path)
    assert_same(lw.load(path)["w"], values)


def test_codes_and_scales_may_lie_in_different_shards(tmp_path):
    shards = {"a.safetensors": {"w": np.ones((2, 2), E4M3)}, "b.safetensors": {"w_scale": np.float32([3])}}
    for name, tensors in shards.items():
        safetensors.numpy.save_file(tensors, tmp_path / name)
    assert (lw.load(tmp_path)["w"].dequantize() == 3).all()
    safetensors.numpy.save_file({"w": np.zeros(1)}, tmp_path / "consolidated.safetensors")
    with pytest.raises(UsageError, match="'w' is in"):
        lw.load(tmp_path)
    index = {"weight_map": {key: name for name, tensors in shards.items() for key in tensors}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index), "utf-8-sig")
    assert (lw.load(tmp_path)["w"].dequantize() == 3).all()


@pytest.mark.parametrize(
    "tensors",
    [
        {"w": np.ones((2, 2), "i1"), "w_scale": np.ones(2, "f4"), "w_zero_point": np.ones(2, "i1")},
        {"w_packed": np.ones((2, 2), "i4"), "w_scale": np.ones(2, "f4")},
        {"norm.weight": np.ones(2, "f4"), "norm.scale": np.ones(2, "f4")},
    ],
)
def test_other_schemes_stay_plain_arrays(path, tensors):
    assert foreign(path, tensors).keys() == tensors.keys()


@pytest.mark.parametrize(
    "tensors",
    [
        {"w": np.ones((384, 2), E4M3), "w_scale": np.ones(3, "f4")},
        {"w": np.ones((2, 3, 3), E4M3), "w_weight_scale": np.ones((2, 3), "f4")},
        {"w": np.ones((2, 48), "u1"), "w_scale": np.ones((2, 2), "u1")},
        {"w": np.ones((2, 32), "u1"), "w_scale": np.ones((2, 1), "u1")},
        {"w": np.ones((2, 2), E4M3), "w_scale": np.ones(1, "f4"), "w_scale_inv": np.ones(1, "f4")},
    ],
)
def test_an_unclear_layout_is_not_guessed(path, tensors):
    with pytest.raises(UsageError, match=r"Cannot join 'w'.*raw=True"):
        foreign(path, tensors)


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda data: data[:-1], "not a whole"),
        (lambda data: b"", "not a whole"),
        (lambda data: b"PK\3\4" + data, "not a whole"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 2'), "version 2"),
        (lambda data: data.replace(b'"w_scale"', b'"x_scale"'), "metadata"),
    ],
)
def test_a_damaged_file_is_named(path, damage, message):
    lw.save(path, {"w": lw.quantize(np.ones(32), "mxfp4")})
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises((UsageError, UnsupportedError), match=message):
        lw.load(path)


def test_a_failed_save_leaves_the_old_file(path):
    lw.save(path, {"w": np.ones(1)})
    with pytest.raises(UsageError, match="taken"):
        lw.save(path, {"w": lw.quantize([1.0], "e4m3"), "w_scale": np.ones(1)})
    with pytest.raises(UsageError, match="Cannot write"):
        lw.save(path.parent / "missing" / "file", {})
    with pytest.raises(UsageError, match="No such file"):
        lw.load(path.parent / "missing")
    assert lw.load(path)["w"].tolist() == [1]
