"""What the full-gradient solvers share: their options, their set-up and their stream of states."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from fastreg.core.checks import check_choice, check_count, check_flag, check_number
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution
from fastreg.kernels import descent
from fastreg.kernels.gradient import TILE, tiled
from fastreg.solvers.base import Request
from fastreg.solvers.iterative import Iterative, State
from fastreg.solvers.quadratic import Quadratic
from fastreg.solvers.spectrum import least_curvature

NARROW = 300  # up to so many columns, moments cost fewer passes than they save
_WORK_PER_CALL = 200_000_000  # elements: a fraction of a second, so that Ctrl-C is heard
_WORK_AHEAD = 200_000  # elements that a run may get ahead of a callback, which could stop it
_MAX_TILED = 1 << 15  # elements of a copy that stays in a level-2 cache
_NO_TILES = np.empty((0, 0, 0))


class Tuning(NamedTuple):
    step: float
    beta: float = 0.0
    passes: int = 0  # over X, to choose them


@dataclass(frozen=True, kw_only=True)
class FirstOrder(Iterative):
    """A method that reads the centred X once a step. `ConjugateGradient` describes the options."""

    tol: float = 1e-10
    max_iter: int = 10_000
    stop: Literal["error", "loss_change"] = "error"
    precompute: bool = False
    precondition: bool = False

    _method: ClassVar[int]

    def __post_init__(self) -> None:
        check_number("tol", self.tol)
        check_count("max_iter", self.max_iter)
        check_flag("precompute", self.precompute)
        check_flag("precondition", self.precondition)
        check_choice("stop", self.stop, ("error", "loss_change"))

    @property
    def route(self) -> str:
        return "gram" if self.precompute else "rows"

    @property
    def _needs_spectrum(self) -> bool:
        return False

    def _tune(self, f: Quadratic, scale: np.ndarray) -> Tuning:
        """The step and β to begin with, when gradients are multiplied by `scale`."""
        trace = float(((f.variance[:-1] + f.problem.l2) * scale).sum())  # at least L
        return Tuning(1 / trace if trace else 0.0)

    def states(self, problem: Problem, start: np.ndarray | None, each: bool) -> Iterator[State]:
        self.require_smooth(problem)
        return self._states(self._quadratic(problem), start, each)

    def on(self, f: Quadratic, request: Request) -> Solution:
        """`run`, for a problem that is set up already."""
        return self.follow(self._states(f, request.start, request.follows_each), request)

    def _states(self, f: Quadratic, start: np.ndarray | None, each: bool) -> Iterator[State]:
        problem, d, work = f.problem, f.problem.d, f.work
        runs, vectors, set_up = self._begin(f, start)
        spans, origin = f.spans(), None if each else vectors[descent.COEF, :d].copy()
        block = max(2, min(256, _WORK_AHEAD // work)) if each else 1
        log = np.empty((block, d + 4))
        tiles, most = _tiles(f), 1 + _WORK_PER_CALL // (work + 1000)
        x_mean, y_mean = f.mean[:d], f.mean[d]
        while True:
            if len(spans) == 1:
                count = descent.iterate(f.rows, tiles, runs, vectors, log, most)
            else:
                runs["logged"] = 0
                for _ in range(most):
                    if descent.advance(runs, vectors, log, *f.sweep(vectors[descent.PROBE], spans)):
                        break
                count = runs["logged"][0]
            logged = log[:count]
            if origin is not None and count and logged[-1, descent.LOSS] > runs["first_loss"][0]:
                # The start was never logged, and the run may have to fall back on it.
                level = y_mean - (origin * x_mean).sum()
                yield State(origin, level, 0, set_up, runs["first_loss"].item(), math.inf)
                origin = None
            coefs = logged[:, :d]
            if self.precondition and f.dependence and not problem.l2:
                coefs = f.dependence.least_norm(coefs)  # rescaled steps stray into the null space
            intercepts = y_mean - (coefs * x_mean).sum(axis=1)
            for coef, intercept, (loss, error, iteration, passes) in zip(
                coefs, intercepts.tolist(), logged[:, d:].tolist(), strict=True
            ):
                n_passes = set_up if f.precomputed else set_up + passes
                yield State(coef, intercept, int(iteration), n_passes, loss, error)

    def _quadratic(self, problem: Problem) -> Quadratic:
        wanted = self._needs_spectrum or (self.tol > 0 and self.stop == "error")
        if self.precompute or (wanted and problem.d <= NARROW and not problem.rows.is_sparse):
            return Quadratic.from_moments(problem, self.precompute)
        return Quadratic.of(problem)

    def _begin(self, f: Quadratic, start: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, int]:
        """The scalars and vectors of a new run, and the passes over X taken so far."""
        d, l2 = f.problem.d, f.problem.l2
        vectors = np.zeros((6, d + 1))
        descent.begin(f.variance, l2, self.precondition, vectors)
        metric, scale = vectors[descent.METRIC, :d], vectors[descent.SCALE, :d]
        if start is not None and f.variance[d] > 0:  # for a constant y, zero is the answer
            vectors[[descent.COEF, descent.PROBE], :d] = start
        tuning = self._tune(f, scale)
        bounded = self.tol > 0 and self.stop == "error"
        values = {
            "method": self._method,
            "max_iter": min(self.max_iter, 2**62),
            "by_loss_change": self.stop == "loss_change",
            "tol": self.tol,
            "weight": f.weight,
            "l2": l2,
            "null_loss": f.variance[d] / 2,
            "least_curvature": least_curvature(f, metric) if bounded else 0.0,
            "rounding": f.rounding,
            "margin": 1.0,
            "step": tuning.step,
            "beta": tuning.beta,
            "loss": math.inf,
            "lowest": math.inf,
        }
        record = tuple(values.get(name, 0) for name in descent.RUN.names or ())
        return np.array([record], descent.RUN), vectors, f.passes + tuning.passes


def _tiles(f: Quadratic) -> np.ndarray:
    """A copy of a small, dense X, on which a pass is quicker. Otherwise an empty array."""
    padded = (len(f.rows[1]) + TILE) * len(f.mean)
    if padded > _MAX_TILED or (not f.precomputed and f.problem.rows.is_sparse):
        return _NO_TILES
    return tiled(f.rows)
