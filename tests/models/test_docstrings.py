import doctest
import importlib

import pytest

MODULES = [
    "base",
    "descent",
    "lasso",
    "lasso_cv",
    "lasso_path",
    "least_squares",
    "ridge_cv",
    "validation",
]


@pytest.mark.parametrize("name", [*(f"models.{name}" for name in MODULES), "solvers.sgd"])
def test_the_examples_print_what_they_show(name):
    results = doctest.testmod(importlib.import_module(f"fastreg.{name}"))
    assert results.attempted and not results.failed
