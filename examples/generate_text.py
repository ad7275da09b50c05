"""A Llama-architecture model, from the Hugging Face hub or a GGUF file. It needs the `text` extra.

    python examples/generate_text.py "Once upon a time" --model SmolLM2-135M-Instruct-Q4_K_M.gguf

One recording computes and samples every token, and only the token's id comes back to the host.
"""

import argparse
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import clblas
import clblas.numpy as xp
from clblas import Array, arrays, nn
from clblas import quantization as qz

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Llama:
    def __init__(self, config: dict, weights: dict, dtype: str) -> None:
        """`config` has Hugging Face's names, and `weights` has GGUF's."""
        rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
        kind = config["model_type"], rope.get("rope_type", rope.get("type", "default"))
        if kind not in (("llama", "default"), ("llama", "none")) or ".bias" in "".join(weights):
            raise ValueError(f"it takes a plain Llama without biases, but the model is {kind}")
        self.config, self.dtype, self.weights, self.joined = config, dtype, {}, {}
        for name, w in weights.items():
            kept = w if isinstance(w, qz.Quantized) else xp.asarray(w, dtype)
            self.weights[name.removesuffix(".weight")] = kept
        self.heads = config["num_attention_heads"]
        self.width = self.weights["blk.0.attn_q"].shape[0] // self.heads
        self.key_heads = self.weights["blk.0.attn_k"].shape[0] // self.width
        for name in (f"blk.{number}" for number in range(config["num_hidden_layers"])):
            self.join(f"{name}.attn", "q", "k", "v")
            self.join(f"{name}.ffn", "gate", "up")
        powers = (config | rope).get("rope_theta", 1e4) ** -(
            np.arange(0, self.width, 2) / self.width
        )
        # Files of Llama 3.1 and later slow the lower frequencies down.
        self.frequencies = xp.asarray(powers, xp.float32) / weights.get("rope_freqs.weight", 1)

    def join(self, name: str, *parts: str) -> None:
        """Matrices with one input become one, as far as their formats agree, to save launches."""
        matrices = [self.weights.pop(f"{name}_{part}") for part in parts]
        runs = itertools.groupby(matrices, lambda w: getattr(w, "format", None))
        self.joined[name] = [(qz if format else xp).concat(list(run)) for format, run in runs]

    def generate(self, prompt: list[int], count: int, temperature=0.0, seed=None) -> Iterator[int]:
        cache, rng = self.cache(len(prompt) + count), xp.random.default_rng(seed)

        def next_token(tokens: Array, positions: Array) -> Array:
            logits = self.logits(self.states(tokens, positions, cache)[-1:])
            if temperature:
                logits = with_noise(logits, rng.random(logits.shape, xp.float32), temperature)
            return logits.argmax(-1)

        token = next_token(xp.asarray(prompt), xp.arange(len(prompt)))
        position = xp.asarray([len(prompt)])
        with clblas.record() as step:
            token[...] = next_token(token, position)
            position += 1
        yield token.item()
        for _ in range(count - 1):
            step.run()
            yield token.item()

    def cache(self, length: int) -> list[Array]:
        """For each layer, the heads of its keys and then those of its values."""
        shape = 1, 2 * self.key_heads, length, self.width
        return [xp.empty(shape, self.dtype) for _ in range(self.config["num_hidden_layers"])]

    def states(self, tokens: Array, positions: Array, cache: list[Array]) -> Array:
        x, length = self.weights["token_embd"][tokens], positions[-1, ...] + 1
        x = qz.dequantize(x) if isinstance(x, qz.Quantized) else x
        for number, past in enumerate(cache):
            attn, ffn = f"blk.{number}.attn", f"blk.{number}.ffn"
            heads = self.attend(self.project(x, attn), positions, length, past)
            x = add_linear(x, heads, self.weights[f"{attn}_output"])
            hidden = gated(*xp.split(self.project(x, ffn), 2, axis=1))
            x = add_linear(x, hidden, self.weights[f"{ffn}_down"])
        return x

    def project(self, x: Array, name: str) -> Array:
        x, ends = self.norm(x, name), np.cumsum([w.shape[0] for w in self.joined[name]]).tolist()
        y = xp.empty((len(x), ends[-1]), self.dtype)
        for w, end in zip(self.joined[name], ends, strict=True):
            clblas.matmul(x, w.T, out=y[:, end - w.shape[0] : end])
        return y

    def attend(self, qkv: Array, positions: Array, length: Array, past: Array) -> Array:
        qkv = qkv.reshape(1, len(positions), -1, self.width).swapaxes(1, 2)
        k, v = self.heads, self.heads + self.key_heads
        qk, is_interleaved = qkv[:, :v], self.config.get("rope_interleaved", False)
        nn.rotary(qk, positions, qk, frequencies=self.frequencies, interleaved=is_interleaved)
        arrays.put(past, positions, qkv[:, k:], axis=2)
        keys, values = past[:, : self.key_heads], past[:, self.key_heads :]
        heads = nn.attention(qkv[:, :k], keys, values, causal=True, lengths=length)
        return heads[0].swapaxes(0, 1).reshape(len(positions), -1)

    def norm(self, x: Array, name: str) -> Array:
        return nn.rms_norm(x, self.weights[f"{name}_norm"], self.config["rms_norm_eps"])

    def logits(self, states: Array) -> Array:
        words = self.weights.get("output", self.weights["token_embd"])
        return nn.linear(self.norm(states, "output"), words)


def add_linear(x: Array, y: Array, weight: Array) -> Array:
    """For one token the residual can be a bias, which saves a launch."""
    return nn.linear(y, weight, x[0]) if len(x) == 1 else x + nn.linear(y, weight)


@clblas.fuse
def gated(gate: Array, up: Array) -> Array:
    return gate / (1 + xp.exp(-gate)) * up


@clblas.fuse
def with_noise(logits: Array, uniform: Array, temperature: float) -> Array:
    """With Gumbel noise, the largest is a sample of softmax(logits / temperature)."""
    return logits - temperature * xp.log(-xp.log(uniform))


def folder_of(model: str, *files: str) -> Path:
    return Path(model if Path(model).is_dir() else snapshot_download(model, allow_patterns=files))


def load(model: str, dtype: str) -> Llama:
    """`model` is a GGUF file, a folder, or else a name on the hub."""
    if model.lower().endswith(".gguf"):
        reader = gguf.GGUFReader(model)
        about = {key: field.contents() for key, field in reader.fields.items()}
        config = {
            "model_type": about["general.architecture"],
            "num_hidden_layers": about.get("llama.block_count"),
            "num_attention_heads": about.get("llama.attention.head_count"),
            "rms_norm_eps": about.get("llama.attention.layer_norm_rms_epsilon"),
            "rope_theta": about.get("llama.rope.freq_base", 10000),
            "rope_scaling": {"type": about.get("llama.rope.scaling.type", "default")},
            "rope_interleaved": True,
            "eos_token_id": about.get("tokenizer.ggml.eos_token_id"),
            "vocabulary": about.get("tokenizer.ggml.tokens"),
        }
        return Llama(config, {t.name: qz.from_gguf(t, dtype) for t in reader.tensors}, dtype)
    folder = folder_of(model, "config.json", "model*.safetensors")
    config = json.loads((folder / "config.json").read_bytes())
    names, weights = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, 999), {}
    for path in folder.glob("model*.safetensors"):
        weights |= {names.get_name(n, [".weight"]) or n: w for n, w in load_file(path).items()}
    return Llama(config, weights, dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description="Continue a text with a Llama.")
    parser.add_argument("prompt", nargs="?", default="The history of the city begins with")
    parser.add_argument("--model", default=SMOL, help="a hub name, a folder or a GGUF file")
    parser.add_argument("--tokenizer", default=SMOL, help="a GGUF file's, by hub name or folder")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16", "bfloat16"])
    parser.add_argument("--tokens", default=40, type=int, help="the most to add")
    parser.add_argument("--temperature", default=0.6, type=float, help="0 takes the likeliest")
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    model = load(options.model, options.dtype)
    words = model.config.get("vocabulary")
    folder = folder_of(options.tokenizer if words else options.model, "tokenizer.json")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokens = tokenizer.encode(options.prompt).ids
    if words and any(words[t : t + 1] != [tokenizer.id_to_token(t)] for t in tokens):
        parser.error("the file has another vocabulary; name its model with --tokenizer")
    if not tokens or options.tokens < 1 or options.temperature < 0:
        parser.error("it takes a prompt, at least one token and no negative temperature")
    for token in model.generate(tokens.copy(), options.tokens, options.temperature, options.seed):
        if np.isin(token, model.config["eos_token_id"]):
            break
        tokens.append(token)
    print(tokenizer.decode(tokens))


if __name__ == "__main__":
    main()
