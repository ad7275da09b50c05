import dataclasses
import os
import signal
import tempfile
import zlib

import numpy as np
import pytest

import clblas
from clblas.dispatch.operation import forget_catalogues
from clblas.runtime.devices import describe
from clblas.runtime.workspaces import forget_plans, workspace_of


@pytest.fixture(scope="session", autouse=True)
def _no_user_database():
    """Whatever the person who runs the tests has tuned stays out of them, and safe from them."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLBLAS_DATABASE", folder)
        yield


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A test run in the background ignores SIGINT, and its children would too."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


@pytest.fixture
def queue():
    return clblas.default_queue()


@pytest.fixture
def device(queue):
    return describe(queue.device)


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so that each has its own numbers and keeps them."""
    seed = zlib.crc32(request.node.name.encode())
    return np.random.default_rng([seed, int(os.environ.get("CLBLAS_TEST_SEED", "0"))])


@pytest.fixture
def database(tmp_path, monkeypatch):
    """An empty user folder, which this process reads at its next call."""
    folder = tmp_path / "database"
    folder.mkdir()
    monkeypatch.setenv("CLBLAS_DATABASE", str(folder))
    forget_catalogues()
    forget_plans()
    yield folder
    forget_catalogues()
    forget_plans()


@pytest.fixture
def pretend(queue, monkeypatch):
    """Makes the default queue's device claim other properties for one test."""

    def change(**properties):
        workspace = workspace_of(queue)
        monkeypatch.setattr(
            workspace, "device", dataclasses.replace(workspace.device, **properties)
        )
        forget_plans()
        return workspace.device

    yield change
    forget_plans()
