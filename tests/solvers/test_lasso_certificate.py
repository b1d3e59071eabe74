"""The lasso's gap and answer on ill-conditioned data, against the optimum in 120-digit decimals."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastreg import CoordinateDescent, Lasso, LassoCV, Moments, Problem, Status, solve
from fastreg.core.moments import IllConditioned
from fastreg.data.synthetic import gaussian
from fastreg.solvers.lasso.path import solve_path

pytestmark = pytest.mark.filterwarnings("error")

decimals = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])


@pytest.fixture(autouse=True)
def _many_digits():
    with localcontext(prec=120):
        yield


class Reference:
    def __init__(self, X, y, l1, l2=0.0, fit_intercept=True, sample_weight=None, positive=False):
        weights = decimals(np.ones(len(y)) if sample_weight is None else sample_weight)
        self.shares, self.l1, self.l2 = weights / weights.sum(), Decimal(l1), Decimal(l2)
        self.X, self.y, self.positive = decimals(X), decimals(y), positive
        self.x_mean = self.shares @ self.X * int(fit_intercept)
        self.y_mean = self.shares @ self.y * int(fit_intercept)

    def objective(self, coef, intercept):
        residual = self.y - self.X @ coef - intercept
        return self.shares @ residual**2 / 2 + self.l1 * abs(coef).sum() + self.l2 * coef @ coef / 2

    def minimum(self):
        """Lawson and Hanson's method on w = w+ - w-, which ends at the optimality conditions."""
        X = self.X - self.x_mean
        d, hessian = X.shape[1], X.T * self.shares @ X
        hessian += np.diag(self.l2 + hessian.diagonal() * Decimal("1e-70"))
        xy, coef, signs = X.T * self.shares @ (self.y - self.y_mean), decimals(np.zeros(d)), {}
        while True:
            gradient = xy - hessian @ coef
            excess = (gradient if self.positive else abs(gradient)) - self.l1
            if excess.max() < Decimal("1e-45"):
                return self.objective(coef, self.y_mean - self.x_mean @ coef)
            signs[excess.argmax()] = 1 if gradient[excess.argmax()] > 0 else -1
            while True:
                used = list(signs)
                right = xy[used] - [self.l1 * signs[j] for j in used]
                goal = eliminate(np.column_stack([hessian[np.ix_(used, used)], right]))
                pairs = zip(used, goal, strict=True)
                stops = [(coef[j] / (coef[j] - to), j) for j, to in pairs if to * signs[j] < 0]
                length, leaving = min(stops, default=(1, None))
                coef[used] += length * (goal - coef[used])
                if leaving is None:
                    break
                coef[leaving] *= 0
                del signs[leaving]

    def excess(self, coef, intercept, minimum):
        """(f - f*) / f(0)."""
        null = self.shares @ (self.y - self.y_mean) ** 2 / 2
        return float((self.objective(decimals(coef), Decimal(intercept)) - minimum) / null)


def eliminate(system):
    for j in range(len(system)):
        row = system[j] / system[j, j]
        system = system - np.outer(system[:, j], row)
        system[j] = row
    return system[:, -1]


def powers(rng, low, high, degree):
    t = rng.uniform(low, high, 60)
    y = 10 * np.cos(7 * (t - low) / (high - low)) + 0.1 * rng.normal(size=60)
    return t[:, None] ** np.arange(1, degree + 1), y, True


def distorted(rng, shape, change, fit_intercept=True):
    X = rng.normal(size=shape)
    y = X[:, :3] @ [1, 2, -1] + 0.3 * rng.normal(size=len(X))
    return change(X, rng), y, fit_intercept


def start_and_end(X, rng):
    start = 1.6e12 + rng.uniform(0, 2e10, len(X))
    return np.column_stack([start, start + 100 * X[:, 0], X[:, 1:]])


def offset(X, rng):
    return X + 10 ** rng.uniform(7, 9)


def units(X, rng):
    return (X + 2) * 10 ** rng.uniform(-6, 12, X.shape[1])


KINDS = {
    "powers of an age": lambda rng: powers(rng, 18, 80, 10),
    "powers of a year": lambda rng: powers(rng, 1990, 2020, 5),
    "near copies": lambda rng: distorted(rng, (40, 4), start_and_end),
    "wide near copies": lambda rng: distorted(rng, (8, 70), start_and_end),
    "offset": lambda rng: distorted(rng, (40, 5), offset, fit_intercept=False),
    "wide offset": lambda rng: distorted(rng, (8, 70), offset, fit_intercept=False),
    "units": lambda rng: distorted(rng, (40, 6), units),
    "wide units": lambda rng: distorted(rng, (8, 70), units),
}


def draw(kind, seed):
    rng = np.random.default_rng([seed, len(kind)])
    X, y, fit_intercept = KINDS[kind](rng)
    l1 = 10.0 ** -rng.integers(1, 4)
    options = {"l1": l1, "l2": l1 * (seed == 1 and X.shape[1] < 20), "positive": seed == 2}
    weights = rng.uniform(0.2, 3, len(y)) if seed == 3 else None
    return X, y, weights, options | {"fit_intercept": fit_intercept}


def merged(X, y, weights=None, *, stable):
    first, second = (
        Moments.of(X[k::2], y[k::2], None if weights is None else weights[k::2], stable=stable)
        for k in range(2)
    )
    return first + second


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_every_route_reaches_the_optimum_and_bounds_its_distance(kind, seed):
    X, y, weights, options = draw(kind, seed)
    reference = Reference(X, y, sample_weight=weights, **options)
    minimum = reference.minimum()
    dense = Problem(X, y, sample_weight=weights, **options)
    runs = [
        (dense, True),
        (dense, False),
        (Problem(sparse.csr_array(X), y, sample_weight=weights, **options), False),
        (Problem(merged(X, y, weights, stable=True), **options), None),
    ]
    for problem, precompute in runs:
        solution = solve(problem, CoordinateDescent(precompute=precompute))
        assert solution.converged
        assert (
            reference.excess(solution.coef, solution.intercept, minimum) <= solution.error <= 1e-9
        )
    shares = np.geomspace(1e3, 1, 5)
    path = solve_path(dense, dense.l1 * shares, dense.l2 * shares)
    assert path.converged
    assert reference.excess(path.coefs[-1], path.intercepts[-1], minimum) <= path.gaps[-1]


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_cut_short_bounds_its_distance_and_beats_zero_and_its_start(kind):
    X, y, _, options = draw(kind, 0)
    reference, problem = Reference(X, y, **options), Problem(X, y, **options)
    minimum, best = reference.minimum(), solve(problem)
    at_zero = reference.excess(np.zeros(problem.d), reference.y_mean, minimum)
    for choice in {"precompute": True}, {"precompute": False}, {"working_sets": False}:
        for start, worst in (None, at_zero), (np.ones(problem.d), at_zero), (best.coef, 1e-9):
            for max_iter in 1, 3:
                fit = solve(problem, CoordinateDescent(max_iter=max_iter, **choice), start=start)
                excess = reference.excess(fit.coef, fit.intercept, minimum)
                assert excess <= min(fit.error, worst + 1e-12)


def test_moments_with_no_root_are_refused_only_where_they_cannot_certify():
    X, y, _, options = draw("near copies", 0)
    with pytest.raises(IllConditioned, match="stable=True"):
        solve(Problem(merged(X, y, stable=False), **options))
    X, y = gaussian(50, 4)
    copied = np.column_stack([X, X[:, 0]])
    assert solve(Problem(merged(copied, y, stable=False), l1=1e-3)).converged
    assert solve(Problem(merged(X * [1e12, 1, 1, 1], y, stable=False), l1=1e-13)).converged


@pytest.mark.parametrize("stream", [False, True])
def test_a_tiny_l1_on_exactly_dependent_columns_is_least_squares(stream, rng):
    X = np.column_stack(
        [np.eye(3)[rng.integers(0, 3, 90)], 1e6 * rng.normal(size=(90, 1)) * [1, 1]]
    )
    y = X @ [1, 2, 4, 1e-6, 0] + rng.normal(size=90)
    fit = solve(Problem(merged(X, y, stable=True), l1=1e-13) if stream else Problem(X, y, 1e-13))
    assert fit.converged
    assert_allclose(
        X @ fit.coef + fit.intercept, X[:, :4] @ np.linalg.lstsq(X[:, :4], y)[0], atol=1e-8
    )


@pytest.mark.parametrize("kind", ["powers of a year", "near copies"])
def test_streamed_fits_and_folds_agree_with_fits_in_memory(kind):
    X, y, _, _ = draw(kind, 0)
    streamed = Lasso(0.01)
    for rows in np.array_split(np.arange(len(y)), 4):
        streamed.partial_fit(X[rows], y[rows])
    assert_allclose(streamed.predict(X), Lasso(0.01).fit(X, y).predict(X), atol=1e-5 * y.std())
    halves = np.split(np.arange(len(y)), 2)
    fits = [Lasso(0.01).fit(X[rows], y[rows]) for rows in halves[::-1]]
    errors = [np.mean((f.predict(X[r]) - y[r]) ** 2) for f, r in zip(fits, halves, strict=True)]
    assert_allclose(LassoCV(alphas=[1, 0.01], cv=2).fit(X, y).mse_path_[1], errors, rtol=1e-4)


def test_an_optimum_that_float64_cannot_hold_is_reported_as_such():
    X = np.array([[-1.0], [0.0], [1.0], [3.0]])
    y = 2.0**52 + np.array([0, 1, 1, 3])  # the intercept can only be a whole number
    reference, solution = Reference(X, y, 0.01), solve(Problem(X, y, 0.01))
    assert solution.status is Status.STALLED
    assert solution.n_iter < 5
    excess = reference.excess(solution.coef, solution.intercept, reference.minimum())
    assert solution.error == pytest.approx(excess)
