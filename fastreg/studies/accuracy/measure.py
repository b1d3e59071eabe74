"""Every solver's correct digits, on NIST's sets and on problems of chosen condition number."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from fastreg.data import bundled, synthetic
from fastreg.measure.recorder import Recorder, Task
from fastreg.studies.accuracy import AccuracySettings
from fastreg.studies.accuracy.exact import correct_digits, exact_least_squares
from fastreg.studies.accuracy.solvers import EXACT, OURS, Fit, design_matrix, solvers_of

_BYTES_A_CELL = 200  # a float as a Python integer, and the temporaries on the way


@dataclass(frozen=True)
class Case:
    """The columns that name a problem. `suite` is nist or synthetic."""

    suite: str
    problem: str
    n: int
    d: int
    kappa: float
    draw: int = 0


def measure(settings: AccuracySettings, recorder: Recorder) -> None:
    """A task a problem, a row a solver."""
    solvers = solvers_of(OURS)
    for library in settings.peers:
        try:
            solvers |= solvers_of(library)
        except ImportError:
            recorder.skip(library, "it is not installed")
    tasks = [
        Task(f"NIST {name}", partial(_certified, name, problem, solvers))
        for name, problem in bundled.nist().items()
    ]
    families = "common units", "mixed units"
    for family, n, kappa, draw in product(
        families, settings.n, settings.kappas, range(settings.draws)
    ):
        case = Case("synthetic", family, n, settings.d, kappa, draw)
        rows = partial(_drawn, case, settings.seed, solvers)
        key = f"{family}, N = {n}, κ = {kappa:.15g}, draw {draw}"
        tasks.append(Task(key, rows, bytes=_BYTES_A_CELL * n * (settings.d + 2)))
    recorder.run(tasks)


def _certified(name: str, problem: bundled.CertifiedSet, solvers: dict[str, Fit]) -> Iterator[dict]:
    X, y, intercept = problem.X, problem.y, problem.fit_intercept
    kappa = np.linalg.cond(X - intercept * X.mean(axis=0)) ** 2
    case = Case("nist", name, len(X), X.shape[1], kappa)
    for solver, fit in ({EXACT: _exact} | solvers).items():
        found = _scored(partial(fit, X.copy(), y.copy(), intercept), problem.estimates)
        yield vars(case) | {"solver": solver} | found


def _drawn(case: Case, seed: int, solvers: dict[str, Fit]) -> Iterator[dict]:
    X, y = synthetic.conditioned(case.n, case.d, case.kappa, seed=1000 * seed + case.draw)
    if case.problem == "mixed units":
        X = (X + 1) * np.geomspace(1e-4, 1e4, case.d)
    true = _exact(X, y, True)
    for solver, fit in solvers.items():
        yield (
            vars(case) | {"solver": solver} | _scored(partial(fit, X.copy(), y.copy(), True), true)
        )


def _exact(X: np.ndarray, y: np.ndarray, fit_intercept: bool) -> np.ndarray:
    return exact_least_squares(design_matrix(X, fit_intercept), y)


def _scored(fit: partial[np.ndarray], true: np.ndarray) -> dict[str, object]:
    """The digits, and whether the solver gave its user any sign of trouble."""
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        try:
            found = fit()
        except (ValueError, RuntimeError):  # LinAlgError is a ValueError
            return {"digits": 0.0, "status": "failed"}
    return {"digits": correct_digits(found, true), "status": "warned" if raised else "silent"}
