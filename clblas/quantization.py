"""Quantised arrays, which `nn.linear` and `matmul` take as factors."""

from clblas.routines.quantized.array import Quantized
from clblas.routines.quantized.calibration import Calibrator
from clblas.routines.quantized.functions import dequantize, fake_quantize, from_codes, quantize
from clblas.routines.quantized.gguf import from_gguf

__all__ = [
    "Calibrator",
    "Quantized",
    "dequantize",
    "fake_quantize",
    "from_codes",
    "from_gguf",
    "quantize",
]
