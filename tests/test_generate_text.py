"""The GPT-2 example, on a small random model and on distilgpt2."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from clblas.quantization import Quantized, dequantize

for package in "huggingface_hub", "safetensors", "tokenizers":
    pytest.importorskip(package)

EXAMPLE = Path(__file__).parent.parent / "examples" / "generate_text.py"
CONFIG = {"n_layer": 2, "n_head": 2, "n_embd": 32, "n_positions": 24, "layer_norm_epsilon": 1e-5}


def random_weights(rng):
    shapes = {"wte.weight": (300, 32), "wpe.weight": (24, 32), "ln_f.weight": 32, "ln_f.bias": 32}
    parts = {"ln_1": (32,), "ln_2": (32,), "attn.c_attn": (32, 96), "attn.c_proj": (32, 32)}
    parts |= {"mlp.c_fc": (32, 128), "mlp.c_proj": (128, 32)}
    for layer in range(2):
        for name, shape in parts.items():
            shapes |= {f"h.{layer}.{name}.weight": shape, f"h.{layer}.{name}.bias": shape[-1]}
    return {
        name: rng.normal(0, 0.1 if "bias" in name else 1, shape) for name, shape in shapes.items()
    }


def last_logits(w, tokens):
    """With no cache, in float64."""

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    n = len(tokens)
    x = w["wte.weight"][tokens] + w["wpe.weight"][:n]
    for layer in "h.0", "h.1":
        qkv = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        q, k, v = qkv.reshape(n, 3, 2, 16).transpose(1, 2, 0, 3)
        scores = np.where(np.tri(n), q @ k.swapaxes(1, 2) / 4, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        heads = shares / shares.sum(-1, keepdims=True) @ v
        x = x + linear(heads.swapaxes(0, 1).reshape(n, 32), f"{layer}.attn.c_proj")
        h = linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        h = h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3)))
        x = x + linear(h, f"{layer}.mlp.c_proj")
    return norm(x[-1], "ln_f") @ w["wte.weight"].T


def test_a_recording_decodes_the_likeliest_tokens(rng):
    weights, tokens = random_weights(rng), [5, 250, 17]
    model = runpy.run_path(EXAMPLE)["GPT2"](CONFIG, weights, "float32")
    for token in model.generate(tokens.copy(), 21):
        assert token == last_logits(weights, tokens).argmax()
        tokens.append(token)
    assert len(set(tokens)) > 6
    with pytest.raises(ValueError, match="up to 24"):
        next(model.generate([1], 24))


@pytest.mark.slow
@pytest.mark.parametrize("format", ["q4_0", "uint8"])
def test_a_quantised_model_decodes_as_its_rounded_weights_do(format, rng):
    example, weights, tokens = runpy.run_path(EXAMPLE), random_weights(rng), [5, 250, 17]
    model = example["GPT2"](CONFIG, weights, "float32", example["quantizer"](format))
    assert model.weights["h.0.mlp.c_fc.weight"].format == format
    for name, kept in model.weights.items():
        if isinstance(kept, Quantized):
            weights[name] = dequantize(kept.T if ".c_" in name else kept).get()
    for token in model.generate(tokens.copy(), 21):
        assert token == last_logits(weights, tokens).argmax()
        tokens.append(token)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_distilgpt2_writes_what_it_does_under_pytorch(dtype):
    """It downloads the model. The text is that of transformers 5.27's greedy search in float32."""
    command = [sys.executable, EXAMPLE, "--dtype", dtype, "--tokens", "20"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout.startswith(
        "The history of the city begins with the arrival of the first settlers in the area. "
        "The first settlers arrived in the area in"
    ), done.stderr
