"""Any valid point may win on someone's device, so random ones must all be right."""

import dataclasses

import numpy as np
import pytest

import clblas
from clblas.calls.registry import ROUTINES
from clblas.core.elements import (
    BFLOAT16,
    BY_DTYPE,
    COMPLEX64,
    COMPLEX128,
    ELEMENTS,
    FLOAT16,
    FLOAT32,
    FLOAT64,
)
from clblas.families.registry import FAMILIES
from clblas.tuning.contest import space_of
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, awkward, elements_of
from clblas.workloads.trial import Trial
from tests.families.forcing import forced
from tests.support import assert_close, exact, random_array, skip_unless_supported

PORTABLE = [
    name for name, (_, family) in FAMILIES.items() if family.portable and not family.delegates
]
# These families do not take every structure and storage that their operation has.
ONLY = {
    "gemm_direct": ["gemm", "gemm_batched", "gemm_strided_batched", "syrk", "herk", "linear"],
    "matvec_general": ["gemv"],
    "matvec_serial": ["gemv"],
}


def as_gpu(device):
    """So that a CPU runs the points, and the aligned accesses, that a GPU would."""
    limits = {"max_group_size": min(256, device.max_group_size), "local_bytes": 32768}
    return {"is_cpu": False, "vector_bytes": 16, **limits} if device.is_cpu else {}


def check_random_point(name, element, device, queue, rng, routines=1):
    skip_unless_supported(element)
    operation, family = FAMILIES[name]
    if missing := family.missing(device, element):
        pytest.skip(f"{name} needs {missing}")
    space = space_of(family, device, element)
    parameters = space.parameters(space.random(rng, ()))
    served = [
        routine
        for routine in ONLY.get(name, RECIPES)
        if RECIPES[routine].operation == operation.name and element in elements_of(routine)
    ]
    if not served:
        pytest.skip(f"no routine gives {name} {element}")
    for routine in rng.choice(served, routines):
        recipe = RECIPES[routine]
        case = Case(str(routine), element, recipe.small, str(rng.choice(recipe.variants)), True)
        for each in case, *awkward(case):
            with forced(name, parameters):
                assert Trial(each, queue).fault() is None, (str(each), parameters)


@pytest.mark.parametrize(
    "element",
    [FLOAT32, *(pytest.param(e, marks=pytest.mark.slow) for e in (COMPLEX128, FLOAT16))],
    ids=str,
)
@pytest.mark.parametrize("name", PORTABLE)
def test_a_random_point_for_this_device(name, element, device, queue, rng):
    check_random_point(name, element, device, queue, rng)


@pytest.mark.slow
@pytest.mark.parametrize("element", [FLOAT64, COMPLEX64, BFLOAT16], ids=str)
@pytest.mark.parametrize("name", PORTABLE)
def test_a_random_point_for_a_gpu(name, element, device, queue, rng, pretend):
    check_random_point(name, element, pretend(**as_gpu(device)), queue, rng)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(
    "limits",
    [
        {"is_cpu": False, "vector_bytes": 16, "max_group_size": 64, "local_bytes": 16384},
        {"is_cpu": False, "vector_bytes": 16, "max_group_size": 16, "local_bytes": 16384},
        {"is_cpu": True, "vector_bytes": 16, "max_group_size": 1, "local_bytes": 32768},
        {"is_cpu": True, "vector_bytes": 64, "max_group_size": 4096, "local_bytes": 32768},
    ],
    ids=["small GPU", "tiny GPU", "small CPU", "wide CPU"],
)
def test_defaults_fit_any_device(name, limits, device):
    family, other = FAMILIES[name][1], dataclasses.replace(device, compute_capability=0, **limits)
    for element in ELEMENTS:
        if family.portable and (other.max_group_size > 1 or family.suits_hardware(other, element)):
            assert family.fault(family.defaults(other, element), other, element) is None
        assert set(family.defaults(other, element)) == set(family.space)


@pytest.mark.parametrize("routine", ["gemm", "symm", "hemm", "trmm", "herk", "gemm_batched"])
def test_the_gpu_design_serves_all_of_level_three(routine, queue):
    recipe, element = RECIPES[routine], COMPLEX64 if routine in ("hemm", "herk") else FLOAT32
    for variant in recipe.variants[:2]:
        case = Case(routine, element, recipe.small, variant, True)
        with forced("gemm_tiled"):
            assert Trial(case, queue).fault() is None


@pytest.mark.parametrize("name", ["matvec_tiled", "matvec_direct"])
@pytest.mark.parametrize("routine", ["gemv", "hemv", "trmv", "gbmv", "hbmv", "hpmv", "tpmv"])
def test_the_gpu_designs_serve_every_storage(name, routine, device, queue, pretend):
    pretend(**as_gpu(device))
    recipe = RECIPES[routine]
    for variant in recipe.variants:
        case = Case(routine, COMPLEX64, recipe.small, variant, True)
        for each in case, *awkward(case):
            with forced(name):
                assert Trial(each, queue).fault() is None, str(each)


@pytest.mark.parametrize("dtype", "fdD")
def test_a_gpus_substitution_is_as_good_as_division(dtype, device, pretend):
    skip_unless_supported(BY_DTYPE[np.dtype(dtype)])
    pretend(**as_gpu(device))
    # For some of these, such as 49, a number times its rounded reciprocal is not 1. The last has a
    # subnormal reciprocal.
    diagonal = np.append(np.arange(1, 100), np.finfo(dtype).max / 2).astype(dtype)
    a = np.diag(diagonal)
    with forced("solve_matrix"):
        assert np.array_equal(clblas.trsm(1, a, a), np.eye(100))
        assert np.isinf(clblas.trsm(1, a[1:2, 1:2] / 8, [[diagonal[-1]]])).all()
    assert np.array_equal(clblas.trsv(a, diagonal), np.ones(100))


@pytest.mark.parametrize("trans", [0, 1])
def test_infinity_stays_in_its_triangle_of_a_tile(trans, device, pretend):
    pretend(**as_gpu(device))
    a, x = np.ones((300, 300), np.float32), np.ones(300, np.float32)
    x[-trans] = np.inf
    with forced("matvec_tiled"):
        result = clblas.trmv(a, x, trans=trans)
    assert (result[::-1] if trans else result).tolist() == [np.inf, *range(299, 0, -1)]


@pytest.mark.parametrize("variant", "nt")
def test_a_copy_that_is_larger_than_the_cache(variant, queue):
    assert Trial(Case("omatcopy", FLOAT32, (3008, 2896), variant), queue).fault() is None


def test_unequal_tiles(rng):
    a, b = random_array(rng, (40, 60), FLOAT32), random_array(rng, (60, 80), FLOAT32)
    tiles = {
        "tile_m": 16,
        "tile_n": 64,
        "tile_k": 8,
        "items_m": 4,
        "items_n": 4,
        "lanes_n": 4,
        "max_registers": 0,
    }
    with forced("gemm_tiled", tiles):
        assert_close(clblas.sgemm(1, a, b), exact(a) @ b, FLOAT32, 60)


@pytest.mark.parametrize("name", ["gemm_tiled", "gemm_packed"])
@pytest.mark.parametrize("element", [FLOAT16, COMPLEX64], ids=str)
def test_a_long_sum_is_cut_into_slices(name, element, queue):
    for routine, size, variant in ("gemm", (21, 30, 9001), "nt"), ("herk", (30, 9001), "lower"):
        parameters = {"split": 8} if name == "gemm_tiled" else {}
        with forced(name, parameters) as launches:
            assert Trial(Case(routine, element, size, variant, True), queue).fault() is None
        assert len(launches) == 2


@pytest.mark.parametrize("element", [FLOAT16, COMPLEX64], ids=str)
@pytest.mark.parametrize("rows", [2, 3, 7])
def test_a_product_that_is_thinner_than_a_vector(rows, element, queue):
    for variant in "nn", "cn":
        with forced("gemm_direct"):
            assert (
                Trial(Case("gemm", element, (rows, 300, 70), variant, True), queue).fault() is None
            )


def test_the_trial_catches_a_wrong_result(queue, monkeypatch):
    monkeypatch.setitem(ROUTINES, "axpy", lambda x, y, a: clblas.saxpy(x, y, a=a, n=x.size - 1))
    assert "error" in Trial(Case("axpy", FLOAT32, (1000,)), queue).fault()
