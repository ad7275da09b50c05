"""How often each format of generate_text.py picks the next token that float32 does, along a text.

    python examples/compare_formats.py /usr/share/common-licenses/GPL-3

clblas reads Q4_K and Q6_K but does not make them. Give `--ggml` to have llama.cpp's library do so.
"""

import argparse
import ctypes
from pathlib import Path

import numpy as np
from generate_text import FORMATS, GPT2, Quantizer, load, quantizer

import clblas

WINDOW = 512


def ggml_quantizer(library: str, format: str) -> Quantizer:
    import gguf

    kind, ggml = gguf.GGMLQuantizationType[format.upper()], ctypes.CDLL(library)

    def quantize(matrix: np.ndarray, name: str) -> clblas.quantization.Quantized:
        if name == "wte.weight":
            return quantizer("q8_0")(matrix, name)
        data = np.empty(gguf.quant_shape_to_byte_shape(matrix.shape, kind), np.uint8)
        lengths = map(ctypes.c_int64, (0, *matrix.shape))
        ggml.ggml_quantize_chunk(kind.value, matrix.ctypes, data.ctypes, *lengths, None)
        shape = np.array(matrix.shape[::-1])
        tensor = gguf.ReaderTensor(name, kind, shape, matrix.size, data.size, 0, data, None)
        return clblas.quantization.from_gguf(tensor)

    return quantize


def predictions(model: GPT2, windows: np.ndarray) -> tuple[np.ndarray, float]:
    """The likeliest token after each, and the perplexity of the text."""
    choices, losses, positions = [], [], clblas.asarray(np.arange(WINDOW))
    for tokens in windows:
        logits = model.logits(model.states(clblas.asarray(tokens), positions)).get()
        logits -= logits.max(-1, keepdims=True)
        choices.append(logits.argmax(-1))
        losses.append(np.log(np.exp(logits[:-1]).sum(-1)) - logits[range(WINDOW - 1), tokens[1:]])
    return np.array(choices), np.exp(np.mean(losses))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", type=Path, help="a file in UTF-8")
parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
parser.add_argument("--windows", default=8, type=int, help=f"the most runs of {WINDOW} tokens")
parser.add_argument("--ggml", help="the path of libggml-base.so")
options = parser.parse_args()

quantizers = {"float32": None} | {format: quantizer(format) for format in FORMATS}
if options.ggml:
    quantizers |= {format: ggml_quantizer(options.ggml, format) for format in ("q6_k", "q4_k")}
text, first = " ".join(options.text.read_text(encoding="utf-8-sig").split()), None
for format, quantize in quantizers.items():
    model, tokenizer = load(options.model, "float32", quantize)
    tokens = tokenizer.encode(text).ids
    if (count := min(options.windows, len(tokens) // WINDOW)) < 1:
        parser.error(f"it takes at least one window of {WINDOW} tokens")
    choices, perplexity = predictions(model, np.reshape(tokens[: count * WINDOW], (count, -1)))
    first = choices if first is None else first
    size = sum(kept.nbytes for name, kept in model.weights.items() if ".attn.bias" not in name)
    print(
        f"{format:12} {size / 1e6:4.0f} MB, agrees on {np.mean(choices == first):.1%}, "
        f"perplexity {perplexity:.2f}"
    )
