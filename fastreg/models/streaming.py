"""`StreamingModel`: the one way to fit rows, Dask data, moments or chunks with a fixed penalty."""

import contextlib
import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastreg.core import checks
from fastreg.core.checks import MatrixLike
from fastreg.core.limits import MAX_KEPT_COLUMNS
from fastreg.core.moments import IllConditioned, Moments
from fastreg.core.problem import Problem
from fastreg.core.sample import merge
from fastreg.core.solution import Solution
from fastreg.models.base import LinearModel, all_or_nothing
from fastreg.models.partitions import Partitions

_BASE = 32


@dataclass(frozen=True, eq=False)
class _Stream:
    """The chunks so far, summed like the digits of a counter: level j holds up to _BASE^(j+1).

    In one running sum, rounding errors would grow with the root of the number of chunks.
    """

    levels: tuple[Moments, ...]
    vector: bool  # whether y is one-dimensional
    options: dict[str, object] = field(default_factory=dict)  # the parameters at the last chunk
    count: int = 1

    @property
    def has_weight(self) -> bool:
        return any(level.weight for level in self.levels)

    def plus(self, chunk: Moments, options: dict[str, object]) -> "_Stream":
        levels, count = [self.levels[0] + chunk, *self.levels[1:]], self.count + 1
        j = 0
        while count % _BASE ** (j + 1) == 0:  # level j is full: carry it
            empty = Moments.empty(chunk.d, chunk.n_targets)
            if j + 1 == len(levels):
                levels.append(empty)
            levels[j], levels[j + 1] = empty, levels[j] + levels[j + 1]
            j += 1
        return _Stream(tuple(levels), self.vector, options, count)

    def can_defer(self, options: dict[str, object]) -> bool:
        """Whether a solve with more rows cannot fail: these options passed one, and roots exist."""
        same = options.keys() == self.options.keys() and all(
            value is self.options[name] for name, value in options.items()
        )
        return same and self.has_weight and all(level.root is not None for level in self.levels)


class StreamingModel(LinearModel):
    """An estimator that needs only the moments of its rows, which may then come in chunks.

    A subclass implements `_check_options` and `_solve`, and lists what that sets in `_results`.
    """

    _results: ClassVar[tuple[str, ...]] = ("coef_", "intercept_", "solver_")
    _moments: Moments | None = None  # of the fitted rows, from which `partial_fit` goes on
    _stream: _Stream | None = None  # only after `partial_fit`

    def _check_options(self) -> None:
        raise NotImplementedError

    def _solve(self, problem: Problem) -> Solution:
        """Penalise and solve the problem. Set `_moments` and the subclass's own results."""
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model afresh. A fit that is refused changes nothing.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or Dask collection of shape (n, d)
        y : array of shape (n,) or (n, k)
        sample_weight : array of shape (n,), optional

        Returns
        -------
        self
        """
        self._check_options()
        if checks.is_dask(X):
            rows, vector = self._partitions(X, y, sample_weight)
            self._fit_problem(self._problem_of(rows.moments()), vector)
        else:
            self._fit_problem(*self._problem(X, y, sample_weight))
        if self.n_features_in_ > MAX_KEPT_COLUMNS:
            self._moments = None
        return self

    @all_or_nothing
    def fit_moments(self, moments: Moments) -> Self:
        """Fit the rows that `moments` summarise, and return the model."""
        self._check_options()
        self._fit_problem(self._problem_of(moments), moments.n_targets == 1)
        return self

    @all_or_nothing
    def partial_fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows to those already fitted, and return the model. The arguments are `fit`'s.

        The result is that of one `fit` on all the rows, and is solved for when it is first read.
        Memory does not grow with the rows. A chunk that is refused changes nothing.
        """
        before, names = self._stream or self._resume(), checks.column_names(X)
        if before:
            self._check_names(names)
        if checks.is_dask(X):
            rows = Partitions.of(X, y, sample_weight)
            chunk, vector = rows.moments(), rows.y.ndim == 1
        elif getattr(X, "shape", ())[:1] == (0,) and np.shape(y)[:1] == (0,):
            return self
        else:
            chunk, vector = Moments.of(X, y, sample_weight, stable=True), np.asarray(y).ndim == 1
        options = {name: value for name, value in vars(self).items() if _is_option(name)}
        if before:
            self._check_width(chunk.d)
            self._stream = before.plus(chunk, options)
        else:
            self._record_features(chunk.d, names)
            self._stream = _Stream((chunk,), vector, options)
        self._moments = None
        for name in self._results:
            self.__dict__.pop(name, None)
        if not (before and before.can_defer(options)):
            self._check_options()
            self._solve_stream()
        return self

    def _fit_problem(self, problem: Problem, vector: bool) -> None:
        solution = self._solve(problem)
        self._store(solution.coef, solution.intercept, vector)
        self.solver_, self._stream = solution.solver, None
        if problem.sample.rows is None:
            self._moments = problem.moments()

    def _solve_stream(self) -> None:
        """Set the missing results. A copy solves, with the parameters of the last `partial_fit`."""
        stream = self._stream
        if stream is None or not stream.has_weight:
            return
        model = copy.copy(self)
        model.__dict__.update(stream.options)
        try:
            model._fit_problem(model._problem_of(merge(stream.levels)), stream.vector)
        except IllConditioned:
            raise self._cannot_resume("did not keep its rows accurately enough for these") from None
        for name in self._results:
            self.__dict__.setdefault(name, vars(model)[name])

    if not TYPE_CHECKING:  # mypy would take any misspelt attribute for a result

        def __getattr__(self, name: str) -> object:
            """Python calls this for a missing attribute, as a result is after `partial_fit`."""
            if name in self._results:
                self._solve_stream()
            return self.__getattribute__(name)

    def _resume(self) -> _Stream | None:
        """Return the stream that continues an earlier `fit`, if there was one."""
        if "coef_" not in vars(self):
            return None
        moments = self._moments
        if moments is None:
            raise self._cannot_resume("kept no summary of its rows")
        with contextlib.suppress(IllConditioned):  # cross-products alone may still do
            moments = moments.stable_moments()
        return _Stream((moments,), np.ndim(self.coef_) == 1 and np.ndim(self.intercept_) == 0)

    def _cannot_resume(self, reason: str) -> ValueError:
        return ValueError(
            f"partial_fit cannot continue, because the earlier fit {reason}: give every chunk, "
            f"the first too, to partial_fit of a new {type(self).__name__}"
        )


def _is_option(name: str) -> bool:
    return not (name.startswith("_") or name.endswith("_"))
