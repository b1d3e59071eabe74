"""One entrant in one contest: finds its cheapest verified setting, then times it there."""

import math
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastreg.measure.race.entrants import ITERATIONS, Answer, Entrant, Job
from fastreg.measure.race.serve import Failure
from fastreg.measure.race.stopwatch import Order, Point, Timed
from fastreg.measure.race.workers import Workers
from fastreg.measure.scoring import Scorer

_BISECTIONS = 2
_WORTH_BISECTING = 1.1
_SECOND_CHANCE = 4
_RESTART_SECONDS = 1.5
_TRACING_SLOWDOWN = 10


@dataclass(frozen=True)
class Contest:
    """A job, and the error by `judge` that an answer may have. Short calls fill `min_time`."""

    job: Job
    judge: Callable[[Answer], float]
    target: float
    min_time: float = 0.002
    scorer: Scorer | None = None

    @classmethod
    def to_epsilon(cls, job: Job, target: float, min_time: float = 0.002) -> Self:
        """The contest to reach ε = `target` on one problem."""
        scorer = Scorer(job.X, job.y, job.l1, job.l2, job.fit_intercept)

        def judge(answer: Answer) -> float:
            if answer.values.shape != scorer.coef.shape:
                shape, d = answer.values.shape, len(scorer.coef)
                raise Failure("wrong", f"it returned shape {shape}, not {d} coefficients")
            return scorer.epsilon(answer.values, answer.intercept)

        return cls(job, judge, target, min_time, scorer)


class Entry:
    """`status` is `converged` for as long as the harness has verified every answer that counts.

    Otherwise it is `wrong`, `not converged` (at any setting), `outpaced`, `unsupported`, `error`,
    `crashed` or `timeout`; `detail` says why, and the entrant is not run again in this contest.
    """

    def __init__(self, workers: Workers, entrant: Entrant, contest: Contest) -> None:
        self._workers, self.entrant, self._contest = workers, entrant, contest
        self.status, self.detail = "converged", ""
        self.trials: list[Point] = []
        self.runs: list[Point] = []
        self.best: Point | None = None
        self._judged: tuple[bytes, float] = (b"", math.inf)
        if not entrant.takes(contest.job):
            self.status, self.detail = "unsupported", "it does not take this penalty or this data"

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    def tune(self, patience: float = math.inf, start: float | None = None) -> Self:
        """Climb the ladder, from `start` if given, to the first verified run; then bisect.

        An entrant that has used `patience` seconds on one run and is still short of the target is
        outpaced, as a tighter setting only costs more.
        """
        if self.converged:
            try:
                self.best = self._climb(patience, start)
            except Failure as failure:
                self.status, self.detail = failure.status, failure.detail
        return self

    def time(self) -> float | None:
        """The seconds of one more verified run; None if the entry has failed."""
        if not self.converged or self.best is None:
            return None
        try:
            run = self._run(self.best.setting)[-1]
            if run.error > self._contest.target:
                raise self._missed(run.error)
        except Failure as failure:
            self.status, self.detail = failure.status, f"on a repeat, {failure.detail}"
            return None
        self.runs.append(run)
        return run.seconds

    def peak_bytes(self) -> float | None:
        """The extra memory of one more run; None if that cannot be had."""
        if not self.converged or self.best is None:
            return None
        try:
            order = self._order(self.best.setting)
            timeout = self._workers.timeout * _TRACING_SLOWDOWN
            return self._workers.call(*self._where, order.peak_bytes, timeout=timeout)
        except Failure:
            return None

    def first_call(self) -> tuple[float, float] | None:
        """Seconds for imports and a first solve, and Numba's share, in a new worker."""
        self._workers.retire(self.entrant.library)
        try:
            order = self._order(next(iter(self.entrant.ladder[4:]), None))
            timed, compiling = self._workers.call(*self._where, order.first_call)
        except Failure as failure:
            self.status, self.detail = failure.status, failure.detail
            return None
        return timed.seconds, compiling

    def _climb(self, patience: float, start: float | None) -> Point:
        ladder: tuple[float | None, ...] = self.entrant.ladder or (None,)
        if start is not None:
            rising = self.entrant.ladder[-1] > self.entrant.ladder[0]
            ladder = (start, *(s for s in self.entrant.ladder if (s > start) == rising))
        failed = None
        for setting in dict.fromkeys(ladder):
            trial = self._try(setting, patience)
            if trial.error <= self._contest.target:
                return self._bisect(failed, trial, patience)
            if trial.seconds > patience and self.entrant.ladder:
                raise Failure("outpaced", f"error {trial.error:.2g} after {trial.seconds:.3g} s")
            failed = trial
        raise self._missed(min(trial.error for trial in self.trials))

    def _bisect(self, failed: Point | None, passed: Point, patience: float) -> Point:
        for _ in range(_BISECTIONS):
            if failed is None or failed.setting is None or passed.setting is None:
                break
            if passed.seconds < failed.seconds * _WORTH_BISECTING or failed.seconds > patience:
                break
            setting = math.sqrt(failed.setting * passed.setting)
            trial = self._try(round(setting) if self.entrant.ladder == ITERATIONS else setting)
            if trial.error <= self._contest.target:
                passed = trial
            else:
                failed = trial
        return passed

    def _try(self, setting: float | None, patience: float = math.inf) -> Point:
        # Killing a run costs a new worker, so that is done only when waiting would cost more.
        limit = min(self._workers.timeout, patience + _RESTART_SECONDS)
        try:
            points = self._run(setting, limit)
            # A first run meets cold caches and fresh pages, and must not be all that condemns.
            if patience < points[-1].seconds < min(_SECOND_CHANCE * patience, _RESTART_SECONDS):
                points = min(points, self._run(setting), key=lambda run: run[-1].seconds)
        except Failure as failure:
            if failure.status == "timeout" and limit < self._workers.timeout:
                raise Failure("outpaced", failure.detail) from None
            raise
        self.trials += points
        return points[-1]

    def _run(self, setting: float | None, timeout: float | None = None) -> list[Point]:
        """The points of one run; the last is its answer, scored in this process."""
        order, min_time = self._order(setting), self._contest.min_time
        timed: Timed = self._workers.call(*self._where, order.time, min_time, timeout=timeout)
        # Scoring a path can cost more than finding it, and most repeats return the same bits.
        if (bits := pickle.dumps(timed.answer)) != self._judged[0]:
            error = self._contest.judge(timed.answer)
            self._judged = bits, math.inf if math.isnan(error) else error
        end = Point(timed.seconds, self._judged[1], timed.answer.iterations, setting)
        return [*timed.curve[:-1], end]

    def _order(self, setting: float | None) -> Order:
        entrant, contest = self.entrant, self._contest
        scorer = contest.scorer if entrant.yields else None
        return Order(entrant.prepare, entrant.read, setting, entrant.user, scorer, contest.target)

    @property
    def _where(self) -> tuple[str, Job]:
        return self.entrant.library, self._contest.job

    def _missed(self, error: float) -> Failure:
        status = "not converged" if self.entrant.ladder or self.entrant.yields else "wrong"
        if math.isinf(error):
            return Failure(status, "its answer was not finite, or failed a check")
        return Failure(status, f"error {error:.2g}, above the target {self._contest.target:g}")


def time_interleaved(
    entries: Sequence[Entry], repeats: int, rng: np.random.Generator, patience: float = math.inf
) -> None:
    """Time them in a new random order each round. One far behind keeps its verified trial."""
    contenders = []
    for entry in entries:
        if entry.converged and entry.best and entry.best.seconds > patience:
            entry.runs, entry.detail = [entry.best], "far behind, so not repeated"
        else:
            contenders.append(entry)
    for _ in range(repeats):
        for index in rng.permutation(len(contenders)):
            contenders[index].time()
