"""The layers of neural networks, with PyTorch's shapes and meanings."""

from clblas.routines.nn.attention import attention
from clblas.routines.nn.convolution import avg_pool2d, col2im, conv2d, im2col, max_pool2d
from clblas.routines.nn.layers import layer_norm, linear, rms_norm
from clblas.routines.nn.rotary import rotary

__all__ = [
    "attention",
    "avg_pool2d",
    "col2im",
    "conv2d",
    "im2col",
    "layer_norm",
    "linear",
    "max_pool2d",
    "rms_norm",
    "rotary",
]
