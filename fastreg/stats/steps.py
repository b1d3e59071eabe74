"""Steps in a noisy series: asv's piecewise-constant fit proposes them, and a test keeps some."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import numpy as np
from asv.step_detect import solve_potts_approx

from fastreg.stats.intervals import student_interval

FALSE_STEP_RATE = 0.002
"""The chance of a step in a flat series with normal noise. Real noise has heavier tails."""

_FEWEST_FOR_NOISE = 8


@dataclass(frozen=True)
class Level:
    """The median of the points from `start` up to, but not including, `stop`."""

    start: int
    stop: int
    value: float


def find_levels(
    values: np.ndarray, least_step: float, least_points: int = 1, known_noise: float | None = None
) -> list[Level]:
    """Split a series into levels that differ by more than `least_step`, and beyond its noise.

    A level has at least `least_points`, so that a run of fewer outliers makes no step. A short
    series says little of its own noise, so there `known_noise`, the σ of a point, is used if given.
    """
    n = len(values)
    known_noise = known_noise if n < _FEWEST_FOR_NOISE else None
    # Most neighbours share a level. The median of |a - b| is 0.954 σ for normal noise.
    noise = median_low(np.abs(np.diff(values))) / 0.954 if n > 1 else 0.0
    noise = noise if known_noise is None else known_noise
    if noise == 0:  # a count, which has no outliers
        least_points = 1
    elif least_points > 1:
        least_points = max(least_points, _unlikely_run(values, max(4 * noise, least_step)))
    penalty = min(noise * np.log(n), least_step) + least_step / 100
    stops, _, _ = solve_potts_approx(values.tolist(), [1.0] * n, penalty, min_size=least_points)
    levels = [_level(values, *span) for span in pairwise([0, *stops])]
    noise = _noise(values, levels) if known_noise is None else known_noise

    def strength(before: Level, after: Level) -> float:
        """Return the step as a multiple of the least one that counts."""
        sizes = np.array([level.stop - level.start for level in (before, after)])
        step = abs(after.value - before.value)
        for level in before, after:
            near = np.abs(values[level.start : level.stop] - level.value) < step / 2
            if near.sum() < least_points:
                return 0.0
        variance = noise**2 * np.sum(np.where(sizes > 2, np.pi / 2, 1) / sizes)  # of the medians
        margin = student_interval(0, variance, max(n, 20), FALSE_STEP_RATE / (2 * n)).high
        return step / max(margin, least_step)

    strengths = [strength(*pair) for pair in pairwise(levels)]
    while strengths and min(strengths) <= 1:
        k = strengths.index(min(strengths))
        levels[k : k + 2] = [_level(values, levels[k].start, levels[k + 1].stop)]
        first = max(k - 1, 0)
        strengths[first : k + 2] = [strength(*pair) for pair in pairwise(levels[first : k + 2])]
    return _placed(values, levels, least_points)


def _unlikely_run(values: np.ndarray, jump: float) -> int:
    """Return the length of a run of outliers that this series would hardly have by chance."""
    share = np.mean(np.abs(np.diff(values)) > jump) / 2  # an outlier makes two jumps
    length = np.log(FALSE_STEP_RATE / len(values)) / np.log(share) if share else 0
    return min(round(length), len(values) // 6)


def _level(values: np.ndarray, start: int, stop: int) -> Level:
    return Level(start, stop, float(np.median(values[start:stop])))


def _noise(values: np.ndarray, levels: list[Level]) -> float:
    """Estimate σ from the differences of neighbours within the levels, without the outliers."""
    steps = [level.start - 1 for level in levels[1:]]
    gaps = np.abs(np.diff(values))
    if len(steps) < len(gaps) / 2:  # otherwise the fit has followed the noise
        gaps = np.delete(gaps, steps)
    if not len(gaps):
        return 0.0
    usual = gaps[gaps <= 5 * median_low(gaps)]
    return float(np.sqrt(np.mean(usual**2) / 2))


def _placed(values: np.ndarray, levels: list[Level], least_points: int) -> list[Level]:
    """Move each step to where the points fit its two levels best, now that those are known."""
    for k in range(len(levels) - 1):
        before, after = levels[k : k + 2]
        span = values[before.start : after.stop]
        misfit = np.cumsum(np.abs(span - before.value) - np.abs(span - after.value))
        allowed = misfit[least_points - 1 : len(span) - least_points]
        split = before.start + least_points + int(np.argmin(allowed))
        levels[k : k + 2] = _level(values, before.start, split), _level(values, split, after.stop)
    return levels
