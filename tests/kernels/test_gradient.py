import numpy as np

from fastreg import Problem
from fastreg.kernels import gradient
from fastreg.solvers.quadratic import Quadratic


def test_a_pass_over_long_rows_beyond_the_cache_gives_the_gradient():
    d, rng = 101, np.random.default_rng(0)
    n = gradient._BEYOND_CACHE // d + 3
    X, y, coef = rng.random((n, d)), rng.random(n), rng.standard_normal(d)
    loss = Quadratic.of(Problem(X, y, fit_intercept=False))
    product, squares = loss.sweep(np.append(coef, 1.0), [(0, n)])
    residual = X @ coef - y
    np.testing.assert_allclose([*product[:d], squares], [*residual @ X, residual @ residual], 1e-10)
