"""The families for factorisations at random points, on shapes that their recipes do not have."""

import numpy as np
import pytest

from clblas import lapack
from clblas.core.elements import COMPLEX64, FLOAT32, FLOAT64, FULL_ELEMENTS
from clblas.families.registry import FAMILIES
from clblas.tuning.contest import space_of
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, awkward
from clblas.workloads.recipes.lapack import cholesky_ratio, lu_ratio, qr_ratio
from clblas.workloads.trial import Trial
from tests.families.forcing import forced
from tests.routines.lapack.matrices import THRESHOLD, definite
from tests.support import on_device, random_array, skip_unless_supported

# The first sizes take several blocks, and the others more rows than local memory holds.
SIZES = {
    "potrf": [(2500,)],
    "getrf": [(1100, 1100), (200, 700), (70_000, 20)],
    "geqrf": [(1100, 1100), (200, 700), (70_000, 20)],
    "eigh": [(1300,)],
    "svd": [(1250, 1250)],
}
CHAINED = {"cholesky_chained": "potrf", "lu_chained": "getrf", "qr_chained": "geqrf"}
PORTABLE = {
    "cholesky_recursive": "potrf",
    "lu_panels": "getrf",
    "qr_panels": "geqrf",
    "qr_tall": "geqrf",
}


def random_point(name, element, device, rng):
    skip_unless_supported(element)
    family = FAMILIES[name][1]
    if missing := family.missing(device, element):
        pytest.skip(f"{name} needs {missing}")
    space = space_of(family, device, element)
    return space.parameters(space.random(rng, ()))


def check_sizes(name, routine, element, device, queue, rng):
    recipe = RECIPES[routine]
    for size in recipe.small, *SIZES[routine]:
        parameters = random_point(name, element, device, rng)
        case = Case(routine, element, size, str(rng.choice(recipe.variants)), True)
        for each in case, *(awkward(case) if size == recipe.small else ()):
            with forced(name, parameters):
                assert Trial(each, queue).fault() is None, (str(each), parameters)


def check_stack(name, routine, element, device, rng):
    parameters = random_point(name, element, device, rng)
    a = (definite if routine == "potrf" else random_array)(rng, (3, 270, 270), element)
    with forced(name, parameters):
        factors, extras, *_ = map(np.asarray, getattr(lapack, routine)(on_device(a)))
    # The `info` of `potrf` is 0, which is also its `lower`.
    ratio = {"potrf": cholesky_ratio, "getrf": lu_ratio, "geqrf": qr_ratio}[routine]
    for member in zip(a, factors, extras, strict=True):
        assert ratio(*member) <= THRESHOLD, parameters


@pytest.mark.parametrize("element", FULL_ELEMENTS, ids=str)
@pytest.mark.parametrize("name", CHAINED)
def test_random_points_of_a_chained_family(name, element, device, queue, rng):
    check_sizes(name, CHAINED[name], element, device, queue, rng)
    check_stack(name, CHAINED[name], element, device, rng)


@pytest.mark.parametrize("element", FULL_ELEMENTS, ids=str)
@pytest.mark.parametrize("routine", ["eigh", "svd"])
def test_random_points_of_the_chained_reductions(routine, element, device, queue, rng):
    check_sizes("condense_chained", routine, element, device, queue, rng)


@pytest.mark.slow
@pytest.mark.parametrize("element", [FLOAT32, COMPLEX64], ids=str)
@pytest.mark.parametrize("name", PORTABLE)
def test_random_points_of_a_portable_family(name, element, device, queue, rng):
    check_sizes(name, PORTABLE[name], element, device, queue, rng)
    check_stack(name, PORTABLE[name], element, device, rng)


def test_a_recursions_leaves_are_traced_as_its_own(rng):
    with forced("cholesky_recursive", {"leaf": 32}) as launches:
        lapack.dpotrf(definite(rng, (96, 96), FLOAT64))
    own = [(e.parameters, e.origin) for e in launches if e.family == "cholesky_recursive"]
    assert own == [({"leaf": 32}, "override")] * 3
