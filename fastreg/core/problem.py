"""`Problem`: checked data and the objective to minimise on them."""

from typing import Any, NoReturn

import numpy as np

from fastreg.core import checks
from fastreg.core.layout import Matrix, read_only
from fastreg.core.moments import Moments


class UnsupportedProblem(ValueError):
    """The chosen solver cannot minimise this objective."""


class Problem:
    """Minimise sum_i s_i (y_i - x_i.w - b)^2 / (2 sum_i s_i) + l1 |w|_1 + l2 |w|^2 / 2.

    X is an array, a DataFrame or a SciPy sparse matrix. A y of shape (n,) or (n, 1) is one target;
    (n, k) is k targets, which only the direct solvers take. The intercept b is never penalised,
    and `positive` keeps w >= 0.

    A problem refers to the caller's arrays, never writes to them and caches nothing computed from
    them, so each solve pays for its own set-up. That first pass also reports a NaN or an infinity.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        l1: float = 0.0,
        l2: float = 0.0,
        fit_intercept: bool = True,
        sample_weight: Any = None,
        positive: bool = False,
    ) -> None:
        matrix = checks.as_matrix(X)
        self.is_sparse = not isinstance(matrix, np.ndarray)
        self.X: Matrix = matrix if self.is_sparse else read_only(matrix)
        self.n, self.d = matrix.shape
        self.names = checks.column_names(X)
        targets = checks.as_targets(y, matrix.shape)
        self.targets, self.y_is_vector = read_only(targets.reshape(self.n, -1)), targets.ndim == 1
        self.weights = checks.as_weights(sample_weight, self.n)
        self.l1 = checks.check_number("l1", l1)
        self.l2 = checks.check_number("l2", l2)
        self.fit_intercept = checks.check_flag("fit_intercept", fit_intercept)
        self.positive = checks.check_flag("positive", positive)

    @property
    def y(self) -> np.ndarray:
        """The one target, as contiguous float64."""
        if self.targets.shape[1] > 1:
            raise UnsupportedProblem(
                f"y has shape {self.targets.shape}, and this solver takes one target: "
                "solve each column in turn, or use NormalEquations or an estimator"
            )
        return read_only(np.ascontiguousarray(self.targets[:, 0], dtype=np.float64))

    @property
    def total_weight(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    @property
    def weighted_rows(self) -> int:
        return self.n if self.weights is None else int(np.count_nonzero(self.weights))

    def moments(self) -> Moments:
        """One pass over the data. Centred whether or not there is an intercept: see `about`."""
        return Moments.of_checked(self.X, self.targets, self.weights, self.names)

    def replace(self, **changes: Any) -> "Problem":
        """A copy with other attributes, which are not checked again."""
        changed = object.__new__(Problem)
        vars(changed).update(vars(self), **changes)
        changed.n, changed.d = changed.X.shape
        return changed

    def take(self, rows: slice | np.ndarray) -> "Problem":
        """The same objective on some of the rows; a slice copies no dense data."""
        X = self.X[rows] if self.is_sparse else read_only(self.X[rows])
        weights = None if self.weights is None else read_only(self.weights[rows])
        return self.replace(X=X, targets=read_only(self.targets[rows]), weights=weights)

    def refuse_values(self) -> NoReturn:
        """For a solver whose first pass was not finite: raise an error that names the entry."""
        checks.refuse_values(self.X, self.targets, self.names)

    def __repr__(self) -> str:
        return f"Problem({self.n} x {self.d}, l1={self.l1:g}, l2={self.l2:g})"
