"""Ridge regression for many penalties and targets, from one decomposition X = U diag(s) V'.

X is centred and weighted, and a penalty here is scikit-learn's alpha: l2 times the total weight.
The eigenvectors of X'X, or of X X' if X is wide, are quickest. Where that square would lose
digits, the SVD is taken of a root instead.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastreg.core.columns import mean_and_variance
from fastreg.core.layout import Matrix, dense, row_blocks
from fastreg.core.limits import MAX_CONDITION, check_summary_fits
from fastreg.core.problem import Problem
from fastreg.core.rows import Rows
from fastreg.core.sample import target_groups
from fastreg.core.solution import Solution, Status
from fastreg.core.sparse import shifted
from fastreg.core.triangular import blas_for, converged_svd
from fastreg.solvers.rank import are_null, find_dependence
from fastreg.solvers.root import Root
from fastreg.solvers.wide import row_products

_DENSE_ENTRIES = 4_000_000  # so much of a wide, sparse X may be copied for its SVD


@dataclass(eq=False)
class PrimalRidge:
    """X'X = V diag(values) V'. It holds no rows."""

    values: np.ndarray
    vectors: np.ndarray  # V, of d rows
    products: np.ndarray  # V'X'Y
    mean: np.ndarray  # of [X, Y]; zeros if there is no intercept
    offset: np.ndarray  # the means of the features that lie far from zero, and 0 for the others
    condition: float  # the factor by which the decomposition magnifies rounding errors

    @classmethod
    def of(cls, problem: Problem, least_alpha: float, svd: bool = False) -> "PrimalRidge":
        """Accurate for penalties from `least_alpha` up. `svd` forgoes the eigenvectors."""
        first, *others = target_groups(problem.sample)
        group = problem.sample.select(targets=first)
        if group.rows and not group.rows.is_wide:
            group = group.rows.keeping_moments()
        with blas_for(min(problem.n, problem.d), eigenvectors=True):
            found = None
            if not svd and not (group.rows and group.rows.is_wide):
                found = cls._by_eigenvectors(problem.on(group), least_alpha)
            found = found or cls._by_svd(Root.of(problem.on(group)), least_alpha)
        if others:
            found._add_targets(problem, first.stop)
        return found

    @classmethod
    def _by_eigenvectors(cls, problem: Problem, least_alpha: float) -> "PrimalRidge | None":
        used, d = problem.moments().about(problem.fit_intercept), problem.d
        values, vectors, failed = lapack.dsyevd(used.cross[:d, :d].T)
        if failed:
            return None
        if _condition(values, least_alpha) > MAX_CONDITION:  # which exact dependences may excuse
            kept, rows = values * MAX_CONDITION > values[-1], problem.sample.rows
            spread = np.sqrt(used.cross.diagonal()[:d])
            if not (rows and are_null(vectors[:, ~kept], spread, used.mean[:d], rows)):
                return None
            values, vectors = values[kept], vectors[:, kept]
        vectors[used.cross.diagonal()[:d] == 0] = 0.0  # a constant column gets no slope
        condition = _condition(values, least_alpha)
        offset = _offset(used.mean[:d], used.cross.diagonal()[:d] / used.weight)
        products = vectors.T @ used.cross[:d, d:]
        return cls(np.maximum(values, 0), vectors, products, used.mean, offset, condition)

    @classmethod
    def _by_svd(cls, root: Root, least_alpha: float) -> "PrimalRidge":
        found = find_dependence(root)
        left, singular, right = _svd(root.X @ found.row_space if found else root.X, least_alpha)
        vectors = found.row_space @ right if found else right
        offset = _offset(root.mean[: root.d], root.spread**2 / root.weight)
        products = singular[:, None] * (left.T @ root.Y)
        condition = min(_condition(singular**2, least_alpha) ** 0.5, MAX_CONDITION)
        return cls(singular**2, vectors, products, root.mean, offset, condition)

    def _add_targets(self, problem: Problem, first: int) -> None:
        """Take in the targets from `first` on, by a pass that forms only their products with X."""
        rows = problem.rows.select(targets=slice(first, None)).by_rows()
        mean = mean_and_variance(rows.Y, rows.weights, problem.fit_intercept)[0]
        products, weights = np.zeros((len(self.values), rows.n_targets)), rows.explicit_weights
        for block in row_blocks(slice(0, rows.n), rows.d, at_least=512):
            products += (self.rotate(rows.X[block]).T * weights[block]) @ (rows.Y[block] - mean)
        if not np.isfinite(products).all():
            problem.rows.refuse_values()
        self.products, self.mean = np.hstack([self.products, products]), np.append(self.mean, mean)

    def rotate(self, X: Matrix) -> np.ndarray:
        """(X - mean) V. A sparse X stays sparse, but for columns whose centring would cancel."""
        mean = self.mean[: X.shape[1]]
        if isinstance(X, np.ndarray):
            return (X - mean) @ self.vectors
        return shifted(X, self.offset) @ self.vectors - (mean - self.offset) @ self.vectors

    def for_differences(self, usual: np.ndarray) -> "PrimalRidge":
        """The same decomposition, to rotate the rows of `compressed_differences`."""
        mean = self.mean - np.pad(usual, (0, len(self.mean) - len(usual)))
        vectors = np.ascontiguousarray(self.vectors)  # as a sparse product reads them
        return replace(self, vectors=vectors, mean=mean, offset=np.zeros(len(usual)))

    def coefs(self, alphas: np.ndarray) -> np.ndarray:
        """The slopes (penalties, targets, d), for `alphas` of shape (penalties, 1 or targets)."""
        return np.tensordot(self.products.T / (self.values + alphas[..., None]), self.vectors.T, 1)


class DualRidge:
    """X X' = U diag(values) U', in time and memory linear in the columns.

    The intercept takes one direction for itself, and U spans the others. Working in those also
    centres a sparse X.
    """

    def __init__(self, problem: Problem, least_alpha: float, svd: bool = False) -> None:
        rows = problem.rows
        check_summary_fits(rows.n)
        self.X, Y, self.mean = _weighted_rows(rows, problem.fit_intercept)
        first = int(problem.fit_intercept)
        reflect = _reflection(np.sqrt(rows.explicit_weights)) if first else np.asarray

        def eigenvectors(X: Matrix) -> tuple[np.ndarray, np.ndarray]:
            values, vectors = np.linalg.eigh(reflect(reflect(_outer(X)).T)[first:, first:])
            return np.maximum(values, 0), vectors

        # The slopes X'u of huge columns would cancel, so the SVD keeps their rows of V diag(s).
        self.large, self.loadings = np.empty(0, np.intp), np.empty((0, rows.n - first))
        with blas_for(rows.n, eigenvectors=True):
            self.values, vectors = eigenvectors(self.X)
            if svd or _condition(self.values, least_alpha) > MAX_CONDITION:
                self.large, small = _split_columns(self.X)
                root = reflect(dense(self.X[:, self.large]))[first:]
                if len(small):
                    values, vectors = eigenvectors(self.X[:, small])
                    root = np.hstack([root, vectors * np.sqrt(values)])
                right, singular, vectors = _svd(root.T, least_alpha)
                self.values, self.loadings = singular**2, right[: len(self.large)] * singular
        self.vectors = reflect(np.vstack([np.zeros((first, len(self.values))), vectors]))
        self.targets = self.vectors.T @ Y  # U'Y

    def coefs(self, alphas: np.ndarray) -> np.ndarray:
        """As for `PrimalRidge`."""
        shifted_values = self.values + alphas[..., None]
        dual = self.targets.T / shifted_values
        coefs = self._slopes(dual)
        if len(alphas) == 1 and not len(self.large):  # restore the digits that forming X X' lost
            fitted = (self.X @ coefs[0].T).T @ self.vectors
            coefs += self._slopes(
                (self.targets.T - fitted - alphas[..., None] * dual) / shifted_values
            )
        return coefs

    def _slopes(self, dual: np.ndarray) -> np.ndarray:
        """X'U dual, for each penalty and target."""
        flat = dual.reshape(dual.shape[0] * dual.shape[1], -1)
        coefs = (flat @ self.vectors.T) @ self.X
        coefs[:, self.large] = flat @ self.loadings.T
        return coefs.reshape(*dual.shape[:2], -1)


Decomposition = PrimalRidge | DualRidge


def decompose(problem: Problem, least_alpha: float, svd: bool = False) -> Decomposition:
    """The decomposition that suits the problem's shape."""
    rows = problem.sample.rows
    kind = DualRidge if rows and rows.is_wide else PrimalRidge.of
    return kind(problem, least_alpha, svd)


def ridge_fits(found: Decomposition, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes (penalties, targets, d) and intercepts, for `alphas` as `coefs` takes them."""
    coefs = found.coefs(alphas)
    d = coefs.shape[-1]
    return coefs, found.mean[d:] - coefs @ found.mean[:d]


def ridge_by_target(found: Decomposition, alphas: np.ndarray) -> Solution:
    """The solution in which each target has its own alpha."""
    (coef,), (intercept,) = ridge_fits(found, alphas[None])
    return Solution(coef, intercept, Status.CONVERGED, "NormalEquations", 1, 1, route="decomposed")


def _condition(values: np.ndarray, alpha: float) -> float:
    """The condition number of a matrix with these sorted eigenvalues, plus alpha I."""
    if not len(values):
        return 1.0
    least, most = sorted((values.item(0), values.item(-1)))
    least = max(least, 0) + alpha
    return (most + alpha) / least if least else np.inf


def _svd(matrix: np.ndarray, least_alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, s and V of a tall matrix.

    The usual method errs by a share of the largest s. Where that would matter, the slower method of
    Jacobi is taken, whose accuracy does not depend on the scales of the rows and columns.
    """
    left, singular, right = converged_svd(matrix)
    if _condition(singular**2, least_alpha) <= MAX_CONDITION**2:
        return left, singular, right.T
    singular, left, right, scale, _, failed = lapack.dgejsv(matrix, joba=2, jobr=0, jobp=0)
    if failed:
        raise linalg.LinAlgError("the SVD did not converge")
    return left, singular * (scale[0] / scale[1]), right


def _offset(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The means that exceed their standard deviation, which only a mostly full column's can."""
    return np.where(mean**2 > variance, mean, 0.0)


def _weighted_rows(rows: Rows, centre: bool) -> tuple[Matrix, np.ndarray, np.ndarray]:
    """X and Y times the roots of the weights, and their means. A sparse X is centred in part."""
    if isinstance(rows.X, np.ndarray):
        root = Root.of_rows(rows, centre)
        return root.X, root.Y, root.mean
    roots = np.sqrt(rows.explicit_weights)[:, None]
    mean, variance = mean_and_variance(rows.X, rows.weights, centre)
    level, spread = mean_and_variance(rows.Y, rows.weights, centre)
    if not (np.isfinite(variance).all() and np.isfinite(spread).all()):
        rows.refuse_values()
    X = shifted(rows.X, _offset(mean, variance)).multiply(roots).tocsr()
    return X, (rows.Y - level) * roots, np.append(mean, level)


def _outer(X: Matrix) -> np.ndarray:
    """X X'."""
    if not isinstance(X, np.ndarray):
        return (X @ X.T).toarray()
    upper = row_products(X)
    return upper + np.triu(upper, 1).T


def _split_columns(X: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """The largest columns, as many as may be copied, and the others."""
    n, d = X.shape
    if isinstance(X, np.ndarray):
        return np.arange(d), np.empty(0, np.intp)
    order = np.argsort(-np.bincount(X.indices, X.data**2, d))
    count = max(n, _DENSE_ENTRIES // n)
    return order[:count], order[count:]


def _reflection(direction: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The Householder reflection that swaps a non-negative direction with the first axis."""
    normal = direction.copy()
    normal[0] += np.linalg.norm(direction)
    return lambda matrix: matrix - np.outer(normal, 2 * (normal @ matrix) / (normal @ normal))
