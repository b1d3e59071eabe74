import numpy as np
import pytest

find_levels = pytest.importorskip("fastreg.stats.steps").find_levels
LEAST = np.log(1.05)


def starts(values, least_points=1):
    return [level.start for level in find_levels(np.array(values, float), LEAST, least_points)[1:]]


@pytest.mark.parametrize(
    ("values", "expected"),
    [([0], []), ([0, 0, 0], []), ([0, 0, 1], [2]), ([0, 0, 1, 1, 0], [2, 4]), ([0, 0, 0.04], [])],
)
def test_exact_series(values, expected):
    assert starts(values) == expected


def test_a_step_of_ten_percent_is_placed_within_one_point(rng):
    places = rng.integers(1, 20, 200)
    found = [starts(rng.normal(0, 0.012, 20) + np.log(1.1) * (np.arange(20) >= k)) for k in places]
    assert (
        sum(len(f) == 1 and abs(f[0] - k) <= 1 for f, k in zip(found, places, strict=True)) >= 190
    )


@pytest.mark.parametrize("sigma", [0.01, 0.03, 0.1])
def test_flat_series_with_outliers_have_no_step(rng, sigma):
    series = rng.normal(0, sigma, (200, 60)) + 0.5 * (rng.random((200, 60)) < 0.02)
    assert sum(bool(starts(values, 3)) for values in series) <= 2
