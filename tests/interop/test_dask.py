"""Products of Dask arrays: on its local schedulers, and on a cluster of local processes."""

import asyncio
import contextlib
import os
import tempfile
import tracemalloc
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import clblas
from clblas.core.elements import FLOAT16
from clblas.distributed import matmul
from clblas.errors import DeviceError
from clblas.interop import dask_tasks
from tests.runtime.scarce_memory import ScarceMemory
from tests.support import assert_close, exact, random_array

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

# Dask leaves some sockets and loops to the garbage collector.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.fixture(autouse=True)
def _few_chunks_in_a_task():
    with dask.config.set({"array.chunk-size": "1KiB"}):
        yield


@contextlib.contextmanager
def local_cluster(folder, workers, **options):
    with (
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            protocol="tcp",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=str(folder),
            **options,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def integers(rng, *shapes):
    return (rng.integers(-9, 9, shape).astype("f") for shape in shapes)


@pytest.mark.parametrize(
    ("shapes", "a_chunks", "b_chunks"),
    [
        (((90, 300), (300, 70)), -1, -1),
        (((90, 300), (300, 70)), (50, 13), (33, 40)),
        (((90, 300), (300, 70)), ((0, 89, 1), (1, 0, 299)), (100, (70, 0))),
        (((90, 300), (300,)), (50, 40), 70),
        (((300,), (2, 300, 70)), 40, (1, 100, 70)),
        (((300,), (300,)), 100, 70),
        (((3, 1, 30, 40), (4, 40, 50)), (2, 1, 30, 25), (3, 20, 50)),
        (((4, 30, 40), (4, 40, 50)), (3, 30, 40), (2, 40, 50)),
        (((30, 0), (0, 50)), 20, 20),
    ],
    ids=str,
)
def test_any_chunking(shapes, a_chunks, b_chunks, rng):
    a, b = integers(rng, *shapes)
    c = matmul(da.from_array(a, a_chunks), da.from_array(b, b_chunks))
    assert (type(c), c.shape, c.dtype) == (da.Array, (a @ b).shape, a.dtype)
    np.testing.assert_array_equal(c.compute(), a @ b)
    np.testing.assert_array_equal(matmul(a, da.from_array(b, b_chunks)).compute(), a @ b)


def test_a_broadcast_operand_and_a_read_only_map_take_no_memory(tmp_path):
    shape = 2**12, 2**13
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "f", shape)
    for a in np.broadcast_to(np.float32(1), shape), np.load(tmp_path / "a.npy", mmap_mode="r"):
        tracemalloc.start()
        try:
            with dask.config.set({"array.chunk-size": "128MiB"}):
                c = matmul(a, da.ones(2**13, "f", chunks=2**10))
            assert tracemalloc.get_traced_memory()[1] < 2**24
        finally:
            tracemalloc.stop()
        assert c.shape == (2**12,)


@pytest.mark.parametrize("is_mapped", [False, True])
def test_a_numpy_operand_counts_as_it_was_at_the_call(is_mapped, tmp_path):
    h = (
        np.memmap(tmp_path / "h", "f", "w+", shape=(40, 40))
        if is_mapped
        else np.empty((40, 40), "f")
    )
    h[:] = 1
    read_only, lazy = np.broadcast_to(h, h.shape), da.ones(h.shape, "f", chunks=25)
    products = matmul(lazy, h), matmul(read_only, lazy)
    h[:] = 0
    np.testing.assert_array_equal(dask.compute(*products), 40)


def test_graphs_that_split_the_sum_differently_share_no_key():
    a, products = da.ones((30, 30 * 16), "f", chunks=30), []
    for size in "1KiB", "128KiB":
        with dask.config.set({"array.chunk-size": size}):
            products.append(matmul(a, a.T))
    first, second = ({key for key in c.dask if "clblas" in key[0]} for c in products)
    assert len(first) > len(second) > 0
    assert first.isdisjoint(second)
    np.testing.assert_array_equal(dask.compute(*products), 30 * 16)


def test_it_is_lazy_and_takes_a_numpy_operand_and_chains(rng):
    a, b = integers(rng, (40, 50), (50, 40))
    with clblas.trace() as launches, dask.config.set(scheduler="synchronous"):
        lazy = da.from_array(a, 25)
        c = matmul(matmul(lazy, b), lazy) + matmul(a, matmul(b, lazy))
        assert launches == []
        np.testing.assert_array_equal(c.compute(), 2 * a @ b @ a)
    assert launches


def test_narrow_shares_are_added_in_float32(rng):
    a, b = np.ones((30, 2000), np.float16), np.full((2000, 30), 2**-8, np.float16)
    b[0] = 2048
    c = matmul(da.from_array(a, (30, 40)), da.from_array(b, (40, 30)), memory_limit=2**20)
    np.testing.assert_array_equal(c.compute(), np.full((30, 30), 2056, np.float16), strict=True)
    a, b = random_array(rng, (30, 40), FLOAT16), random_array(rng, (40, 30), FLOAT16)
    assert_close(matmul(da.from_array(a, 20), b).compute(), exact(a) @ exact(b), FLOAT16, 40)


@pytest.mark.parametrize("k", [400, 4000])
def test_all_threads_together_keep_to_the_limit(k, monkeypatch):
    scarce = ScarceMemory(monkeypatch)
    monkeypatch.setattr(dask_tasks, "default_queues", lambda: (scarce.queue,))
    a, b = da.ones((800, k), "f", chunks=(400, 50)), da.ones((k, 400), "f", chunks=(50, 400))
    assert (matmul(a, b, memory_limit=2**20).compute(num_workers=4) == k).all()
    assert 2**18 < scarce.peak <= 2**20


def most_chunks_held(array):
    held = [0]

    def note(key, result, graph, state, worker):
        held.append(sum(isinstance(each, np.ndarray) for each in state["cache"].values()))

    with dask.callbacks.Callback(posttask=note):
        result = array.compute(scheduler="synchronous")
    return result, max(held)


def test_memory_hardly_grows_with_the_length_of_the_sum():
    held = []
    for k in 30 * 16, 30 * 160:
        a, b = da.ones((30, k), "f", chunks=30), da.full((k, 30), 2, "f", chunks=30)
        result, chunks = most_chunks_held(matmul(a.map_blocks(np.copy), b.map_blocks(np.copy)))
        assert (result == 2 * k).all()
        held.append(chunks)
    # Each further level of the tree holds up to three sums.
    assert held[1] <= held[0] + 6


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"out": np.ones((4, 4))}, "pass the result to dask.array.store"),
        ({"queues": []}, "DevicePlugin chooses"),
        ({"progress": True}, "Dask's own progress bar"),
        ({"b": np.ones((3, 3))}, "4 and 3 must be equal"),
        ({"b": da.from_array(np.full((4, 4), "x"), 4)}, "must be an array of numbers"),
        ({"b": da.ones((4, 4), chunks=2)[da.ones(4, chunks=2) > 0]}, "compute_chunk_sizes"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(arguments, words):
    with pytest.raises(clblas.Error, match=f"distributed.matmul: .*{words}"):
        matmul(**dict.fromkeys("ab", da.ones((4, 4), chunks=2)) | arguments)


@pytest.fixture
def start_worker(monkeypatch, tmp_path):
    """Sets up a plugin on a host with two GPUs."""
    from clblas.interop import dask_plugin

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(dask_plugin, "wanted_gpus", lambda: ["first", "second"])
    monkeypatch.setattr(dask_plugin, "new_queue", lambda gpu: gpu)

    def start(scheduler="one", **variables):
        plugin = clblas.distributed.DevicePlugin(dtypes=[])
        worker = SimpleNamespace(name=0, address="", scheduler=SimpleNamespace(address=scheduler))
        with mock.patch.dict(os.environ, variables):
            asyncio.run(plugin.setup(worker))
        workers.callback(plugin.teardown, worker)
        return plugin

    with contextlib.ExitStack() as workers:
        yield start


def test_each_worker_of_a_host_gets_its_own_gpu_and_a_new_one_the_free_gpu(start_worker):
    plugins = [start_worker() for _ in range(3)]
    assert [plugin.queue for plugin in plugins] == ["first", "second", "first"]
    plugins[1].teardown(None)
    assert start_worker().queue == "second"


@pytest.mark.parametrize("mark", ["scheduler", "SLURM_JOB_ID", "PBS_JOBID", "CUDA_VISIBLE_DEVICES"])
@pytest.mark.parametrize("order", ["abab", "abba"])
def test_jobs_that_start_together_each_use_all_their_gpus(start_worker, mark, order):
    seats = {(job, start_worker(**{mark: job}).queue) for job in order}
    assert len(seats) == 4


def test_jobs_that_see_the_same_gpus_spread_over_them(start_worker):
    assert [start_worker(scheduler).queue for scheduler in "ab"] == ["first", "second"]


def die_in_a_product(mark):
    """Makes the first worker to come to its fifth step end on the spot."""
    from clblas.runtime.plan import Plan

    submit, steps = Plan.submit, []

    def submit_or_die(*arguments):
        steps.append(None)
        if len(steps) == 5:
            with contextlib.suppress(FileExistsError), open(mark, "x"):
                os._exit(1)
        return submit(*arguments)

    Plan.submit = submit_or_die


def built_kernels(dask_worker):
    from clblas.runtime.workspaces import workspace_of

    return len(workspace_of(dask_worker.plugins["clblas-device"].queue).programs._kernels)


@pytest.mark.slow
def test_a_worker_that_dies_in_a_product_costs_only_time(tmp_path, rng):
    a, b = integers(rng, (400, 900), (900, 300))
    with local_cluster(tmp_path, 2) as client:
        client.register_plugin(clblas.distributed.DevicePlugin())
        assert all(client.run(built_kernels).values())
        client.run(die_in_a_product, tmp_path / "died")
        c = matmul(da.from_array(a, (200, 100)), da.from_array(b, (100, 150)))
        np.testing.assert_array_equal(c.compute(), a @ b)
        assert (tmp_path / "died").exists()
        # The worker that takes its place is set up too.
        client.wait_for_workers(2, timeout=120)
        assert [count > 0 for count in client.run(built_kernels).values()] == [True, True]


@pytest.mark.slow
def test_a_worker_with_no_device_is_named(tmp_path):
    with local_cluster(tmp_path, 1, env={"CLBLAS_DEVICE": "no such device"}) as client:
        (address,) = client.nthreads()
        words = rf"worker 0 \({address}\) on .*: no device matches 'no such device'"
        with pytest.raises(DeviceError, match=words):
            matmul(da.ones((4, 4), chunks=2), np.ones(4)).compute()
        with pytest.raises(DeviceError, match=words):
            client.register_plugin(clblas.distributed.DevicePlugin())
