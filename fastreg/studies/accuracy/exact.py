"""Least squares in exact arithmetic: the answer that the float64 data really have."""

from fractions import Fraction

import numpy as np

MOST_DIGITS = 15.0  # all that NIST certifies, and all that every float64 holds


def exact_least_squares(design: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The minimiser of |y - design @ w|, rounded once. The columns must be independent.

    Floats are integers times a power of two, so the normal equations can be formed and solved with
    no rounding, and their condition number does no harm.
    """
    mantissas, exponents = np.frexp(np.column_stack([design, y]))
    whole = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
    whole <<= (exponents - exponents.min()).astype(object)  # one scale for all, which cancels
    system = (whole[:, :-1].T @ whole) * Fraction(1)
    for k in range(len(system)):  # Gauss-Jordan; a definite matrix needs no pivoting
        system[k] /= system[k, k]
        others = np.arange(len(system)) != k
        system[others, k:] -= np.outer(system[others, k], system[k, k:])
    return system[:, -1].astype(float)


def correct_digits(found: np.ndarray, true: np.ndarray) -> float:
    """-log10 of the worst coefficient's relative error, from 0 to 15."""
    error = np.max(np.abs(found - true) / np.where(true == 0, 1, np.abs(true)))
    return float(-np.log10(max(error, 10**-MOST_DIGITS))) if error < 1 else 0.0
