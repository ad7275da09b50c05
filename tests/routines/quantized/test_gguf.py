"""Tensors that have been through a real GGUF file."""

import ml_dtypes
import numpy as np
import pytest

import clblas
from clblas import nn
from clblas import quantization as qz
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32
from tests.support import assert_close, exact, random_array

gguf = pytest.importorskip("gguf")
slow = pytest.mark.slow

TYPES = gguf.GGMLQuantizationType
# Where each block has its float16 numbers.
_HALVES = {"Q4_0": slice(0, 2), "Q8_0": slice(0, 2), "Q4_K": slice(0, 4), "Q6_K": slice(208, 210)}
_LARGEST = {"Q4_0": 8, "Q8_0": 128, "Q4_K": 1024, "Q6_K": 4096}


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
    length, size = gguf.GGML_QUANT_SIZES[TYPES[kind]]
    blocks = rng.integers(256, size=(*shape[:-1], shape[-1] // length, size), dtype=np.uint8)
    halves = blocks[..., _HALVES[kind]]
    scales = rng.uniform(-1, 1, halves[..., ::2].shape) / _LARGEST[kind]
    halves[...] = scales.astype(np.float16).view(np.uint8)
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


@pytest.mark.parametrize(
    ("kind", "bits"), [("Q4_0", 4.5), ("Q8_0", 8.5), ("Q4_K", 4.625), ("Q6_K", 6.625)]
)
def test_a_tensor_of_a_file(kind, bits, rng, tmp_path):
    tensor, values = random_tensor(tmp_path / "a.gguf", rng, kind, (2, 9, 1024))
    q = qz.from_gguf(tensor)
    assert (q.shape, q.format, 8 * q.nbytes / values.size) == (values.shape, kind.lower(), bits)
    assert np.array_equal(qz.dequantize(q).get(), values)
    assert np.array_equal(qz.dequantize(q[1].T).get(), values[1].T)


def test_tensors_that_are_refused(rng, tmp_path):
    dense = through_a_file(tmp_path / "a.gguf", np.ones((2, 32), np.float16))
    with pytest.raises(TypeError, match=r"'weight' is of type F16.*clblas.asarray"):
        qz.from_gguf(dense)
    other = through_a_file(tmp_path / "b.gguf", np.ones((2, 22), np.uint8), "Q5_0")
    with pytest.raises(TypeError, match=r"Q5_0.*gguf.dequantize"):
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
        ("Q4_K", 3, FLOAT16),
        ("Q6_K", 1, BFLOAT16),
        ("Q8_0", 200, FLOAT32),
        pytest.param("Q4_K", 200, FLOAT16, marks=slow),
        pytest.param("Q6_K", 200, BFLOAT16, marks=slow),
    ],
)
def test_a_layer_from_a_file(kind, rows, element, rng, tmp_path):
    tensor, weights = random_tensor(tmp_path / "a.gguf", rng, kind, (45, 512))
    x, bias = random_array(rng, (rows, 512), element), random_array(rng, 45, element)
    y = nn.linear(x, qz.from_gguf(tensor), bias, "relu")
    assert (type(y), y.dtype) == (clblas.Array, element.dtype)
    assert_close(y, np.maximum(exact(x) @ weights.T + exact(bias), 0), element, 512)
