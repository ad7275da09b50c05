"""Fitting is tested everywhere; results only where the hardware is."""

import itertools

import pytest

from clblas import nn
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32
from clblas.families.registry import FAMILIES
from clblas.runtime.templates import render
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial
from tests.families.forcing import forced
from tests.families.real_devices import CARDS, planned
from tests.kernels.support import skip_unless_present
from tests.routines.nn.test_nn import attended
from tests.support import assert_close, on_device, random_array

SPACE = FAMILIES["attention_mma"][1].space
POINTS = [dict(zip(SPACE, values, strict=True)) for values in itertools.product(*SPACE.values())]


@pytest.mark.parametrize("width", [64, 128, 256])
def test_a_card_that_allows_only_the_promised_local_memory(width, pretend, database):
    device = pretend(**CARDS["RTX 4090"].properties())
    case = Case("attention", FLOAT16, (8, 512, 512, width), "causal")
    record, source, _ = planned(case, failing=lambda name: "KiB" in name)[0]
    assert record.family == "attention_mma"
    assert dict(source.constants)["local_bytes"] <= device.local_bytes
    assert "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32" in render(source)


def test_interleaved_heads_and_reversed_rows(device, rng):
    skip_unless_present("attention_mma", device, FLOAT16)
    arrays = [random_array(rng, (2, 150, heads, 72), FLOAT16) for heads in (4, 2, 2)]

    def viewed(array):
        return array[:, ::-1, :, 8:].transpose((0, 2, 1, 3))

    with forced("attention_mma"):
        result = nn.attention(*(viewed(on_device(each)) for each in arrays), causal=True)
    assert_close(result, attended(*map(viewed, arrays), causal=True), FLOAT16, 64)


@pytest.mark.slow
@pytest.mark.parametrize("index", range(len(POINTS)))
def test_every_point(index, device, queue):
    element, width = (
        (FLOAT16, BFLOAT16, FLOAT32, FLOAT32)[index % 4],
        (128, 24, 256, 64, 88)[index % 5],
    )
    skip_unless_present("attention_mma", device, element)
    for routine, variant in ("attention", "causal"), ("cached_attention", ""):
        case = Case(routine, element, (3, 296, 696, width), variant)
        with forced("attention_mma", POINTS[index]):
            assert Trial(case, queue).fault() is None, (str(case), POINTS[index])
