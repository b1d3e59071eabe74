import itertools

import numpy as np
import pandas as pd
import pytest

from fastreg.stats.bounds import judge_bound, separable
from fastreg.stats.cost_model import fit_cost_model, hold_out, rivals_of
from fastreg.stats.orders import Term, parse_order, spell

CLAIM = parse_order("n*d^2 + d^3")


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
    assert bound.ranges == {"n": (4000, 32000), "d": (32, 256)}


def test_heavy_noise_decides_nothing():
    assert judge_bound(timings(lambda n, d: n * d**2, noise=0.8), CLAIM).verdict == "undecided"


def test_a_better_rival_withholds_support():
    """The N² term surfaces only at the largest N and smallest D, so the slopes miss it."""
    bound = judge_bound(timings(lambda n, d: n * d + n**2 * d / 2.4e5, noise=0.005), CLAIM)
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
    assert [found[t] for t in (Term(), *CLAIM)] == pytest.approx([1e-4, 2e-11, 5e-10])


def test_held_out_sizes_never_reach_the_fit():
    sizes = timings(lambda n, d: n * d**2 * np.where((n == 32e3) | (d == 256), 2, 1), noise=0)
    contest = hold_out(sizes, ["n", "d"], CLAIM, [])
    assert (contest.fitted_sizes, contest.held_out_sizes, contest.reach) == (20, 10, 2)
    assert contest.trials[0].median_error == pytest.approx(0.5)


def judged(law, claim, variables=("n", "d"), **options):
    return judge_bound(timings(law, **options), parse_order(claim), variables)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("extra", [np.log, lambda n: n**0.2], ids=["log", "power"])
def test_a_small_extra_factor_is_neither_supported_nor_tight(extra, seed):
    bound = judged(lambda n, d: (n * d**2 + d**3) * extra(n), "n*d^2 + d^3", seed=seed)
    assert bound.verdict != "supported"
    assert bound.tightness != "tight"


def test_a_logarithm_is_supported_once_it_is_claimed():
    bound = judged(lambda n, d: n * np.log(n) * d, "n log(n) d")
    assert (bound.verdict, bound.tightness) == ("supported", "tight")
    assert bound.slopes[0].claimed == pytest.approx(1 + 1 / np.log(11_300), abs=0.002)


def test_true_claims_are_seldom_doubted():
    bounds = [judged(lambda n, d: n * d, "n*d", noise=0.05, seed=seed) for seed in range(20)]
    assert [bound.verdict for bound in bounds] == ["supported"] * 20


@pytest.mark.parametrize("law", [lambda n, d: n * d**2, lambda n, d: n * d])
def test_the_resolution_is_the_least_extra_exponent_that_is_caught(law):
    resolution = judge_bound(timings(law), CLAIM).resolution

    def caught(power):
        steeper = [lambda n, d: law(n, d) * n**power, lambda n, d: law(n, d) * d**power]
        slopes = [judge_bound(timings(each), CLAIM).slopes for each in steeper]
        return [any(s.measured.low > s.claimed + 0.05 for s in each) for each in slopes]

    assert all(caught(resolution + 0.001))
    assert not all(caught(resolution - 0.03))


def test_noise_coarsens_the_resolution():
    quiet, noisy = (judged(lambda n, d: n * d, "n*d", noise=noise) for noise in (0.01, 0.3))
    assert 0.05 < quiet.resolution < 0.07 < 0.2 < noisy.resolution


def test_a_product_above_a_sum_shows_where_the_terms_tie():
    """N·D^0.9 stays below N² + D in N, in D and in both, but not where D grows as N²."""
    bound = judged(lambda n, d: n * d**0.9, "n^2 + d")
    assert bound.verdict == "contradicted"
    assert "in D with N as its 0.5 power" in bound.reason


def sparse_timings(law, densities=(0.01, 0.02, 0.04, 0.08)):
    grid = itertools.product([2e3, 4e3, 8e3, 16e3], [500, 1e3, 2e3, 4e3], densities)
    sizes = pd.DataFrame([(n, d, n * d * share) for n, d, share in grid], columns=["n", "d", "nnz"])
    scatter = np.random.default_rng(0).lognormal(0, 0.03, len(sizes))
    return sizes.assign(value=law(sizes.n, sizes.d, sizes.nnz) * scatter)


@pytest.mark.parametrize(
    ("law", "claim", "verdict", "tightness"),
    [
        (lambda n, d, nnz: nnz, "nnz", "supported", "tight"),
        (lambda n, d, nnz: nnz + 5 * n + 5 * d, "nnz", "supported", "tight"),
        (lambda n, d, nnz: n * d, "nnz", "contradicted", "exceeded"),
        (lambda n, d, nnz: nnz + d**2 / 10, "nnz", "contradicted", "exceeded"),
        (lambda n, d, nnz: nnz, "n*d", "supported", "loose"),
        (lambda n, d, nnz: n * d, "n*d", "supported", "tight"),
    ],
)
def test_verdicts_on_sparse_costs(law, claim, verdict, tightness):
    bound = judge_bound(sparse_timings(law), parse_order(claim), ["n", "d", "nnz"])
    assert (bound.verdict, bound.tightness) == (verdict, tightness)


def test_one_density_cannot_tell_nnz_from_nd():
    sizes, claim = sparse_timings(lambda n, d, nnz: n * d, [0.01]), parse_order("nnz")
    variables = separable(sizes, claim, ["n", "d", "nnz"])
    assert judge_bound(sizes, claim, variables).verdict == "undecided"


def test_a_series_tilted_by_load_gets_no_verdict():
    """A short call fits in one time slice, and a long one waits for two other programs."""
    sizes = timings(lambda n, d: n * d**2)
    load = np.where(sizes.value > 2e8, 3.0, 1.0)
    tilted = sizes.assign(value=sizes.value * load)
    assert judge_bound(tilted, CLAIM).verdict == "contradicted"
    bound = judge_bound(tilted.assign(load=load), CLAIM)
    assert bound.verdict == "undecided"
    assert "other load on the machine" in bound.reason
    steep = tilted.assign(value=tilted.value * tilted.n, load=load)
    assert judge_bound(steep, CLAIM).verdict == "contradicted"


def test_a_series_tilted_by_a_cache_gets_no_verdict():
    sizes, claim = timings(lambda n, d: n * d), parse_order("n*d")
    rate = np.clip(sizes.value / 3e5, 1, 16) ** 0.4
    tilted = sizes.assign(value=sizes.value * rate)
    assert judge_bound(tilted, claim).verdict == "contradicted"
    bound = judge_bound(tilted.assign(entry_seconds=1e-10 * rate), claim)
    assert bound.verdict == "undecided"
    assert "cache" in bound.reason


def test_rivals_follow_from_the_claim():
    assert {"N²D", "ND", "ND³", "D⁴", "D³"} <= set(map(spell, rivals_of(CLAIM, ["n", "d"])))
    rivals = rivals_of(parse_order("nnz"), ["n", "d", "nnz"])
    assert set(map(spell, rivals)) == {"1", "N", "D", "ND", "N·nnz", "D·nnz", "nnz²"}
