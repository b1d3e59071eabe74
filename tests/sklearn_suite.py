"""Run scikit-learn's own tests, from the installed package, with fastreg's estimators in place.

`make test-sklearn` runs this. Arguments go to pytest. docs/estimators.md explains the failures.
"""

import sys

import pytest
from sklearn import linear_model

import fastreg

MODULES = (
    "test_base",
    "test_common",
    "test_coordinate_descent",
    "test_ransac",
    "test_ridge",
    "test_sgd",
    "test_sparse_coordinate_descent",
)


def main(arguments):
    for name in set(fastreg.__all__) & set(linear_model.__all__):
        setattr(linear_model, name, getattr(fastreg, name))
    modules = [f"sklearn.linear_model.tests.{module}" for module in MODULES]
    options = ["-q", "--tb=no", "-rf", "--disable-warnings", "-p", "no:cacheprovider"]
    return pytest.main([*options, "--pyargs", *modules, *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
