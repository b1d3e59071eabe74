"""`partial_fit`: merge each chunk's stable `Moments`, and solve when a result is asked for."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fastreg.core import checks
from fastreg.core.moments import IllConditioned, Moments
from fastreg.models.base import LinearModel
from fastreg.models.partitions import Partitions

_BASE = 32


@dataclass(frozen=True, eq=False)
class _Stream:
    """The chunks so far, summed like the digits of a counter: level j holds up to _BASE^(j+1).

    In one running sum, rounding errors would grow with the root of the number of chunks.
    """

    levels: tuple[Moments, ...]
    vector: bool  # whether y is one-dimensional
    options: dict[str, Any] = field(default_factory=dict)  # the parameters at the last chunk
    count: int = 1

    @property
    def has_weight(self) -> bool:
        return any(level.weight for level in self.levels)

    def plus(self, chunk: Moments, options: dict[str, Any]) -> "_Stream":
        levels, count, j = [self.levels[0] + chunk, *self.levels[1:]], self.count + 1, 0
        while count % _BASE ** (j + 1) == 0:
            full, levels[j] = levels[j], Moments.empty(chunk.d, len(chunk.mean) - chunk.d)
            j += 1
            levels[j : j + 1] = [sum(levels[j : j + 1], full)]
        return _Stream(tuple(levels), self.vector, options, count)


class _Deferred:
    """A result solved for when first read. An instance's own value hides this descriptor."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: "StreamingModel | None", owner: type) -> Any:
        if model is None:
            return self
        state, stream = vars(model), model._stream
        if stream and stream.has_weight and "coef_" not in state:
            model._solve_stream(stream)
        if self.name not in state:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self.name!r}")
        return state[self.name]


class StreamingModel(LinearModel):
    """An estimator that needs only the moments of its rows, which may then come in chunks."""

    _stream: _Stream | None = None

    coef_: Any = _Deferred()
    intercept_: Any = _Deferred()
    solver_: Any = _Deferred()
    n_iter_: Any = _Deferred()
    dual_gap_: Any = _Deferred()
    _fit: Any = _Deferred()

    def fit_moments(self, moments: Moments) -> Self:
        raise NotImplementedError

    def _fitted_moments(self) -> Moments | None:
        """Those of the rows behind the present results, if the fit formed them."""
        raise NotImplementedError

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those already fitted: the result is that of one `fit` on them all.

        Memory does not grow with the rows. A chunk that is refused changes nothing.
        """
        before = self._stream or self._resume()
        if before:
            self._check_names(X)
        chunk = _summarise(X, y, sample_weight, self if before else None)
        if chunk is None:
            return self
        moments, vector = chunk
        options = {name: value for name, value in vars(self).items() if _is_option(name)}
        stream = before.plus(moments, options) if before else _Stream((moments,), vector, options)
        if before and _cannot_fail(before, stream):
            for name in _RESULTS:
                self.__dict__.pop(name, None)
        elif stream.has_weight:
            self._solve_stream(stream)
        if not before:
            self._record_features(moments.d, checks.column_names(X))
        self._stream = stream
        return self

    def _fit_dask(self, X: Any, y: Any, sample_weight: Any) -> Self:
        rows, vector = self._partitions(X, y, sample_weight)
        self._fit_summary(rows.moments(), vector)
        return self

    def _fit_summary(self, moments: Moments, vector: bool) -> None:
        """`fit_moments`, with results shaped as `fit` shapes them for this y."""
        self.fit_moments(moments)
        self._store(np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_), vector)
        self._stream = _Stream((moments,), vector)

    def _solve_stream(self, stream: _Stream) -> None:
        """A twin solves, so that neither a failure nor a later `set_params` has any effect."""
        twin = object.__new__(type(self))
        twin.__dict__.update(stream.options)
        try:
            twin._fit_summary(sum(stream.levels[1:], stream.levels[0]), stream.vector)
        except IllConditioned:
            raise self._cannot_resume("did not keep its rows accurately enough for these") from None
        # coef_ comes last: another thread takes it as the sign that all are there.
        results = vars(twin)
        self.__dict__.update({name: results[name] for name in _RESULTS[::-1] if name in results})

    def _resume(self) -> _Stream | None:
        """The stream that continues an earlier `fit`, if there was one."""
        if "coef_" not in vars(self):
            return None
        moments = self._fitted_moments()
        if moments is None:
            raise self._cannot_resume("kept no summary of its rows")
        with contextlib.suppress(IllConditioned):  # cross-products alone may still do
            moments = replace(moments, root=moments.stable_root())
        return _Stream((moments,), np.ndim(self.coef_) == 1)

    def _cannot_resume(self, reason: str) -> ValueError:
        return ValueError(
            f"partial_fit cannot continue, because the earlier fit {reason}: give every chunk, "
            f"the first too, to partial_fit of a new {type(self).__name__}"
        )

    def _store(self, coef: np.ndarray, intercept: np.ndarray, vector: bool) -> None:
        self._stream = None  # a fit that succeeds starts afresh
        LinearModel._store(self, coef, intercept, vector)


_RESULTS = [name for name, value in vars(StreamingModel).items() if isinstance(value, _Deferred)]


def _summarise(
    X: Any, y: Any, weights: Any, fitted: LinearModel | None
) -> tuple[Moments, bool] | None:
    """A chunk's stable moments and whether its y is one-dimensional. None if it has no rows."""
    if checks.is_dask(X):
        rows = Partitions.of(X, y, weights)
        moments, vector = rows.moments(), rows.y.ndim == 1
    elif getattr(X, "shape", ())[:1] == (0,) and np.shape(y)[:1] == (0,):
        return None
    else:
        moments, vector = Moments.of(X, y, weights, stable=True), np.asarray(y).ndim == 1
    if fitted:
        fitted._check_width(moments.d)
    return moments, vector


def _cannot_fail(before: _Stream, after: _Stream) -> bool:
    """Whether the solve may wait: these options have passed one, and a root makes any rows safe."""
    same = before.options.keys() == after.options.keys() and all(
        value is before.options[name] for name, value in after.options.items()
    )
    return same and before.has_weight and all(level.root is not None for level in after.levels)


def _is_option(name: str) -> bool:
    return not (name.startswith("_") or name.endswith("_"))
