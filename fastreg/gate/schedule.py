"""Rounds of paired measurements, each in a fresh interpreter for each side."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from fastreg.gate.build import Side
from fastreg.gate.evidence import LOOKS, Evidence
from fastreg.gate.runner import Benchmark, BenchmarkError, OutOfTime, Runner

BASE, HEAD = 0, 1
_TURNS = 5
_TURNS_SECONDS = 1.0  # a slow benchmark gets fewer turns, down to one
_COSTLY = 5  # times the median cost of a round


@dataclass
class Trial:
    """One benchmark on its way to a verdict. Sides are indexed by BASE and HEAD."""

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
    trials: Sequence[Trial],
    sides: tuple[Side, Side],
    deadline: float,
    extra_until: float,
    say: Callable[[str], None],
) -> None:
    """Measure until all are decided. Rounds beyond the first look end at `extra_until`."""
    number = 0
    while chosen := choose(trials, extra_until - time.monotonic()):
        say(f"Round {number}: {len(chosen)} to measure" if number else "Warming up")
        number += 1
        random.shuffle(chosen)
        seed = random.randrange(2**32)
        base, head = (Runner(side, sides[HEAD], deadline, seed) for side in sides)
        try:
            with base, head:
                for trial in chosen:
                    if _fits(trial, extra_until - time.monotonic()):
                        _measure(trial, [base, head])
        except OutOfTime:
            return


def choose(trials: Sequence[Trial], seconds_left: float) -> list[Trial]:
    """The undecided. After its first look, a costly one waits for the cheap ones to finish."""
    pending = [trial for trial in trials if trial.pending and _fits(trial, seconds_left)]
    usual = median(trial.cost for trial in pending) if pending else 0.0
    return [trial for trial in pending if not _is_extra(trial) or trial.cost <= _COSTLY * usual]


def _is_extra(trial: Trial) -> bool:
    return len(trial.evidence.rounds) >= LOOKS[0]


def _fits(trial: Trial, seconds_left: float) -> bool:
    return not _is_extra(trial) or trial.cost < seconds_left


def _measure(trial: Trial, runners: list[Runner]) -> None:
    """A first failure may be the sides clashing over a file or a port, so it is tried apart."""
    start = time.monotonic()
    order = random.sample([BASE, HEAD], 2)
    samples: dict[int, list[float]] = {}
    for group in [[side] for side in order] if trial.apart else [order]:
        try:
            samples |= _take_turns(trial, {side: runners[side] for side in group})
        except BenchmarkError as error:
            for runner in runners:
                runner.abandon()
            if not trial.apart:
                trial.apart = True
                return
            trial.errors[group[0]] = str(error)
    trial.cost = time.monotonic() - start
    trial.skipped = {side for side, values in samples.items() if not values}
    if trial.warm and not (trial.errors or trial.skipped):
        trial.evidence.rounds.append((_typical(samples[BASE]), _typical(samples[HEAD])))
    trial.warm = True  # the first round compiles and fills caches, and is no evidence


def _take_turns(trial: Trial, runners: dict[int, Runner]) -> dict[int, list[float]]:
    """Set the sides up together, then let each in turn measure while the other is stopped."""
    samples: dict[int, list[float]] = {side: [] for side in runners}
    for side, runner in runners.items():
        runner.set_up(trial.benchmarks[side])
    for runner in runners.values():
        runner.receive()
    order = list(runners)
    end = time.monotonic() + _TURNS_SECONDS
    for _ in range(_TURNS if trial.warm and trial.benchmarks[HEAD].repeats else 1):
        for side in order:
            samples[side] += runners[side].sample() or []
        order.reverse()
        if time.monotonic() > end:
            break
    for runner in runners.values():
        runner.tear_down()
    return samples


def _typical(samples: list[float]) -> float:
    """The lower quartile. Neighbours only add time, to most samples when threads must share."""
    return float(np.quantile(samples, 0.25))
