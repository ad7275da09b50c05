"""Who gets which tile, on a clock that the tests set."""

from types import SimpleNamespace

import pytest

from clblas.streaming import dealer as module
from clblas.streaming.dealer import Dealer


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    return clock


def complete(dealer, job):
    is_to_store = [dealer.count_step(job) for _ in range(job.steps - job.steps_done)][-1]
    if is_to_store:
        dealer.count_stored(job)
    return is_to_store


def test_a_free_device_takes_over_from_a_far_slower_one(clock):
    dealer = Dealer(iter("xy"), 2)
    slow, fast = dealer.take("slow", 10), dealer.take("fast", 10)
    clock.now = 1
    assert complete(dealer, fast)
    assert dealer.take("fast", 10) is None
    again = dealer.wait_and_take("fast", 10)
    assert (again.tile, slow.is_taken_over) == (slow.tile, True)
    assert not complete(dealer, slow)
    assert dealer.share_done() == 0.5
    assert complete(dealer, again)
    assert (dealer.share_done(), dealer.wait_and_take("slow", 10)) == (1, None)


def test_a_device_that_is_nearly_done_keeps_its_tile(clock, monkeypatch):
    dealer = Dealer(iter("xy"), 2)
    second, first = dealer.take("second", 10), dealer.take("first", 10)
    clock.now = 1
    complete(dealer, first)
    for _ in range(6):
        dealer.count_step(second)
    monkeypatch.setattr(dealer._news, "wait", lambda _: complete(dealer, second))
    assert dealer.wait_and_take("first", 10) is None
    assert (second.is_taken_over, dealer.share_done()) == (False, 1)


def test_the_tiles_of_a_failed_device_are_dealt_again():
    dealer = Dealer(iter("xy"), 2)
    lost = {dealer.take("failing", 1).tile, dealer.take("failing", 1).tile}
    dealer.resign("failing")
    assert {dealer.wait_and_take("other", 1).tile, dealer.take("other", 1).tile} == lost
