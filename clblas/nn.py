"""Convolution and attention, with PyTorch's shapes and meanings."""

from clblas.routines.nn.attention import attention
from clblas.routines.nn.convolution import col2im, conv2d, im2col

__all__ = ["attention", "col2im", "conv2d", "im2col"]
