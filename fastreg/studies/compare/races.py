"""The races of solvers: every entrant on one problem and one model, to the same ε."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from scipy import sparse

from fastreg.data.catalogue import NamedProblem
from fastreg.data.synthetic import Matrix
from fastreg.measure.calls import Instance
from fastreg.measure.jobs import Goal
from fastreg.measure.objective import Centred
from fastreg.measure.race.entrants import L1, Entrant
from fastreg.measure.race.harness import Harness, Measurement
from fastreg.measure.race.serve import Failure
from fastreg.measure.recorder import Rows
from fastreg.measure.status import RunStatus
from fastreg.measure.timing import SAMPLER
from fastreg.studies.compare import CompareSettings


def label(problem: NamedProblem) -> str:
    """Name a problem as the table does, such as "tall 20000x50"."""
    return f"{problem.title} {problem.n}x{problem.d}"


def goal_for(X: Matrix, y: np.ndarray, model: str, settings: CompareSettings) -> Goal:
    """Scale y to unit variance. Dense X is centred, and laid out as that model's peers prefer."""
    data = Centred(X, y)
    spread = np.sqrt(2 * data.null_loss)
    l1 = settings.l1_share * data.l1_max / spread if model in L1 else 0.0
    l2 = {"ridge": settings.l2, "enet": l1}.get(model, 0.0)
    if sparse.issparse(X):
        instance = Instance(model, data.X if l1 else sparse.csr_array(X), y / spread, l1, l2)
    else:
        laid_out = np.asfortranarray(data.X) if l1 else np.ascontiguousarray(data.X)
        instance = Instance(model, laid_out, data.y / spread, l1, l2, fit_intercept=False)
    return Goal.of_epsilon(instance, settings.epsilon)


def race_rows(
    problem: NamedProblem,
    model: str,
    entrants: Sequence[Entrant],
    harness: Harness,
    settings: CompareSettings,
) -> Rows:
    """Race the entrants on each draw. One that fails on a draw does not see the next."""
    context = {"part": "race", "problem": label(problem), "model": model}
    first: list[Measurement] = []
    for draw in range(settings.draws):
        goal = goal_for(*problem.draw(settings.seed * settings.draws + draw), model, settings)
        assert goal.scorer
        columns = {"draw": draw, "n": problem.n, "d": problem.d, "target": goal.target}
        columns["certificate"] = goal.scorer.certificate
        entrants = [entrant for entrant in entrants if entrant.user or entrant.takes(goal.instance)]
        users = [entrant for entrant in entrants if entrant.user]
        measurements = harness.race(goal, entrants, earlier=first, spared=users)
        for measurement in measurements:
            peak = None if draw else measurement.peak_bytes()
            yield from measurement_rows(measurement, {**context, **columns}, peak)
        first = first or measurements
        entrants = [measurement.entrant for measurement in measurements if measurement.converged]


def first_call_rows(measurement: Measurement, model: str) -> Rows:
    """Time an entrant's imports and first solve, in a new worker."""
    row = {"part": "first call", "model": model, **_identity(measurement.entrant)}
    try:
        seconds, compiling = measurement.first_call()
        yield row | {"status": RunStatus.TRIAL, "seconds": seconds, "numba_seconds": compiling}
    except Failure as failure:
        yield row | {"status": failure.status, "detail": failure.detail}


def measurement_rows(
    measurement: Measurement, context: dict[str, object], peak_bytes: float | None = None
) -> Rows:
    """Yield an entrant's rows of compare.csv: its timed runs or its failure, then its trials."""
    context = context | _identity(measurement.entrant) | {"sampler": SAMPLER}
    result = context | {"kind": "run", "status": measurement.status, "detail": measurement.detail}
    if not measurement.converged:
        yield result
    for run in measurement.runs:
        yield result | asdict(run) | {"peak_bytes": peak_bytes}
    for trial in measurement.trials:
        yield context | {"kind": "trial", "status": RunStatus.TRIAL, **asdict(trial)}


def _identity(entrant: Entrant) -> dict[str, object]:
    """The columns that say whose row it is. A user's solver is a library of its own."""
    if entrant.user:
        return {"solver": entrant.name, "library": f"your {entrant.name}", "role": "user"}
    role = "fastreg" if entrant.library == "fastreg" else "peer"
    return {"solver": entrant.name, "library": entrant.library, "role": role}
