"""Every solver on one problem and one model, to the same ε."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fastreg.measure.race.entrants import Entrant
from fastreg.measure.race.entry import Contest, Entry, time_interleaved
from fastreg.measure.race.workers import Workers
from fastreg.studies.compare import CompareSettings
from fastreg.studies.compare.problems import Source, job_for
from fastreg.studies.compare.rows import Row, entry_rows

LEAST_PATIENCE = 0.02
"""Seconds. A run this short is never cut off: it costs little, and could be slow by accident."""


def race(
    source: Source,
    model: str,
    entrants: Sequence[Entrant],
    workers: Workers,
    settings: CompareSettings,
    rng: np.random.Generator,
) -> Iterator[Row]:
    """The first draw is swept from scratch, and later ones from the setting found there.

    A solver that fails on one draw does not see the next.
    """
    starts: dict[Entrant, float | None] = dict.fromkeys(entrants)
    for draw in range(settings.draws):
        job = job_for(*source.draw(settings.seed * settings.draws + draw), model, settings)
        contest = Contest.to_epsilon(job, settings.epsilon)
        context = {"part": "race", "problem": source.label, "model": model, "draw": draw}
        context |= {"n": source.n, "d": source.d, "target": settings.epsilon}
        context["certificate"] = contest.scorer.certificate if contest.scorer else None
        entries = [Entry(workers, e, contest) for e in starts if e.user or e.takes(job)]
        patience = _tune(entries, starts, settings.patience)
        time_interleaved(entries, settings.repeats, rng, patience)
        for entry in entries:
            yield from entry_rows(entry, context, None if draw else entry.peak_bytes())
        starts = {
            entry.entrant: starts[entry.entrant] if draw else entry.best.setting
            for entry in entries
            if entry.converged and entry.best
        }


def _tune(entries: list[Entry], starts: dict[Entrant, float | None], factor: float) -> float:
    """Tune each entry; return the seconds beyond which one counts as far behind.

    A user's solver is never outpaced: only the timeout stops it.
    """
    patience = math.inf
    for entry in entries:
        entry.tune(math.inf if entry.entrant.user else patience, starts[entry.entrant])
        if entry.converged and entry.best:
            patience = min(patience, max(factor * entry.best.seconds, LEAST_PATIENCE))
    return patience
