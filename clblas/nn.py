"""The layers of neural networks, with PyTorch's shapes and meanings."""

from clblas.routines.nn.attention import attention
from clblas.routines.nn.convolution import col2im, conv2d, im2col
from clblas.routines.nn.layers import layer_norm, linear, rms_norm
from clblas.routines.nn.rotary import rotary

__all__ = ["attention", "col2im", "conv2d", "im2col", "layer_norm", "linear", "rms_norm", "rotary"]
