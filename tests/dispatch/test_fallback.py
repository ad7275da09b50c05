"""A driver may refuse a kernel that fits the device's limits. The call must still be served."""

import numpy as np
import pytest

import clblas
from clblas.core.elements import FLOAT32
from clblas.runtime import programs
from clblas.runtime.programs import Programs
from clblas.runtime.workspaces import workspace_of
from tests.dispatch.test_parameters import write_entries
from tests.support import assert_close, exact, random_array


@pytest.fixture
def gpu(queue, pretend, device, database, monkeypatch):
    """An unknown GPU, with no kernel built yet. The value lists the sources that get built."""
    pretend(
        is_cpu=False,
        compute_capability=0,
        vector_bytes=16,
        max_group_size=256,
        local_bytes=32768,
        identity=device.identity._make(["nobody"] * 4),
    )
    workspace, built, build = workspace_of(queue), [], Programs._build
    monkeypatch.setattr(workspace, "programs", Programs(workspace.context, workspace.device))
    monkeypatch.setattr(
        Programs, "_build", lambda self, s, code: built.append(s) or build(self, s, code)
    )
    return built


def break_builds(monkeypatch, is_broken):
    render = programs.render
    monkeypatch.setattr(programs, "render", lambda s: "not C" if is_broken(s) else render(s))


def limit_groups(monkeypatch, limit):
    monkeypatch.setattr(Programs, "_resources", lambda *_: (0, limit))


def launches_of_gemm(rng, m=100, n=100, k=100):
    a, b = random_array(rng, (m, k), FLOAT32), random_array(rng, (k, n), FLOAT32)
    with clblas.trace() as launches:
        assert_close(clblas.sgemm(1, a, b), exact(a) @ b, FLOAT32, k)
    return launches


def launches_of_dot(n):
    with clblas.trace() as launches:
        assert clblas.sdot(np.ones(n), np.ones(n)) == n
    return launches


def test_a_lower_group_limit_is_found_once(gpu, monkeypatch, caplog):
    limit_groups(monkeypatch, 48)
    assert launches_of_dot(4)[0].parameters["threads"] == 32
    assert clblas.retrieve_parameters("vector_reduce", "f", [4])["threads"] == 32
    assert clblas.sasum(np.ones(50_000)) == 50_000
    assert [dict(source.constants)["threads"] for source in gpu] == [256, 32, 32]
    assert not caplog.messages


def test_a_familys_second_kernel_keeps_within_the_limit_too(gpu, monkeypatch, rng):
    limit_groups(monkeypatch, 32)
    assert [launch.family for launch in launches_of_gemm(rng, 10, 12, 3000)] == ["gemm_tiled"] * 2


def test_an_entry_that_does_not_build_gives_way_to_the_defaults(
    gpu, database, queue, monkeypatch, caplog
):
    write_entries(database, workspace_of(queue).device, {"parameters": {"unroll": 8}})
    break_builds(monkeypatch, lambda source: dict(source.constants)["unroll"] == 8)
    for n in 1000, 3000:
        with clblas.trace() as launches:
            assert clblas.saxpy(np.ones(n), np.ones(n)).sum() == 2 * n
        assert [launch.origin for launch in launches] == ["default"]
    assert len(gpu) == 2
    (message,) = caplog.messages
    assert "failed to build level1/map.cl" in message


def test_a_family_that_does_not_build_gives_way_to_the_next(gpu, monkeypatch, rng):
    break_builds(monkeypatch, lambda source: source.template == "gemm/tiled.cl")
    assert [launch.family for launch in launches_of_gemm(rng)] == ["gemm_direct"]
    builds = len(gpu)
    launches_of_gemm(rng, 104, 104, 104)
    assert len(gpu) == builds


def test_refused_local_memory_gives_a_smaller_tile(gpu, monkeypatch, rng):
    def resources(self, kernel):
        return 2**20 if dict(gpu[-1].constants)["tile_m"] > 32 else 0, 256

    monkeypatch.setattr(Programs, "_resources", resources)
    (launch,) = launches_of_gemm(rng)
    assert (launch.family, launch.parameters["tile_m"]) == ("gemm_tiled", 32)


def test_a_forced_family_is_fitted_but_forced_values_are_not(gpu, monkeypatch):
    limit_groups(monkeypatch, 32)
    with clblas.override_parameters("vector_reduce", {"unroll": 2}):
        assert launches_of_dot(4)[0].parameters["threads"] == 32
    with (
        clblas.override_parameters("vector_reduce", {"threads": 256}),
        pytest.raises(clblas.Error, match=r"override of vector_reduce.*256.*at most 32"),
    ):
        launches_of_dot(4)


def test_a_forced_family_that_does_not_build_is_an_error(gpu, monkeypatch, rng):
    break_builds(monkeypatch, lambda source: source.template == "gemm/tiled.cl")
    with (
        clblas.override_parameters("gemm_tiled"),
        pytest.raises(clblas.Error, match=r"override of gemm_tiled.*failed to build"),
    ):
        launches_of_gemm(rng)


def test_when_nothing_builds_the_error_names_each_cause(gpu, monkeypatch, queue):
    break_builds(monkeypatch, lambda _: True)
    c = np.ones((100, 100), np.float32, order="F")
    with pytest.raises(clblas.Error, match="newer driver") as raised:
        clblas.sgemm(1, c.copy(), c.copy(), c=c, overwrite_c=1)
    assert all(f"gemm_{name}: " in str(raised.value) for name in ("tiled", "direct", "packed"))
    assert "clblas-tune" not in str(raised.value)
    assert (c == 1).all()
