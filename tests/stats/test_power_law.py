import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fastreg.stats.power_law import PowerLaw, fit_power_law, local_slopes


def grid(n_levels, d_levels):
    pairs = itertools.product(1000 * 2 ** np.arange(n_levels), 8 * 2 ** np.arange(d_levels))
    return pd.DataFrame(pairs, columns=["n", "d"])


def log_noise(kind, rng, sizes, repeats):
    noise = 0.05 * rng.standard_normal((sizes, repeats))
    if kind == "heteroscedastic":
        noise *= np.geomspace(4, 0.4, sizes)[:, None]
    if kind == "outliers":
        noise += (rng.random(noise.shape) < 0.07) * rng.uniform(0.4, 1.6, noise.shape)
    if kind == "per size":
        noise += 0.1 * rng.standard_normal((sizes, 1))
    return noise


@pytest.mark.parametrize("kind", ["lognormal", "heteroscedastic", "outliers", "per size"])
@pytest.mark.parametrize("repeats", [1, 7])
@pytest.mark.parametrize("shape", [(3, 3), (6, 5)])
def test_intervals_cover_the_truth_about_95_times_in_100(kind, repeats, shape):
    rng = np.random.default_rng(0)
    logs = np.log(grid(*shape).to_numpy())
    hits = []
    for _ in range(300):
        noise = np.median(log_noise(kind, rng, len(logs), repeats), axis=1)
        law = PowerLaw(("n", "d"), logs, logs @ [1, 2] + noise)
        n, d = law.exponent("n"), law.exponent("d")
        hits += [n.low <= 1 <= n.high, d.low <= 2 <= d.high]
    assert 0.925 <= np.mean(hits) <= 0.995


def test_an_exact_law_is_recovered():
    table = grid(3, 4).assign(seconds=lambda t: 3e-9 * t.n**1.5 * t.d**2)
    law = fit_power_law(table, ["n", "d"], "seconds")
    assert law.exponent("n").low <= 1.5 <= law.exponent("n").high < 1.500001
    assert law.exponent("n", "d").estimate == pytest.approx(3.5)


def test_three_sizes_give_the_textbook_interval():
    table = pd.DataFrame({"kappa": [10, 100, 1000], "count": [31, 95, 330]})
    line = stats.linregress(np.log(table.kappa), np.log(table["count"]))
    found = fit_power_law(table, ["kappa"], "count").exponent("kappa")
    assert found.high == pytest.approx(line.slope + stats.t.ppf(0.975, 1) * line.stderr)


def test_repeating_the_same_sizes_does_not_narrow_the_interval():
    table = grid(4, 4).assign(seconds=lambda t: 1e5 + t.n * t.d**2)
    once = fit_power_law(table, ["n", "d"], "seconds").exponent("d")
    assert fit_power_law(pd.concat([table] * 50), ["n", "d"], "seconds").exponent("d") == once


def test_what_the_sizes_cannot_show_is_nan():
    together = pd.DataFrame({"n": [100, 200, 400, 800], "d": [10, 20, 40, 80]})
    law = fit_power_law(together.assign(s=lambda t: t.n * t.d**2), ["n", "d"], "s")
    assert np.isnan(law.exponent("n").estimate)
    assert law.exponent("n", "d").estimate == pytest.approx(3)
    two = fit_power_law(grid(2, 1).assign(s=[1, 2]), ["n", "d"], "s")
    assert two.exponent("n").estimate == pytest.approx(1)
    assert np.isnan([two.exponent("n").low, two.exponent("d").estimate]).all()


@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf])
def test_values_without_a_logarithm_are_refused(bad):
    with pytest.raises(ValueError, match="positive, finite"):
        fit_power_law(grid(3, 1).assign(s=[1, bad, 2]), ["n"], "s")


def test_local_slopes_follow_a_bend():
    table = grid(3, 2).assign(s=lambda t: t.d * np.maximum(t.n, 2000) ** 2)
    slopes = local_slopes(table, ["n", "d"], "s", along="n")
    assert slopes.d.tolist() == [8, 8, 16, 16]
    assert slopes.n.tolist() == pytest.approx([1000 * 2**0.5, 2000 * 2**0.5] * 2)
    assert slopes.slope.tolist() == pytest.approx([0, 2, 0, 2])
