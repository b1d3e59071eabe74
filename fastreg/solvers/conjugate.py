"""Conjugate gradients on the normal equations, which are never formed."""

from dataclasses import dataclass

from fastreg.kernels import descent
from fastreg.solvers.first_order import FirstOrder


@dataclass(frozen=True)
class ConjugateGradient(FirstOrder):
    """The least loss that k gradients can reach, for one pass over X a step and no tuning.

    A claim of convergence is checked against a fresh gradient, from which the run restarts if need
    be. So a `tol` that float64 cannot meet ends, as converged, once a restart gains nothing.
    """

    _method = descent.CONJUGATE
