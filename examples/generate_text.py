"""GPT-2 on the device, with a key-value cache. It needs the `text` extra.

    python examples/generate_text.py "Once upon a time" --dtype float16 --quantize q8_0

One recording decodes every token, and only the token's id comes back to the host.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import clblas
from clblas import arrays, nn, quantization, reductions

FORMATS = ["q8_0", "q4_0", "int8", "uint8", "float8_e4m3", "float8_e5m2"]
# It is given a matrix and its name, and returns what the model is to keep in its place.
Quantizer = Callable[[np.ndarray, str], quantization.Quantized]


def quantizer(format: str) -> Quantizer:
    def quantize(matrix: np.ndarray, name: str) -> quantization.Quantized:
        # The words' matrix also gives the logits, which suffer most from rounding.
        own = "q8_0" if name == "wte.weight" else format
        return quantization.quantize(matrix, own, axis=None if own in ("q8_0", "q4_0") else 0)

    return quantize


class GPT2:
    def __init__(
        self,
        config: dict,
        weights: dict[str, np.ndarray],
        dtype: str,
        quantize: Quantizer | None = None,
    ) -> None:
        self.heads, self.capacity = config["n_head"], config["n_positions"]
        self.epsilon = config["layer_norm_epsilon"]
        self.weights = {}
        for name, values in weights.items():
            # GPT-2 stores a layer's matrix as (inputs, outputs), and `nn.linear` the other way.
            values = values.T if ".c_" in name else values
            dense = np.ascontiguousarray(values, dtype)
            name = name.removeprefix("transformer.")
            is_quantized = quantize and dense.ndim == 2 and name != "wpe.weight"
            self.weights[name] = quantize(dense, name) if is_quantized else clblas.asarray(dense)
        shape = 2, self.heads, self.capacity, config["n_embd"] // self.heads
        self.caches = [clblas.empty(shape, dtype) for _ in range(config["n_layer"])]

    def generate(self, prompt: list[int], count: int) -> Iterator[int]:
        """The likeliest token after the prompt, then the likeliest after that, and so on."""
        if not prompt or not 0 < count <= self.capacity - len(prompt):
            raise ValueError(f"it takes a prompt and new tokens, up to {self.capacity} in all")
        token = self.next_token(clblas.asarray(prompt), clblas.asarray(np.arange(len(prompt))))
        position = clblas.asarray([len(prompt)])
        with clblas.record() as step:
            token[...] = self.next_token(token, position)
            position += 1
        yield token.item()
        for _ in range(count - 1):
            step.run()
            yield token.item()

    def next_token(self, tokens: clblas.Array, positions: clblas.Array) -> clblas.Array:
        return reductions.argmax(self.logits(self.states(tokens, positions)[-1:]), axis=-1)

    def logits(self, states: clblas.Array) -> clblas.Array:
        return nn.linear(self.norm(states, "ln_f"), self.weights["wte.weight"])

    def states(self, tokens: clblas.Array, positions: clblas.Array) -> clblas.Array:
        words = self.weights["wte.weight"][tokens]
        if isinstance(words, quantization.Quantized):
            words = quantization.dequantize(words)
        x, length = words + self.weights["wpe.weight"][positions], positions[-1, ...] + 1
        for number, cache in enumerate(self.caches):
            layer = f"h.{number}"
            qkv = self.linear(self.norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
            qkv = qkv.reshape(len(tokens), 3, self.heads, -1).transpose((1, 2, 0, 3))
            arrays.put(cache, positions, qkv[1:], axis=2)
            heads = nn.attention(qkv[:1], cache[:1], cache[1:], causal=True, lengths=length)
            joined = heads[0].transpose((1, 0, 2)).reshape(x.shape)
            x += self.linear(joined, f"{layer}.attn.c_proj")
            hidden = self.linear(self.norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc", "gelu_tanh")
            x += self.linear(hidden, f"{layer}.mlp.c_proj")
        return x

    def linear(self, x: clblas.Array, name: str, activation: str | None = None) -> clblas.Array:
        return nn.linear(x, *self.weight_and_bias(name), activation)

    def norm(self, x: clblas.Array, name: str) -> clblas.Array:
        return nn.layer_norm(x, *self.weight_and_bias(name), self.epsilon)

    def weight_and_bias(self, name: str) -> tuple[clblas.Array, clblas.Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]


def load(model: str, dtype: str, quantize: Quantizer | None = None) -> tuple[GPT2, Tokenizer]:
    """`model` is a folder, or else a name on the Hugging Face hub."""
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    folder = Path(model if Path(model).is_dir() else snapshot_download(model, allow_patterns=files))
    config, weights = json.loads((folder / files[0]).read_bytes()), load_file(folder / files[1])
    return GPT2(config, weights, dtype, quantize), Tokenizer.from_file(str(folder / files[2]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Continue a text with GPT-2.")
    parser.add_argument("prompt", nargs="?", default="The history of the city begins with")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16", "bfloat16"])
    parser.add_argument("--quantize", choices=FORMATS, help="the format of the layers' weights")
    parser.add_argument("--tokens", default=40, type=int, help="how many to add")
    options = parser.parse_args()
    model, tokenizer = load(
        options.model, options.dtype, options.quantize and quantizer(options.quantize)
    )
    prompt = tokenizer.encode(options.prompt).ids
    try:
        print(tokenizer.decode([*prompt, *model.generate(prompt, options.tokens)]))
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
