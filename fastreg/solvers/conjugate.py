"""Conjugate gradients on the normal equations, which are never formed."""

from dataclasses import dataclass

from fastreg.kernels import descent
from fastreg.solvers.first_order import FirstOrder


@dataclass(frozen=True)
class ConjugateGradient(FirstOrder):
    """The least loss that k gradients can reach, for one pass over X a step and no tuning.

    A claim of convergence is checked against a fresh gradient, from which the run restarts if need
    be. So a `tol` that float64 cannot meet ends, as converged, once a restart gains nothing.

    Parameters
    ----------
    tol : float
        The run stops when the measure that `stop` names is at most this. 0 runs `max_iter` steps.
    max_iter : int
        A limit on the steps.
    stop : {"error", "loss_change"}
        "error" is a bound on ε = (f - f*) / (f(0) - f*). "loss_change" is how far a step moves the
        loss, in the loss's own units, which says nothing about ε.
    precompute : bool
        Whether to take the same iterates from `Moments`, at O(D^2) a step.
    precondition : bool
        Whether to divide the gradient by the Hessian's diagonal, as if the columns were
        standardised. Of many optima, the one of least norm is found; but with this option the norm
        is in standardised units if the solver formed no moments.

    Examples
    --------
    >>> import fastreg
    >>> problem = fastreg.Problem([[1, 0], [0, 2], [3, 1], [2, 2]], [3, 7, 10, 11])
    >>> fastreg.solve(problem, fastreg.ConjugateGradient()).coef.round(3)
    array([2., 3.])
    """

    _method = descent.CONJUGATE
