import pytest

from clblas.cli.benchmark import timing
from clblas.cli.peers.peer import Contestant


def test_a_slow_first_call_does_not_shorten_a_turn(monkeypatch):
    batches = []

    def seconds_per_call(run, finish, calls):
        batches.append(calls)
        return 1e-3 if calls == 1 else 1e-4

    monkeypatch.setattr(timing, "seconds_per_call", seconds_per_call)
    seconds = timing.interleaved({timing.OURS: Contestant(print, print)}, 3)
    assert seconds == {timing.OURS: pytest.approx(1e-4)}
    assert batches == [1, 20, 1, 200, 1, 200]
