"""Rounds of paired measurements, each in a fresh interpreter for each side."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from fastreg.gate.evidence import INTERIM_ANALYSES, Evidence
from fastreg.gate.runner import Benchmark, BenchmarkError, OutOfTime, Runner

BASE, HEAD = 0, 1
_MIN_TURNS, _MAX_TURNS = 5, 15
_TURNS_SECONDS = 1.0  # a slow benchmark gets fewer turns, down to one
_COSTLY = 5  # times the median cost of a round


@dataclass
class Pair:
    """One benchmark on both sides, indexed by BASE and HEAD, and what its rounds have shown."""

    name: str
    benchmarks: tuple[Benchmark, Benchmark]
    evidence: Evidence
    warm: bool = False
    apart: bool = False  # the sides run one after the other
    errors: dict[int, str] = field(default_factory=dict)
    skipped: set[int] = field(default_factory=set)
    cost: float = 0.0  # seconds that its last round took

    @property
    def pending(self) -> bool:
        return not (self.errors or self.skipped or self.evidence.suffices)


def run_rounds(
    pairs: Sequence[Pair],
    new_runners: Callable[[Sequence[Pair]], list[Runner]],
    extra_until: float,
    say: Callable[[str], None],
) -> None:
    """Measure until all are decided. Rounds after the first analysis end at `extra_until`."""
    number = 0
    while chosen := _choose(pairs, extra_until - time.monotonic()):
        say(f"Round {number}: {len(chosen)} to measure" if number else "Warming up")
        number += 1
        random.shuffle(chosen)
        base, head = new_runners(chosen)
        try:
            with base, head:
                for pair in chosen:
                    if _fits(pair, extra_until - time.monotonic()):
                        _measure(pair, [base, head])
        except OutOfTime:
            return


def _choose(pairs: Sequence[Pair], seconds_left: float) -> list[Pair]:
    """Return the undecided pairs. After its first analysis, a costly one waits for cheap ones."""
    pending = [pair for pair in pairs if pair.pending and _fits(pair, seconds_left)]
    usual = median(pair.cost for pair in pending) if pending else 0.0
    return [pair for pair in pending if not _is_extra(pair) or pair.cost <= _COSTLY * usual]


def _is_extra(pair: Pair) -> bool:
    return len(pair.evidence.rounds) >= INTERIM_ANALYSES[0]


def _fits(pair: Pair, seconds_left: float) -> bool:
    return not _is_extra(pair) or pair.cost < seconds_left


def _measure(pair: Pair, runners: list[Runner]) -> None:
    start = time.monotonic()
    samples = sample_round(pair, runners)
    pair.cost = time.monotonic() - start
    if samples and pair.warm:
        # The lower quartile, since other processes only add time, and may add it to most samples.
        base, head = (float(np.quantile(samples[side], 0.25)) for side in (BASE, HEAD))
        pair.evidence.rounds.append((base, head))
    pair.warm |= bool(samples)  # the first round compiles and fills caches, and is no evidence


def sample_round(pair: Pair, runners: list[Runner]) -> dict[int, list] | None:
    """Return both sides' samples in one round, or note on the pair why there are none.

    After a failure the sides run apart, since they may clash over a file.
    """
    order = random.sample([BASE, HEAD], 2)
    samples: dict[int, list] = {}
    groups = [[side] for side in order] if pair.apart else [order]
    for group in groups:
        try:
            samples |= _take_turns(pair, {side: runners[side] for side in group})
        except BenchmarkError as error:
            for runner in runners:
                runner.abandon()
            if not pair.apart:
                pair.apart = True
                return None
            pair.errors[group[0]] = str(error)
    pair.skipped = {side for side, values in samples.items() if not values}
    return None if pair.errors or pair.skipped else samples


def _take_turns(pair: Pair, runners: dict[int, Runner]) -> dict[int, list]:
    """Set the sides up together, then let each in turn measure while the other is stopped."""
    start = time.monotonic()
    for side, runner in runners.items():
        runner.set_up(pair.benchmarks[side])
    for runner in runners.values():
        runner.receive()
    ready = time.monotonic()
    samples: dict[int, list] = {side: [] for side in runners}
    order = list(runners)
    turns = _MAX_TURNS if pair.warm and pair.benchmarks[HEAD].repeats else 1
    for turn in range(1, turns + 1):
        for side in order:
            samples[side] += runners[side].sample() or []
        order.reverse()
        # Processes that were slow to start are sampled for longer, which saves whole rounds.
        spent = time.monotonic() - ready
        if spent > _TURNS_SECONDS or (turn >= _MIN_TURNS and spent > ready - start):
            break
    for runner in runners.values():
        runner.tear_down()
    return samples
