"""What the Hessian's eigenvalues say of the heavy-ball method, with no solver involved."""

from dataclasses import dataclass

import numpy as np

_DOUBLINGS = 8


@dataclass(frozen=True)
class HessianSpectrum:
    """The nonzero eigenvalues, largest first, and each one's share of the initial excess loss."""

    values: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray) -> "HessianSpectrum":
        """Decompose centred data. The null space is left out: a run from zero never enters it."""
        left, singular, _ = np.linalg.svd(X, full_matrices=False)
        kept = singular > singular[0] * max(X.shape) * np.finfo(float).eps
        explained = (y @ left)[kept] ** 2
        if not explained.any():
            raise ValueError("there is nothing to fit: the target or every feature is constant")
        return cls(singular[kept] ** 2 / len(X), explained / explained.sum())

    @property
    def kappa(self) -> float:
        """The condition number."""
        return float(self.values[0] / self.values[-1])

    def first(self, beta: float, step: float, epsilon: float, limit: int) -> int | None:
        """Predict the first iteration at or below `epsilon`, if within `limit`. `step` is in 1/L.

        Along an eigenvector the error obeys e' = (1 + β - step λ/L) e - β e_before. Powers of that
        2 x 2 recurrence advance a block of iterations at a time.
        """
        if step >= stability_limit(beta):
            return None
        advance = np.tile([[0.0, -beta], [1.0, 0.0]], (len(self.values), 1, 1))
        advance[:, 0, 0] = 1 + beta - step * self.values / self.values[0]
        block = np.ones((len(self.values), 2, 1))
        for _ in range(_DOUBLINGS):
            block, advance = np.concatenate([block, advance @ block], axis=2), advance @ advance
        for start in range(0, limit + 1, block.shape[2]):
            if len(below := start + np.flatnonzero(self.shares @ block[:, 0] ** 2 <= epsilon)):
                return int(below[0]) if below[0] <= limit else None
            block = advance @ block
        return None


def stability_limit(beta: float) -> float:
    """The step, in 1/L, from which the iteration no longer converges."""
    return 2 * (1 + beta)


def polyak(kappa: float) -> tuple[float, float]:
    """The β and the step, in 1/L, with the best asymptotic rate."""
    root = (kappa**0.5 - 1) / (kappa**0.5 + 1)
    return root**2, (1 + root) ** 2
