"""Quantised arrays, which `nn.linear` and `matmul` take as factors."""

from clblas.array.quantized.array import Quantized
from clblas.array.quantized.calibrator import Calibrator
from clblas.array.quantized.functions import concat, dequantize, fake_quantize, from_codes, quantize
from clblas.array.quantized.gguf import from_gguf

__all__ = [
    "Calibrator",
    "Quantized",
    "concat",
    "dequantize",
    "fake_quantize",
    "from_codes",
    "from_gguf",
    "quantize",
]
