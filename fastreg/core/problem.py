"""`Problem`: a sample of rows, and the objective to minimise on it."""

from numpy.typing import ArrayLike

from fastreg.core import checks
from fastreg.core.moments import Moments
from fastreg.core.rows import Rows
from fastreg.core.sample import Sample

_SAMPLES = (Rows, Moments)


class UnsupportedProblem(ValueError):
    """The chosen solver cannot minimise this objective."""


class Problem:
    """Minimise sum_i s_i (y_i - x_i.w - b)^2 / (2 sum_i s_i) + l1 |w|_1 + l2 |w|^2 / 2.

    A problem refers to the caller's arrays, never writes to them and caches nothing computed from
    them, so each solve pays for its own set-up. That first pass also reports a NaN or an infinity.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n, d), or Moments
        The features. `Moments` stand for X, y and the weights together.
    y : array of shape (n,) or (n, k)
        The k targets, each of which is fitted apart.
    l1, l2 : float
        The penalties. The intercept b is never penalised.
    fit_intercept : bool
        If False, b is 0.
    sample_weight : array of shape (n,), optional
        The weights s, which are 1 by default.
    positive : bool
        Whether to keep w >= 0.

    Examples
    --------
    >>> import fastreg
    >>> fastreg.Problem([[1.0], [2.0], [3.0]], [2.0, 4.0, 6.0], l2=0.5)
    Problem(3 x 1, l1=0, l2=0.5)
    """

    __slots__ = "fit_intercept", "l1", "l2", "positive", "sample"

    def __init__(
        self,
        X: checks.MatrixLike | Sample,
        y: ArrayLike | None = None,
        l1: float = 0.0,
        l2: float = 0.0,
        fit_intercept: bool = True,
        sample_weight: ArrayLike | None = None,
        positive: bool = False,
    ) -> None:
        self.sample: Sample
        if not isinstance(X, _SAMPLES):
            self.sample = Rows.of(X, y, sample_weight)  # type: ignore[arg-type]
        elif y is not None or sample_weight is not None:
            raise ValueError("Moments already hold y and the weights: pass neither beside them")
        elif not X.n:
            raise ValueError("the rows to fit have no weight: at least one must be non-zero")
        else:
            self.sample = X
        self.l1 = checks.check_number("l1", l1)
        self.l2 = checks.check_number("l2", l2)
        self.fit_intercept = checks.check_flag("fit_intercept", fit_intercept)
        self.positive = checks.check_flag("positive", positive)

    @property
    def n(self) -> int:
        return self.sample.n

    @property
    def d(self) -> int:
        return self.sample.d

    @property
    def rows(self) -> Rows:
        """The rows, for a solver that cannot work from their moments."""
        rows = self.sample.rows
        if rows is None:
            raise UnsupportedProblem("this solver reads the rows: give it X and y, not Moments")
        return rows

    def moments(self) -> Moments:
        """One pass over the data. Centred whether or not there is an intercept: see `about`."""
        return self.sample.moments()

    def on(self, sample: Sample) -> "Problem":
        """The same objective on another sample."""
        return Problem(sample, None, self.l1, self.l2, self.fit_intercept, None, self.positive)

    def penalised(self, l1: float, l2: float) -> "Problem":
        """The same problem with other penalties."""
        return Problem(self.sample, None, l1, l2, self.fit_intercept, None, self.positive)

    def for_targets(self, targets: slice) -> "Problem":
        """The same problem for some of the targets."""
        return self.on(self.sample.select(targets=targets))

    def __repr__(self) -> str:
        return f"Problem({self.n} x {self.d}, l1={self.l1:g}, l2={self.l2:g})"
