"""Stochastic gradient descent, with scikit-learn's steps and schedules."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastreg.core import checks
from fastreg.core.layout import aligned_zeros, by_rows, flat, read_only
from fastreg.core.predict import predict
from fastreg.core.problem import Problem, UnsupportedProblem
from fastreg.core.sparse import compressed
from fastreg.kernels import sgd
from fastreg.kernels.simd import LANES
from fastreg.solvers.iterative import Iterative, State
from fastreg.solvers.quadratic import Quadratic

SCHEDULES = ("invscaling", "constant", "optimal", "adaptive")
_WORK_PER_CALL = 50_000_000  # elements: a fraction of a second, so that Ctrl-C is heard
_BLOWN_UP = 1e4  # times the loss of the start, or of predicting zero
_FAR = 0.05  # of the intercept-only model's loss


class SGDState:
    """The iterate, its momentum, its running average and the count of steps."""

    def __init__(self, d: int, start: np.ndarray | None = None, intercept: float = 0.0) -> None:
        width = -(-d // LANES) * LANES
        self.d, self.usual_loss = d, 0.0
        self.vectors = aligned_zeros(4 * width).reshape(4, width)
        self.scalars = np.zeros(1, sgd.SCALARS)
        if start is not None:
            self.vectors[sgd.COEF, :d] = start
        if intercept:
            self.scalars["intercept"] = intercept

    def answer(self) -> tuple[np.ndarray, float]:
        """Return the slopes and intercept: their average, once averaging has begun."""
        now = self.scalars[0]
        if count := now["averaged"]:
            return self.vectors[sgd.TOTAL, : self.d] / count, now["intercept_total"] / count
        return self.vectors[sgd.COEF, : self.d].copy(), now["intercept"]

    def is_at(self, coef: np.ndarray, intercept: np.ndarray) -> bool:
        """Whether these are the slopes and the one intercept that `answer` gives."""
        own_coef, own_intercept = self.answer()
        return intercept.tolist() == [own_intercept] and np.array_equal(coef, own_coef)

    def copy(self) -> "SGDState":
        state = SGDState(self.d)
        state.vectors[:], state.scalars[:] = self.vectors, self.scalars
        state.usual_loss = self.usual_loss
        return state


Walk = SGDState  # its name in pickles from version 0.1.0


@dataclass(frozen=True, kw_only=True)
class SGD(Iterative):
    """One step for each row, on X as given. An iteration is an epoch; X should be standardised.

    The answer's objective is never above that of the start.

    Parameters
    ----------
    learning_rate, eta0, power_t
        The step at the t-th row is `eta0 / t**power_t` ("invscaling"), `eta0` ("constant"),
        Bottou's 1 / (alpha (t + t0)) with alpha = l1 + l2 ("optimal"), or `eta0` divided by 5 at
        each plateau ("adaptive").
    momentum : float
        The share of each step that is added to the next. X must be dense.
    average : bool or int
        The step from which iterates are averaged; True is 1.
    shuffle, seed
        Whether each epoch takes the rows in a new random order, and the seed for that.
    tol, n_iter_no_change, max_iter
        A plateau is `n_iter_no_change` epochs in a row that each better the objective by at most
        `tol` of itself. It bounds no error, but ends the run unless the optimum is clearly far.

    Examples
    --------
    >>> import fastreg
    >>> problem = fastreg.Problem([[-1], [0], [1]], [-2, 0, 2])
    >>> fastreg.solve(problem, fastreg.SGD(eta0=0.5)).coef.round(1)
    array([2.])
    """

    eta0: float = 0.01
    learning_rate: str = "invscaling"
    power_t: float = 0.25
    momentum: float = 0.0
    average: bool | int = False
    shuffle: bool = True
    seed: int = 0
    n_iter_no_change: int = 5
    tol: float = 1e-3
    max_iter: int = 1000

    def __post_init__(self) -> None:
        checks.check_choice("learning_rate", self.learning_rate, SCHEDULES)
        if checks.check_number("eta0", self.eta0) == 0 and self.learning_rate != "optimal":
            raise ValueError("eta0 must be above 0")
        if checks.check_number("momentum", self.momentum, high=1) == 1:
            raise ValueError("momentum must be below 1, or the iterates never settle")
        checks.check_number("power_t", self.power_t)
        checks.check_number("tol", self.tol)
        checks.check_flag("shuffle", self.shuffle)
        for name, low in (("average", 0), ("seed", 0), ("n_iter_no_change", 1), ("max_iter", 1)):
            checks.check_count(name, getattr(self, name), low)

    def states(self, problem: Problem, start: np.ndarray | None, each: bool) -> Iterator[State]:
        if (weights := problem.rows.weights) is not None:
            problem = problem.on(replace(problem.rows, weights=read_only(weights / weights.mean())))
        return self.epochs(problem, begin(problem, start), problem.l1 + problem.l2)

    def epochs(
        self,
        problem: Problem,
        state: SGDState,
        alpha: float,
        held_out: Callable[[np.ndarray, float], float] | None = None,
        is_chunk: bool = False,
    ) -> Iterator[State]:
        """Yield as `states` does, advancing `state`. Weights multiply steps, whatever their sum.

        `held_out(coef, intercept)` is a loss to watch for a plateau in place of the objective.
        If the rows are a chunk of a stream, a step may rightly raise the objective on them.
        """
        self._configure(problem, state, alpha)
        rows, rng = _Epochs(problem), np.random.default_rng(self.seed)
        start = state.answer()
        # A stream that is under way knows the scale of its losses, and is spared this pass.
        start_loss = rows.zero_loss if is_chunk and state.usual_loss else rows.objective(*start)
        state.usual_loss = max(state.usual_loss, start_loss, rows.zero_loss)
        yield State(*start, 0, rows.passes, math.inf if is_chunk else start_loss, math.inf)
        best, before, gains = math.inf, math.inf, [math.inf]
        for epoch in itertools.count(1):
            loss = rows.visit(state, int(rng.integers(2**63)) if self.shuffle else None)
            coef, intercept = state.answer()
            loss += sgd.penalty(coef, problem.l1, problem.l2)
            lasting = loss >= before or epoch == self.max_iter  # a falling rate may yet recover
            if not math.isfinite(loss) or (loss > _BLOWN_UP * state.usual_loss and lasting):
                checks.check_finite(problem.rows.X, "X", problem.rows.names)
                yield State(*start, epoch, rows.passes, loss, math.nan)
            error, before = math.inf, loss
            if self.tol:
                watched = held_out(coef, intercept) if held_out else loss
                # The floor lets an exact fit, whose loss falls by a steady factor, reach a plateau.
                unit = 1.0 if held_out else max(watched, 3e-3 * rows.null_loss) or 1.0
                gains.append(max(best - watched, 0.0) / unit)
                best, error = min(best, watched), max(gains[-self.n_iter_no_change :])
            if error <= self.tol and (
                self._slow_down(state) or (not held_out and rows.is_far(coef, intercept))
            ):
                gains.append(error := math.inf)
            is_last = epoch == self.max_iter or (self.tol and error <= self.tol)
            if is_last and not is_chunk:
                loss = rows.objective(coef, intercept)  # the epoch's own loss lags behind its steps
                if not loss <= start_loss:
                    is_noise = loss <= start_loss + _FAR * rows.null_loss
                    (coef, intercept), loss = start, start_loss
                    error = error if is_noise else math.nan
            yield State(coef, intercept, epoch, rows.passes, loss, error)

    def _configure(self, problem: Problem, state: SGDState, alpha: float) -> None:
        if problem.positive:
            raise UnsupportedProblem("SGD cannot take positive=True: use CoordinateDescent")
        if self.momentum and problem.rows.is_sparse:
            raise UnsupportedProblem("momentum would make each step dense: use 0 for a sparse X")
        optimal = self.learning_rate == "optimal"
        if optimal and not alpha:
            raise UnsupportedProblem("learning_rate='optimal' divides by the penalty, alpha = 0")
        now = state.scalars[0]
        now["eta"], now["decay"] = (alpha**-0.25, alpha**0.75) if optimal else (self.eta0, 0.0)
        now["power"] = self.power_t if self.learning_rate == "invscaling" else 0.0
        now["l1"], now["l2"], now["momentum"] = problem.l1, problem.l2, self.momentum
        now["fit_intercept"], now["average_from"] = problem.fit_intercept, self.average or math.inf

    def _slow_down(self, state: SGDState) -> bool:
        if slower := self.learning_rate == "adaptive" and state.scalars["eta"][0] > 1e-6:
            state.scalars["eta"] /= 5
        return slower


def begin(problem: Problem, start: np.ndarray | None, intercept: float | None = None) -> SGDState:
    """Begin at zero, or at `start` with by default the intercept that suits it."""
    if not problem.fit_intercept:
        return SGDState(problem.d, start)
    y = problem.rows.Y[:, 0]
    if y[0] == y[-1] and y.min() == y.max():
        return SGDState(problem.d, None, y[0])
    if intercept is None and start is not None:
        left = y - predict(problem.rows.X, start, 0.0, problem.rows.names)
        intercept = np.average(left, weights=problem.rows.weights)
    return SGDState(problem.d, start, intercept or 0.0)


class _Epochs:
    """A problem's rows, ready to be visited in any order, and a count of the passes over them."""

    x: tuple[np.ndarray | int, ...]
    kernel: Callable[..., float]

    def __init__(self, problem: Problem) -> None:
        rows = problem.rows
        self.problem, self.y, self.order = problem, rows.y, np.arange(rows.n)
        self.weights = rows.kernel_weights
        self.zero_loss = sgd.mean_loss(self.y, self.weights)
        if not math.isfinite(self.zero_loss):
            problem.rows.refuse_values()
        X = by_rows(rows.X)
        if not isinstance(X, np.ndarray):
            self.x, self.kernel, row_size = compressed(X), sgd.sparse_steps, X.nnz // rows.n
        else:
            if X.strides[1] != X.itemsize:  # a random row would cost a cache line for each entry
                X = np.ascontiguousarray(X)
            self.x, self.kernel, row_size = (*flat(X)[:2], problem.d), sgd.dense_steps, problem.d
        self.passes = int(X is not rows.X)
        self.per_call = 1 + _WORK_PER_CALL // (row_size + 50)

    def visit(self, state: SGDState, seed: int | None) -> float:
        """Run one epoch, shuffled unless `seed` is None, and return the mean loss on the way."""
        if seed is not None:
            sgd.shuffle(self.order, seed)
        self.passes += 1
        squares = 0.0
        for top in range(0, self.problem.n, self.per_call):
            order = self.order[top : top + self.per_call]
            squares += self.kernel(
                self.x, self.y, self.weights, order, state.scalars, state.vectors
            )
        return squares / (2 * self.problem.n)

    def objective(self, coef: np.ndarray, intercept: float) -> float:
        """Return the objective at this point, which takes a pass unless the point is zero."""
        if not (intercept or np.count_nonzero(coef)):
            return self.zero_loss
        problem, self.passes = self.problem, self.passes + 1
        with np.errstate(over="ignore", invalid="ignore"):
            residual = self.y - predict(problem.rows.X, coef, intercept, problem.rows.names)
        return sgd.mean_loss(residual, self.weights) + sgd.penalty(coef, problem.l1, problem.l2)

    @cached_property
    def null_loss(self) -> float:
        if not self.problem.fit_intercept:
            return self.zero_loss
        level = np.average(self.y, weights=self.problem.rows.weights)
        return sgd.mean_loss(self.y - level, self.weights)

    def is_far(self, coef: np.ndarray, intercept: float) -> bool:
        """Whether moving one slope, and the intercept, would still gain much."""
        f, problem = self._quadratic, self.problem
        self.passes += 1
        slope = f.sweep(np.append(coef, 1.0), f.spans())[0][: problem.d] / problem.n
        slope += problem.l2 * coef
        curvature = np.maximum(f.variance[:-1] * (f.weight / problem.n) + problem.l2, 1e-300)
        unshrunk = coef * curvature - slope
        move = np.sign(unshrunk) * np.maximum(np.abs(unshrunk) - problem.l1, 0) / curvature - coef
        gain = problem.l1 * (abs(coef) - abs(coef + move)) - move * (slope + curvature * move / 2)
        level = f.mean[-1] - (f.mean[:-1] * coef).sum() - intercept
        return gain.max() + f.weight / problem.n * level**2 / 2 > _FAR * self.null_loss > 0

    @cached_property
    def _quadratic(self) -> Quadratic:
        self.passes += 1
        return Quadratic.of(self.problem)
