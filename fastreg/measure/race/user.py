"""A user's own solver, `file.py:name` or `module:name`. Its code runs only in a worker."""

import importlib
import importlib.util
import inspect
import math
import pkgutil
import sys
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from fastreg.measure.calls import Answer, Call, Instance
from fastreg.measure.race.entrants import MAX_ITER, TOL, Entrant
from fastreg.measure.race.serve import Failure, SolveTimer
from fastreg.measure.race.workers import Workers

_PENALTIES: dict[str, set[str]] = {
    "ols": set(),
    "ridge": {"l2"},
    "lasso": {"l1"},
    "enet": {"l1", "l2"},
}
_KEYWORDS = {"l1", "l2", "tol", "max_iter"}
_LARGEST_DENSIFIED = 10**8  # entries


def user_entrants(specs: Sequence[str], workers: Workers) -> list[Entrant]:
    """Import each solver in a worker of its own. Raises ValueError if one cannot be loaded."""
    unique = list(dict.fromkeys(specs))
    names = [spec.rpartition(":")[2] for spec in unique]
    return [
        _entrant(spec, name if names.count(name) == 1 else spec, workers)
        for spec, name in zip(unique, names, strict=True)
    ]


def _entrant(spec: str, name: str, workers: Workers) -> Entrant:
    source, _, attribute = spec.rpartition(":")
    if not source or not attribute:
        raise ValueError(f"--solver takes file.py:name or module:name, got {spec!r}")
    if source.endswith(".py") and not Path(source).expanduser().is_file():
        raise ValueError(f"--solver {spec}: there is no file {source}")
    try:
        declared, yields = workers.call(spec, None, _describe, spec)
    except Failure as failure:
        raise ValueError(f"--solver {spec} could not be loaded: {failure.detail}") from None
    tuning = TOL if "tol" in declared else MAX_ITER if "max_iter" in declared else None
    # The harness ends a generator's run, so its own tolerance must not.
    fixed = {"tol": 0.0} if yields and "tol" in declared else {}
    return Entrant(
        name,
        library=spec,
        jobs=[job for job, penalties in _PENALTIES.items() if penalties <= declared],
        prepare=partial(_prepare, spec, declared & {"l1", "l2"}, **fixed),
        tuning=None if yields else tuning,
        needs=_can_be_dense,
        read=_read,
        user=True,
        yields=yields,
    )


def _can_be_dense(instance: Instance) -> bool:
    return instance.dense or math.prod(instance.X.shape) <= _LARGEST_DENSIFIED


def _describe(instance: None, timer: SolveTimer, spec: str) -> tuple[set[str], bool]:
    """Find which keywords the solver declares, and whether it is a generator."""
    solver = _load(spec)
    if hasattr(solver, "fit"):
        parameters: dict[str, Any] = getattr(_estimator(solver), "get_params", dict)()
        return _KEYWORDS & set(parameters), False
    if not callable(solver):
        raise TypeError("it is neither a function nor an estimator")
    signature = inspect.signature(solver)
    declared = _KEYWORDS & set(signature.parameters)
    signature.bind("X", "y", **dict.fromkeys(declared))
    # Numba keeps a compiled function's source in `py_func`; decorators, in `__wrapped__`.
    source = inspect.unwrap(getattr(solver, "py_func", solver))
    return declared, inspect.isgeneratorfunction(source)


@cache
def _load(spec: str) -> Any:
    source, _, attribute = spec.rpartition(":")
    if not source.endswith(".py"):
        sys.path.append(str(Path.cwd()))
        return pkgutil.resolve_name(spec)
    path = Path(source).expanduser().resolve()
    sys.path.append(str(path.parent))
    # A file called random.py must not take the place of a module that libraries import.
    found = None if "." in path.stem else importlib.util.find_spec(path.stem)
    name = path.stem if found and found.origin == str(path) else "user_solver"
    file = importlib.util.spec_from_file_location(name, path)
    assert file and file.loader
    sys.modules[name] = module = importlib.util.module_from_spec(file)
    file.loader.exec_module(module)
    return attrgetter(attribute)(module)


def _estimator(solver: Any) -> Any:
    from sklearn.base import clone

    return solver() if isinstance(solver, type) else clone(solver, safe=False)


def _prepare(spec: str, penalties: set[str], instance: Instance, /, **keywords: float) -> Call:
    solver = _load(spec)
    keywords |= {name: getattr(instance, name) for name in penalties}
    X, y = (np.copy(array) for array in _centred(instance))
    if hasattr(solver, "fit"):
        estimator = _estimator(solver)
        if keywords:
            estimator.set_params(**keywords)
        return lambda: (estimator.fit(X, y), estimator)[1]
    return partial(solver, X, y, **keywords)


@lru_cache(maxsize=1)
def _centred(instance: Instance) -> tuple[np.ndarray, np.ndarray]:
    if instance.dense and not instance.fit_intercept:
        return instance.X, instance.y
    from fastreg.measure.objective import Centred

    data = Centred(instance.X, instance.y, instance.fit_intercept)
    return data.dense(), data.y


def _read(result: Any) -> Answer:
    """Read the coefficients alone, since on centred data the intercept is zero."""
    if hasattr(result, "predict") and not hasattr(result, "coef_"):  # such as a Pipeline
        d = result.n_features_in_
        probes = np.ravel(result.predict(np.eye(d + 1, d)))
        return Answer(probes[:-1] - probes[-1])
    values = getattr(result, "coef_", getattr(result, "coef", result))
    if values is None or (isinstance(values, tuple) and not all(map(np.isscalar, values))):
        raise TypeError(f"a solver must return only the coefficients, not {type(values).__name__}")
    return Answer(np.atleast_1d(np.array(values, float).squeeze()))
