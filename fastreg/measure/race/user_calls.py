"""Calls a user's own solver: a function, a generator, an estimator or a benchopt class.

Its code runs only in a worker. The parent holds a `UserSolver`, which says what it can do.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fastreg.measure import calls
from fastreg.measure.calls import Answer, Call, Instance
from fastreg.measure.monitor import MonitoredInstance
from fastreg.measure.race import benchopt_solver
from fastreg.measure.race.entrants import L1_SEARCH, MAX_ITER, TOL, TunedParameter
from fastreg.measure.race.peers import Fits, by_paths
from fastreg.measure.race.serve import Failure
from fastreg.measure.race.user_code import UserCode
from fastreg.measure.status import RunStatus

if TYPE_CHECKING:
    from fastreg.data.synthetic import Matrix

_Results: TypeAlias = "Callable[[Matrix, np.ndarray, np.ndarray, np.ndarray], list[object]]"

PATH = "lasso-path"
_PENALTIES = {
    "ols": (),
    "ridge": ("l2",),
    "lasso": ("l1",),
    "enet": ("l1", "l2"),
    PATH: ("l1",),
    "lasso-cv": ("l1",),
    "enet-cv": ("l1", "l2"),
}
"""The jobs that the harness can make of single fits, and the penalties that each needs."""
_ESTIMATOR_JOBS = {
    "cross-validate": {"predict", "fit_intercept"},
    "predict": {"predict", "fit_intercept"},
    "partial-fit": {"partial_fit", "fit_intercept"},
    "ridge-cv": {"alphas", "alpha_per_target", "fit_intercept"},
    "lasso-cv": {"alphas", "cv", "max_iter", "fit_intercept"},
    "enet-cv": {"alphas", "cv", "l1_ratio", "fit_intercept"},
}
"""The jobs that an estimator does itself, if it has these methods and parameters."""
_LARGEST_DENSIFIED = 10**8  # entries


@dataclass(frozen=True)
class UserSolver:
    """One point of a solver's grid, and what a worker found it able to do.

    Parameters
    ----------
    code, parameters
        The solver, and the values of its own parameters.
    title
        Its name, without the parameters.
    declared
        Its other arguments or parameters, and the methods of an estimator.
    supplied
        The keywords by which the harness gives it the penalties and a start point.
    penalties
        Those of "l1" and "l2" that it takes, by whatever keyword.
    digest
        Changes whenever its source does.
    """

    code: UserCode
    parameters: Mapping[str, object]
    title: str
    declared: frozenset[str]
    supplied: frozenset[str]
    penalties: frozenset[str]
    sparse: bool
    yields: bool = False
    estimator: bool = False
    benchopt: bool = False
    digest: str = ""

    @property
    def tuning(self) -> TunedParameter | None:
        """The parameter to tune. A generator has none, since the harness stops it."""
        tunable = [each for each in (TOL, MAX_ITER) if each.name in self.declared]
        return tunable[0] if tunable and not self.yields else None

    def lacks(self, instance: Instance) -> str:
        """Name what it would need for this job on this data; empty if nothing."""
        job = instance.job
        if self._does_itself(job):
            pass
        elif job not in _PENALTIES:
            if job not in _ESTIMATOR_JOBS:
                return f"the {job} job times one fixed algorithm"
            return f"{job} needs an estimator with {', '.join(sorted(_ESTIMATOR_JOBS[job]))}"
        elif self.benchopt and job not in ("lasso", PATH):
            return "a benchopt class fits only the lasso and its path"
        elif missing := [name for name in _PENALTIES[job] if name not in self.penalties]:
            return f"it declares no {' or '.join(missing)}, nor both alpha and l1_ratio"
        elif job == "ols" and "l1_path" in self.supplied:
            return "it takes a path of l1 penalties, and OLS has none"
        elif instance.y.ndim > 1:
            return "it is given one target at a time, and this job has several"
        elif job == "enet-cv" and "l1_path" in self.supplied:
            return "it takes one l2 for a whole path, and this search varies l2"
        elif self.yields and job in L1_SEARCH:
            return "a search needs a solver that stops by itself, and this is a generator"
        if self.needs_dense_copy(instance) and math.prod(instance.X.shape) > _LARGEST_DENSIFIED:
            cause = "sparse X with an intercept" if self.sparse else "sparse X (see .sparse = True)"
            return f"it does not take {cause}, and a dense copy would exceed 1e8 entries"
        return ""

    def needs_dense_copy(self, instance: Instance) -> bool:
        """Say whether X is sparse and it gets a dense copy. Sparse X cannot be centred."""
        centred = instance.fit_intercept and not self._does_itself(instance.job)
        return not instance.dense and (centred or not self.sparse)

    def prepare(self, instance: Instance, /, **setting: float) -> Call:
        """Prepare its call, on arrays of its own."""
        if self.yields and "tol" in self.declared:
            setting["tol"] = 0.0  # the harness ends a generator's run, so its tolerance must not
        itself, dense_copy = self._does_itself(instance.job), self.needs_dense_copy(instance)
        if itself or instance.job in L1_SEARCH:
            X, y = map(deepcopy, _arrays(instance, dense_copy, centre=False))
            if itself:
                return self._own_call(replace(instance, X=X, y=y), setting)
            return by_paths(lambda *_: self._fold_fits(setting), replace(instance, X=X, y=y), 0.0)
        X, y = _arrays(instance, dense_copy, centre=instance.fit_intercept)
        fits: Callable[[], Sequence[object]]
        if self.benchopt:
            fits = benchopt_solver.fits(self, instance, X, y, *setting.values())
        else:
            l1 = np.array(instance.alphas or [instance.l1])
            l2 = np.full(len(l1), instance.l2)
            fits = partial(self._fits(instance, setting), deepcopy(X), y.copy(), l1, l2)
        return lambda: _Fitted(fits(), instance.job == PATH)

    def _does_itself(self, job: str) -> bool:
        return self.estimator and job in _ESTIMATOR_JOBS and _ESTIMATOR_JOBS[job] <= self.declared

    def _own_call(self, instance: Instance, setting: dict[str, float]) -> Call:
        """Call the estimator as a peer's is called."""
        estimator = new_estimator(self.code.load(), {**self.parameters, **setting})
        library = ModuleType("user")
        kind: Callable[..., object] = type(estimator)
        vars(library)["Estimator"] = partial(kind, **estimator.get_params(deep=False))
        return calls.library_call(library, instance, model="Estimator")

    def _fold_fits(self, setting: dict[str, float]) -> Fits:
        """Fit a path to a fold, whose centring is on the clock."""
        path = self._fits(None, setting)

        def fits(X: Matrix, y: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> Answer:
            means = X.mean(axis=0)
            coefs = read_result(_Fitted(path(X - means, y - y.mean(), l1, l2), path=True)).values
            return Answer(coefs, y.mean() - coefs @ means)

        return fits

    def _fits(self, instance: Instance | None, setting: dict[str, float]) -> _Results:
        """Make the function of X, y and arrays of l1 and l2 that returns each fit's result."""
        solver, fixed = self.code.load(), {**self.parameters, **setting}
        if self.estimator:
            ours = {"fit_intercept": False, "warm_start": True}
            fixed = {name: ours[name] for name in self.declared & set(ours)} | fixed
            if instance and not instance.alphas:  # a single fit's penalties are set off the clock
                start = np.zeros(instance.X.shape[1])
                fixed |= self._keywords(len(instance.y), instance.l1, instance.l2, start)
                estimator = new_estimator(solver, fixed)
                return lambda X, y, *_: [_fit_estimator(estimator, X, y)]
            solver, fixed = partial(_fit_estimator, new_estimator(solver, fixed)), {}

        def fits(X: Matrix, y: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> list[object]:
            result = np.zeros(X.shape[1])
            if "l1_path" in self.supplied:
                result = solver(X, y, **fixed, **self._keywords(len(y), l1, l2[0], result))
                return list(np.atleast_2d(_coefficients(result) if self.estimator else result))
            earlier = []
            for fit in range(len(l1)):
                if fit:
                    earlier.append(result := _coefficients(result))
                result = solver(X, y, **fixed, **self._keywords(len(y), l1[fit], l2[fit], result))
                if isinstance(result, Iterator):
                    result = _follow(result, instance, fit)
            return [*earlier, result]

        return fits

    def _keywords(self, n: int, l1: Any, l2: float, start: np.ndarray) -> dict[str, object]:
        """Spell the penalties and the start point in the solver's own keywords."""
        offered: dict[str, object]
        if "alpha" not in self.supplied:
            offered = {"l1_path": np.ravel(l1), "l1": float(np.ravel(l1)[-1]), "l2": float(l2)}
        elif self.penalties == {"l2"}:
            offered = {"alpha": float(n * l2)}  # scikit-learn's Ridge sums the squares
        else:
            offered = {"alpha": float(l1 + l2), "l1_ratio": float(l1 / (l1 + l2) if l2 else 1)}
        offered["w0"] = start.copy() if "w0" in self.supplied else None
        return {name: offered[name] for name in self.supplied}


@dataclass(frozen=True)
class _Fitted:
    """What a solver returned for each penalty, whose coefficients are read off the clock."""

    results: Sequence[object]
    path: bool


def new_estimator(solver: Any, parameters: Mapping[str, object]) -> Any:
    """Make an unfitted estimator with these parameters, from a class or from an instance."""
    from sklearn.base import clone

    if isinstance(solver, type):
        return solver(**parameters)
    estimator = clone(solver, safe=False)
    if parameters:
        estimator.set_params(**parameters)
    return estimator


def _fit_estimator(estimator: Any, X: Matrix, y: np.ndarray, **penalties: object) -> object:
    if penalties:
        estimator.set_params(**penalties)
    estimator.fit(X, y)
    return estimator


def _follow(iterates: Iterator[np.ndarray], instance: Instance | None, fit: int) -> np.ndarray:
    """Run a generator until its iterate meets the target, and return that iterate."""
    if not isinstance(instance, MonitoredInstance):
        raise Failure(RunStatus.UNSUPPORTED, "this job needs a solver that stops by itself")
    iterate = None
    for iterate in iterates:
        if instance.monitor.done(partial(_coefficients, iterate), fit):
            break
    if iterate is None:
        raise ValueError("the generator yielded nothing")
    return iterate


@lru_cache(maxsize=1)
def _arrays(instance: Instance, dense_copy: bool, centre: bool) -> tuple[Matrix, np.ndarray]:
    if not (centre or dense_copy):
        return instance.X, instance.y
    from fastreg.measure.objective import Centred

    data = Centred(instance.X, instance.y, centre)
    return data.dense(), data.y


def read_result(result: object) -> Answer:
    """Read what a call from `UserSolver.prepare` returned."""
    if not isinstance(result, _Fitted):
        return calls.read_answer(result)
    coefs = np.array([_coefficients(each) for each in result.results])
    return Answer(coefs if result.path or len(coefs) > 1 else coefs[0])


def _coefficients(result: Any) -> np.ndarray:
    """Read the coefficients alone, since on centred data the intercept is zero."""
    if hasattr(result, "predict") and not hasattr(result, "coef_"):  # such as a Pipeline
        d = result.n_features_in_
        probes = np.ravel(result.predict(np.eye(d + 1, d)))
        return probes[:-1] - probes[-1]
    if benchopt_solver.is_one(type(result)):
        result = result.get_result()["beta"]
    values = getattr(result, "coef_", getattr(result, "coef", result))
    if values is None or (isinstance(values, tuple) and not all(map(np.isscalar, values))):
        raise TypeError(f"a solver must return only the coefficients, not {type(values).__name__}")
    return np.atleast_1d(np.array(values, float).squeeze())
