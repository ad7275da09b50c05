"""What tuned parameters are compared with."""

import clblas
from clblas.cli.benchmark.timing import find_peers
from clblas.core.elements import FLOAT32
from clblas.database.entries import Entry
from clblas.database.files import store_entries
from clblas.database.lookup import Catalogue, files_for, user_file
from clblas.workloads.case import Case
from clblas.workloads.trial import Trial


def test_the_untuned_peers_leave_the_users_entries_to_the_user(database, device, queue):
    store_entries(
        user_file(device.identity), device.identity, [Entry("vector_map", "float32", "1024", {})]
    )
    case = Case("axpy", FLOAT32, (1024,))
    trial = Trial(case, queue)
    shipped, defaults = (
        peer.contestant(case, trial.work) for peer in find_peers(queue, ["shipped", "defaults"])
    )
    with clblas.trace() as launches:
        for run in 2 * [trial.run, shipped.run, defaults.run]:
            run()
    for finish in queue.finish, shipped.finish, defaults.finish:
        finish()
    origins = [launch.origin for launch in launches]
    assert [origin == "user" for origin in origins] == [True, False, False] * 2
    assert origins[2::3] == ["default"] * 2


def test_the_shipped_entries_can_be_switched_off(database, device, monkeypatch):
    identity = device.identity._replace(device="nvidia-h100-80gb-hbm3")
    store_entries(user_file(identity), identity, [Entry("vector_map", "float32", "1024", {})])
    assert {"user", "device"} <= {found.origin for found in Catalogue(identity)}
    monkeypatch.setenv("CLBLAS_SHIPPED", "0")
    assert [found.origin for found in Catalogue(identity)] == ["user"]
    assert [origin for origin, _ in files_for(identity)] == ["user"]
