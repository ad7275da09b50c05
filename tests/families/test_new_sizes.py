"""By planning alone: the layers of a sentence encoder need few kernels for all its shapes."""

import pytest

from clblas.core.elements import FLOAT32
from clblas.workloads.case import Case
from tests.families.real_devices import CARDS, planned

HIDDEN, HEADS = 384, 12
SENTENCES = [(batch, tokens) for batch in (1, 3, 8) for tokens in (5, 12, 16, 23, 44, 69, 99, 130)]
LAYERS = {
    "layer_norm": lambda batch, tokens: Case("layer_norm", FLOAT32, (batch * tokens, HIDDEN)),
    "attention": lambda batch, tokens: Case(
        "attention", FLOAT32, (batch * HEADS, tokens, tokens, HIDDEN // HEADS)
    ),
    "pooling": lambda _, tokens: Case("sum_along", FLOAT32, (tokens, HIDDEN), "t"),
}


def programs(layer):
    return {launch.source for shape in SENTENCES for launch in planned(LAYERS[layer](*shape))}


@pytest.mark.parametrize("layer", LAYERS)
def test_one_kernel_serves_a_cpu(layer, device):
    if not device.is_cpu:
        pytest.skip("the device is no CPU")
    assert len(programs(layer)) == 1


# A norm of few rows has a kernel of its own, with fewer loads for each work-item.
# Attention has three tiles on the tensor cores, and the portable kernel for very few queries.
@pytest.mark.parametrize(("layer", "most"), [("layer_norm", 2), ("pooling", 1), ("attention", 4)])
def test_few_kernels_serve_an_h100(layer, most, pretend):
    pretend(**CARDS["H100"].properties())
    assert len(programs(layer)) <= most
