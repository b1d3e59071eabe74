"""The full-gradient solvers against plain NumPy loops, closed forms and the harness's own ε."""

import doctest
import importlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from scipy import sparse

import fastreg
from fastreg import (
    AdaptiveMomentum,
    ConjugateGradient,
    GradientDescent,
    Momentum,
    Nesterov,
    Problem,
    Status,
    solve,
)
from fastreg.data import bundled, synthetic
from fastreg.measure.scoring import Scorer, Trace

SOLVERS = [GradientDescent, Momentum, Nesterov, AdaptiveMomentum, ConjugateGradient]
every_solver = pytest.mark.parametrize("solver", SOLVERS)
LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "some rows": lambda X: np.repeat(X, 2, axis=0)[::2],
    "some of both": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "float32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
}


def centred(X, y, weights=None):
    share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    root = np.sqrt(share)
    return root[:, None] * (X - share @ X), root * (y - share @ y)


def least_norm(X, y):
    return np.linalg.lstsq(*centred(X, y), rcond=1e-10)[0]


def iterates(problem, solver, **request):
    seen = []
    return solve(problem, solver, callback=seen.append, **request), np.array(seen)


def first_below(X, y, solver, max_iter=20_000, **options):
    trace = Trace(Scorer(X, y), stop_below=1e-10)
    solve(Problem(X, y), solver(tol=0, max_iter=max_iter, **options), callback=trace)
    return trace.first(1e-10)


def polyak(X):
    low, *_, high = np.sqrt(np.linalg.eigvalsh(np.cov(X.T, bias=True)))
    return {"beta": ((high - low) / (high + low)) ** 2, "step": 4 / (high + low) ** 2}


@pytest.mark.parametrize("precompute", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(37, 1), (50, 8), (603, 13), (9, 21), (50_003, 43)])
def test_momentum_is_the_plain_loop(shape, layout, precompute):
    rng = np.random.default_rng(0)
    X = (rng.standard_normal(shape) + 3).astype(np.float32).astype(float)
    X[rng.random(shape) < 0.1] = 0
    y, weights, start = rng.normal(5, 1, len(X)), rng.random(len(X)), rng.normal(size=shape[1])
    A, b = centred(X, y, weights)
    w, v, expected, losses = start, 0, [], []
    for _ in range(12):
        losses.append(np.sum((A @ w - b) ** 2) / 2 + 0.1 * w @ w)
        v = 0.8 * v - 0.05 * (A.T @ (A @ w - b) + 0.2 * w)
        expected.append(w := w + v)
    problem = Problem(LAYOUTS[layout](X), y, l2=0.2, sample_weight=weights)
    solver = Momentum(0.8, 0.05, tol=0, max_iter=12, precompute=precompute)
    solution, seen = iterates(problem, solver, start=start, history=True)
    np.testing.assert_allclose(seen, expected, atol=1e-12)
    np.testing.assert_allclose(solution.history[:-1], losses, rtol=1e-11)
    assert solution.intercept == pytest.approx(np.average(y - X @ w, weights=weights))
    assert (solution.n_iter, solution.status) == (12, Status.MAX_ITER)
    assert solution.n_passes <= 2 if precompute else solution.n_passes == 14
    np.testing.assert_array_equal(solve(problem, solver, start=start).coef, solution.coef)


def test_nesterov_is_the_plain_loop():
    X, y = synthetic.conditioned(80, 6, 50)
    A, b = centred(X, y)
    x = ahead = np.zeros(6)
    age, restarts, expected = 0, 0, []
    for _ in range(60):
        gradient = A.T @ (A @ ahead - b)
        x, before = ahead - 0.9 * gradient, x
        age = 0 if gradient @ (x - before) > 0 else age + 1
        restarts += age == 0
        expected.append(ahead := x + age / (age + 3) * (x - before))
    assert restarts
    seen = iterates(Problem(X, y), Nesterov(0.9, tol=0, max_iter=60))[1]
    np.testing.assert_allclose(seen, expected, atol=1e-12)


def test_conjugate_gradient_minimises_over_the_krylov_space():
    X, y = synthetic.conditioned(80, 9, 20)
    A, b = centred(X, y)
    basis = [A.T @ b]
    for coef in iterates(Problem(X, y), ConjugateGradient(tol=0, max_iter=5))[1]:
        K = np.array(basis).T
        np.testing.assert_allclose(coef, K @ np.linalg.lstsq(A @ K, b)[0], atol=1e-10)
        basis.append(A.T @ (A @ basis[-1]))


def test_iteration_counts_on_boston():
    data = bundled.boston()
    X, y = synthetic.standardised(data.X), data.y
    assert first_below(X, y, GradientDescent) == 892
    assert first_below(X, y, Momentum, beta=0.9) == 205
    assert first_below(X, y, Momentum, **polyak(X)) == 80
    assert first_below(X, y, Momentum) <= 80


@pytest.mark.parametrize("kappa", [1e2, 1e4, 1e6])
def test_adaptive_momentum_keeps_up_with_polyaks_pair(kappa):
    X, y = synthetic.conditioned(100, 30, kappa)
    assert first_below(X, y, AdaptiveMomentum) + 2 < first_below(X, y, Momentum, **polyak(X))


def hard_problems():
    rng = np.random.default_rng(1)
    for d in (5, 320):  # with and without a measured spectrum
        X = rng.standard_normal((4 * d, d))
        hidden = rng.standard_normal(len(X))
        for distance in (1e-2, 1e-6):
            yield np.c_[X, X[:, 0] + distance * hidden], X[:, 1] + 0.01 * hidden
        yield X * np.geomspace(1e-6, 1e3, d), X.sum(axis=1) + hidden
    yield synthetic.conditioned(60, 20, 1e12)


@every_solver
@pytest.mark.parametrize("precondition", [False, True])
def test_converged_means_that_the_error_is_within_tol(solver, precondition):
    for X, y in hard_problems():
        options = solver(tol=1e-6, max_iter=300, precondition=precondition)
        solution = solve(Problem(X, y), options)
        assert solution.status in (Status.CONVERGED, Status.MAX_ITER)
        assert not solution.converged or Scorer(X, y).epsilon(solution.coef) <= 1e-6


@every_solver
@pytest.mark.parametrize("layout", ["rows", "columns", "csr"])
def test_singular_and_wide_problems_get_the_least_norm(solver, layout):
    rng = np.random.default_rng(2)
    a, b, noise = rng.standard_normal((3, 200))
    one_hot = np.eye(3)[rng.integers(3, size=200)]
    for X, y in [
        (np.c_[a, b, b + 1000], a + 4 * b + noise),
        (np.c_[a, one_hot], a + one_hot[:, 0] + noise),
        (rng.standard_normal((6, 15)), noise[:6]),
        (rng.standard_normal((20, 400)), noise[:20]),
    ]:
        solution = solve(Problem(LAYOUTS[layout](X), y), solver(tol=1e-20))
        assert solution.converged
        np.testing.assert_allclose(solution.coef, least_norm(X, y), atol=1e-8)


@every_solver
@pytest.mark.parametrize("layout", ["rows", "columns", "csr"])
def test_offsets_constants_and_weights(solver, layout):
    rng = np.random.default_rng(3)
    X, y = synthetic.gaussian(200, 3)
    counts = rng.integers(0, 4, 200)
    padded = np.c_[X + np.array([1e8, 0, 0]), np.full(200, 0.1), np.zeros(200)]
    solution = solve(Problem(LAYOUTS[layout](padded), y, sample_weight=counts), solver(tol=1e-18))
    assert solution.converged
    expected = least_norm(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(solution.coef[:3], expected, rtol=1e-7)
    assert not solution.coef[3:].any()


@every_solver
@pytest.mark.parametrize("d", [4, 310])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_ridge_matches_its_closed_form_in_any_units(solver, d, fit_intercept):
    X, y = synthetic.gaussian(100, d)
    X += 0.2
    A, b = centred(X, y) if fit_intercept else (X / 10, y / 10)
    runs = [
        solve(Problem(X, unit * y, l2=0.5, fit_intercept=fit_intercept), solver(tol=1e-16))
        for unit in (1, 1e-6)
    ]
    expected = np.linalg.solve(A.T @ A + 0.5 * np.eye(d), A.T @ b)
    np.testing.assert_allclose(runs[0].coef, expected, atol=1e-6)
    assert runs[0].converged and runs[0].n_iter == runs[1].n_iter


@every_solver
@pytest.mark.parametrize("level", [0.0, 2.5])
def test_a_constant_target_or_matrix_needs_no_step(solver, level):
    X, y = synthetic.gaussian(30, 3)
    for problem in (Problem(X, np.full(30, level)), Problem(0 * X + level, y - y.mean() + level)):
        solution = solve(problem, solver())
        assert solution.converged and not solution.coef.any()
        assert solution.intercept == pytest.approx(level)


@pytest.mark.parametrize("precondition", [False, True])
@pytest.mark.parametrize("tol", [0, 1e-40])
def test_conjugate_gradient_rests_at_the_level_of_rounding(precondition, tol):
    X, y = synthetic.sparse_gaussian(400, 60, density=0.1)
    X = sparse.hstack([X, X[:, :5]]) @ sparse.diags_array(np.geomspace(1, 30, 65))
    solver = ConjugateGradient(tol=tol, max_iter=2000, precondition=precondition)
    solution = solve(Problem(X, y), solver)
    assert solution.converged and (solution.n_iter < 500 if tol else solution.n_iter == 2000)
    np.testing.assert_allclose(X @ solution.coef, X @ least_norm(X.toarray(), y), atol=1e-11)


@pytest.mark.parametrize("step", [3.9, 100, 1e300])
@pytest.mark.parametrize("solver", [GradientDescent, Nesterov, Momentum])
def test_divergence_is_reported_with_finite_numbers(solver, step):
    X, y = synthetic.conditioned(50, 4, 10)
    options = {"beta": 0.9} if solver is Momentum else {}
    solution = solve(Problem(X, y), solver(step=step, **options))
    assert solution.status is Status.DIVERGED
    assert np.isfinite([*solution.coef, solution.intercept]).all()


def test_the_loss_change_rule_stops_at_the_first_small_change():
    X, y = synthetic.conditioned(100, 10, 1e3)
    solution = solve(Problem(X, y), GradientDescent(stop="loss_change", tol=1e-6), history=True)
    changes = -np.diff(solution.history)
    assert changes[-1] <= 1e-6 < changes[:-1].min()


@pytest.mark.parametrize("layout", ["rows", "columns", "csr"])
@pytest.mark.parametrize("tol", [0, 1e-8])
def test_bad_values_are_named(layout, tol):
    X, y = synthetic.gaussian(30, 3)
    X[7, 2] = np.inf
    with pytest.raises(ValueError, match="infinity in column 2, row 7"):
        solve(Problem(LAYOUTS[layout](X), y), ConjugateGradient(tol=tol))


@pytest.mark.parametrize("layout", ["rows", "csr"])
def test_extreme_units_are_solved_or_refused(layout):
    X, y = synthetic.gaussian(30, 3)
    for unit in (1e-100, 1e100):
        coef = solve(Problem(LAYOUTS[layout](X * unit), y), ConjugateGradient()).coef
        np.testing.assert_allclose(coef * unit, least_norm(X, y))
    for unit in (1e-200, 1e200):
        with pytest.raises(ValueError, match="rescale"):
            solve(Problem(LAYOUTS[layout](X * unit), y), ConjugateGradient(tol=0))


def test_threads_fit_at_once_and_leave_the_data_alone():
    X, y = synthetic.gaussian(40_000, 40)
    before, solvers = X.copy(), [ConjugateGradient(), fastreg.SGD(tol=0, max_iter=2)] * 2
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(partial(solve, Problem(X, y)), solvers))
    for solver, solution in zip(solvers, together, strict=True):
        np.testing.assert_allclose(solution.coef, solve(Problem(X, y), solver).coef, atol=1e-12)
    np.testing.assert_array_equal(X, before)


@pytest.mark.parametrize(
    "option", [{"beta": 1}, {"step": 0}, {"tol": -1}, {"max_iter": 0}, {"stop": "soon"}]
)
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Momentum(**option)


@every_solver
def test_an_l1_penalty_is_refused(solver):
    with pytest.raises(fastreg.UnsupportedProblem, match="CoordinateDescent"):
        solve(Problem(*synthetic.gaussian(30, 3), l1=0.1), solver())


@pytest.mark.parametrize("module", ["momentum", "conjugate"])
def test_the_examples_print_what_they_show(module):
    results = doctest.testmod(importlib.import_module(f"fastreg.solvers.{module}"))
    assert results.attempted and not results.failed


def test_a_solution_says_what_its_steps_read(rng):
    problem = Problem(rng.normal(size=(50, 3)), rng.normal(size=50))
    routes = [solve(problem, Momentum(precompute=flag)).route for flag in (False, True)]
    assert routes == ["rows", "gram"]
