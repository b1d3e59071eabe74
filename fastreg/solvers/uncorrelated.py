"""Ridge on many uncorrelated columns, where some twenty passes cost less than the Gram matrix.

The eigenvalues of D independent columns of N rows lie within (1 ± √(D/N))² (Marchenko and Pastur),
so each step of conjugate gradients cuts the error by √(D/N).
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastreg.core.limits import EPS, MAX_KEPT_COLUMNS
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution
from fastreg.core.triangular import blas_for
from fastreg.kernels.tile import REGISTER_LANES
from fastreg.solvers.base import Request, Solver
from fastreg.solvers.conjugate import ConjugateGradient
from fastreg.solvers.normal import NormalEquations
from fastreg.solvers.null_space import RESOLVED
from fastreg.solvers.quadratic import Quadratic

_FLOPS_PER_READ = 6 * REGISTER_LANES  # of the Gram kernel, in the time that a pass takes an entry
_ROUNDING = 1e-13  # about where a gradient's rounding ends a run, as a share of the first gradient
_SAMPLED_ROWS, _RUNS, _RUN_LENGTH = 1024, 8, 8


@dataclass(frozen=True)
class Uncorrelated(Solver):
    """Conjugate gradients, run to rounding error; or the normal equations, if those are slow.

    Extra steps are the sign of a small eigenvalue, along which only a refined solve is exact. A
    ridge that is not negligible keeps such a direction's gradient large enough to take them.
    """

    def run(self, problem: Problem, request: Request) -> Solution:
        f = Quadratic.of(problem)
        passes: float = f.passes
        if problem.l2 >= RESOLVED * f.variance[:-1].max():
            steps = int(1.25 * _expected_steps(problem)) + 1
            solver = ConjugateGradient(tol=EPS**2, max_iter=steps, precondition=True)
            solution = solver.on(f, Request())
            if solution.converged:
                return replace(solution, route="uncorrelated")
            passes = solution.n_passes
        direct = NormalEquations().run(problem, request)
        return replace(direct, n_passes=direct.n_passes + passes)


def favours_passes(problem: Problem) -> bool:
    """Whether this is a tall, dense ridge for which `Uncorrelated` should be the quicker."""
    d, rows = problem.d, problem.sample.rows
    if not (d > MAX_KEPT_COLUMNS and rows and problem.l2 and rows.n >= 4 * d):
        return False
    if rows.is_sparse or rows.known_moments or rows.weights is not None or rows.n_targets > 1:
        return False
    gram_passes = d / 2 / _FLOPS_PER_READ  # in mixed precision
    return _expected_steps(problem) <= gram_passes and _seems_uncorrelated(problem)


def _expected_steps(problem: Problem) -> float:
    return 2 * math.log(_ROUNDING) / math.log(problem.d / problem.n)


@np.errstate(all="ignore")  # a NaN or an infinity is for the solver to report
def _seems_uncorrelated(problem: Problem) -> bool:
    """Whether a few runs of neighbouring columns are no more correlated than by chance."""
    firsts = np.linspace(0, problem.d - _RUN_LENGTH, _RUNS, dtype=int)
    columns = np.add.outer(firsts, np.arange(_RUN_LENGTH)).ravel()
    sample = problem.rows.X[:: problem.n // _SAMPLED_ROWS, columns].astype(float)
    sample -= sample.mean(axis=0) * problem.fit_intercept
    sample /= np.linalg.norm(sample, axis=0)
    with blas_for(len(columns)):
        squares = np.square(np.triu(sample.T @ sample, 1)).sum()
    return bool(squares < 1.25 * math.comb(len(columns), 2) / len(sample))
