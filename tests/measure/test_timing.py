"""Sampling and interleaving, on a simulated clock."""

import gc
import itertools
from types import SimpleNamespace

import pytest

from fastreg.measure import timing


def test_samples_exclude_compilation_and_follow_a_changing_order(monkeypatch, rng):
    clock, turns = [0.0], []

    def solver(name, cost):
        def call():
            clock[0] += cost if name in turns else 60.0
            turns.append(name)

        return call

    monkeypatch.setattr(timing, "settle", lambda: turns.append("settle"))
    costs = {"a": 1.0, "b": 2.0, "short": 1e-4}
    calls = {name: solver(name, cost) for name, cost in costs.items()}
    samples = timing.interleave(calls, 8, rng, clock=lambda: clock[0])

    assert samples == {name: pytest.approx([cost] * 8) for name, cost in costs.items()}
    assert turns.count("short") > 8 * 20
    long = [name for name in turns if name in "ab"]
    assert set(zip(long[::2], long[1::2], strict=True)) == {("a", "b"), ("b", "a")}
    pairs = itertools.pairwise(turns[2:])
    assert all("settle" in pair for pair in pairs if pair[0] != pair[1])


@pytest.mark.parametrize(
    ("threads", "tick", "wall"), [(1, 1, False), (1, 500, True), (2, 1, True), (None, 1, True)]
)
def test_waiting_is_left_out_on_one_thread_if_its_clock_is_fine(monkeypatch, threads, tick, wall):
    reads = itertools.count()
    clocks = SimpleNamespace(perf_counter=object(), thread_time=lambda: next(reads) // tick)
    monkeypatch.setattr(timing, "time", clocks)
    assert timing.clock_for(threads) is (clocks.perf_counter if wall else clocks.thread_time)


def test_a_short_call_is_the_mean_of_its_warm_repeats_without_set_up_or_collector():
    now, costs, collecting = [0.0], itertools.chain([3.0], itertools.cycle([1.0, 2.0])), set()

    def call():
        now[0] += next(costs)
        collecting.add(gc.isenabled())

    def set_up():
        now[0] += 10

    assert timing.sample(call, 45, lambda: now[0], before=set_up) == 1.5
    assert (collecting, gc.isenabled()) == ({False}, True)


@pytest.mark.parametrize(("warm_up", "seconds"), [(0, 5), (6, 1)])
def test_a_long_call_is_its_own_sample_unless_it_is_within_the_warm_up(warm_up, seconds):
    reads = iter([0, 5, 5, 5, 6, 6])
    assert timing.sample(lambda: None, 0.1, lambda: next(reads), warm_up=warm_up) == seconds
