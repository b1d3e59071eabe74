"""Intervals against exact enumeration and SciPy."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

from fastreg.stats.intervals import (
    UNKNOWN,
    Interval,
    enough_for_ranks,
    geometric_interval,
    signed_rank_interval,
)


def test_rank_interval_misses_as_often_as_it_says_over_all_signs(rng):
    sizes = rng.exponential(size=10)
    misses = [
        signed_rank_interval(sizes * signs, 0.01).low > 0 for signs in product((-1, 1), repeat=10)
    ]
    assert sum(misses) == 10  # of 1024: the rank sums 0 to 5 arise in 1, 1, 1, 2, 2, 3 ways


def test_rank_interval_ends_where_scipys_exact_test_turns(rng):
    values, tail = rng.standard_t(3, 24), 1e-4
    low = signed_rank_interval(values, tail).low
    below, above = (
        stats.wilcoxon(values - shift, alternative="greater", method="exact").pvalue
        for shift in (low - 1e-9, low + 1e-9)
    )
    assert below <= tail < above


def test_few_rounds_get_students_interval(rng):
    values = rng.normal(size=5)
    found = signed_rank_interval(values, 1e-3)
    assert not enough_for_ranks(5, 1e-3)
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval(0.998)
    )


def test_a_geometric_mean_needs_two_values_for_its_limits_and_equal_ones_give_a_point():
    lone, equal = (geometric_interval([(1, np.full(count, 4.0))]) for count in (1, 3))
    assert lone.estimate == pytest.approx(4)
    assert np.isnan([lone.low, lone.high]).all()
    assert equal.low == equal.high == pytest.approx(4)


def test_a_claimed_range_is_judged_by_the_whole_interval():
    found = Interval(2, 1, 3)
    assert found.judge(0, 4) == found.judge(high=4) == "supported"
    assert found.judge(4, 5) == found.judge(high=0) == "contradicted"
    assert found.judge(0, 2.5) == found.judge(1.5, 2.5) == UNKNOWN.judge(0, 4) == "undecided"
