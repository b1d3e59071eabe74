import os
import subprocess
import sys

import numpy as np
import pytest
from numba.core.codegen import get_host_cpu_features
from numpy.testing import assert_allclose

from fastreg.core.products import shifted_products, single_products, target_products

SHAPES = [(1, 1, 1), (300, 14, 1), (300, 15, 1), (517, 53, 29), (900, 250, 2)]


def check_products(n, d, targets, order):
    rng = np.random.default_rng(0)
    Z = np.asarray(rng.normal(size=(n, d + targets)), order=order)
    weights, shift, m = rng.random(n), rng.normal(size=d + targets), d + targets + 1
    shifted = np.c_[Z - shift, np.ones(n)]
    expected = (shifted.T * weights) @ shifted
    powers = np.array([expected[-1], expected.diagonal()])
    data = Z[:, :d], Z[:, d:], weights, shift

    assert_allclose(np.triu(shifted_products(*data)[:m, :m]), np.triu(expected), atol=1e-13 * n)
    products, found = single_products(*data)
    assert_allclose(np.triu(products[:m, :m]), np.triu(expected), rtol=3e-6, atol=1e-6 * n)
    assert_allclose(found[:, :m], powers, rtol=1e-13, atol=1e-13 * n)
    products, found = target_products(*data)
    assert_allclose(products, expected[:d, d:-1], atol=1e-13 * n)
    assert_allclose(found, powers[:, d:-1], rtol=1e-13, atol=1e-13 * n)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", SHAPES)
def test_products_match_numpy(shape, order):
    check_products(*shape, order)


def test_the_tile_for_processors_without_avx512(tmp_path):
    features = get_host_cpu_features().replace("+avx512", "-avx512").replace("+avx10", "-avx10")
    settings = {"NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, __file__], env=os.environ | settings, check=True)


if __name__ == "__main__":
    from fastreg.kernels.tile import WIDEST

    assert WIDEST == 1
    check_products(517, 53, 29, "C")
    check_products(517, 53, 29, "F")
