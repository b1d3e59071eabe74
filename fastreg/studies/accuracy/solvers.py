"""Each library's least squares: as it comes, and with the care that an expert would add."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg
from sklearn.base import BaseEstimator

import fastreg
from fastreg.studies.accuracy.findings import OURS

Routine = Callable[[np.ndarray, np.ndarray, bool], np.ndarray]
"""Takes X, y and fit_intercept, and returns the intercept, if any, and the coefficients."""


def design_matrix(X: np.ndarray, fit_intercept: bool) -> np.ndarray:
    """Put a column of ones before X if there is an intercept."""
    return np.column_stack([np.ones(len(X)), X]) if fit_intercept else X


def solvers_of(library: str) -> dict[str, Routine]:
    """Name the library's ways to fit. Raises ImportError if it is not installed."""
    match library:
        case "fastreg":
            return {OURS: partial(_estimator, fastreg.LinearRegression)}
        case "numpy":
            plain = partial(_on_design, lambda A, y: np.linalg.lstsq(A, y)[0])
            return {"NumPy lstsq": plain, "NumPy lstsq, standardised": _standardised}
        case "scipy":
            return {"SciPy Cholesky": partial(_on_design, _cholesky)}
        case "sklearn":
            from sklearn.linear_model import LinearRegression

            routines: dict[str, Routine] = {"scikit-learn": partial(_estimator, LinearRegression)}
            if "tol" in LinearRegression().get_params():  # its cut-off for singular values
                careful = partial(LinearRegression, tol=1e-16)
                routines["scikit-learn, tol=1e-16"] = partial(_estimator, careful)
            return routines
        case "statsmodels":
            from statsmodels.regression.linear_model import OLS

            return {"statsmodels QR": partial(_on_design, lambda A, y: OLS(y, A).fit("qr").params)}
        case _:
            from sklearnex.linear_model import LinearRegression as Accelerated

            return {"scikit-learn-intelex": partial(_estimator, Accelerated)}


def _estimator(
    make: Callable[..., BaseEstimator], X: np.ndarray, y: np.ndarray, fit_intercept: bool
) -> np.ndarray:
    model = make(fit_intercept=fit_intercept).fit(X, y)
    return np.r_[model.intercept_, model.coef_] if fit_intercept else model.coef_


def _on_design(
    solve: Callable[..., np.ndarray], X: np.ndarray, y: np.ndarray, fit_intercept: bool
) -> np.ndarray:
    return solve(design_matrix(X, fit_intercept), y)


def _cholesky(A: np.ndarray, y: np.ndarray) -> np.ndarray:
    return scipy.linalg.cho_solve(scipy.linalg.cho_factor(A.T @ A), A.T @ y)


def _standardised(X: np.ndarray, y: np.ndarray, fit_intercept: bool) -> np.ndarray:
    """Solve on centred columns of unit norm, with no singular value cut off."""
    x_mean, y_mean = X.mean(axis=0) * fit_intercept, y.mean() * fit_intercept
    scale = np.linalg.norm(X - x_mean, axis=0)
    coef = np.linalg.lstsq((X - x_mean) / scale, y - y_mean, rcond=1e-300)[0] / scale
    return np.r_[y_mean - x_mean @ coef, coef] if fit_intercept else coef
