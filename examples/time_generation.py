"""Times generate_text.py beside eager PyTorch, on random weights of distilgpt2's shape.

It needs `torch` and `transformers`. PyTorch runs on its GPU if clblas's device is an NVIDIA one.
"""

import argparse
import statistics
import time

import torch
from generate_text import FORMATS, GPT2, quantizer
from transformers import GPT2Config, GPT2LMHeadModel

import clblas

PROMPT, TOKENS, ROUNDS = list(range(1000, 1016)), 128, 3


@torch.inference_mode()
def with_pytorch(model: GPT2LMHeadModel) -> list[int]:
    """A bare greedy loop, which is quicker than `model.generate`."""
    tokens, cache, result = torch.tensor([PROMPT], device=model.device), None, []
    for _ in range(TOKENS):
        output = model(tokens, cache, use_cache=True, logits_to_keep=1)
        tokens, cache = output.logits.argmax(-1), output.past_key_values
        result.append(tokens.item())
    return result


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--dtype", default="float32", choices=["float32", "float16"])
parser.add_argument("--quantize", choices=FORMATS, help="the format of clblas's weights")
options = parser.parse_args()
dtype = options.dtype

torch.manual_seed(0)
config = GPT2Config(n_layer=6)
theirs = GPT2LMHeadModel(config).eval()
weights = {name: tensor.numpy() for name, tensor in theirs.transformer.state_dict().items()}
ours = GPT2(config.to_dict(), weights, dtype, options.quantize and quantizer(options.quantize))
device = clblas.default_queue().device
theirs.to("cuda" if "NVIDIA" in device.name else "cpu", getattr(torch, dtype))

runs = {
    "clblas": lambda: list(ours.generate(PROMPT, TOKENS)),
    "PyTorch": lambda: with_pytorch(theirs),
}
is_same = runs["clblas"]() == runs["PyTorch"]()
rates = {name: [] for name in runs}
for _ in range(ROUNDS):
    for name, run in runs.items():
        # The other side's threads spin for a moment after its last call.
        time.sleep(0.3)
        start = time.perf_counter()
        run()
        rates[name].append(TOKENS / (time.perf_counter() - start))
mine, other = map(statistics.median, rates.values())
print(f"{device.name}, {dtype}: {mine:.0f} tokens a second, and PyTorch {other:.0f}")
print(f"ratio {mine / other:.2f}; the tokens are {'the same' if is_same else 'not the same'}")
