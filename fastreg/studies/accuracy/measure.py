"""Every solver's correct digits, on NIST's sets and on problems of chosen condition number."""

import warnings
from functools import partial
from itertools import product

import numpy as np

from fastreg.data import bundled, synthetic
from fastreg.measure.recorder import Recorder, Rows, Task
from fastreg.measure.status import RunStatus
from fastreg.studies.accuracy import AccuracySettings
from fastreg.studies.accuracy.exact import correct_digits, exact_least_squares
from fastreg.studies.accuracy.findings import EXACT, OURS
from fastreg.studies.accuracy.solvers import Routine, design_matrix, solvers_of

_BYTES_AN_ENTRY = 200  # a float as a Python integer, and the temporaries on the way


def measure(settings: AccuracySettings, recorder: Recorder) -> None:
    """Run a task for each problem, which gives a row for each solver."""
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
    grid = product(families, settings.n, settings.kappas, range(settings.draws))
    for family, n, kappa, draw in grid:
        rows = partial(_drawn, family, n, kappa, draw, settings, solvers)
        key = f"{family}, N = {n}, κ = {kappa:.15g}, draw {draw}"
        tasks.append(Task(key, rows, bytes=_BYTES_AN_ENTRY * n * (settings.d + 2)))
    recorder.run(tasks)


def _certified(name: str, problem: bundled.CertifiedSet, solvers: dict[str, Routine]) -> Rows:
    X, y, intercept = problem.X, problem.y, problem.fit_intercept
    kappa = np.linalg.cond(X - intercept * X.mean(axis=0)) ** 2
    columns = {"suite": "nist", "problem": name, "n": len(X), "d": X.shape[1], "kappa": kappa}
    for row in _scored({EXACT: _exact} | solvers, X, y, intercept, problem.estimates):
        yield columns | {"draw": 0} | row


def _drawn(
    family: str,
    n: int,
    kappa: float,
    draw: int,
    settings: AccuracySettings,
    solvers: dict[str, Routine],
) -> Rows:
    X, y = synthetic.conditioned(n, settings.d, kappa, seed=1000 * settings.seed + draw)
    if family == "mixed units":
        X = (X + 1) * np.geomspace(1e-4, 1e4, settings.d)
    columns = {"suite": "synthetic", "problem": family, "n": n, "d": settings.d, "kappa": kappa}
    for row in _scored(solvers, X, y, True, _exact(X, y, True)):
        yield columns | {"draw": draw} | row


def _exact(X: np.ndarray, y: np.ndarray, fit_intercept: bool) -> np.ndarray:
    return exact_least_squares(design_matrix(X, fit_intercept), y)


def _scored(
    solvers: dict[str, Routine], X: np.ndarray, y: np.ndarray, intercept: bool, true: np.ndarray
) -> Rows:
    """Yield each solver's correct digits, and whether it gave its user any sign of trouble."""
    for name, solver in solvers.items():
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always")
            try:
                digits = correct_digits(solver(X.copy(), y.copy(), intercept), true)
                status = RunStatus.WARNED if raised else RunStatus.SILENT
            except (ValueError, RuntimeError):  # LinAlgError is a ValueError
                digits, status = 0.0, RunStatus.FAILED
        yield {"solver": name, "digits": digits, "status": status}
