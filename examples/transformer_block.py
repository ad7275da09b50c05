"""A small transformer block that runs entirely on the device, checked against numpy."""

import math

import numpy as np
import pyopencl.array

import clblas
from clblas import elementwise, nn, reductions

LENGTH, HEADS, WIDTH = 96, 4, 32
MODEL = HEADS * WIDTH


def normalised(x):
    """Each row over its root mean square, as a stack of 1 x 1 matrices times the rows."""
    squares = reductions.sum(elementwise.square(x), axis=1)
    scales = elementwise.rsqrt(clblas.scal(1 / MODEL, squares))
    return clblas.matmul(scales.reshape(LENGTH, 1, 1), x.reshape(LENGTH, 1, MODEL)).reshape(x.shape)


def block(x, weights):
    # Matrices for each head make queries, keys and values of shape (1, heads, length, width).
    q, k, v = (clblas.matmul(normalised(x), weights[name]) for name in "qkv")
    heads = clblas.matmul(nn.attention(q, k, v, causal=True), weights["out"])
    x = x + reductions.sum(heads[0], axis=0)
    hidden = clblas.matmul(normalised(x), weights["up"], bias=weights["bias"], activation="gelu")
    return clblas.gemm(1.0, hidden, weights["down"], 1.0, x, overwrite_c=True)


def block_in_numpy(x, weights):
    def rms(y):
        return y / np.sqrt((y * y).mean(axis=1, keepdims=True))

    q, k, v = (rms(x) @ weights[name] for name in "qkv")
    scores = np.exp(q @ k.swapaxes(2, 3) / math.sqrt(WIDTH)) * np.tri(LENGTH)
    x = x + (scores / scores.sum(axis=3, keepdims=True) @ v @ weights["out"]).sum(axis=(0, 1))
    hidden = rms(x) @ weights["up"] + weights["bias"]
    return x + hidden * np.vectorize(math.erfc)(-hidden / math.sqrt(2)) / 2 @ weights["down"]


generator = np.random.default_rng(0)
shapes = dict.fromkeys("qkv", (1, HEADS, MODEL, WIDTH)) | {"out": (HEADS, WIDTH, MODEL)}
shapes |= {"up": (MODEL, 4 * MODEL), "bias": (4 * MODEL,), "down": (4 * MODEL, MODEL)}
weights = {
    name: generator.standard_normal(shape, np.float32) / 12 for name, shape in shapes.items()
}
tokens = generator.standard_normal((LENGTH, MODEL), np.float32)

queue = clblas.default_queue()
on_device = {name: pyopencl.array.to_device(queue, each) for name, each in weights.items()}
result = block(pyopencl.array.to_device(queue, tokens), on_device).get()

expected = block_in_numpy(tokens.astype(np.float64), weights)
error = abs(result - expected).max() / abs(expected).max()
print(f"relative error against numpy: {error:.1e}")
assert error < 1e-5
