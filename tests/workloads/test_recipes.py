import numpy as np
import pytest

from clblas.core.elements import BY_PREFIX
from clblas.workloads.case import Case
from clblas.workloads.recipes import RECIPES, awkward, check_size, parse_routine, work_for


@pytest.mark.parametrize("routine", RECIPES)
def test_a_recipe_describes_its_own_sizes_and_every_output(routine):
    recipe = RECIPES[routine]
    sizes = [recipe.small, recipe.large, *(size for size, _ in recipe.simulated)]
    for benchmark in recipe.suite:
        sizes += benchmark.on_cpu, benchmark.on_gpu
    assert [check_size(routine, size) for size in sizes] == sizes

    tiny = awkward(Case(routine, recipe.elements[0], recipe.small, recipe.variants[0]))[-1]
    work = work_for(tiny)
    results = len(work.outputs) or {"top_k": 2}.get(routine, 1)
    assert len(work.expected()) == (0 if work.residual_ratio else results)
    assert parse_routine(str(tiny).split()[0]) == (routine, tiny.element)
    arrays = [value for value in work.arguments.values() if isinstance(value, np.ndarray)]
    assert max(array.size for array in arrays) <= 3 * recipe.axes.largest_operand(*tiny.size)


@pytest.mark.parametrize(
    ("name", "routine", "prefix"),
    [
        ("symv", "symv", None),
        ("dotc", "dot", None),
        ("sdot", "dot", "s"),
        ("zgerc", "ger", "z"),
        ("icamax", "iamax", "c"),
        ("dznrm2", "nrm2", "z"),
        ("csscal", "scal", "c"),
        ("zdrot", "rot", "z"),
        ("bgemm", "gemm", "b"),
    ],
)
def test_names(name, routine, prefix):
    assert parse_routine(name) == (routine, BY_PREFIX.get(prefix))


@pytest.mark.parametrize(
    ("routine", "size", "message"),
    [
        ("matmul", (1, 768, 768), r"\(m, n, k, batch\)"),
        ("sbmv", (100,), r"\(n, k\)"),
        ("matmul", (2000,) * 4, "too much memory"),
        ("symv", (50_000,), "too much memory"),
    ],
)
def test_a_bad_size_is_refused_with_its_axes(routine, size, message):
    with pytest.raises(ValueError, match=message):
        check_size(routine, size)
