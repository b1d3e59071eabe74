"""The findings of a history: the commits at which a benchmark moved to a new level."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fastreg.gate.verdicts import log_ratio


@dataclass(frozen=True)
class Change:
    """`commit` is the first one measured at the new level, and `previous` the last at the old."""

    benchmark: str
    commit: str
    ratio: float | None  # after / before; None for a change from zero or across it
    previous: str
    subject: str
    before: float
    after: float
    unit: str
    series: str  # the machine and environment of imported results


@dataclass(frozen=True)
class Trend:
    """One benchmark's levels in one series: the first and last position of each, and its value."""

    benchmark: str
    series: str
    levels: list[tuple[int, int, float]]


@dataclass(frozen=True)
class HistoryFindings:
    changes: list[Change]  # the largest first
    trends: list[Trend]
    commits: int
    notes: list[str]


def find_changes(table: pd.DataFrame, threshold: float, paired: bool) -> HistoryFindings:
    """Find the steps in a table that is ordered by `position`."""
    changes, trends = [], []
    measured = table.dropna(subset="value")
    # asv's version is a hash of the benchmark's code: a step between two versions means nothing.
    for (name, series, _), rows in measured.groupby(["benchmark", "series", "version"]):
        values, positions = rows["value"].to_numpy(), rows["position"].tolist()
        spans = step_spans(values, threshold, _interval_noise(rows) if paired else None)
        medians = [float(np.median(values[start:stop])) for start, stop in spans]
        levels = [
            (positions[a], positions[b - 1], m) for (a, b), m in zip(spans, medians, strict=True)
        ]
        trends.append(Trend(name, series, levels))
        for (start, _), before, after in zip(spans[1:], medians, medians[1:], strict=False):
            first, last = rows.iloc[start], rows.iloc[start - 1]
            ratio = float(np.exp(log_ratio(before, after))) if before * after > 0 else None
            where = first["commit"], ratio, last["commit"], first["subject"]
            changes.append(Change(name, *where, before, after, first["unit"], series))
    changes.sort(key=lambda change: -abs(log_ratio(change.before, change.after)))
    notes = []
    if edited := int((measured.groupby("benchmark")["version"].nunique() > 1).sum()):
        notes.append(f"The code of {edited} of the benchmarks changed. No step is sought there.")
    return HistoryFindings(changes, trends, table["commit"].nunique(), notes)


def _interval_noise(rows: pd.DataFrame) -> float:
    """Return the σ of a point's logarithm, as about a quarter of its 95% interval."""
    return float(np.log(rows["high"] / rows["low"]).median() / 4)


def step_spans(values: np.ndarray, threshold: float, noise: float | None) -> list[tuple[int, int]]:
    """Return the start and stop of each level. `noise` is the σ of a paired point's logarithm.

    Unpaired results have none, and have outliers, so a level needs up to three of them.
    """
    from fastreg.stats.steps import find_levels  # drawing a history does not need asv

    # Noise multiplies. A count that reaches zero has no logarithm, so it is scaled instead.
    scaled = np.log(values) if values.min() > 0 else values / (np.abs(values).max() or 1)
    least_points = int(np.clip(len(values) // 3, 1, 3)) if noise is None else 1
    levels = find_levels(scaled, np.log1p(threshold), least_points, noise)
    return [(level.start, level.stop) for level in levels]
