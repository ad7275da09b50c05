import numpy as np
import pytest

from clblas.calls.forms import ROUTINES
from clblas.core.elements import FLOAT32
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, awkward
from clblas.workloads.trial import Trial


@pytest.mark.parametrize(
    ("routine", "size"),
    [("gemm", (9, 7, 5)), ("axpy", (9,)), ("dot", (9,)), ("iamax", (9,)), ("im2col", (1, 2, 5, 3))],
)
def test_a_trial_on_the_host_is_right_each_time(queue, routine, size):
    trial = Trial(Case(routine, FLOAT32, size, thorough=True), queue, on_host=True)
    assert isinstance(trial.run(), np.ndarray | np.generic | float | int)
    assert [trial.fault(), trial.fault()] == [None, None]


@pytest.mark.slow
@pytest.mark.parametrize("routine", RECIPES)
def test_every_recipe_works_on_the_host(queue, routine):
    recipe = RECIPES[routine]
    tiny = awkward(Case(routine, FLOAT32, recipe.small, recipe.variants[0]))[-1]
    assert Trial(tiny, queue, on_host=True).fault() is None


@pytest.mark.parametrize("on_host", [False, True])
def test_a_routine_that_does_nothing_is_caught(queue, monkeypatch, on_host):
    monkeypatch.setitem(ROUTINES, "axpy", lambda y, **_: y)
    assert "error" in Trial(Case("axpy", FLOAT32, (9,)), queue, on_host=on_host).fault()


@pytest.mark.parametrize("routine", ["swap", "rot", "rotm"])
def test_a_second_output_is_checked(queue, monkeypatch, routine):
    case, real = Case(routine, FLOAT32, (9,)), ROUTINES[routine]
    assert Trial(case, queue).fault() is None
    monkeypatch.setitem(ROUTINES, routine, lambda y, **others: real(y=y.copy(), **others))
    assert "in y, its error" in Trial(case, queue, on_host=True).fault()
