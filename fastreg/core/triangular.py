"""Triangular factors: of a Gram matrix by Cholesky, and of the rows by Householder QR."""

from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from fastreg.core import threads
from fastreg.core.layout import Matrix, by_rows, dense, read_only, row_blocks
from fastreg.core.limits import EPS, SAFE_CONDITION
from fastreg.kernels.normal import equilibrate


def blas_for(d: int, eigenvectors: bool = False) -> AbstractContextManager[None]:
    """One BLAS thread for factorisations big enough to wake the others but too small to gain.

    `eigenvectors` take some fifteen times as long as a Cholesky factor, and so gain sooner.
    """
    return threads.serial_blas() if 64 <= d < (600 if eigenvectors else 1500) else nullcontext()


def scaled_cholesky(
    gram: np.ndarray, d: int, ridge: float = 0.0
) -> tuple[np.ndarray, np.ndarray, float]:
    """(L, scale, condition) with L L' = diag(scale) (gram[:d, :d] + ridge I) diag(scale).

    The scaled matrix has a unit diagonal; a zero column has scale 0. `condition` estimates the
    norm of its inverse, by which rounding errors in `gram` grow. It is infinite if there is no L.
    """
    scaled, scale = np.empty((d, d)), np.empty(d)
    equilibrate(read_only(gram), ridge, scaled, scale)
    with blas_for(d):
        lower, failed = lapack.dpotrf(scaled.T, lower=1, clean=0, overwrite_a=1)
        reciprocal = 0.0 if failed else lapack.dpocon(lower, 1.0, uplo="L")[0]
    return lower, scale, 1 / reciprocal if reciprocal > 0 else np.inf


class Pivoted(NamedTuple):
    """Of columns times `scale`: the dependent ones are the basis times `combination`."""

    basis: np.ndarray
    dependent: np.ndarray
    lower: np.ndarray  # the Cholesky factor of the basis
    combination: np.ndarray
    scale: np.ndarray
    condition: float

    def null_vectors(self) -> np.ndarray:
        """A column for each dependence, in the scaled columns' units."""
        null = np.zeros((len(self.scale), len(self.dependent)))
        null[self.basis], null[self.dependent] = self.combination, -np.eye(len(self.dependent))
        return null


def pivoted_cholesky(gram: np.ndarray, d: int, squares: np.ndarray | None = None) -> Pivoted | None:
    """`scaled_cholesky` with pivoting. None unless some columns seem to depend on the others.

    `squares` are the columns' squared norms, if `gram` is what is left of them after a projection.
    """
    scaled, scale = np.empty((d, d)), np.empty(d)
    if squares is None:
        equilibrate(read_only(gram), 0.0, scaled, scale)
    else:
        scale = squares**-0.5
        scaled = np.triu(gram) * scale * scale[:, None]
    with blas_for(d):
        lower, order, rank, _ = lapack.dpstrf(scaled.T, tol=1e-11, lower=1, overwrite_a=1)
        if not 0 < rank < d:
            return None
        head = np.asfortranarray(lower[:rank, :rank])
        # OpenBLAS's dtrtrs would wake its threads, however small the matrix.
        combination = blas.dtrsm(1.0, head, lower[rank:, :rank].T, lower=1, trans_a=1)
        condition = 1 / lapack.dpocon(head, 1.0, uplo="L")[0]
    return Pivoted(order[:rank] - 1, order[rank:] - 1, head, combination, scale, condition)


def singular_root(cross: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray] | None:
    """A root of `cross` if it looks like a few exact dependences among well-conditioned columns.

    Cross-products cannot tell a dependence from a near one, so this also returns the combinations
    of columns that must vanish on the n rows: scaled so that each then has a norm below 1.
    """
    m = len(cross)
    found = pivoted_cholesky(cross, m)
    if not found or len(found.dependent) > 1 + m // 4 or found.condition > SAFE_CONDITION:
        return None
    root = np.empty((len(found.basis), m))
    root[:, found.basis], root[:, found.dependent] = (
        found.lower.T,
        found.lower.T @ found.combination,
    )
    null = found.null_vectors().T * found.scale / (EPS * (16 + n**0.5 / 2))
    return root * np.sqrt(cross.diagonal()), null


def stack(*roots: np.ndarray) -> np.ndarray:
    """The upper triangular R, square or wide, with R'R the sum of A'A over the arguments."""
    rows = np.vstack(roots)
    with blas_for(rows.shape[1]):
        return _triangle(np.asfortranarray(rows))


def updated(root: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """`stack`, in 2 k m^2 flops for k other rows if `root` is upper triangular. It is square."""
    rows, m = np.vstack(others), root.shape[1]
    if len(root) > m or (len(root) and linalg.bandwidth(root)[0]):
        root = stack(root)
    upper = np.zeros((m, m), order="F")
    upper[: len(root)] = root
    with blas_for(m):
        return lapack.dtpqrt(0, min(m, 16), upper, rows, overwrite_a=1)[0]


def converged_svd(
    matrix: np.ndarray, full_matrices: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, s and V'. Divide and conquer can fail on a singular matrix: QR iteration then serves."""
    try:
        return linalg.svd(matrix, full_matrices, check_finite=False)
    except linalg.LinAlgError:
        return linalg.svd(matrix, full_matrices, check_finite=False, lapack_driver="gesvd")


def inverse_norm(upper: np.ndarray) -> float:
    """LAPACK's estimate of the 1-norm of a triangle's inverse."""
    if not upper.size:
        return 1.0
    reciprocal = lapack.dtrcon(upper)[0] * np.abs(upper).sum(axis=0).max()
    return 1 / reciprocal if reciprocal > 1e-150 else np.inf


def centred_root(
    X: Matrix, Y: np.ndarray, weights: np.ndarray | None, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """R from a QR factorisation of the centred, weighted [X, Y], and what `mean` is short by."""
    X = by_rows(X)
    (n, d), width = X.shape, len(mean) + 1

    def factor(rows: slice) -> np.ndarray:
        root = np.empty((0, width))
        for block in row_blocks(rows, width, at_least=4 * width):
            work = np.empty((len(root) + block.stop - block.start, width), order="F")
            work[: len(root)] = root
            new = work[len(root) :]
            new[:, 0] = 1.0  # eliminating this column removes what rounding left of the means
            np.subtract(dense(X[block]), mean[:d], out=new[:, 1 : d + 1])
            np.subtract(Y[block], mean[d:], out=new[:, d + 1 :])
            if weights is not None:
                new *= np.sqrt(weights[block])[:, None]
            root = _triangle(work)
        return root

    count = min(threads.thread_count(n * width * 8), max(1, n // (4 * width)))
    with threads.serial_blas() if count > 1 else nullcontext():
        roots = threads.run(factor, threads.split(n, count), count)
    root = stack(*roots) if count > 1 else roots[0]
    return root[1:, 1:], root[0, 1:] / root[0, 0]


def _triangle(work: np.ndarray) -> np.ndarray:
    size = min(work.shape)
    if not size:
        return work[:0]
    return np.triu(lapack.dgeqrt(min(size, 32), work, overwrite_a=1)[0][:size])
