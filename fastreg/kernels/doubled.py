"""Matrix arithmetic in doubled precision, about 31 digits.

A number is a pair, high + low, held as the real and imaginary parts of a complex one. NumPy may
then move, negate and zero such numbers, but only these kernels can add or multiply them.
"""

import numpy as np
from numba import types

from fastreg.kernels.jit import kernel
from fastreg.kernels.residual import two_sum
from fastreg.kernels.simd import intrinsic, lowering
from fastreg.kernels.sparse_line import Compressed


@intrinsic
def _fused(_: object, a: object, b: object, c: object) -> object:
    """a * b + c with one rounding."""
    signature = types.float64(types.float64, types.float64, types.float64)
    return lowering(signature, lambda e, a, b, c: e.call("llvm.fma.f64", a.type, a, b, c))


@kernel
def _add_product(total: complex, a: complex, b: complex) -> complex:
    """total + a b, in 22 flops."""
    product = a.real * b.real
    error = _fused(a.real, b.real, -product) + (a.real * b.imag + a.imag * b.real)
    high, low = two_sum(total.real, product)
    high, low = two_sum(high, low + (total.imag + error))
    return complex(high, low)


@kernel
def _add_multiple(out: np.ndarray, factor: complex, row: np.ndarray) -> None:
    for j in range(len(out)):
        out[j] = _add_product(out[j], factor, row[j])


@kernel
def add_combination(out: np.ndarray, factors: np.ndarray, matrix: np.ndarray) -> None:
    """out += factors @ matrix. A row whose factor is zero is not read."""
    for i in range(len(factors)):
        if factors[i] != 0:
            _add_multiple(out, factors[i], matrix[i])


@kernel
def add_cross_products(
    rows: np.ndarray, shift: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Add the upper triangle of Z'SZ to `out`, for Z = rows - shift in float64. Zeros are free."""
    row = np.empty(len(shift), np.complex128)
    for i in range(len(rows)):
        for j in range(len(row)):
            high, low = two_sum(rows[i, j], -shift[j])
            row[j] = complex(high, low)
        for j in range(len(row)):
            if row[j] != 0:
                _add_multiple(out[j, j:], _add_product(0j, complex(weights[i]), row[j]), row[j:])


@kernel
def pivot(tableau: np.ndarray, k: int) -> None:
    """Goodnight's sweep operator on column k of a symmetric matrix H, or its reverse: 22 m^2 flops.

    With the columns S swept in, the rows S hold -H[S, S]^-1 and the regressions of the other
    columns on S, and the other rows hold the Schur complement.
    """
    square, row = tableau[k, k], tableau[k].copy()
    guess = complex(1 / square.real)
    inverse = _add_product(guess, guess, _add_product(1 + 0j, -guess, square))
    for i in range(len(row)):
        share = _add_product(0j, row[i], inverse)
        if i != k and share != 0:
            _add_multiple(tableau[i], -share, row)
        tableau[i, k] = tableau[k, i] = share if square.real > 0 else -share
    tableau[k, k] = -inverse


@kernel
def add_sparse_gradient(
    matrix: Compressed, y: np.ndarray, weights: np.ndarray, theta: np.ndarray, out: np.ndarray
) -> None:
    """out += X'S (y - [X, 1] theta), for a CSR matrix: 44 flops and one read an entry."""
    values, columns, starts = matrix
    for i in range(len(y)):
        residual = _add_product(complex(y[i]), -1 + 0j, theta[-1])
        for at in range(starts[i], starts[i + 1]):
            residual = _add_product(residual, complex(-values[at]), theta[columns[at]])
        residual = _add_product(0j, complex(weights[i]), residual)
        for at in range(starts[i], starts[i + 1]):
            out[columns[at]] = _add_product(out[columns[at]], complex(values[at]), residual)
