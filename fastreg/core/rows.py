"""`Rows`: the caller's X, targets and weights, checked and not copied."""

from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from fastreg.core import checks
from fastreg.core.columns import mean_and_variance
from fastreg.core.layout import UNWEIGHTED, Matrix, by_rows, read_only, row_blocks, take_rows
from fastreg.core.moments import Moments
from fastreg.core.sample import ALL, Index


@dataclass(eq=False, slots=True)
class Rows:
    """A `Sample` that refers to arrays, and never writes to them.

    Finiteness is not checked up front: the first pass over the rows finds a NaN at no cost.
    """

    X: Matrix
    Y: np.ndarray  # n x targets
    weights: np.ndarray | None = None
    names: checks.Names | None = None  # of the columns of X
    y_is_vector: bool = True  # as the caller gave it
    known_moments: Moments | None = None  # see `keeping_moments`
    n: int = field(init=False)
    d: int = field(init=False)

    def __post_init__(self) -> None:
        self.n, self.d = self.X.shape

    @classmethod
    def of(cls, X: checks.MatrixLike, y: ArrayLike, weights: ArrayLike | None = None) -> "Rows":
        """Check the input and convert it to floats."""
        matrix = checks.as_matrix(X)
        n, targets = matrix.shape[0], checks.as_targets(y, matrix.shape)
        return cls(
            matrix,
            targets.reshape(n, -1),
            checks.as_weights(weights, n),
            checks.column_names(X),
            targets.ndim == 1,
        )

    @property
    def n_targets(self) -> int:
        return self.Y.shape[1]

    @property
    def weight(self) -> float:
        return float(self.n if self.weights is None else self.weights.sum())

    @property
    def rows(self) -> "Rows":
        return self

    @property
    def n_weighted(self) -> int:
        """The number of rows whose weight is not zero."""
        return self.n if self.weights is None else int(np.count_nonzero(self.weights))

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def is_wide(self) -> bool:
        """Whether X X' is the cheaper matrix to work from."""
        return self.d >= self.n and self.known_moments is None

    @property
    def entries(self) -> int:
        """The number of entries that X stores."""
        return self.X.size if isinstance(self.X, np.ndarray) else self.X.nnz

    @property
    def y(self) -> np.ndarray:
        """The only target, as contiguous float64."""
        return read_only(np.ascontiguousarray(self.Y.squeeze(axis=1), dtype=np.float64))

    @property
    def kernel_weights(self) -> np.ndarray:
        """The weights as kernels take them: empty if all are 1."""
        return UNWEIGHTED if self.weights is None else self.weights

    @property
    def explicit_weights(self) -> np.ndarray:
        """The weights, or n ones."""
        return read_only(np.ones(self.n)) if self.weights is None else self.weights

    def moments(self) -> Moments:
        return self.known_moments or Moments.of_checked(self.X, self.Y, self.weights, self.names)

    def stable_moments(self) -> Moments:
        return self.moments().with_root(self.X, self.Y, self.weights)

    def keeping_moments(self) -> "Rows":
        """The same rows with their moments formed, so that several solves share that pass."""
        return Rows(self.X, self.Y, self.weights, self.names, self.y_is_vector, self.moments())

    def feature_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        return mean_and_variance(self.X, self.weights)

    def target_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        return mean_and_variance(self.Y, self.weights)

    def mean_squared_error(
        self, coef: np.ndarray, intercept: float | np.ndarray, target: int = 0
    ) -> np.ndarray:
        slopes = coef.reshape(-1, self.d)
        used = np.flatnonzero(slopes.any(axis=0))
        X = by_rows(self.X if len(used) == self.d else self.X[:, used])
        slopes, weights, sums = slopes.T[used], self.explicit_weights, np.zeros(len(slopes))
        for block in row_blocks(slice(0, self.n), len(sums)):
            residuals = take_rows(X, block) @ slopes
            residuals += np.ravel(intercept)
            residuals -= self.Y[block, target, None]
            sums += weights[block] @ np.square(residuals, out=residuals)
        return (sums / weights.sum()).reshape(coef.shape[:-1])

    def select(self, features: Index = ALL, targets: Index = ALL) -> "Rows":
        if features is ALL and targets is ALL:
            return self
        X, names, known = self.X, self.names, self.known_moments
        if features is not ALL:
            X = X[:, features]
            names = None if names is None else np.array(names, dtype=object)[features].tolist()
        known = known and known.select(features, targets)
        return Rows(X, self.Y[:, targets], self.weights, names, self.y_is_vector, known)

    def scaled(self, factors: np.ndarray) -> "Rows":
        X = self.X * factors if isinstance(self.X, np.ndarray) else self.X.multiply(factors).tocsr()
        return replace(self, X=X, known_moments=None)

    def take(self, chosen: Index) -> "Rows":
        """Some of the rows. A slice copies no dense data."""
        weights = None if self.weights is None else read_only(self.weights[chosen])
        X = take_rows(self.X, chosen)
        return Rows(X, self.Y[chosen], weights, self.names, self.y_is_vector)

    def by_rows(self) -> "Rows":
        """The same rows, in a form from which `take` is cheap."""
        return replace(self, X=by_rows(self.X)) if self.is_sparse else self

    def __add__(self, other: "Rows") -> "Rows":
        from scipy import sparse

        blocks, weights = [self.X, other.X], None
        if self.weights is not None or other.weights is not None:
            weights = read_only(np.concatenate([self.explicit_weights, other.explicit_weights]))
        X = sparse.vstack(blocks, format="csr") if self.is_sparse else np.vstack(blocks)
        return Rows(X, np.vstack([self.Y, other.Y]), weights, self.names, self.y_is_vector)

    def check_finite(self) -> None:
        """Read the rows to name the first NaN or infinity, if there is one."""
        checks.check_finite(self.X, "X", self.names)
        checks.check_finite(self.Y, "y")

    def refuse_values(self) -> NoReturn:
        """For a solver whose first pass was not finite: raise an error that names the entry."""
        checks.refuse_values(self.X, self.Y, self.names)
