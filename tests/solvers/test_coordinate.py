import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastreg import CoordinateDescent, LassoCV, Moments, Problem, Status, solve
from fastreg.data.synthetic import gaussian, sparse_gaussian
from fastreg.kernels import active_set
from fastreg.measure.objective import Centred
from fastreg.solvers.lasso import route as routes
from fastreg.solvers.lasso.columns import strongest
from fastreg.solvers.lasso.path import largest_l1, solve_path

METHODS = {
    "gram": (CoordinateDescent(precompute=True), np.asarray),
    "working set": (CoordinateDescent(precompute=False), np.asarray),
    "sparse set": (CoordinateDescent(precompute=False, tol=1e-12), sparse.csc_array),
    "plain sweeps": (CoordinateDescent(working_sets=False, tol=1e-12), np.asarray),
}
FORMS = [np.asarray, np.asfortranarray, sparse.csc_array, sparse.csr_matrix]


def sweep_sparse_x(monkeypatch):
    """Have a small sparse X swept, as one with a large support is."""
    monkeypatch.setattr(routes, "factored_columns", lambda entries: 0)


@pytest.fixture(params=["working set", "sweeps"])
def sparse_route(request, monkeypatch):
    if request.param == "sweeps":
        sweep_sparse_x(monkeypatch)
    return request.param


@pytest.fixture(params=[*METHODS, "sparse sweeps"])
def fit(request, monkeypatch):
    if request.param == "sparse sweeps":
        sweep_sparse_x(monkeypatch)
    solver, convert = METHODS.get(request.param, METHODS["sparse set"])

    def run(X, y, l1, l2=0.0, **options):
        solution = solve(Problem(convert(X), y, l1, l2, **options), solver)
        assert solution.converged
        return solution

    return run


def weighted_gap(X, y, weights, positive, coef, l1, l2):
    """The relative gap from its definition, in extended precision."""
    shares = weights / weights.sum()
    X, y = X.astype(np.longdouble), y - shares @ y
    for _ in range(2):
        X = X - shares @ X
    residual = y - X @ coef
    pull = X.T @ (shares * residual) - l2 * coef
    shrink = l1 / max(l1, (pull if positive else np.abs(pull)).max())
    smooth = (shares @ residual**2 + l2 * coef @ coef) / 2
    dual = shrink * shares @ (residual * y) - shrink**2 * smooth
    return (smooth + l1 * np.abs(coef).sum() - dual) / (shares @ y**2 / 2)


@pytest.mark.parametrize("positive", [False, True])
def test_orthogonal_columns_are_soft_thresholded(fit, positive, rng):
    draw = rng.normal(size=(40, 5))
    X = np.linalg.qr(draw - draw.mean(axis=0))[0] * 40**0.5
    solution = fit(X, X @ [3, -2, 0.5, -0.9, 1.5] + 7, 1.0, 0.25, positive=positive)
    assert_allclose(solution.coef * 1.25, [2, 0 if positive else -1, 0, 0, 0.5], rtol=1e-13)
    assert solution.intercept == pytest.approx(7)


AWKWARD = {
    "plain": lambda X, rng: X,
    "correlated": lambda X, rng: 0.03 * X + X[:, :1],
    "duplicates": lambda X, rng: X[:, rng.integers(0, X.shape[1] // 2, X.shape[1])],
    "unscaled": lambda X, rng: (X + 1) * 10 ** rng.uniform(-3, 3, X.shape[1]),
    "offset": lambda X, rng: X + 1e7 * (np.arange(X.shape[1]) % 2),
    "binary": lambda X, rng: 1.0 * (X > 0.8),
    "low rank": lambda X, rng: X[:, :4] @ rng.normal(size=(4, X.shape[1])),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("seed", range(16))
def test_awkward_problems_are_solved_whatever_the_route(kind, seed):
    rng = np.random.default_rng([seed, len(kind)])
    n, d = rng.choice([8, 40, 150]), rng.choice([9, 70, 130])
    X = AWKWARD[kind](rng.normal(size=(n, d)), rng)
    y = X[:, :6] @ rng.normal(size=6) + rng.normal(size=n)
    weights, positive = rng.integers(0, 3, n) + (np.arange(n) < 3) * 1.0, seed % 3 == 0
    l1s = Centred(X, y).l1_max * np.geomspace(1e-4, 1, rng.choice([1, 20]))[::-1]
    l2s, start = l1s * rng.choice([0, 0, 1e-6, 1]), rng.normal(size=d) * (seed % 5 == 0)
    problem = Problem(FORMS[seed % 4](X), y, sample_weight=weights)
    precompute = rng.choice([None, True, False])
    path = solve_path(
        Problem(problem.sample, fit_intercept=problem.fit_intercept, positive=positive),
        l1s,
        l2s,
        start,
        precompute=precompute,
    )
    assert path.converged
    assert not positive or path.coefs.min() >= 0
    for answer in zip(path.coefs, l1s, l2s, strict=True):
        assert weighted_gap(X, y, weights, positive, *answer) < 2e-9


@pytest.mark.parametrize(
    ("shape", "share", "l2_per_l1"),
    [
        ((600, 300), 1e-3, 0),  # a tall working set outgrown
        ((20, 3000), 1e-2, 500),  # a wide one outgrown
    ],
)
def test_a_large_support_is_handed_over(shape, share, l2_per_l1):
    X, y = gaussian(*shape)
    data = Centred(X, y)
    l1 = share * data.l1_max
    solution = solve(Problem(X, y, l1, l1 * l2_per_l1))
    assert np.count_nonzero(solution.coef) > shape[1] / 2
    assert data.gap(solution.coef, l1, l1 * l2_per_l1) < 1e-9


@pytest.mark.parametrize(
    ("route", "make", "share", "options"),
    [
        ("gram", lambda: gaussian(100, 10), 0.1, {}),
        ("gram", lambda: gaussian(600, 300), 1e-3, {}),  # after a working set
        ("gram", lambda: gaussian(600, 250, support=5), 0.3, {}),
        ("working set", lambda: gaussian(17_000, 250, support=5), 0.3, {}),
        ("working set", lambda: gaussian(600, 300, support=5), 0.3, {}),
        ("working set", lambda: gaussian(40, 200), 0.1, {}),
        ("working set", lambda: sparse_gaussian(200, 400, density=0.05), 0.1, {}),
        ("sweeps", lambda: sparse_gaussian(2000, 4000, density=0.002), 0.1, {}),
        ("plain sweeps", lambda: gaussian(100, 10), 0.1, {"working_sets": False}),
        ("no L1 term", lambda: gaussian(100, 10), 0.0, {}),
    ],
)
def test_the_solution_names_its_route(route, make, share, options):
    X, y = make()
    data = Centred(X, y)
    solution = solve(Problem(X, y, share * data.l1_max), CoordinateDescent(**options))
    assert (solution.route, solution.status) == (route, Status.CONVERGED)
    assert (solution.moments is not None) == (route in ("gram", "no L1 term"))
    if share:
        assert data.gap(solution.coef, share * data.l1_max) <= solution.error <= 1e-9
        assert_allclose(solution.duality_gap, solution.error * data.null_loss)
    else:
        assert_allclose(solution.coef, np.linalg.lstsq(data.X, data.y)[0])


def test_a_wide_elastic_net_that_is_mostly_ridge_is_swept():
    X, y = gaussian(100, 1200)
    data = Centred(X, y)
    l1 = data.l1_max / 20
    solution = solve(Problem(X, y, l1, 100 * l1))
    assert (solution.route, solution.status) == ("sweeps", Status.CONVERGED)
    assert data.gap(solution.coef, l1, 100 * l1) <= solution.error <= 1e-9


@pytest.mark.parametrize("l2_per_l1", [0.0, 1.0])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_a_sparse_path_is_certified_while_it_keeps_a_set_of_columns(
    layout, l2_per_l1, sparse_route, rng
):
    X, y = sparse_gaussian(300, 500, density=0.05, support=30)
    mostly_full = (rng.random((300, 3)) < 0.8) * 2.0
    X, y = sparse.hstack([X, mostly_full], format=layout), y + mostly_full.sum(axis=1)
    data = Centred(X, y)
    l1s = data.l1_max * np.geomspace(1, 0.01, 40)
    path = solve_path(Problem(X, y), l1s, l2_per_l1 * l1s)
    assert path.route == sparse_route
    for coef, l1, bound in zip(path.coefs, l1s, path.gaps, strict=True):
        assert data.gap(coef, l1, l2_per_l1 * l1) <= bound <= 1e-9


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("positive", [False, True])
def test_sparse_columns_far_from_zero_are_centred(layout, positive, sparse_route, rng):
    X, y = sparse_gaussian(200, 300, density=0.05, support=10)
    offset, weights = rng.normal(size=(200, 3)) + 1e7, rng.integers(0, 3, 200) * 1.0
    weights[0], offset[0, 1], offset[:, 2] = 3.0, 0.0, 0.1  # the heaviest row is an outlier
    X, y = sparse.hstack([X, offset], format=layout), y + offset[:, 0]
    l1s = np.geomspace(0.3, 0.01, 12)
    path = solve_path(Problem(X, y, sample_weight=weights, positive=positive), l1s, 0 * l1s)
    assert path.converged
    assert not path.coefs[:, -1].any()
    for coef, intercept, l1 in zip(path.coefs, path.intercepts, l1s, strict=True):
        assert weighted_gap(X.toarray(), y, weights, positive, coef, l1, 0.0) < 2e-9
        assert np.average(y - X @ coef - intercept, weights=weights) == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("order", ["C", "F"])
def test_dense_columns_that_are_mostly_one_value_fit_as_any_others(order, rng):
    X = np.asarray((rng.random((520, 1100)) < 0.02) * 3.0 + rng.normal(size=1100), order=order)
    y, weights = X[:, :8].sum(axis=1) + rng.normal(size=520), rng.uniform(0.5, 2, 520)
    search = LassoCV(alphas=[0.1, 0.04], cv=2).fit(X, y, weights)
    assert weighted_gap(X, y, weights, False, search.coef_, search.alpha_, 0.0) < 1e-12
    assert np.average(y - search.predict(X), weights=weights) == pytest.approx(0, abs=1e-12)
    fold = solve(Problem(X[260:], y[260:], 0.1, sample_weight=weights[260:]))
    errors = y[:260] - X[:260] @ fold.coef - fold.intercept
    assert search.mse_path_[0, 0] == pytest.approx(np.average(errors**2, weights=weights[:260]))


@pytest.mark.parametrize("most", [0, 1, 7, 40, 200])
def test_the_strongest_scores_are_those_that_sorting_finds(most, rng):
    scores = np.append(rng.integers(-2, 9, 99) * 0.3, np.inf)
    expected = np.argsort(-scores, kind="stable")[: min(most, (scores > 0.5).sum())]
    assert_array_equal(strongest(scores, 0.5, most), np.sort(expected))


def test_one_long_column_does_not_take_a_sparse_fit_from_its_route(sparse_route, rng):
    X, y = sparse_gaussian(3000, 1500, density=0.01, support=30)
    l1, extra = largest_l1(Problem(X, y)) / 20, rng.normal(size=(3000, 1))
    y = y + extra[:, 0]
    fits = [solve(Problem(sparse.hstack([X, s * extra]), y, l1)) for s in (1e10, 1e5)]
    assert [(fit.route, fit.status) for fit in fits] == [(sparse_route, Status.CONVERGED)] * 2
    assert_allclose(fits[0].coef[:-1], fits[1].coef[:-1], atol=1e-6)


def test_near_copies_take_the_route_in_doubled_precision(rng):
    X = rng.normal(size=(50, 2)) + 1e9
    y = X[:, 0] - X[:, 1]
    solution = solve(Problem(X, y, 0.01, fit_intercept=False), history=True)
    assert (solution.route, solution.status) == ("doubled precision", Status.CONVERGED)
    assert len(solution.history) == solution.n_iter + 1
    assert_allclose(solution.coef, np.array([1, -1]) * (1 - 0.02 / y.var()), rtol=1e-7)


def test_a_tol_below_rounding_stalls_and_counts_only_the_steps_taken():
    problem = Problem(*gaussian(100, 10), l1=0.1)
    solution = solve(problem, CoordinateDescent(tol=0))
    assert (solution.status, solution.n_iter) == (Status.STALLED, solve(problem).n_iter)


@pytest.mark.parametrize("l1", [0.0, 0.1])
@pytest.mark.parametrize("summarised", [False, True])
def test_many_targets_are_each_solved_as_if_alone(l1, summarised, rng):
    X, Y = rng.normal(size=(60, 4)), rng.normal(size=(60, 49))
    problem = Problem(Moments.of(X, Y), l1=l1) if summarised else Problem(X, Y, l1)
    solution = solve(problem, CoordinateDescent(), start=np.ones((49, 4)))
    assert_allclose(solution.coef, [solve(Problem(X, y, l1)).coef for y in Y.T], atol=1e-13)
    assert_allclose(solution.intercept, Y.mean(axis=0) - solution.coef @ X.mean(axis=0))
    assert solution.duality_gap.shape == (49,)
    assert [one.duality_gap for one in solution.by_target] == solution.duality_gap.tolist()


@pytest.mark.parametrize("working_sets", [True, False])
def test_with_no_l1_term_the_history_ends_at_the_ridge_objective(working_sets):
    X, y = gaussian(50, 4)
    data, solver = Centred(X, y), CoordinateDescent(working_sets=working_sets)
    solution = solve(Problem(X, y, l2=0.5), solver, history=True)
    coef = np.linalg.solve(data.X.T @ data.X / 50 + 0.5 * np.eye(4), data.correlate(data.y))
    assert solution.converged
    assert_allclose(solution.coef, coef)
    end = np.mean((data.y - data.predict(coef)) ** 2) / 2 + coef @ coef / 4
    assert_allclose(solution.history[[0, -1]], [data.null_loss, end])


def test_memory_is_linear_in_the_targets(rng):
    problem = Problem(rng.normal(size=(100, 30)), rng.normal(size=(100, 1000)), l1=0.1)
    solve(problem.for_targets(slice(2)))
    tracemalloc.start()
    solve(problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * problem.rows.Y.nbytes


def test_a_large_factor_is_reused_as_l2_falls():
    X, y = gaussian(900, active_set._CHEAP_FACTOR + 100)
    data = Centred(X, y)
    l1s = data.l1_max * np.geomspace(1e-2, 1e-3, 6)
    for coef, l1 in zip(solve_path(Problem(X, y), l1s, l1s).coefs, l1s, strict=True):
        assert data.gap(coef, l1, l1) < 1e-12


def test_a_large_offset_moves_only_the_intercept(fit):
    X, y = gaussian(200, 2)
    plain, moved = fit(X, y, 0.01), fit(X + np.array([1e8, 0]), y, 0.01)
    assert_allclose(moved.coef, plain.coef, rtol=1e-7)
    assert moved.intercept == pytest.approx(plain.intercept - 1e8 * plain.coef[0], rel=1e-7)


def test_constant_columns_get_exactly_zero(fit, rng):
    X, y = gaussian(50, 3)
    weights = rng.uniform(0.1, 3, 50)
    padded = np.column_stack([X, np.full(50, 0.1), np.zeros(50)])
    expected = [*fit(X, y, 1e-6, sample_weight=weights).coef, 0, 0]
    assert_allclose(fit(padded, y, 1e-6, sample_weight=weights).coef, expected, rtol=1e-9)


def test_units_change_neither_the_answer_nor_the_iterations(fit, rng):
    X = 1e-3 * rng.normal(size=(100, 3))
    y = X @ [1, -2, 0]
    l1 = Centred(X, y).l1_max / 100
    plain, small = fit(X, y, l1), fit(X, y * 1e-6, l1 * 1e-6)
    assert_allclose(plain.coef, [0.98, -1.98, 0], atol=0.01)
    assert_allclose(small.coef, plain.coef * 1e-6, rtol=1e-9)
    assert small.n_iter == plain.n_iter


def test_a_shifted_copy_shares_its_coefficient_under_a_ridge(rng):
    a, b = rng.normal(size=(2, 500))
    solution = solve(Problem(np.column_stack([a, b, b + 1000]), a + 4 * b, l1=1e-4, l2=1e-4))
    assert_allclose(solution.coef, [1, 2, 2], atol=1e-3)


def test_the_intercept_is_not_penalised(fit, rng):
    X = rng.normal(size=(30, 3))
    y = 500 + X @ [1, 2, 3]
    free, crushed = fit(X, y, 1e-13), fit(X, y, 1e9)
    assert_allclose([*free.coef, free.intercept], [1, 2, 3, 500], rtol=1e-5)
    assert_allclose([*crushed.coef, crushed.intercept], [0, 0, 0, y.mean()], rtol=1e-14)


@pytest.mark.parametrize("precompute", [True, False])
def test_layouts_agree_and_are_left_as_they_were(precompute, rng):
    X, y = sparse_gaussian(300, 20, density=0.3)
    X, y, weights = X.toarray().astype(np.float32), y + 50, rng.uniform(0.1, 2, 300)
    solver = CoordinateDescent(tol=1e-13, precompute=precompute)
    expected = solve(Problem(X.astype(float), y, 0.01, sample_weight=weights), solver)
    for form in [*FORMS, np.ndarray.tolist, lambda X: np.repeat(X, 2, axis=1)[:, ::2]]:
        given = form(X.copy())
        solution = solve(Problem(given, y, 0.01, sample_weight=weights), solver)
        assert_allclose(solution.coef, expected.coef, atol=1e-10)
        assert solution.intercept == pytest.approx(expected.intercept, abs=1e-10)
        assert_array_equal(given.toarray() if sparse.issparse(given) else given, X)


def test_plain_sweeps_match_a_numpy_loop_step_for_step():
    X, y = gaussian(40, 6, correlation=0.8)
    data, coef, seen = Centred(X, y), np.zeros(6), []
    solver = CoordinateDescent(working_sets=False, tol=0, max_iter=5)
    solution = solve(Problem(X, y, 0.1, 0.05), solver, callback=seen.append)
    assert (len(seen), solution.status) == (5, Status.MAX_ITER)
    for iterate in seen:
        for j, column in enumerate(data.X.T):
            square = column @ column / 40
            free = column @ (data.y - data.X @ coef) / 40 + square * coef[j]
            coef[j] = np.sign(free) * max(abs(free) - 0.1, 0) / (square + 0.05)
        assert_allclose(iterate, coef, atol=1e-13)
    assert solution.error == pytest.approx(data.gap(coef, 0.1, 0.05))


@pytest.mark.parametrize("method", METHODS)
def test_history_falls_from_the_start_to_the_objective(method):
    (solver, convert), (X, y) = METHODS[method], gaussian(150, 100, correlation=0.3)
    solution = solve(Problem(convert(X), y, 0.05), solver, start=np.ones(100), history=True)
    data = Centred(X, y)
    ends = [
        np.mean((data.y - data.predict(coef)) ** 2) / 2 + 0.05 * np.abs(coef).sum()
        for coef in (np.ones(100), solution.coef)
    ]
    assert len(solution.history) == solution.n_iter + 1
    assert_allclose(solution.history[[0, -1]], ends)
    assert (np.diff(solution.history) < 1e-12).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_unusable_values_are_refused(fit, value):
    X, y = gaussian(20, 4)
    X[7, 2] = value
    with pytest.raises(ValueError, match=r"column 2, row 7|too large"):
        fit(X, y, 0.1)


def test_several_targets_are_solved_as_if_alone(rng):
    X, Y = rng.normal(size=(20, 3)), rng.normal(size=(20, 2))
    alone = [solve(Problem(X, y, l1=0.1)).coef for y in Y.T]
    np.testing.assert_allclose(solve(Problem(X, Y, l1=0.1)).coef, alone, atol=1e-14)


def test_concurrent_fits_agree():
    problem = Problem(*gaussian(60, 500, support=5), l1=0.05)
    with ThreadPoolExecutor(4) as pool:
        for solution in pool.map(solve, [problem] * 4):
            assert_allclose(solution.coef, solve(problem).coef, atol=1e-12)


@pytest.mark.parametrize(
    ("make", "share"),
    [
        (lambda: gaussian(40_000, 50), 0.1),
        (lambda: gaussian(8_000, 400, support=10), 0.1),
        (lambda: sparse_gaussian(4_000, 8_000, density=1e-3, support=20), 0.02),
    ],
)
def test_extra_memory_is_a_small_share_of_a_dense_x(make, share):
    X, y = make()
    problem = Problem(X, y, l1=Centred(X, y).l1_max / 20)
    solve(problem)
    tracemalloc.start()
    solve(problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < share * 8 * problem.n * problem.d
