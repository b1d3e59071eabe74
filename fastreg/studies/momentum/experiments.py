"""The experiments, each of which yields the rows of one task."""

from dataclasses import replace
from itertools import product

import numpy as np

import fastreg
from fastreg.core.threads import serial_blas
from fastreg.data.catalogue import Synthetic
from fastreg.data.synthetic import XY
from fastreg.measure.recorder import Rows
from fastreg.measure.scoring import Scorer, Trace
from fastreg.measure.status import RunStatus
from fastreg.studies.momentum import MomentumSettings
from fastreg.studies.momentum.counting import SETTLED_BELOW, Method, StudiedProblem, follow
from fastreg.studies.momentum.findings import ADAPTIVE, BEST_GD, CG, FIXED, GD, NESTEROV, POLYAK
from fastreg.studies.momentum.spectrum import polyak, stability_limit

# The search for the best pair: 1 - β as a multiple of Polyak's, the step as a share of its limit.
_DAMPINGS = (0.25, 0.5, 0.7, 0.85, 1, 1.2, 1.5, 2, 4)
_STEP_SHARES = (0.8, 0.95, 0.99)
_CURVE_POINTS, _CURVE_FLOOR = 150, 1e-16


def _rivals(studied: StudiedProblem) -> list[Method]:
    """List four methods that are told the spectrum, and three that are told nothing."""
    kappa = studied.spectrum.kappa
    return [
        studied.heavy_ball(GD, 0, 1),
        studied.heavy_ball(BEST_GD, 0, 2 * kappa / (kappa + 1)),
        studied.heavy_ball(FIXED, 0.9, 1),
        studied.heavy_ball(POLYAK, *polyak(kappa)),
        Method(NESTEROV, fastreg.Nesterov()),
        Method(ADAPTIVE, fastreg.AdaptiveMomentum()),
        Method(CG, fastreg.ConjugateGradient()),
    ]


def solvers(studied: StudiedProblem) -> Rows:
    """Run every method to every ε."""
    return studied.timed_counts(_rivals(studied))


def over_beta(studied: StudiedProblem) -> Rows:
    """Run momentum at each β, with the step 1/L."""
    return _momentum_grid(studied, studied.settings.betas, (1.0,))


def over_beta_and_step(studied: StudiedProblem) -> Rows:
    """Run momentum at each pair of β and step."""
    return _momentum_grid(studied, studied.settings.betas, studied.settings.steps)


def size(problem: Synthetic, settings: MomentumSettings) -> Rows:
    """Run momentum with the step 1/L on one shape of the N x D grid."""
    return _momentum_grid(StudiedProblem(problem, settings), settings.size_betas, (1.0,))


def _momentum_grid(
    studied: StudiedProblem, betas: tuple[float, ...], steps: tuple[float, ...]
) -> Rows:
    pairs = product(betas, steps)
    return studied.timed_counts([studied.heavy_ball("Momentum", *pair) for pair in pairs])


def tuning(studied: StudiedProblem) -> Rows:
    """Search around Polyak's pair. A run is stopped once it cannot beat the best before it."""
    beta, step = polyak(studied.spectrum.kappa)
    nearest_first = sorted(_DAMPINGS, key=lambda damping: abs(np.log(damping)))
    betas = dict.fromkeys(max(0.0, 1 - damping * (1 - beta)) for damping in nearest_first)
    pairs = [(beta, step)]
    pairs += [(b, share * stability_limit(b)) for b in betas for share in _STEP_SHARES]
    best, epsilon = studied.settings.max_iter, min(studied.settings.epsilons)
    for pair in pairs:
        row = studied.follow(studied.heavy_ball("Momentum", *pair), best, epsilon).count(epsilon)
        best = row.first or best
        yield studied.columns | vars(row)


def curves(studied: StudiedProblem) -> Rows:
    """Record ε at evenly spaced iterations, over a few times what Polyak's pair needs."""
    length = min(studied.settings.max_iter, int(35 * studied.spectrum.kappa**0.5))
    stride = -(-length // _CURVE_POINTS)
    for method in [*_rivals(studied), studied.heavy_ball("Momentum, β = 0.99", 0.99, 1)]:
        errors = studied.follow(method, length, _CURVE_FLOOR).trace.epsilons
        for k in range(0, len(errors), stride):
            if errors[k] > _CURVE_FLOOR:
                yield studied.columns | {"solver": method.name, "iteration": k, "error": errors[k]}


def stopping(studied: StudiedProblem) -> Rows:
    """Find the true ε where the loss first changes by under ε times the initial excess loss."""
    settings = studied.settings
    for beta, epsilon in product((0, 0.9, 0.99, 0.999), settings.epsilons):
        threshold = epsilon * studied.scorer.initial_excess
        solver = studied.heavy_ball("", beta, 1).solver
        solver = replace(solver, stop="loss_change", tol=threshold, max_iter=settings.max_iter)
        solution = fastreg.solve(studied.problem, solver)
        stopped = solution.n_iter < settings.max_iter
        yield studied.columns | {
            "solver": "Momentum",
            "beta": beta,
            "step": 1,
            "epsilon": epsilon,
            "status": RunStatus.STOPPED if stopped else RunStatus.CENSORED,
            "iteration": solution.n_iter,
            "error": studied.scorer.epsilon(solution.coef),
        }


def sweeps(lasso: Synthetic, settings: MomentumSettings) -> Rows:
    """Count the sweeps of plain cyclic coordinate descent on one problem, at each penalty."""
    method = Method("Coordinate descent", fastreg.CoordinateDescent(working_sets=False))
    columns = {"problem": "lasso", "n": lasso.n, "d": lasso.d, "correlation": lasso.correlation}
    stop_below = SETTLED_BELOW * min(settings.epsilons)
    with serial_blas():
        X, y = shortened(*lasso.draw(settings.seed))
        for penalty in settings.penalties:
            l1 = penalty * np.abs(y @ X).max() / len(X)
            trace = Trace(Scorer(X, y, l1, fit_intercept=False), stop_below)
            problem = fastreg.Problem(X, y, l1=l1, fit_intercept=False)
            trajectory = follow(problem, method, settings.max_iter, trace)
            for epsilon in settings.epsilons:
                yield columns | {"penalty": penalty} | vars(trajectory.count(epsilon))


def shortened(X: np.ndarray, y: np.ndarray) -> XY:
    """Reduce the centred data to at most D + 1 rows with the same loss, and the same iterates."""
    joined = np.column_stack([X, y])
    factor = np.linalg.qr(joined - joined.mean(axis=0), mode="r")
    factor *= np.sqrt(len(factor) / len(X))
    return factor[:, :-1], factor[:, -1]
