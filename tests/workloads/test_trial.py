import math

import numpy as np
import pytest

from clblas.calls.registry import ROUTINES
from clblas.core.elements import BFLOAT16, FLOAT16, FLOAT32
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, awkward
from clblas.workloads.trial import Trial
from tests.support import assert_close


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


@pytest.mark.parametrize("routine", RECIPES)
def test_every_recipe_rejects_a_result_that_is_a_few_roundings_off(queue, routine):
    recipe = RECIPES[routine]
    for element in {FLOAT16, BFLOAT16} & {*recipe.elements} or [FLOAT32]:
        case = Case(routine, element, recipe.small, recipe.variants[0], thorough=True)
        trial = Trial(case, queue, on_host=True)
        for expected in trial.work.expected():
            right, everywhere = np.asarray(expected.values), expected._replace(where=...)
            if right.dtype.kind in "iub":
                rounded, wrong = right, right + 1
            else:
                # In float32 every term of a sum is rounded, and not only the result.
                steps = 5 if element.is_narrow else 16 * (1 + math.sqrt(expected.terms))
                dtype = "F" if right.dtype.kind == "c" else element.dtype
                rounded, wrong = right.astype(dtype), right * (1 + steps * element.epsilon)
            assert trial.mismatch(rounded, everywhere) is None, case
            assert trial.mismatch(wrong, everywhere), case


def test_a_small_entry_is_held_to_its_own_rounding_but_a_peers_is_not(queue):
    trial = Trial(Case("softmax", BFLOAT16, (2, 50)), queue, on_host=True)
    (expected,) = trial.work.expected()
    output = expected.values.copy()
    output.flat[output.argmin()] *= 1 + 3 * BFLOAT16.epsilon
    assert trial.mismatch(output, expected)
    assert trial.peer_mismatch(output) is None
    assert trial.peer_mismatch(expected.values * 1.1)


@pytest.mark.parametrize("element", [FLOAT16, BFLOAT16], ids=str)
def test_a_long_sum_does_not_excuse_a_16_bit_result_in_the_tests(element):
    right = np.array([0.9, -0.3])
    assert_close(right.astype(element.dtype), right, element, 1400)
    with pytest.raises(AssertionError):
        assert_close(right * (1 + 2 * element.epsilon), right, element, 1400)
