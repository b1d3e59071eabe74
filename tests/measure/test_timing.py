"""Interleaving, on a simulated clock."""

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

    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(timing, "settle", lambda: turns.append("settle"))
    costs = {"a": 1.0, "b": 2.0, "short": 1e-4}
    samples = timing.interleave({k: solver(k, cost) for k, cost in costs.items()}, 8, rng)

    assert samples == {name: pytest.approx([cost] * 8) for name, cost in costs.items()}
    assert turns.count("short") > 8 * 20
    long = [name for name in turns if name in "ab"]
    assert set(zip(long[::2], long[1::2], strict=True)) == {("a", "b"), ("b", "a")}
    pairs = zip(turns[2:], turns[3:], strict=False)
    assert all("settle" in pair for pair in pairs if pair[0] != pair[1])
