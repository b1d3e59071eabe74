from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from fastreg.data import bundled, synthetic
from fastreg.data.catalogue import Synthetic
from fastreg.measure import optimum
from fastreg.measure.objective import Centred
from fastreg.measure.scoring import RidgeScorer, Scorer, Trace


def loss(X, y, coef, l1, l2, intercept=None):
    residual = y - X @ coef
    residual = residual - (residual.mean() if intercept is None else intercept)
    return (residual**2).mean() / 2 + l1 * np.abs(coef).sum() + l2 * (coef @ coef) / 2


@pytest.mark.parametrize("shape", [(60, 8), (30, 150)])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0, 0.3), (0.05, 0), (0.05, 0.3)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_epsilon_is_the_share_of_the_excess_loss_left(shape, l1, l2, form):
    X, y = synthetic.gaussian(*shape, correlation=0.8, support=5)
    X, y = X + 3, y + 10
    scorer = Scorer(form(X), y, l1, l2)
    best, null = loss(X, y, scorer.coef, l1, l2), loss(X, y, 0 * scorer.coef, l1, l2)
    guess = scorer.coef + 0.1 * np.random.default_rng(0).standard_normal(shape[1])
    for intercept in (None, 2.0):
        expected = (loss(X, y, guess, l1, l2, intercept) - best) / (null - best)
        assert scorer.epsilon(guess, intercept) == pytest.approx(expected, rel=1e-9)
    assert scorer.certificate < 1e-12


def test_a_tiny_epsilon_matches_exact_arithmetic():
    x, y = np.array([-3.0, -1.0, 1.0, 3.0]), np.array([-5.0, -3.0, 1.0, 7.0])
    guess = 2 + 2.0**-36
    exact = (Fraction(guess) - 2) ** 2 / 4
    assert Scorer(x[:, None], y).epsilon([guess]) == pytest.approx(float(exact), rel=1e-3, abs=0)


@pytest.mark.parametrize("name", ["Longley", "Pontius", "Wampler1", "Filip", "NoInt1"])
def test_certified_values_score_as_optimal(name):
    case = bundled.nist()[name]
    scorer = Scorer(case.X, case.y, fit_intercept=case.fit_intercept)
    assert scorer.epsilon(case.estimates[case.fit_intercept :]) < 1e-12


def test_lasso_optimum_on_orthogonal_columns_is_soft_thresholding():
    X, y = synthetic.conditioned(50, 6, kappa=1)
    fit = X.T @ y / 50
    l1 = np.median(np.abs(fit))
    expected = np.sign(fit) * np.maximum(np.abs(fit) - l1, 0) / 1.5
    np.testing.assert_allclose(Scorer(X, y, l1, 0.5).coef, expected, atol=1e-13)


@pytest.mark.parametrize("l1", [0, 0.01])
def test_duplicate_constant_and_tiny_columns_are_certified(l1):
    X, y = synthetic.gaussian(80, 4)
    X = np.column_stack([X[:, :3], X[:, 0], np.full(80, 0.1), 1e-9 * X[:, 3]])
    scorer = Scorer(X, y, l1)
    assert scorer.certificate < 1e-12
    assert scorer.coef[4] == pytest.approx(0, abs=1e-12)
    assert (abs(scorer.coef[5]) > 1e6) == (l1 == 0)


def test_gap_is_primal_minus_dual_along_a_path():
    X, y = synthetic.gaussian(40, 10)
    X, y = X - X.mean(axis=0), y - y.mean()
    coefs, l1s = np.random.default_rng(1).standard_normal((3, 10)), np.array([0.1, 1.0, 50.0])
    for gap, coef, l1 in zip(Centred(X, y).gap(coefs, l1s), coefs, l1s, strict=True):
        residual = y - X @ coef
        point = residual * min(1, l1 / np.abs(X.T @ residual / 40).max())
        dual = (point @ y - point @ point / 2) / 40
        assert gap == pytest.approx((loss(X, y, coef, l1, 0) - dual) / (y @ y / 80))


def test_answers_that_are_not_finite_are_infinitely_wrong():
    scorer = Scorer(*synthetic.gaussian(20, 2))
    assert scorer.epsilon([np.nan, 0]) == scorer.epsilon([1e200, 0]) == np.inf
    assert scorer.epsilon(scorer.coef, np.nan) == np.inf


def test_trace_tells_first_reached_from_staying_below():
    scorer = Scorer(*synthetic.gaussian(20, 2))
    trace = Trace(scorer)
    for share in (0.5, 1e-4, 0.5, 1e-4, 1e-5):
        trace(scorer.coef * (1 - share))
    assert (trace.first(1e-6), trace.settled(1e-6)) == (2, 4)
    assert trace.first(1e-12) is trace.settled(1e-12) is None


def test_trace_stops_a_run_that_stays_below():
    scorer = Scorer(*synthetic.gaussian(20, 2))
    trace = Trace(scorer, stop_below=1e-12)
    stopped = next(k for k in range(1, 1000) if trace(scorer.coef * (1 - 0.5**k)))
    assert trace.first(1e-12) == 20 < stopped < 60


@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0, 0.01), (0.002, 0), (0.002, 0.01)])
def test_the_methods_for_large_problems_find_the_exact_methods_optimum(l1, l2, monkeypatch):
    X, y = Synthetic(200, 60, density=0.1, values="tf-idf").draw()
    X = X[:, [*range(60), 0, 1]]  # dependent columns
    exact = Scorer(X, y, l1, l2)
    monkeypatch.setattr(optimum, "_LARGEST_DENSIFIED", 0)
    monkeypatch.setattr(optimum, "_LARGEST_WORKING_SET", 0)
    large = Scorer(X, y, l1, l2)
    assert max(exact.epsilon(large.coef), large.certificate) < (1e-10 if l1 else 1e-20)


@pytest.mark.parametrize("shape", [(15, 4), (8, 20)])
def test_ridge_scores_of_many_targets_match_one_refit_for_each_row_and_target(shape):
    X, Y = Synthetic(*shape, targets=2, values="genotypes").draw()
    scorer, n, alphas = RidgeScorer(X, Y), len(X), [0.5, 3.0]
    for target, (y, alpha) in enumerate(zip(Y.T, alphas, strict=True)):
        refits = [Scorer(np.delete(X, i, 0), np.delete(y, i), l2=alpha / (n - 1)) for i in range(n)]
        misses = [y[i] - refit.predict(X[i]) for i, refit in enumerate(refits)]
        assert scorer.held_out(alpha)[target] == pytest.approx(np.mean(np.square(misses)))
    singles = [Scorer(X, y, l2=alpha / n) for y, alpha in zip(Y.T, alphas, strict=True)]
    coefs = np.array([singles[0].coef, singles[1].coef + 0.01])
    assert scorer.epsilon(coefs, None, alphas) == pytest.approx(singles[1].epsilon(coefs[1]))
