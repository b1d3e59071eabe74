"""The one loop of every race: tune each entrant, cut off the slow ones, time the rest, record."""

import math
import pickle
import statistics
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastreg.measure.calls import Answer, Instance
from fastreg.measure.jobs import Goal, WrongShape
from fastreg.measure.monitor import TimedRun
from fastreg.measure.race.entrants import Entrant
from fastreg.measure.race.serve import Failure
from fastreg.measure.race.stopwatch import RunRequest, TimedAnswer
from fastreg.measure.race.workers import Workers
from fastreg.measure.status import RunStatus
from fastreg.measure.timing import MIN_TIME, rounds

SHORT_CUTOFF, LONG_CUTOFF = 0.1, 0.25  # seconds

_BISECTIONS = 2
_FAR_OFF, _WORTH_SKIPPING = 1e4, 0.02  # times the target; seconds
_WORTH_BISECTING = 1.1  # the least ratio between the times of two settings
_SECOND_CHANCE = 4  # times the cut-off
_COLD_SECONDS = 0.15  # the most that a cold start or an interruption is taken to add
_TRACING_SLOWDOWN = 10


class Measurement:
    """One entrant in one race: the `trials` that tune it, and its timed `runs` at the `best` one.

    The status is `CONVERGED` for as long as the harness has verified every answer that counts.
    After any other, `detail` gives the reason and the entrant is not run again.
    """

    def __init__(
        self, workers: Workers, entrant: Entrant, goal: Goal, min_time: float = MIN_TIME
    ) -> None:
        self.entrant = entrant
        self.status, self.detail = RunStatus.CONVERGED, ""
        self.trials: list[TimedRun] = []
        self.runs: list[TimedRun] = []
        self.best: TimedRun | None = None
        self._workers, self._goal, self._min_time = workers, goal, min_time
        self._courses: dict[float | None, TimedAnswer] = {}  # a generator's trial at each setting
        self._last_answer = b""
        self._last_errors: tuple[float, float | None] = math.inf, None
        if lacking := entrant.lacks(goal.instance):
            self.fail(RunStatus.UNSUPPORTED, lacking)

    @property
    def dense_copy(self) -> bool:
        """Whether it is a user's solver that gets a dense copy of a sparse X."""
        user, supported = self.entrant.user, self.status is not RunStatus.UNSUPPORTED
        return bool(user and supported and user.needs_dense_copy(self._goal.instance))

    @property
    def converged(self) -> bool:
        return self.status is RunStatus.CONVERGED

    @property
    def yielded(self) -> bool:
        """Whether its trials gave iterates: only a run shows that a function returns them."""
        return bool(self._courses)

    @property
    def fastest(self) -> float:
        """The seconds of its fastest verified run; infinite if it has none."""
        return min(run.seconds for run in (self.best, *self.runs)) if self.best else math.inf

    @property
    def typical(self) -> float:
        """The geometric mean of its timed runs, by which the report ranks; infinite if none."""
        times = [run.seconds for run in self.runs]
        return statistics.geometric_mean(times) if times else math.inf

    def fail(self, status: RunStatus, detail: str) -> None:
        """Take the entrant out of the race, and discard its timed runs."""
        self.status, self.detail = status, detail
        self.best, self.runs = None, []

    def tune(self, cutoff: float = math.inf, start: float | None = None) -> None:
        """Find the cheapest setting that meets the target, beginning at `start` if that is given.

        An entrant that is short of the target after a run of `cutoff` seconds is outpaced, since a
        more accurate setting only costs more.
        """
        if self.converged:
            try:
                self.best = self._search(cutoff, start)
            except Failure as failure:
                self.fail(failure.status, failure.detail)

    def take_over(self, earlier: "Measurement") -> bool:
        """Keep the tuning of an earlier measurement, if that was of this very goal."""
        if earlier._goal is self._goal:
            self.best, self._courses = earlier.best, earlier._courses
        return self.best is not None

    def time(self) -> None:
        """Add one verified run at the best setting, unless the entrant has failed."""
        if self.best is None:
            return
        try:
            run = self._run(self.best.setting)[-1]
            if run.error > self._goal.target:
                raise self._missed(run.error)
            self.runs.append(run)
        except Failure as failure:
            self.fail(failure.status, f"on a repeat, {failure.detail}")

    def peak_bytes(self) -> float | None:
        """Measure the extra memory of one more run. Returns None if that fails."""
        if self.best is None:
            return None
        request = self._repeat(self.best.setting)
        timeout = self._workers.timeout * _TRACING_SLOWDOWN
        try:
            return self._workers.call(*self._place, request.peak_bytes, timeout=timeout)
        except Failure:
            return None

    def first_call(self) -> tuple[float, float]:
        """Time the imports and one solve in a new worker, and Numba's share. Raises Failure."""
        self._workers.retire(self.entrant.library)
        tuning = self.entrant.tuning
        request = RunRequest(self.entrant, statistics.median_low(tuning.values) if tuning else None)
        return self._workers.call(*self._place, request.first_call)

    def _search(self, cutoff: float, start: float | None) -> TimedRun:
        tuning = self.entrant.tuning
        settings: Sequence[float | None] = [None]
        if tuning:
            settings = tuning.values if start is None else [start, *tuning.after(start)]
        failed, skipped = None, False
        for setting in settings:
            # A slow run far off the target skips one setting, which bisection can come back to.
            if failed and not skipped and setting != settings[-1] and self._far_off(failed):
                skipped = True
                continue
            trial = self._trial(setting, cutoff)
            if trial.error <= self._goal.target:
                return (
                    self._bisect(failed, trial, _BISECTIONS + skipped, cutoff) if failed else trial
                )
            if tuning and trial.seconds > cutoff:
                detail = f"error {trial.error:.2g} after {trial.seconds:.3g} s"
                raise Failure(RunStatus.OUTPACED, detail)
            failed, skipped = trial, False
        raise self._missed(min(trial.error for trial in self.trials))

    def _far_off(self, trial: TimedRun) -> bool:
        return trial.error > _FAR_OFF * self._goal.target and trial.seconds > _WORTH_SKIPPING

    def _bisect(self, failed: TimedRun, passed: TimedRun, times: int, cutoff: float) -> TimedRun:
        for _ in range(times):
            if passed.seconds < failed.seconds * _WORTH_BISECTING or failed.seconds > cutoff:
                break
            assert self.entrant.tuning and failed.setting and passed.setting
            try:
                trial = self._trial(self.entrant.tuning.between(failed.setting, passed.setting))
            except Failure:  # the setting that passed still stands
                break
            if trial.error <= self._goal.target:
                passed = trial
            else:
                failed = trial
        return passed

    def _trial(self, setting: float | None, cutoff: float = math.inf) -> TimedRun:
        # Killing a run costs a new worker, so that is done only when waiting would cost more.
        limit = min(self._workers.timeout, cutoff + self.entrant.restart_seconds)
        try:
            curve = self._run(setting, limit, trial=True)
            # A first run meets cold caches and fresh pages, so a near miss is run once more.
            if cutoff < curve[-1].seconds < min(_SECOND_CHANCE * cutoff, cutoff + _COLD_SECONDS):
                curve = min(curve, self._run(setting), key=lambda curve: curve[-1].seconds)
        except Failure as failure:
            self.trials += failure.curve
            if failure.status is RunStatus.TIMEOUT and limit < self._workers.timeout:
                raise Failure(RunStatus.OUTPACED, failure.detail) from None
            raise
        self.trials += curve
        return curve[-1]

    def _run(
        self, setting: float | None, timeout: float | None = None, trial: bool = False
    ) -> list[TimedRun]:
        """Run it once. Returns a generator's curve, if any, and then the scored answer."""
        request = RunRequest(self.entrant, setting, trial=True) if trial else self._repeat(setting)
        timed = self._workers.call(*self._place, request.time, self._min_time, timeout=timeout)
        if trial and timed.counts:
            self._courses[setting] = timed
        elif request.known and not timed.repeats(self._courses[setting]):
            del self._courses[setting]  # it is random, and may have met the target sooner
            return self._run(setting, timeout)
        # Scoring a path can cost more than finding it, and most repeats return the same bits.
        if (answer := pickle.dumps(timed.answer)) != self._last_answer:
            self._last_errors, self._last_answer = self._score(timed.answer), answer
        error, test_error = self._last_errors
        end = TimedRun(timed.seconds, error, timed.answer.iterations, setting, test_error)
        return [*timed.curve, end]

    def _repeat(self, setting: float | None) -> RunRequest:
        """Spare a generator the scoring of the iterates that fell short in its trial."""
        known = self._courses[setting].counts if setting in self._courses else ()
        return RunRequest(self.entrant, setting, known=known)

    def _score(self, answer: Answer) -> tuple[float, float | None]:
        """The answer's error, and its error on any held-out rows."""
        try:
            error = float(self._goal.error(answer))
        except WrongShape as wrong:
            raise Failure(RunStatus.WRONG, str(wrong)) from None
        if not math.isfinite(error):
            return math.inf, None
        return error, float(self._goal.test_error(answer.values)) if self._goal.test_error else None

    @property
    def _place(self) -> tuple[str, Instance]:
        goal = self._goal
        return self.entrant.library, goal.monitored if self.entrant.user else goal.instance

    def _missed(self, error: float) -> Failure:
        yielded = self.entrant.user and any(trial.iterations for trial in self.trials)
        iterative = self.entrant.tuning or yielded
        status = RunStatus.NOT_CONVERGED if iterative else RunStatus.WRONG
        if math.isinf(error):
            return Failure(status, "its answer was not finite, or failed a check")
        return Failure(status, f"error {error:.2g}, above the target {self._goal.target:g}")


@dataclass(frozen=True)
class Harness:
    """Runs races in worker processes, under one set of rules.

    An entrant is cut off at `patience` times the fastest one's time, plus `grace` seconds: so short
    a run costs little, and could be slow by accident. The others are timed `repeats` times, but
    only once if they are `single_run` times behind.
    """

    workers: Workers
    rng: np.random.Generator
    repeats: int
    patience: float = math.inf
    grace: float = 0.02
    single_run: float = math.inf
    short_repeats: int | None = None  # the repeats if the cut-off is below SHORT_CUTOFF
    long_repeats: int | None = None  # and if it is above LONG_CUTOFF
    min_time: float = MIN_TIME

    def cutoff(self, measurements: Iterable[Measurement]) -> float:
        """The seconds beyond which an entrant is far behind the fastest of these."""
        fastest = min((m.fastest for m in measurements), default=math.inf)
        return self.patience * fastest + self.grace

    def race(
        self,
        goal: Goal,
        entrants: Iterable[Entrant],
        earlier: Iterable[Measurement] = (),
        spared: Collection[Entrant] = (),
        subjects: Collection[Entrant] = (),
    ) -> list[Measurement]:
        """Tune and time the entrants on one goal, and return their measurements in the same order.

        Tuning starts from the settings of an `earlier` race, if there was one. That of a `spared`
        entrant is never cut off. The `subjects`, which the race is about, are also always repeated,
        and cut nobody off.
        """
        everyone = [Measurement(self.workers, entrant, goal, self.min_time) for entrant in entrants]
        rivals = [m for m in everyone if m.entrant not in subjects]
        self._tune(rivals, {m.entrant: m for m in earlier if m.best}, spared)
        for measurement in everyone:
            if measurement.entrant in subjects:
                measurement.tune()

        cutoff = self.cutoff(rivals)
        far = replace(self, patience=min(self.patience, self.single_run)).cutoff(rivals)
        behind = [m for m in rivals if m.converged and m.fastest > far]
        for measurement in behind:
            assert measurement.best
            measurement.runs, measurement.detail = [], "far behind, so not repeated"
            if measurement.trials:
                measurement.runs = [measurement.best]
            else:
                measurement.time()
        close = [m for m in everyone if m.converged and m not in behind]
        repeats = self._repeats(cutoff)
        self._time(close, repeats)

        # The leader's quick trial may have been luck, and no winner may rest on a single run.
        lead = min((m.typical for m in close if m in rivals), default=math.inf)
        if overtaking := [m for m in behind if m.typical < lead]:
            self._time([m for m in close if m.converged] + overtaking, repeats)
        return everyone

    def _repeats(self, cutoff: float) -> int:
        if cutoff < SHORT_CUTOFF:
            return self.short_repeats or self.repeats
        return (self.long_repeats if cutoff > LONG_CUTOFF else None) or self.repeats

    def _tune(
        self,
        rivals: list[Measurement],
        known: dict[Entrant, Measurement],
        spared: Collection[Entrant],
    ) -> None:
        """Tune one after another, each against the cut-off that those before it have set."""
        unknown = TimedRun(seconds=math.inf, error=math.inf)
        bests = {entrant: earlier.best or unknown for entrant, earlier in known.items()}
        for measurement in sorted(rivals, key=lambda m: bests.get(m.entrant, unknown).seconds):
            if measurement.entrant in known and measurement.take_over(known[measurement.entrant]):
                continue
            cutoff = self.cutoff(rivals)
            start = bests.get(measurement.entrant, unknown).setting
            measurement.tune(math.inf if measurement.entrant in spared else cutoff, start)
            if not known and self.cutoff(rivals) < min(cutoff, LONG_CUTOFF):
                measurement.time()  # a new leader's cold first run would set too lax a cut-off

    def _time(self, measurements: list[Measurement], repeats: int) -> None:
        """Replace their runs with interleaved ones, so that a drift falls on all alike."""
        for measurement in measurements:
            measurement.runs, measurement.detail = [], ""
        for measurement in rounds(measurements, repeats, self.rng):
            measurement.time()
