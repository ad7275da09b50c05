from clblas.core.elements import FLOAT32
from clblas.database.lookup import Catalogue
from clblas.runtime.selection import all_devices
from clblas.tuning.jobs import Job, candidate
from clblas.tuning.worker import Bench
from clblas.workloads.case import Case
from tests.tuning import faulty


def test_a_candidate_is_checked_on_the_kernel_that_is_timed(device):
    bench, case = Bench(), Case("axpy", FLOAT32, (80_000,))
    bench.open(all_devices().index(device))

    def verify(fault):
        job = Job(candidate("vector_map", faulty.FaultyMap(), {"fault": fault}), case)
        return bench.verify(job)

    assert verify(faulty.NONE) is None
    failure = verify(faulty.WRONG_WHEN_FITTED)
    assert failure.is_wrong_result
    assert "saxpy 80000" in failure.cause


def test_a_probe_names_the_families_that_decline(device):
    bench, catalogue = Bench(), Catalogue(device.identity)
    bench.open(all_devices().index(device))
    band = bench.probe(Case("gbmv", FLOAT32, (500, 4), "n"), "matvec", catalogue)
    whole = bench.probe(Case("gemv", FLOAT32, (100, 100), "n"), "matvec", catalogue)
    assert band.declining == ("matvec_serial",) * device.is_cpu + ("matvec_general",)
    assert "matvec_general" not in whole.declining
