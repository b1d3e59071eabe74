"""What `fastreg check` runs by default: solvers, estimators, iterations, memory and start-up."""

import fastreg

from .checkout import cases, iterations, verified

_BY_NAME = {case.name: case for case in cases.GATE + cases.MODELS + cases.MEMORY}

# Importing scikit-learn and pandas here spares every process that is forked from this one.
for _case in cases.MODELS:
    getattr(fastreg, _case.public_name, None)

_FIRST_SOLVE = """
import fastreg
fastreg.solve(fastreg.Problem(X, y))
"""
_DATA = """
import numpy
X = numpy.random.default_rng(0).standard_normal((1000, 10))
y = X.sum(axis=1) + X[:, 0] ** 2
"""
_EMPTY_CACHE = """
import os, tempfile
cache = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = cache.name
"""


class Solve:
    params = ([case.name for case in cases.GATE],)
    param_names = ("case",)

    def setup(self, name):
        self.call = verified(_BY_NAME[name])

    def time_solve(self, name):
        self.call()


class Model:
    params = ([case.name for case in cases.MODELS],)
    param_names = ("case",)

    def setup(self, name):
        self.call = verified(_BY_NAME[name])

    def time_fit(self, name):
        self.call()


class Converge:
    params = ([case.name for case in cases.GATE if case.iterative],)
    param_names = ("case",)
    unit = "iterations"

    def track_iterations(self, name):
        return iterations(_BY_NAME[name])


class Memory:
    params = ([case.name for case in cases.MEMORY],)
    param_names = ("case",)

    def setup_cache(self):
        """Compile in another process, or the compiler would set the peak."""
        for case in cases.MEMORY:
            verified(case)

    def peakmem_solve(self, name):
        _BY_NAME[name].prepare(fastreg)()


class Start:
    """A new process imports fastreg and solves once, with its kernels on disk or to compile."""

    params = (["cached", "cold"],)
    param_names = ("kernels",)
    repeat, warmup_time, rounds = 1, 0, 3

    def setup_cache(self):
        exec(_DATA + _FIRST_SOLVE, {})

    def timeraw_first_solve(self, kernels):
        return _FIRST_SOLVE, _DATA + (_EMPTY_CACHE if kernels == "cold" else "")
