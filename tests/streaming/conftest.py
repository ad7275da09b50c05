import pytest

from clblas.streaming import team


@pytest.fixture(params=["shared memory", "own memory"])
def either_memory(request, device, pretend):
    """Both ways in which blocks reach a device."""
    if request.param == "own memory":
        pretend(shares_host_memory=False)
    elif not device.shares_host_memory:
        pytest.skip("the device has memory of its own")


@pytest.fixture
def teams(monkeypatch):
    """The teams that have run."""
    seen, run = [], team.Team.run

    def note_and_run(self, *arguments):
        seen.append(self)
        run(self, *arguments)

    monkeypatch.setattr(team.Team, "run", note_and_run)
    return seen
