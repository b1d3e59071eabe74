"""Interleaving, on a simulated clock."""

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
