import itertools

import numpy as np
import pandas as pd
import pytest

from fastreg.stats.bounds import judge_bound
from fastreg.stats.cost_model import Term, fit_cost_model, hold_out

CLAIM = (Term(1, 2), Term(0, 3))


def timings(law, noise=0.03, seed=0, n=(1e3, 2e3, 4e3, 8e3, 16e3, 32e3), d=(16, 32, 64, 128, 256)):
    sizes = pd.DataFrame(itertools.product(n, d), columns=["n", "d"], dtype=float)
    scatter = np.random.default_rng(seed).lognormal(0, noise, len(sizes))
    return sizes.assign(value=law(sizes.n, sizes.d) * scatter)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("law", "verdict", "tightness"),
    [
        (lambda n, d: n * d**2, "supported", "tight"),
        (lambda n, d: 1e5 + n * d**2 + 100 * d**3, "supported", "tight"),
        (lambda n, d: d**3, "supported", "tight"),
        (lambda n, d: n * d, "supported", "loose"),
        (lambda n, d: n**2, "contradicted", "exceeded"),
        (lambda n, d: 1e8 + n**2 * d, "contradicted", "exceeded"),
        (lambda n, d: d**4, "contradicted", "exceeded"),
        (lambda n, d: n * d**3, "contradicted", "exceeded"),
    ],
)
def test_verdicts_on_known_growth(law, verdict, tightness, seed):
    bound = judge_bound(timings(law, seed=seed), CLAIM)
    assert (bound.verdict, bound.tightness) == (verdict, tightness)
    assert (bound.n_range, bound.d_range) == ((4000, 32000), (32, 256))


def test_heavy_noise_decides_nothing():
    assert judge_bound(timings(lambda n, d: n * d**2, noise=0.8), CLAIM).verdict == "undecided"


def test_a_better_rival_withholds_support():
    """The N² term surfaces only at the largest N and smallest D, so the slopes miss it."""
    bound = judge_bound(timings(lambda n, d: n * d + n**2 * d / 1.2e5, noise=0.005), CLAIM)
    assert {slope.verdict for slope in bound.slopes} == {"supported"}
    assert bound.verdict == "undecided"
    assert "N²D predicts better" in bound.reason


def test_one_variable_can_contradict_but_never_support():
    assert judge_bound(timings(lambda n, d: n**2, d=[10]), CLAIM).verdict == "contradicted"
    bound = judge_bound(timings(lambda n, d: n, d=[10]), CLAIM)
    assert bound.verdict == "undecided"
    assert "cannot show the growth in D" in bound.reason


def test_sizes_that_move_together_show_only_their_joint_growth():
    sizes = pd.DataFrame({"d": 10.0 * 2 ** np.arange(6)}).assign(n=lambda t: 10 * t.d)
    assert judge_bound(sizes.assign(value=sizes.d**3), CLAIM).verdict == "undecided"
    assert judge_bound(sizes.assign(value=sizes.d**4), CLAIM).verdict == "contradicted"


def test_cost_model_recovers_its_coefficients():
    sizes = timings(lambda n, d: 1e-4 + 2e-11 * n * d**2 + 5e-10 * d**3, noise=0)
    found = fit_cost_model(sizes, CLAIM).coefficients
    assert [found[t] for t in (Term(0, 0), *CLAIM)] == pytest.approx([1e-4, 2e-11, 5e-10])


def test_held_out_sizes_never_reach_the_fit():
    sizes = timings(lambda n, d: n * d**2 * np.where((n == 32e3) | (d == 256), 2, 1), noise=0)
    contest = hold_out(sizes, CLAIM, [])
    assert (contest.fitted_sizes, contest.held_out_sizes, contest.reach) == (20, 10, 2)
    assert contest.trials[0].median_error == pytest.approx(0.5)
