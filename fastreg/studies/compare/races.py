"""The races of solvers: every entrant on one problem and one model, to the same ε."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy import sparse

from fastreg.data.catalogue import RealData
from fastreg.data.synthetic import Matrix
from fastreg.measure import machine
from fastreg.measure.calls import Instance
from fastreg.measure.jobs import Goal
from fastreg.measure.objective import Centred
from fastreg.measure.race.entrants import Entrant
from fastreg.measure.race.harness import Harness, Measurement
from fastreg.measure.recorder import NotMeasured, Rows
from fastreg.measure.status import RunStatus
from fastreg.measure.timing import SAMPLER
from fastreg.studies.compare import PATH, CompareSettings
from fastreg.studies.compare.findings import DENSE_COPY
from fastreg.studies.compare.grid import Race

# An interval is over the draws' medians. Repeats within a draw only steady those, which cannot
# matter to a solver this many times behind, and they would be most of the study's time.
_FAR_BEHIND, _DRAWS_FOR_AN_INTERVAL = 10.0, 3


def race_rows(
    race: Race, entrants: Sequence[Entrant], harness: Harness, settings: CompareSettings
) -> Rows:
    """Race the entrants on each draw. One that fails on a draw does not see the next."""
    problem, first = race.problem, None
    context = {"part": "race", "problem": race.name, "model": race.model, "target": race.epsilon}
    if settings.draws >= _DRAWS_FOR_AN_INTERVAL:
        harness = replace(harness, single_run=max(_FAR_BEHIND, settings.patience / 10))
    for draw in range(settings.draws):
        if not entrants:
            break
        if not isinstance(problem, RealData):
            goal = goal_for(race, *problem.draw(settings.seed * settings.draws + draw), settings)
        elif not draw:
            goal = goal_for(race, problem.dataset.X, problem.dataset.y, settings)
        columns = {"draw": draw, "n": len(goal.instance.y), "d": problem.d}
        users = [entrant for entrant in entrants if entrant.user]
        measurements = harness.race(goal, entrants, earlier=first or [], spared=users)
        for measurement in measurements:
            peak = None if draw else measurement.peak_bytes()
            row = {**context, **columns, "certificate": goal.certificate}
            yield from measurement_rows(measurement, row, peak)
        first = first or measurements
        entrants = [measurement.entrant for measurement in measurements if measurement.converged]


def goal_for(race: Race, X: Matrix, y: np.ndarray, settings: CompareSettings) -> Goal:
    """Hold rows out, standardise by the others, and set the race's penalties and target.

    y and dense X are centred, which stands for the intercept. X is laid out as the peers prefer.
    """
    is_sparse = sparse.issparse(X)
    X, y, held_X, held_y = _split(sparse.csr_array(X) if is_sparse else X, y, settings)
    data, x_scale = Centred(X, y), np.ones(X.shape[1])
    y_mean, y_scale = data.y_mean, np.sqrt(2 * data.null_loss) if settings.standardise else 1.0
    if not is_sparse:
        if settings.standardise and isinstance(race.problem, RealData):
            x_scale = np.where((spread := data.X.std(axis=0)) > 0, spread, np.inf)
            data.X /= x_scale
        held_X = (held_X - data.x_mean) / x_scale
    if not data.l1_max:
        raise NotMeasured("the rows that are not held out leave nothing to fit")
    X = _laid_out(data.X, by_column=race.l1_share is not None)
    data = Centred(X, data.y / y_scale, intercept := is_sparse and race.intercept)
    goal = _goal(race, Instance(race.model, X, data.y, fit_intercept=intercept), data, settings)
    if not settings.holdout:
        return goal
    return replace(goal, test_error=_TestError(held_X, held_y - y_mean, data.x_mean, y_scale))


def _split(
    X: Matrix, y: np.ndarray, settings: CompareSettings
) -> tuple[Matrix, np.ndarray, Matrix, np.ndarray]:
    """The rows to fit and the rows held out, which the seed chooses."""
    if not settings.holdout:
        return X, y, X[:0], y[:0]
    count = max(1, round(settings.holdout * len(y)))
    if len(y) - count < 2:
        raise NotMeasured(f"--holdout leaves {len(y) - count} of its {len(y)} rows to fit")
    held = np.random.default_rng(settings.seed).permutation(len(y)) < count
    return X[~held], y[~held], X[held], y[held]


def _laid_out(X: Matrix, by_column: bool) -> Matrix:
    if isinstance(X, np.ndarray):
        return np.asarray(X, order="F" if by_column else "C")
    return X.tocsc() if by_column else X.tocsr()


def _goal(race: Race, instance: Instance, data: Centred, settings: CompareSettings) -> Goal:
    assert race.epsilon
    if race.l1_share and race.model == PATH:  # its start, where the answer is zero, is left out
        shares = np.geomspace(1, race.l1_share, settings.path_length + 1)[1:]
        return Goal.of_path(replace(instance, alphas=tuple(data.l1_max * shares)), race.epsilon)
    l1 = (race.l1_share or 0.0) * data.l1_max
    l2 = l1 if race.model == "enet" else race.l2 or 0.0
    return Goal.of_epsilon(replace(instance, l1=l1, l2=l2), race.epsilon)


@dataclass(frozen=True, eq=False)
class _TestError:
    """The mean squared error on held-out rows, in y's own units. A path counts by its last fit."""

    X: Matrix
    y: np.ndarray
    x_mean: np.ndarray  # what a sparse X would be centred by, if there is an intercept
    y_scale: float

    def __call__(self, coefs: np.ndarray) -> float:
        coef = coefs.reshape(-1, len(self.x_mean))[-1]
        return float(np.mean((self.y - self.y_scale * (self.X @ coef - self.x_mean @ coef)) ** 2))


def measurement_rows(
    measurement: Measurement, context: dict[str, object], peak_bytes: float | None = None
) -> Rows:
    """Yield an entrant's rows of compare.csv: its timed runs or its failure, then its trials."""
    context = context | identity(measurement.entrant) | {"sampler": SAMPLER}
    context["input"] = DENSE_COPY if measurement.dense_copy else None
    user = measurement.entrant.user
    remarks = [
        measurement.detail,
        f"given a {DENSE_COPY} of X" if measurement.dense_copy else "",
        "set_objective is off the clock" if user and user.benchopt and measurement.runs else "",
    ]
    detail = "; ".join(filter(None, remarks))
    result = context | {"kind": "run", "status": measurement.status, "detail": detail}
    if not measurement.converged:
        yield result
    for run in measurement.runs:
        yield result | asdict(run) | {"peak_bytes": peak_bytes}
    for trial in measurement.trials:
        yield context | {"kind": "trial", "status": RunStatus.TRIAL, **asdict(trial)}


def identity(entrant: Entrant) -> dict[str, object]:
    """The columns that say whose row it is. A user's solver is a library of its own.

    `source` changes with the solver's code, and with the harness's.
    """
    if user := entrant.user:
        library, role, version = f"your {entrant.name}", "user", user.digest
    else:
        library, version = entrant.library, machine.version_of(entrant.library)
        role = "fastreg" if library == "fastreg" else "peer"
    source = f"{version} in {machine.source_digest()}"
    return {"solver": entrant.name, "library": library, "role": role, "source": source}
