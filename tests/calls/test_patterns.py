"""One plan serves many sizes, and gives each the launches that planning afresh would."""

import logging
from types import SimpleNamespace

import numpy as np
import pytest

import clblas
from clblas.calls import forms, patterns
from clblas.calls.registry import ROUTINES
from clblas.dispatch.self_check import SelfCheck
from clblas.runtime.plan import Plan
from clblas.runtime.programs import Programs
from clblas.workloads.case import Case
from clblas.workloads.maker import Maker
from clblas.workloads.recipes import RECIPES, elements_of, work_for
from tests.families.real_devices import CARDS


@pytest.fixture
def planned(monkeypatch):
    """The routines whose definitions have run, on numbers or on symbols."""
    names, begin = [], forms.Call.begin

    def counted(call, *args, **kwargs):
        names.append(call)
        begin(call, *args, **kwargs)

    monkeypatch.setattr(forms.Call, "begin", counted)
    return names


@pytest.fixture
def dry(monkeypatch):
    """Nothing is built or run. This gets what each call would have launched."""
    launched, kernels = [], {}

    def kernel(programs, source, name, *_):
        handle = SimpleNamespace(int_ptr=len(kernels))
        made = SimpleNamespace(handle=handle, twin=SimpleNamespace(handle=handle))
        return kernels.setdefault((source, name), made)

    def submit(plan, values, *_):
        numbers = [
            (
                step.kernel,
                step.group_size,
                step.record,
                values[step.first + 1],
                step.numbers_in(values),
            )
            for step in plan.steps
        ]
        launched.append((numbers, [values[slot] for slot in plan.scratch_slots]))

    clblas.clear_cache()
    monkeypatch.setattr(SelfCheck, "failure", lambda *_: None)
    monkeypatch.setattr(Programs, "kernel", kernel)
    monkeypatch.setattr(Programs, "lacks", lambda *_: False)
    monkeypatch.setattr(Plan, "submit", submit)
    monkeypatch.setattr(
        Maker,
        "array",
        lambda maker, *n, order="F", scale=1: np.zeros(n, maker.element.dtype, order),
    )
    yield launched
    clblas.clear_cache()


def call_for(case, rng):
    def placed(value):
        if not isinstance(value, np.ndarray):
            return value
        order = "C" if value.flags.c_contiguous else "F"
        margins = rng.choice([0, 0, 0, 1, 8], value.ndim)
        whole = clblas.empty(
            tuple(np.add(value.shape, margins, dtype=int)), value.dtype, order=order
        )
        return whole[(*map(slice, margins, [None] * value.ndim), ...)]

    work = work_for(case)
    arguments = {name: placed(value) for name, value in work.arguments.items()}
    key = case.size, *(getattr(value, "layout", None) for value in arguments.values())
    return lambda: ROUTINES[work.function or case.routine](**arguments), key


def random_case(name, rng, turn):
    """Some lengths of the recipe's small size are changed, and now and then made tiny or odd."""
    recipe, elements = RECIPES[name], elements_of(name)
    size = [
        rng.choice(
            [n, n + 8 * rng.integers(4), rng.integers(n, n * 5 // 4), rng.integers(1, 9)], p=ODDS
        )
        if n > 8
        else n
        for n in recipe.small
    ]
    variant = recipe.variants[turn % len(recipe.variants)]
    return Case(name, elements[turn % len(elements)], tuple(map(int, size)), variant)


ODDS = 0.45, 0.3, 0.2, 0.05
# Recipes for sparse matrices run kernels to make their operands.
DENSE = [name for name, recipe in RECIPES.items() if not recipe.make.__module__.endswith("sparse")]
QUICK = "axpy dot gemv gemm syrk trsm add sum_along softmax take sort linear attention conv2d"


def compare_with_fresh_plans(name, turn, count, dry, planned, rng, monkeypatch):
    """It returns how many calls a plan for other sizes has served."""
    served, seen = 0, set()
    for _ in range(count):
        try:
            call, key = call_for(random_case(name, rng, turn), rng)
            planned.clear()
            dry.clear()
            result = call()
        except (clblas.Error, ValueError):
            continue
        if not planned and key not in seen:
            served += 1
            kept = dry.copy()
            dry.clear()
            with monkeypatch.context() as patch:
                patch.setattr(forms, "describe_call", lambda *_: None)
                fresh = call()
            assert planned
            assert (kept, layouts(result)) == (dry, layouts(fresh)), key
        seen.add(key)
    return served


def layouts(result):
    results = result if isinstance(result, tuple) else (result,)
    return [getattr(each, "layout", None) or each.shape for each in results]


@pytest.mark.parametrize("card", [None, "H100"])
@pytest.mark.parametrize("name", QUICK.split())
def test_new_sizes_get_the_launches_of_a_fresh_plan(
    name, card, dry, planned, pretend, rng, monkeypatch, caplog
):
    if card:
        pretend(**CARDS[card].properties())
    caplog.set_level(logging.DEBUG, "clblas")
    monkeypatch.setattr(patterns, "MISSES_BEFORE_TRACING", 1)
    assert compare_with_fresh_plans(name, 0, 70, dry, planned, rng, monkeypatch) > 0
    assert [record.exc_text for record in caplog.records if record.exc_info] == []


@pytest.mark.slow
@pytest.mark.parametrize("card", [None, "H100", "Arc A770"])
def test_every_recipe_gets_the_launches_of_a_fresh_plan(
    card, dry, planned, pretend, rng, monkeypatch
):
    if card:
        pretend(**CARDS[card].properties())
    monkeypatch.setattr(patterns, "MISSES_BEFORE_TRACING", 1)
    served = [
        compare_with_fresh_plans(name, int(rng.integers(60)), 30, dry, planned, rng, monkeypatch)
        for name in DENSE
    ]
    assert sum(map(bool, served)) > len(DENSE) // 2


def test_gram_schmidt_is_planned_for_its_first_columns_alone(planned, rng):
    host = rng.standard_normal((60, 40)).astype("f")
    a, q = clblas.asarray(host), clblas.zeros(host.shape, "f")
    for j in range(40):
        if j == 34:
            planned.clear()
        v = a[:, j] - q[:, :j] @ (q[:, :j].T @ a[:, j])
        q[:, j] = v / clblas.nrm2(v)
    assert planned == []
    np.testing.assert_allclose(q.get().T @ q.get(), np.eye(40), atol=1e-4)


def test_integers_are_taken_at_launch(planned):
    x = clblas.asarray(np.arange(100), "f")
    for n in range(10, 30):
        if n == 20:
            planned.clear()
        assert float(clblas.sasum(x, n, 2 * n + 1)) == sum(range(2 * n + 1, 3 * n + 1))
    assert planned == []


def test_new_sizes_are_still_checked():
    x = clblas.asarray(np.arange(100), "f")
    for n in range(10, 20):
        clblas.saxpy(x[:n], x[50:][:n], n)
        x[:n] + x[:n]
    with pytest.raises(ValueError, match="too few"):
        clblas.saxpy(x[:20], x[50:70], 21)
    with pytest.raises(ValueError, match="do not broadcast"):
        x[:20] + x[:21]


def test_new_sizes_notice_an_overlap():
    for start in [*range(40, 50), 3, 2, *range(30, 40), 1, 5]:
        x, host = clblas.asarray(np.arange(10_000 * 9), "f")[::9], np.arange(10_000 * 9.0)[::9]
        for each in x, host:
            each[100 * start :][:2000] = each[:2000][::-1]
        np.testing.assert_array_equal(x.get(), host)
