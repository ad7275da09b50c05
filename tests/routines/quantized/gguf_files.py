"""Tensors that have been through a real GGUF file."""

import gguf
import numpy as np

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
