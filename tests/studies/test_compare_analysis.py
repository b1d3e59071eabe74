"""The comparison's statistics, on synthetic timings with known answers."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fastreg.studies.compare import CompareSettings
from fastreg.studies.compare.analyse import analyse
from fastreg.studies.compare.standings import ratio


def runs(solver, role, seconds, **columns):
    """`seconds` has a row for each draw."""
    shared = {"part": "race", "kind": "run", "model": "ols", "problem": "p", "status": "converged"}
    shared |= {"solver": solver, "library": solver.split()[0], "role": role} | columns
    return [
        shared | {"draw": draw, "seconds": time}
        for draw, repeats in enumerate(seconds)
        for time in repeats
    ]


def findings(rows):
    return analyse(pd.DataFrame(rows), CompareSettings())


def test_ratio_intervals_cover_the_truth_when_draws_and_repeats_both_vary():
    rng = np.random.default_rng(0)
    draws, covered = np.repeat(np.arange(3), 3), 0
    for _ in range(300):
        hardness = rng.normal(0, 1, 3)[draws]
        slow, fast = (
            factor * np.exp(hardness + rng.normal(0, 0.2, 3)[draws] + rng.normal(0, 0.05, 9))
            for factor in (3, 1)
        )
        found = ratio(*(pd.DataFrame({"draw": draws, "seconds": s}) for s in (slow, fast)))
        covered += found.low < 3 < found.high
    assert 0.91 < covered / 300 < 0.99


def test_an_unpaired_ratio_has_welchs_interval():
    a, b = pd.Series([2.0, 2.4, 2.1, 3.0]), pd.Series([1.0, 1.1, 0.9])
    expected = stats.ttest_ind(np.log(a), np.log(b), equal_var=False).confidence_interval()
    found = ratio(*(pd.DataFrame({"draw": 0, "seconds": s}) for s in (a, b)))
    np.testing.assert_allclose([found.low, found.high], np.exp(expected))


def test_ties_are_called_ties_and_one_failed_draw_is_failure():
    found = findings(
        runs("fastreg solve", "fastreg", [[1.0], [2.0], [4.0]])
        + runs("near", "peer", [[1.2], [1.9], [4.1]])
        + runs("far", "peer", [[3.0], [6.1], [12.0]])
        + runs("flaky", "user", [[0.1]])
        + runs("flaky", "user", [[], [np.nan]], status="crashed")
    )
    table = found.standings.set_index("solver")
    assert list(table["rank"].fillna("")) == ["fastest", "tied", "slower", ""]
    assert table.loc["fastreg solve", "seconds"] == pytest.approx(2)
    assert found.against_peers[["peer", "verdict"]].to_numpy().tolist() == [["near", "tie"]]
    assert "flaky reached ε = 1e-08 in 0 of 1 races (crashed: 1)." in found.summary[0]


def test_our_many_solvers_do_not_crowd_a_tied_peer_out_of_the_advice():
    ours = [row for name in "abc" for row in runs(f"fastreg {name}", "fastreg", [[1.0, 1.1]])]
    advice = findings(ours + runs("peer fit", "peer", [[1.01, 1.1]])).summary[-1]
    assert advice.count("fastreg") == 1
    assert "peer fit (1 of 1)" in advice


def test_profiles_count_a_failure_as_never_solved():
    profiles = findings(
        runs("a", "peer", [[1.0]])
        + runs("b", "peer", [[4.0]])
        + runs("a", "peer", [[np.nan]], problem="q", status="wrong")
        + runs("b", "peer", [[1.0]], problem="q")
    ).profiles
    shares = {(p.library, round(p.factor)): p.share for p in profiles.itertuples()}
    assert shares == {("a", 1): 0.5, ("a", 4): 0.5, ("b", 1): 0.5, ("b", 4): 1.0}


def workload(name, group, speedup, counted=True, status="converged", origin="synthetic"):
    columns = {"part": "workload", "problem": name, "order": "C", "group": group, "origin": origin}
    columns |= {"counted": counted, "measure": "ε"}
    noise = np.array([[0.99, 1, 1 / 0.99]])
    return (
        runs("fastreg", "fastreg", noise, status=status, **columns)
        + runs("best", "peer", speedup * noise, **columns)
        + runs("worse", "peer", 5 * speedup * noise, **columns)
        + runs("fast but wrong", "peer", noise / 100, status="wrong", **columns)
    )


def test_the_headline_weighs_groups_equally_against_the_fastest_verified_peer():
    found = findings(
        workload("a", "one", 0.5)
        + workload("b", "one", 8)
        + workload("c", "two", 32)
        + workload("d", "aside", 1, counted=False)
        + workload("e", "two", 1000, status="wrong")
    )
    cells = found.workloads.cells
    assert list(cells["verdict"]) == ["loss", "win", "win", "tie", "fastreg: wrong"]
    assert list(found.workloads.losses["workload"]) == ["e", "a"]
    assert "e (fastreg: wrong in C); a (0.50x in C)" in found.summary[1]
    assert found.workloads.mean.value == pytest.approx(8)
    assert "the part of the list that was run" in found.summary[0]


def test_a_wide_ols_fit_is_set_against_the_best_gemm_rate():
    fit = [row | {"n": 2000, "d": 1000} for row in workload("a", "one", 2)]
    gemm = [{"part": "gemm", "flops": 8e9, "seconds": seconds} for seconds in (2, 3)]
    found = findings(fit + gemm)
    assert found.workloads.cells["gemm_share"].tolist() == pytest.approx([0.5])
    assert any("4 GFLOP/s" in text and "50% of that in C order" in text for text in found.summary)
    assert "gemm" not in str(findings(fit).summary)
    assert "gemm" not in str(findings([row | {"order": "CSR"} for row in fit] + gemm).summary)


def test_real_data_comes_first_and_apart_with_an_interval_from_the_spread_of_groups():
    gains = {"a": 2, "b": 5, "c": 30}
    real = [
        row for name, gain in gains.items() for row in workload(name, name, gain, origin="real")
    ]
    found = findings(workload("s", "a", 1000) + real)
    expected = stats.ttest_1samp(np.log([2, 5, 30]), 0).confidence_interval()
    mean = found.workloads.real_mean
    assert [mean.value, mean.low, mean.high] == pytest.approx([300 ** (1 / 3), *np.exp(expected)])
    assert found.workloads.mean.value == pytest.approx(1000)
    assert found.summary[0].startswith("On real data, against the fastest library call")
    assert found.summary[1].startswith("On synthetic data")


def test_every_loss_and_every_peer_that_failed_to_run_is_named():
    rows = [row for k in range(9) for row in workload(f"w{k}", "one", 0.5)]
    broken = rows[3] | {"solver": "broken", "status": "error", "seconds": np.nan}
    text = " ".join(findings([*rows, broken]).summary)
    assert all(f"w{k} (0.50x in C)" in text for k in range(9))
    assert "broken (error on 1)" in text
