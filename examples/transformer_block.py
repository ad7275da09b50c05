"""A small transformer block that runs entirely on the device, checked against numpy."""

import math

import numpy as np

import clblas
from clblas import nn, reductions

LENGTH, HEADS, WIDTH = 96, 4, 32
MODEL = HEADS * WIDTH


def block(x, weights):
    # Matrices for each head make queries, keys and values of shape (1, heads, length, width).
    normalised = nn.rms_norm(x)
    q, k, v = (normalised @ weights[name] for name in "qkv")
    x = x + reductions.sum(nn.attention(q, k, v, causal=True) @ weights["out"], axis=(0, 1))
    hidden = clblas.matmul(nn.rms_norm(x), weights["up"], bias=weights["bias"], activation="gelu")
    return x + hidden @ weights["down"]


def block_in_numpy(x, weights):
    def rms(y):
        return y / np.sqrt((y * y).mean(axis=1, keepdims=True) + 1e-6)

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

on_device = {name: clblas.asarray(each) for name, each in weights.items()}
result = block(clblas.asarray(tokens), on_device).get()

expected = block_in_numpy(tokens.astype(np.float64), weights)
error = abs(result - expected).max() / abs(expected).max()
print(f"relative error against numpy: {error:.1e}")
assert error < 1e-5
