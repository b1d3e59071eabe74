"""Triangular factors: of a Gram matrix by Cholesky, and of the rows by Householder QR."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastreg.core import threads
from fastreg.core.layout import Matrix, by_rows, dense, read_only, row_blocks
from fastreg.core.limits import SAFE_CONDITION
from fastreg.kernels.normal import equilibrate


def blas_for(d: int) -> AbstractContextManager[None]:
    """One BLAS thread for factorisations big enough to wake the others but too small to gain."""
    return threads.serial_blas() if 64 <= d < 1500 else nullcontext()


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


def singular_root(cross: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray] | None:
    """A root of `cross` if it looks like a few exact dependences among well-conditioned columns.

    Cross-products cannot tell a dependence from a near one, so this also returns the combinations
    of columns that must vanish on the n rows: scaled so that each then has a norm below 1.
    """
    m, spread = len(cross), np.sqrt(cross.diagonal())
    scaled, scale = np.empty((m, m)), np.empty(m)
    equilibrate(read_only(cross), 0.0, scaled, scale)
    with blas_for(m):
        lower, order, rank, _ = lapack.dpstrf(scaled.T, tol=1e-11, lower=1, overwrite_a=1)
        head = np.asfortranarray(np.tril(lower[:rank, :rank]))
        if (
            not 0 < m - rank <= 1 + m // 4
            or lapack.dpocon(head, 1.0, uplo="L")[0] < 1 / SAFE_CONDITION
        ):
            return None
        shares = lapack.dtrtrs(head, lower[rank:, :rank].T, lower=1, trans=1)[0]
    root, null = np.empty((rank, m)), np.empty((m - rank, m))
    root[:, order - 1] = np.vstack([head, lower[rank:, :rank]]).T
    null[:, order - 1] = np.hstack([shares.T, -np.eye(m - rank)])
    return root * spread, null * scale / (np.finfo(float).eps * (16 + n**0.5 / 2))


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


def inverse_norm(upper: np.ndarray) -> float:
    """LAPACK's estimate of the 1-norm of a triangle's inverse."""
    if not upper.size:
        return 1.0
    reciprocal = lapack.dtrcon(upper)[0] * np.abs(upper).sum(axis=0).max()
    return 1 / reciprocal if reciprocal > 1e-150 else np.inf


def centred_root(
    X: Matrix, Y: np.ndarray, weights: np.ndarray | None, mean: np.ndarray
) -> np.ndarray:
    """R from a QR factorisation of the centred, weighted [X, Y], a block of rows at a time."""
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
    return (stack(*roots) if count > 1 else roots[0])[1:, 1:]


def _triangle(work: np.ndarray) -> np.ndarray:
    size = min(work.shape)
    if not size:
        return work[:0]
    return np.triu(lapack.dgeqrt(min(size, 32), work, overwrite_a=1)[0][:size])
