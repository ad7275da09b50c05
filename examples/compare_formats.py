"""How often each of some models picks the next token that the first does, along a text.

    python examples/compare_formats.py /usr/share/common-licenses/GPL-3 Q8_0.gguf Q4_K_M.gguf

The first is that of generate_text.py, and the others are GGUF files of it from `llama-quantize`.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from generate_text import SMOL, Llama, folder_of, load
from tokenizers import Tokenizer

import clblas

WINDOW = 512


def predictions(model: Llama, windows: np.ndarray) -> tuple[np.ndarray, float]:
    """The likeliest token after each, and the perplexity of the text."""
    choices, losses, positions = [], [], clblas.asarray(np.arange(WINDOW))
    for tokens in windows:
        states = model.states(clblas.asarray(tokens), positions, model.cache(WINDOW))
        logits = model.logits(states).get()
        logits -= logits.max(-1, keepdims=True)
        choices.append(logits.argmax(-1))
        losses.append(np.log(np.exp(logits[:-1]).sum(-1)) - logits[range(WINDOW - 1), tokens[1:]])
    return np.array(choices), np.exp(np.mean(losses))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("text", type=Path, help="a file in UTF-8")
parser.add_argument("files", nargs="+", help="GGUF files")
parser.add_argument("--model", default=SMOL, help="a hub name or a folder")
parser.add_argument("--windows", default=8, type=int, help=f"the most runs of {WINDOW} tokens")
options = parser.parse_args()

tokenizer = Tokenizer.from_file(str(folder_of(options.model, "tokenizer.json") / "tokenizer.json"))
tokens = tokenizer.encode(" ".join(options.text.read_text(encoding="utf-8-sig").split())).ids
if (count := min(options.windows, len(tokens) // WINDOW)) < 1:
    parser.error(f"it takes at least one window of {WINDOW} tokens")
first = None
for name in options.model, *options.files:
    model = load(name, "float32")
    choices, perplexity = predictions(model, np.reshape(tokens[: count * WINDOW], (count, -1)))
    first = choices if first is None else first
    size = sum(w.nbytes for w in itertools.chain(model.weights.values(), *model.joined.values()))
    print(
        f"{Path(name).name:24} {size / 1e6:4.0f} MB, agrees on {np.mean(choices == first):.1%}, "
        f"perplexity {perplexity:.2f}"
    )
