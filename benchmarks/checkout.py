"""The cases of this checkout, while the name `fastreg` stays with the build under test."""

import importlib
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import numba
from threadpoolctl import threadpool_limits

import fastreg

_alias = sys.modules["fastreg_checkout"] = ModuleType("fastreg_checkout")
_alias.__path__ = [str(Path(__file__).resolve().parents[1] / "fastreg")]
cases = importlib.import_module("fastreg_checkout.measure.cases")

# Numba starts up on first use. Doing that here spares every process that is forked from this one.
numba.njit(lambda: None)()


@cache
def verified(case):
    """The call to time, compiled and known to be right. asv repeats `setup` for every sample."""
    call = case.prepare(fastreg)
    solution = call()
    with threadpool_limits(1):  # or the scoring would leave BLAS threads spinning into the timing
        case.verify(solution)
    return call


def iterations(case):
    """Counted on one thread, so that the number of cores cannot change the order of sums."""
    with threadpool_limits(1):
        return case.iterations(fastreg)
