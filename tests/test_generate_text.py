"""The Llama example, on a small random model and on SmolLM2."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import clblas

for package in "huggingface_hub", "tokenizers":
    pytest.importorskip(package)
gguf, safetensors = pytest.importorskip("gguf"), pytest.importorskip("safetensors.numpy")

EXAMPLE = Path(__file__).parent.parent / "examples" / "generate_text.py"
CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500,
}
LAYER = {
    "input_layernorm": (64,),
    "self_attn.q_proj": (64, 64),
    "self_attn.k_proj": (32, 64),
    "self_attn.v_proj": (32, 64),
    "self_attn.o_proj": (64, 64),
    "post_attention_layernorm": (64,),
    "mlp.gate_proj": (96, 64),
    "mlp.up_proj": (96, 64),
    "mlp.down_proj": (64, 96),
}


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(EXAMPLE)


@pytest.fixture
def weights(rng):
    shapes = {"model.embed_tokens": (300, 64), "model.norm": (64,), "lm_head": (300, 64)}
    shapes |= {f"model.layers.{i}.{name}": shape for i in (0, 1) for name, shape in LAYER.items()}
    return {
        f"{name}.weight": rng.normal(len(shape) == 1, 0.2, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def in_a_folder(path, weights, config=CONFIG):
    (path / "config.json").write_text(json.dumps(config))
    safetensors.save_file(weights, path / "model.safetensors")
    return str(path)


def last_logits(weights, tokens, divisors=1):
    """With no cache, in float64."""
    w = {name.removesuffix(".weight"): values.astype(float) for name, values in weights.items()}
    n, x = len(tokens), w["model.embed_tokens"][tokens]
    turns = np.exp(1j * np.outer(range(n), 500 ** -(np.arange(8) / 8) / divisors))

    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * w[name]

    for layer in "model.layers.0", "model.layers.1":
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (h @ w[f"{layer}.self_attn.{letter}_proj"].T for letter in "qkv")
        q, k, v = (each.reshape(n, -1, 16).swapaxes(0, 1) for each in (q, k, v))
        q, k = ((each[..., :8] + 1j * each[..., 8:]) * turns for each in (q, k))
        scores = np.where(np.tri(n), (q @ k.repeat(2, 0).conj().swapaxes(1, 2)).real / 4, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        heads = shares / shares.sum(-1, keepdims=True) @ v.repeat(2, 0)
        x = x + heads.swapaxes(0, 1).reshape(n, 64) @ w[f"{layer}.self_attn.o_proj"].T
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = (h @ w[f"{layer}.mlp.{name}_proj"].T for name in ("gate", "up"))
        x = x + gate / (1 + np.exp(-gate)) * up @ w[f"{layer}.mlp.down_proj"].T
    return norm(x[-1], "model.norm") @ w["lm_head"].T


def assert_greedy(model, weights, divisors=1):
    tokens = [5, 250, 17]
    for token in model.generate(tokens.copy(), 21):
        assert token == last_logits(weights, tokens, divisors).argmax()
        tokens.append(token)
    assert len(tokens) == 24
    assert len(set(tokens)) > 6


def test_a_recording_decodes_the_likeliest_tokens(example, weights, tmp_path):
    assert_greedy(example["load"](in_a_folder(tmp_path, weights), "float32"), weights)


@pytest.mark.slow
def test_a_gguf_file_decodes_as_its_rounded_weights_do(example, weights, tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "llama")
    writer.add_block_count(2)
    writer.add_head_count(4)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(500)
    writer.add_tensor("rope_freqs.weight", divisors := np.arange(1, 9, dtype=np.float32))
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, 2)
    for name, values in weights.items():
        kind = gguf.GGMLQuantizationType["Q8_0" if "v_proj" in name else "Q5_0"]
        data = values if values.ndim == 1 else gguf.quantize(values, kind)
        weights[name] = values if values.ndim == 1 else gguf.dequantize(data, kind)
        if "q_proj" in name or "k_proj" in name:
            data = data.reshape(-1, 2, 8, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        own = None if values.ndim == 1 else kind
        writer.add_tensor(names.get_name(name, [".weight"]), data, raw_dtype=own)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert_greedy(example["load"](str(tmp_path / "a.gguf"), "float32"), weights, divisors)


@pytest.mark.slow
def test_each_run_of_the_recording_draws_from_the_softmax(example, weights, tmp_path):
    model = example["load"](in_a_folder(tmp_path, weights), "float32")
    shares = np.array([0.5, 0.3, 0.15, 0.05], np.float32)
    logits = clblas.asarray(2 * np.log(shares)[None])
    model.logits = lambda states: logits
    counts = np.bincount(list(model.generate([1], 2000, temperature=2.0, seed=0)))
    assert (abs(counts - 2000 * shares) < 4 * np.sqrt(2000 * shares * (1 - shares))).all()


@pytest.mark.parametrize("change", [{"model_type": "qwen2"}, {"rope_scaling": {"type": "yarn"}}])
def test_other_architectures_are_refused(change, example, weights, tmp_path):
    with pytest.raises(ValueError, match="plain Llama"):
        example["load"](in_a_folder(tmp_path, weights, CONFIG | change), "float32")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_smollm2_writes_what_it_does_under_pytorch(dtype):
    """It downloads the model. The text is that of transformers 5.27's greedy search in float32."""
    command = [sys.executable, EXAMPLE, "--dtype", dtype, "--tokens", "20", "--temperature", "0"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.stdout == (
        "The history of the city begins with the Roman Empire, which was established in the 1st "
        "century AD. The city was a major\n"
    ), done.stderr
