"""Tensors that have been through a real GGUF file."""

import warnings

import ml_dtypes
import numpy as np
import pytest

import clblas
from clblas import nn
from clblas import quantization as qz
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32
from clblas.core.formats import BLOCK_FORMATS, FORMATS
from clblas.workloads.recipes.quantized import decoded, random_blocks
from tests.support import assert_close, exact, random_array

gguf = pytest.importorskip("gguf")
slow = pytest.mark.slow

TYPES = gguf.GGMLQuantizationType
KINDS = [codes.name.upper() for codes in BLOCK_FORMATS]
# Between them, these have each kind of plane, of scale and of code.
_QUICK = "Q5_1", "Q3_K", "Q4_K", "MXFP4"


def through_a_file(path, data, kind=None, **options):
    writer = gguf.GGUFWriter(path, "test", **options)
    writer.add_tensor("weight", data, raw_dtype=kind and TYPES[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return gguf.GGUFReader(path).tensors[0]


def random_tensor(path, rng, kind, shape):
    """A tensor of random codes and scales, and its values by the `gguf` package."""
    codes = FORMATS[kind.lower()]
    blocks = random_blocks(codes, np.prod(shape) // codes.multiple, rng)
    tensor = through_a_file(path, blocks.reshape(*shape[:-1], -1), kind)
    return tensor, gguf.dequantize(tensor.data, tensor.tensor_type)


@pytest.mark.parametrize("dtype", [np.float32, pytest.param(ml_dtypes.bfloat16, marks=slow)])
@pytest.mark.parametrize("kind", ["Q4_0", "Q8_0"])
def test_blocks_are_those_of_gguf(kind, dtype, rng, tmp_path):
    x = (rng.standard_normal((3, 50, 96)) * 10 ** rng.uniform(-7, 4, (3, 50, 1))).astype(dtype)
    # Ties between the largest magnitudes, and between codes.
    x[0, :4] = np.resize([-8, 8, 0.5, -0.5, 1.5, 2.5, -2.5, 7.5], 96) * [[1], [-1], [3], [1]]
    x[0, 3, ::32] = 127
    theirs = gguf.quantize(x.astype(np.float32), TYPES[kind])
    q, read = qz.quantize(x, kind.lower()), through_a_file(tmp_path / "a.gguf", theirs, kind)
    assert np.array_equal(q.codes.get(), qz.from_gguf(read).codes.get())
    assert np.array_equal(
        qz.dequantize(q).get(), gguf.dequantize(theirs, TYPES[kind]).astype(dtype)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_planes_hold_the_files_values_in_little_more_memory(kind, rng, tmp_path):
    codes = FORMATS[kind.lower()]
    for blocks in *range(1, 10), 128:
        tensor, values = random_tensor(tmp_path / "a.gguf", rng, kind, (3, blocks * codes.multiple))
        q = qz.from_gguf(tensor)
        assert (q.shape, q.format) == (values.shape, codes.name)
        assert np.array_equal(decoded(q.codes.get(), codes).astype(np.float32), values)
    assert tensor.n_bytes <= q.nbytes <= 1.06 * tensor.n_bytes


@pytest.mark.parametrize("kind", [k if k in _QUICK else pytest.param(k, marks=slow) for k in KINDS])
def test_a_tensor_of_a_file(kind, rng, tmp_path):
    shape = 2, 9, 11 * FORMATS[kind.lower()].multiple
    tensor, values = random_tensor(tmp_path / "a.gguf", rng, kind, shape)
    q = qz.from_gguf(tensor)
    assert np.array_equal(qz.dequantize(q).get(), values)
    assert np.array_equal(qz.dequantize(q[1].T).get(), values[1].T)
    x = random_array(rng, shape[-1], FLOAT32)
    assert_close(nn.linear(x, q[1]), values[1] @ exact(x), FLOAT32, shape[-1])


def test_every_exponent_of_mxfp4(tmp_path):
    blocks = np.full((256, 17), 0x91, np.uint8)
    blocks[:, 0] = range(256)
    values = qz.dequantize(qz.from_gguf(through_a_file(tmp_path / "a.gguf", blocks, "MXFP4"))).get()
    # A device may flush the two least scales, which are subnormal.
    assert np.array_equal(values[2:], np.outer(2.0 ** np.arange(-126, 128), np.repeat([1, -1], 16)))
    assert values[:2, 0].tolist() in ([2.0**-128, 2.0**-127], [0, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, np.int32])
def test_a_plain_tensor_keeps_its_type(dtype, rng, tmp_path):
    values = rng.normal(0, 100, (3, 5)).astype(dtype)
    data = (values.view(np.uint8), "BF16") if dtype is ml_dtypes.bfloat16 else (values,)
    x = qz.from_gguf(through_a_file(tmp_path / "a.gguf", *data))
    assert (type(x), x.dtype) == (clblas.Array, values.dtype)
    assert np.array_equal(x.get(), values)


def test_other_types_load_dense_with_one_warning(rng, tmp_path):
    data = [gguf.quantize(rng.normal(size=(rows, 512)), TYPES.TQ2_0) for rows in (3, 4)]
    tensors = [through_a_file(tmp_path / f"{len(each)}.gguf", each, "TQ2_0") for each in data]
    with warnings.catch_warnings(record=True, action="default") as warned:
        arrays = [qz.from_gguf(tensor, np.float16) for tensor in tensors]
    assert [warning.filename for warning in warned] == [__file__]
    assert "In float16, each MB of the file takes 7.8 MB" in str(warned[0].message)
    for x, each in zip(arrays, data, strict=True):
        assert x.dtype == np.float16
        assert np.array_equal(x.get(), gguf.dequantize(each, TYPES.TQ2_0))


def test_tensors_that_are_refused(rng, tmp_path):
    other = through_a_file(tmp_path / "b.gguf", np.ones((2, 292), np.uint8), "Q8_K")
    with pytest.raises(TypeError, match="'weight' is of type Q8_K, which neither"):
        qz.from_gguf(other)
    tensor, _ = random_tensor(tmp_path / "c.gguf", rng, "Q4_K", (2, 256))
    with pytest.raises(ValueError, match="rows of 128, which do not divide"):
        qz.from_gguf(tensor._replace(shape=np.array([128, 4])))
    big = gguf.GGUFEndian.BIG
    swapped = through_a_file(tmp_path / "d.gguf", np.array(tensor.data), "Q4_K", endianess=big)
    with pytest.raises(ValueError, match="byte order"):
        qz.from_gguf(swapped)
    with pytest.raises(TypeError, match="GGUFReader"):
        qz.from_gguf("model.gguf")


@pytest.mark.parametrize(
    ("kind", "rows", "element"),
    [
        ("Q4_0", 1, FLOAT32),
        ("Q2_K", 3, FLOAT16),
        ("Q6_K", 1, BFLOAT16),
        ("Q8_0", 200, FLOAT32),
        *(pytest.param(kind, 200, FLOAT16, marks=slow) for kind in KINDS),
        pytest.param("Q6_K", 200, BFLOAT16, marks=slow),
    ],
)
def test_a_layer_from_a_file(kind, rows, element, rng, tmp_path):
    tensor, weights = random_tensor(tmp_path / "a.gguf", rng, kind, (45, 512))
    x, bias = random_array(rng, (rows, 512), element), random_array(rng, 45, element)
    y = nn.linear(x, qz.from_gguf(tensor), bias, "relu")
    assert (type(y), y.dtype) == (clblas.Array, element.dtype)
    assert_close(y, np.maximum(exact(x) @ weights.T + exact(bias), 0), element, 512)
