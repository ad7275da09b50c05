"""The GEMM for CPUs' dot-product instructions, by their software twins and on any that is here."""

import platform

import numpy as np
import pyopencl as cl
import pytest

import clblas
from clblas import quantization as qz
from clblas.core.elements import BFLOAT16, FLOAT32
from clblas.dispatch.operation import forget_catalogues
from clblas.families.gemm.words import FOR_BFLOAT16, FOR_INT8
from clblas.runtime.templates import render
from clblas.runtime.workspaces import forget_plans
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial
from tests.dispatch.test_parameters import write_entries
from tests.families.forcing import forced
from tests.families.real_devices import planned

SMALL_BLOCKS = {"tile_m": 64, "tile_n": 32, "block_bytes": 256}


def ways(families):
    cases = [(family, way) for family in families for way in ("itself", "twin")]
    return [
        pytest.param(case, id=f"{case[0].name}-{case[1]}", marks=[pytest.mark.slow] * (index > 1))
        for index, case in enumerate(cases)
    ]


@pytest.fixture
def name(request, device, monkeypatch):
    family, way = request.param
    if not device.is_pocl_cpu:
        pytest.skip("the device is not a CPU under PoCL")
    monkeypatch.setattr(family, "emulates", way == "twin")
    if lacking := family.lacks(device, FLOAT32 if family in FOR_INT8 else BFLOAT16):
        pytest.skip(f"it needs {lacking}")
    forget_plans()
    yield family.name
    forget_catalogues()
    forget_plans()


@pytest.mark.parametrize("name", ways(FOR_INT8[1:] + FOR_INT8[:1]), indirect=True)
def test_sums_of_int8_are_exact(name, rng):
    for m, n, k in (70, 50, 333), (1, 1, 1), (33, 16, 64):
        a, b = (rng.integers(-128, 128, shape) for shape in ((m, k), (k, n)))
        a[0], b[:, 0] = -128, -128
        for order in "CF":
            x, w = (qz.quantize(np.asarray(v, "f", order), "int8", scale=1) for v in (a, b))
            with forced(name, SMALL_BLOCKS):
                np.testing.assert_equal(clblas.matmul(x, w).get(), a @ b)


@pytest.mark.parametrize("name", ways(FOR_INT8[1:]), indirect=True)
def test_a_shifted_sum_may_pass_the_range_of_int32(name):
    k = 2**17 - 1
    x, w = (qz.quantize(np.full((1, k), entry, "f"), "int8", scale=1) for entry in (127, -128))
    with forced(name):
        assert clblas.nn.linear(x, w).item() == np.float32(-127 * 128 * k)


@pytest.mark.parametrize("name", ways(FOR_BFLOAT16), indirect=True)
def test_products_of_bfloat16(name, queue):
    cases = [Case("gemm", BFLOAT16, (70, 50, 133), flags, True) for flags in ("nn", "nt", "tn")]
    cases += [Case("syrk", BFLOAT16, (70, 40), thorough=True)]
    cases += [Case("gemm_strided_batched", BFLOAT16, (33, 17, 40, 3))]
    for case in cases:
        with forced(name, SMALL_BLOCKS):
            assert Trial(case, queue).fault() is None, str(case)


@pytest.mark.parametrize("name", ways(FOR_BFLOAT16), indirect=True)
@pytest.mark.parametrize(("of_a", "of_b"), [(-130, 100), (100, -130), (-60, -70), (-56, -56)])
def test_subnormal_entries_and_sums_count(name, of_a, of_b, rng):
    a, b = (rng.integers(-1, 2, shape).astype(float) for shape in ((70, 40), (40, 40)))
    # Only one panel of each has small entries.
    a[32:64] *= 2.0**of_a
    b[:, 32:] *= 2.0**of_b
    with forced(name):
        got = clblas.gemm(1, a.astype(BFLOAT16.dtype), b.astype(BFLOAT16.dtype))
    np.testing.assert_equal(got.astype(float), a @ b)


@pytest.mark.parametrize("name", ways(FOR_BFLOAT16)[1:2], indirect=True)
def test_a_choice_that_was_made_without_it_does_not_hide_it(name, device, database):
    def chosen(side):
        return planned(Case("gemm", BFLOAT16, (side,) * 3))[-1].record.family

    choice = {"family": "gemm", "shape_class": "512x512x512x1"}
    write_entries(database, device, choice | {"parameters": {"family": "gemm_packed"}})
    assert (chosen(512), chosen(2048)) == (name, name)
    assert chosen(8) != name


@pytest.mark.slow
@pytest.mark.parametrize("name", ways(FOR_INT8 + FOR_BFLOAT16)[1::2], indirect=True)
def test_the_driver_assembles_each_instruction(name, device, queue):
    is_int8 = name in {family.name for family in FOR_INT8}
    case = Case(*(("int8_linear", FLOAT32) if is_int8 else ("gemm", BFLOAT16)), (64, 64, 64))
    with clblas.override_parameters(name):
        source = planned(case)[-1].source
    constants = dict(source.constants) | {"emulates": False}
    if device.vector_bytes < 4 * constants["lanes"] or "x86" not in platform.machine():
        pytest.skip("the driver compiles for a CPU without such registers")
    code = render(source._replace(constants=tuple(constants.items())))
    # PoCL generates machine code when it is asked for the binary.
    (binary,) = cl.Program(queue.context, code).build(["-w"]).binaries
    assert b"\x7fELF" in binary
