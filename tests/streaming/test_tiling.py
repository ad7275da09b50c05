"""The choice of tiles and panels, which needs no device to run on."""

import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clblas
from clblas.core.elements import ELEMENTS, FLOAT32, FLOAT64
from clblas.runtime.devices import describe
from clblas.streaming import tiling
from clblas.streaming.problem import HostProduct


def outline(element, m, n, k, stack=()):
    a, b, c = (
        np.broadcast_to(np.zeros((), element.dtype), (*stack, *shape))
        for shape in ((m, k), (k, n), (m, n))
    )
    return HostProduct(element, [(a, b)], c)


def like_an_h100(**changes):
    properties = {
        "is_cpu": False,
        "compute_capability": 90,
        "compute_units": 132,
        "max_buffer_bytes": 20 * 2**30,
    }
    return dataclasses.replace(describe(clblas.default_queue().device), **properties | changes)


lengths = st.integers(1, 40) | st.integers(1, 10**6)


@settings(deadline=None, derandomize=True)
@given(
    element=st.sampled_from(ELEMENTS),
    size=st.tuples(lengths, lengths, lengths),
    stack=st.lists(st.integers(1, 50), max_size=2),
    budget=st.integers(12, 36).map(lambda bits: 2**bits),
    largest=st.integers(12, 34).map(lambda bits: 2**bits),
)
def test_blocks_stay_within_the_budget_and_a_buffer(element, size, stack, budget, largest):
    product = outline(element, *size, stack)
    budget = tiling.Budget(like_an_h100(max_buffer_bytes=largest), budget)
    tile = tiling.tile_shape(product, [budget])
    sizes = tiling.block_sizes(product, tile, tiling.panel_depth(product, tile, budget))
    assert sizes.total <= budget.size
    assert max(sizes) <= largest


@pytest.mark.parametrize(("shape", "tile"), [((7, 9), (3, 9)), ((2, 5, 8, 1), (1, 2, 4, 1))])
def test_tiles_cover_c_once_and_the_corners_have_every_shape(shape, tile):
    c = np.zeros(shape, int)
    for each in tiling.tiles_of(shape, tile):
        c[each] += 1
    assert (c == 1).all()
    shapes = {c[each].shape for each in tiling.tiles_of(shape, tile)}
    assert {c[each].shape for each in tiling.corner_tiles(shape, tile)} == shapes


@pytest.mark.parametrize(("terms", "depth"), [(1, 1), (100, 7), (4097, 2048), (32768, 3840)])
def test_panels_cover_the_sum_once(terms, depth):
    panels = [range(terms)[panel] for panel in tiling.panels_of(terms, depth)]
    assert [term for panel in panels for term in panel] == list(range(terms))
    assert max(map(len, panels)) <= depth
    assert len(panels) == -(-terms // depth)


@pytest.mark.parametrize("element", [FLOAT32, FLOAT64], ids=str)
def test_a_quarter_of_the_memory_moves_each_operand_twice(element):
    product = outline(element, 32768, 32768, 32768)
    budget = tiling.Budget(like_an_h100(), product.c.nbytes * 3 // 4 * 9 // 10)
    assert tiling.tile_shape(product, [budget]) == (16384, 16384)


@pytest.mark.parametrize("devices", [2, 3, 8])
def test_equal_devices_get_equally_many_tiles(devices):
    product = outline(FLOAT32, 16384, 16384, 16384)
    tile = tiling.tile_shape(product, [tiling.Budget(like_an_h100(), 2**35)] * devices)
    count = math.prod(-(-16384 // side) for side in tile)
    assert count > devices
    assert count % devices == 0


@pytest.mark.parametrize(("side", "stack"), [(100, ()), (16, (200_000,))])
def test_a_short_sum_is_one_step(side, stack):
    product, budget = (
        outline(FLOAT32, side, side, side, stack),
        tiling.Budget(like_an_h100(), 2**25),
    )
    assert tiling.panel_depth(product, tiling.tile_shape(product, [budget]), budget) == side


def test_a_slower_device_takes_shorter_steps():
    product, tile = outline(FLOAT64, 32768, 32768, 32768), (8192, 8192)
    geforce, cpu = like_an_h100(compute_capability=89), like_an_h100(is_cpu=True, compute_units=2)
    depths = [
        tiling.panel_depth(product, tile, tiling.Budget(device, 2**35))
        for device in (like_an_h100(), geforce, cpu)
    ]
    assert depths == [4096, 1024, 64]
