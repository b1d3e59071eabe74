"""Predictions, with the check for NaN made on the result and not in a pass of its own."""

import numpy as np

from fastreg.core import threads
from fastreg.core.checks import Names, check_finite
from fastreg.core.layout import Matrix, flat, read_only, row_blocks
from fastreg.kernels.predict import linear


def predict(
    X: Matrix, coef: np.ndarray, intercept: float | np.ndarray, names: Names | None = None
) -> np.ndarray:
    """Return X coef' + intercept in float64, for `coef` of shape (d,) or (k, d)."""
    n, d = X.shape
    if not isinstance(X, np.ndarray):
        out = X @ coef.T
        out += intercept
        finite = np.isfinite(out).all()
    elif coef.ndim == 1:
        out, slopes = np.empty(n), read_only(np.ascontiguousarray(coef, dtype=np.float64))
        level, count = np.asarray(intercept, dtype=np.float64).item(), threads.thread_count(n * d)

        def fill(rows: slice) -> bool:
            return linear(flat(X[rows]), slopes, level, out[rows])

        if count == 1:
            finite = linear(flat(X), slopes, level, out)
        else:
            finite = all(threads.run(fill, threads.split(n, count), count))
    else:
        out, finite = np.empty((n, len(coef))), True
        with np.errstate(invalid="ignore"):
            for rows in row_blocks(slice(0, n), max(d, len(coef)) // 8 + 1):
                np.matmul(X[rows], coef.T, out=out[rows])
                out[rows] += intercept
                finite &= np.isfinite(out[rows, 0]).all()
    if not finite:
        check_finite(X, "X", names)
    return out
