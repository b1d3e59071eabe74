"""Gradient descent, and three ways to give it momentum. L and μ are the Hessian's extremes."""

from dataclasses import dataclass

import numpy as np

from fastreg.core.checks import check_number
from fastreg.kernels import descent
from fastreg.solvers.first_order import FirstOrder, Tuning
from fastreg.solvers.quadratic import Quadratic
from fastreg.solvers.spectrum import extremes

# Polyak's exact pair is on the edge of stability, where the error first grows by a factor near κ.
_MARGIN = 1.01
_DAMPING = 4  # the least `max_iter` √(μ / L) that Polyak's pair is tuned for


@dataclass(frozen=True)
class GradientDescent(FirstOrder):
    """w = w - step grad f(w), with a step of 1 / L unless it is given. O(κ) iterations.

    Parameters
    ----------
    step : float, optional
        The step size. By default it is 1 / L.
    tol, max_iter, stop, precompute, precondition
        As for `ConjugateGradient`.

    Examples
    --------
    >>> import fastreg
    >>> problem = fastreg.Problem([[1, 0], [0, 2], [3, 1], [2, 2]], [3, 7, 10, 11])
    >>> fastreg.solve(problem, fastreg.GradientDescent()).coef.round(3)
    array([2., 3.])
    """

    step: float | None = None

    _method = descent.HEAVY_BALL

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_step(self.step)

    @property
    def _needs_spectrum(self) -> bool:
        return self.step is None

    def _tune(self, f: Quadratic, scale: np.ndarray) -> Tuning:
        return _plain_step(self.step, 0.0, f, scale)


@dataclass(frozen=True)
class Momentum(FirstOrder):
    """The heavy ball: v = beta v - step grad f(w); w = w + v.

    Given neither, it takes Polyak's pair, for O(√κ) iterations. Given `beta`, the step is 1 / L.
    Given `step`, `beta` is the least that damps both ends of the spectrum critically.

    Parameters
    ----------
    beta : float, optional
        The share of the velocity that a step keeps: at least 0, and below 1.
    step : float, optional
        The step size.
    tol, max_iter, stop, precompute, precondition
        As for `ConjugateGradient`.

    Examples
    --------
    >>> import fastreg
    >>> problem = fastreg.Problem([[1, 0], [0, 2], [3, 1], [2, 2]], [3, 7, 10, 11])
    >>> fastreg.solve(problem, fastreg.Momentum(beta=0.9)).coef.round(3)
    array([2., 3.])
    """

    beta: float | None = None
    step: float | None = None

    _method = descent.HEAVY_BALL

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_step(self.step)
        if self.beta is not None and check_number("beta", self.beta, high=1) == 1:
            raise ValueError("beta must be below 1, or the iterates never settle")

    @property
    def _needs_spectrum(self) -> bool:
        return self.step is None or self.beta is None

    def _tune(self, f: Quadratic, scale: np.ndarray) -> Tuning:
        if self.beta is not None:
            return _plain_step(self.step, self.beta, f, scale)
        lowest, highest, passes = extremes(f, scale, need_lowest=True)
        if self.step is None:
            if self.tol:  # tuned for modes too slow to reach, the fast ones would never settle
                lowest = max(lowest, highest * min(_DAMPING / self.max_iter, 1) ** 2)
            step, beta = descent.polyak(lowest, _MARGIN * highest)
            return Tuning(step, beta, passes)
        beta = max((1 - (self.step * end) ** 0.5) ** 2 for end in (lowest, highest))
        return Tuning(self.step, beta if beta < 1 else 0.0, passes)


@dataclass(frozen=True)
class Nesterov(GradientDescent):
    """Accelerated gradient with β = k / (k + 3), where k restarts whenever a step goes uphill.

    The restart (O'Donoghue and Candès) gives O(√κ) iterations with no knowledge of μ. The iterates
    are the look-ahead points, at which gradients are taken.

    Parameters
    ----------
    step : float, optional
        The step size. By default it is 1 / L.
    tol, max_iter, stop, precompute, precondition
        As for `ConjugateGradient`.

    Examples
    --------
    >>> import fastreg
    >>> problem = fastreg.Problem([[1, 0], [0, 2], [3, 1], [2, 2]], [3, 7, 10, 11])
    >>> fastreg.solve(problem, fastreg.Nesterov()).coef.round(3)
    array([2., 3.])
    """

    _method = descent.NESTEROV


@dataclass(frozen=True)
class AdaptiveMomentum(FirstOrder):
    """The heavy ball, with Polyak's pair for the part of the spectrum that it has met so far.

    Successive gradients differ by H v, which gives Rayleigh quotients at no cost. An unstable mode
    grows until it raises the estimate of L, and a slow one lingers until it lowers that of μ.

    Parameters
    ----------
    tol, max_iter, stop, precompute, precondition
        As for `ConjugateGradient`.

    Examples
    --------
    >>> import fastreg
    >>> problem = fastreg.Problem([[1, 0], [0, 2], [3, 1], [2, 2]], [3, 7, 10, 11])
    >>> fastreg.solve(problem, fastreg.AdaptiveMomentum()).coef.round(3)
    array([2., 3.])
    """

    _method = descent.ADAPTIVE


def _plain_step(step: float | None, beta: float, f: Quadratic, scale: np.ndarray) -> Tuning:
    if step is not None:
        return Tuning(step, beta)
    spectrum = extremes(f, scale, need_lowest=False)
    return Tuning(1 / spectrum.highest, beta, spectrum.passes)


def _check_step(step: float | None) -> None:
    if step is not None and check_number("step", step) == 0:
        raise ValueError("step must be above 0, or None to have it chosen from the data")
