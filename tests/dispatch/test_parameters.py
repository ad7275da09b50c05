"""Which parameters a call runs with, and how to see and change them."""

import json
import threading

import numpy as np
import pytest

import clblas
from clblas.database.lookup import user_file


def launch_of_axpy(n=1000):
    with clblas.trace() as launches:
        assert clblas.saxpy(np.ones(n), np.ones(n)).sum() == 2 * n
    (launch,) = launches
    return launch


def write_entries(database, device, *entries):
    filled = [
        {"family": "vector_map", "dtype": "float32", "shape_class": "1024"} | e for e in entries
    ]
    path = user_file(device.identity, database)
    path.write_text(json.dumps({"format": 1, "entries": filled}))
    return path


def test_overrides_nest_and_end(database):
    before = launch_of_axpy()
    assert before.origin in ("device", "architecture", "vendor", "default")
    assert before.parameters == clblas.retrieve_parameters("vector_map", "f", [1000])
    with clblas.override_parameters("vector_map", {"unroll": 8}):
        assert (launch_of_axpy().origin, launch_of_axpy().parameters) == (
            "override",
            before.parameters | {"unroll": 8},
        )
        with clblas.override_parameters("vector_map", {"unroll": 1}, dtype="d"):
            assert launch_of_axpy().parameters["unroll"] == 8
            assert clblas.retrieve_parameters("vector_map", np.float64)["unroll"] == 1
        seen = []
        thread = threading.Thread(target=lambda: seen.append(launch_of_axpy()))
        thread.start()
        thread.join()
    assert seen == [before] == [launch_of_axpy()]


@pytest.mark.parametrize(
    ("family", "parameters", "message"),
    [
        ("gemm_tilde", {}, "one of .*gemm_tiled"),
        ("gemm_tiled", {"MWG": 64}, "no parameter 'MWG'"),
        ("gemm_tiled", {"tile_m": 48}, "tile_m is 48"),
        ("gemm_tiled", {"tile_m": "64; evil()"}, "must be an integer"),
        ("gemm_tiled", {"tile_m": 8, "items_m": 16}, "items that fit the tile"),
    ],
)
def test_a_bad_override(family, parameters, message):
    with pytest.raises(clblas.Error, match=message), clblas.override_parameters(family, parameters):
        clblas.sgemm(1, np.eye(2), np.eye(2))


def test_the_users_entry_serves_and_lacks_nothing(database, device):
    write_entries(
        database,
        device,
        {"parameters": {"unroll": 8}},
        {"shape_class": "1048576", "parameters": {"unroll": 1}},
    )
    assert (launch_of_axpy().origin, launch_of_axpy().parameters["unroll"]) == ("user", 8)
    assert set(launch_of_axpy().parameters) == {
        "vector_width",
        "threads",
        "unroll",
        "groups_per_unit",
    }
    assert launch_of_axpy(5000).parameters["unroll"] == 8
    assert launch_of_axpy(300_000).parameters["unroll"] == 1


def test_the_choice_of_family_is_stored_too(database, device):
    write_entries(
        database,
        device,
        {"family": "gemm", "shape_class": "2x2x2x1", "parameters": {"family": "gemm_packed"}},
    )
    with clblas.trace() as launches:
        clblas.sgemm(1, np.eye(2), np.eye(2))
    assert [launch.family for launch in launches] == ["gemm_packed"]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"unroll": 3}, "unroll is 3"),
        ({"speed": 11}, "no parameter 'speed'"),
        ({"unroll": 2.5}, "integer"),
        ({"threads": 1024}, "work-group"),
    ],
)
def test_an_unusable_entry_gives_one_warning(database, device, caplog, pretend, parameters, cause):
    pretend(max_group_size=512)
    path = write_entries(database, device, {"parameters": parameters})
    content = path.read_bytes()
    assert launch_of_axpy().origin != "user"
    launch_of_axpy(999)
    (message,) = [message for message in caplog.messages if str(path) in message]
    assert cause in message
    assert path.read_bytes() == content


def test_trace_gives_the_width_that_a_thin_product_is_built_with(pretend):
    pretend(is_cpu=True)
    with clblas.override_parameters("gemm_direct", {"vector_width": 8}), clblas.trace() as launches:
        clblas.sgemm(1, np.ones((3, 3)), np.ones((3, 3)))
    assert [launch.parameters["vector_width"] for launch in launches] == [2]
