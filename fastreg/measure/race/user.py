"""Inspects the solvers that a user names, and makes an entrant of each point of their grids."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastreg.measure.race import benchopt_solver
from fastreg.measure.race.entrants import PUBLIC_CALLS, SOLVERS, Entrant
from fastreg.measure.race.peers import PEERS
from fastreg.measure.race.serve import Failure, SolveTimer
from fastreg.measure.race.user_calls import UserSolver, new_estimator, read_result
from fastreg.measure.race.user_code import UserCode, labelled
from fastreg.measure.race.workers import Workers
from fastreg.measure.status import RunStatus

if TYPE_CHECKING:
    from benchopt import BaseSolver

_BENCHOPT_TUNED = {"iteration": ["max_iter"], "tolerance": ["tol"]}
"""The keyword that the argument of a benchopt class's `run` stands for, by the class's strategy."""


def user_entrants(
    specs: Sequence[str], workers: Workers, homes: Mapping[str, Path] | None = None
) -> list[Entrant]:
    """Import each solver in a worker of its own, and enter every point of its grid.

    Parameters
    ----------
    specs
        Each is `file.py:name` or `module:name`, with any grid: `mine.py:fit[eta=[0.5,1.0]]`.
    workers
        The processes in which the solvers will run.
    homes
        For each spec from another machine, the folder that holds copies of its files.

    Returns
    -------
    Entrants with distinct names, whose `user` says what each can do. One that is `sparse` gets
    sparse X as it is if the instance has no intercept, and otherwise a dense, centred copy.
    Raises ValueError if a solver cannot be loaded.
    """
    solvers: dict[str, UserSolver] = {}
    for spec in specs:
        code = UserCode.parse(spec, "--solver", (homes or {}).get(spec))
        try:
            found = workers.call(str(code), None, _describe, code)
        except Failure as failure:
            raise ValueError(f"--solver {spec} could not be loaded: {failure.detail}") from None
        solvers |= {labelled(str(code), solver.parameters): solver for solver in found}
    return [
        Entrant(name, str(user.code), (), user.prepare, user.tuning, read=read_result, user=user)
        for name, user in zip(_names(solvers), solvers.values(), strict=True)
    ]


def _names(solvers: Mapping[str, UserSolver]) -> list[str]:
    """Give each solver the shortest name that no other entrant has."""
    choices = []
    for spec, solver in solvers.items():
        name = labelled(solver.title, solver.parameters)
        choices.append([name, f"{Path(solver.code.source).name}:{name}", spec])
    uses = Counter(name for names in choices for name in names[:2])
    uses.update(entrant.name for entrant in (*SOLVERS, *PUBLIC_CALLS, *PEERS))
    return [next((name for name in names[:2] if uses[name] == 1), names[2]) for names in choices]


def _describe(instance: None, timer: SolveTimer, code: UserCode) -> list[UserSolver]:
    solver = code.load()
    if benchopt_solver.is_one(solver):
        described = _describe_benchopt(code, solver)
    else:
        described = [_describe_point(code, solver, point) for point in code.points()]
    digest = code.digest()
    return [replace(each, digest=digest) for each in described]


def _describe_benchopt(code: UserCode, solver: type[BaseSolver]) -> list[UserSolver]:
    """Describe each point of the class's own grid, in which the user's values take precedence."""
    from benchopt.utils.parametrized_name_mixin import product_param

    imports = getattr(code.module(), "import_ctx", None)
    if imports and imports.failed_import:
        raise imports.import_error[1]
    own = solver.parameters
    names = [name.strip() for coupled in own for name in coupled.split(",")]
    if unknown := [name for name in code.grid if name not in names]:
        raise TypeError(f"it has no parameter {unknown[0]}, only: {', '.join(names) or 'none'}")
    points = [point | chosen for point in product_param(own) for chosen in code.points()]
    described = UserSolver(
        code,
        parameters={},
        title=solver.name,
        declared=frozenset(_BENCHOPT_TUNED.get(solver._solver_strategy, ())),
        supplied=frozenset(),
        penalties=frozenset(["l1"]),
        sparse=getattr(solver, "support_sparse", True),
        yields=solver._solver_strategy == "callback",
        benchopt=True,
    )
    return [replace(described, parameters=point) for point in points]


def _describe_point(code: UserCode, solver: Any, point: dict[str, object]) -> UserSolver:
    """Find the keywords that a function or an estimator declares, and whether it takes sparse X."""
    estimator = hasattr(solver, "fit")
    inner = solver.func if isinstance(solver, partial) else solver
    sparse = getattr(solver, "sparse", getattr(inner, "sparse", False)) is True
    if estimator:
        solver = new_estimator(solver, point)
        declared = set(getattr(solver, "get_params", dict)())
        declared |= {name for name in ("predict", "partial_fit") if hasattr(solver, name)}
        if hasattr(solver, "get_params") and hasattr(solver, "__sklearn_tags__"):
            sparse = sparse or solver.__sklearn_tags__().input_tags.sparse
    elif callable(solver):
        declared = set(inspect.signature(solver).parameters)
    else:
        raise TypeError("it is neither a function nor an estimator")
    supplied, penalties = _penalty_keywords(declared, solver)
    if clash := sorted(supplied & set(point)):
        raise TypeError(f"the study sets {clash[0]}, so the solver's grid cannot")
    # Numba keeps a compiled function's source in `py_func`; decorators, in `__wrapped__`.
    yields = inspect.isgeneratorfunction(inspect.unwrap(getattr(inner, "py_func", inner)))
    declared -= {*point, *(solver.keywords if isinstance(solver, partial) else ())}
    if yields and "l1_path" in supplied:
        raise TypeError("a generator fits one penalty at a time: declare l1 and w0, not l1_path")
    if not estimator:
        tuned = declared & {"tol", "max_iter"}
        try:
            inspect.signature(solver).bind("X", "y", **dict.fromkeys(supplied | tuned), **point)
        except TypeError as error:
            advice = "Call a penalty l1 or l2, and give other values as in name[eta=1]"
            raise Failure(RunStatus.ERROR, f"{error}. {advice}") from None
    return UserSolver(
        code,
        point,
        code.name,
        declared=frozenset(declared),
        supplied=frozenset(supplied),
        penalties=frozenset(penalties),
        sparse=sparse,
        yields=yields,
        estimator=estimator,
    )


def _penalty_keywords(declared: set[str], solver: object) -> tuple[set[str], set[str]]:
    """The keywords that the harness is to supply, and the penalties that they stand for.

    A lone `alpha` is l1 in a Lasso, N times l2 in a Ridge, and otherwise the solver's own affair.
    """
    start = declared & {"w0"}
    if own := declared & {"l1", "l1_path", "l2"}:
        return own | start, {name[:2] for name in own}
    if {"alpha", "l1_ratio"} <= declared:
        return {"alpha", "l1_ratio"} | start, {"l1", "l2"}
    for word, penalty in ("Lasso", "l1"), ("Ridge", "l2"):
        if "alpha" in declared and any(word in kind.__name__ for kind in type(solver).__mro__):
            return {"alpha"} | start, {penalty}
    return start, set()
