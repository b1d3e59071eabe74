import itertools
from dataclasses import asdict

import pandas as pd
import pytest

from fastreg.report.render import render
from fastreg.studies import complexity
from fastreg.studies.complexity import ComplexitySettings
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.analyse import analyse

SOLVERS = """
import os
import numpy as np

def good(X, y):
    return np.linalg.lstsq(X, y)[0]

def wrong(X, y):
    return np.zeros(X.shape[1])

def dies(X, y):
    os._exit(3)
"""


def analysed(rows, **options):
    return analyse(pd.DataFrame(map(asdict, rows)), ComplexitySettings(**options))


def machine(factorisation_gflops):
    """Rows from a machine whose Gram kernel runs at 50 of its 100 GFLOP/s."""
    yield ops.Row("fma", 1, 1, seconds=1, work=100e9)
    yield ops.Row("gemm", 1, 1, seconds=1, work=80e9)
    yield ops.Row("stream", 1, 1, seconds=1, work=10e9)
    for n, d in itertools.product((200, 400, 800, 1600, 3200), (50, 100, 200, 400)):
        gram, factorisation = n * (d + 1) * (d + 2) / 50e9, d**3 / 3 / factorisation_gflops / 1e9
        yield ops.Row(ops.GRAM, n, d, seconds=gram)
        yield ops.Row(ops.FACTORISATION, 100, d, seconds=factorisation)
        yield ops.Row(ops.TOTAL, n, d, seconds=gram + factorisation)
        yield ops.Row(ops.MEMORY, n, d, bytes=16 * d**2)


def test_findings_on_a_known_machine():
    found = analysed(machine(50), predict=["10000x1000"])
    assert {claim.verdict for claim in found.claims} == {"supported"}
    assert found.dominance.verdict == "contradicted"
    gram = found.rates[found.rates.series == ops.GRAM]
    assert gram.gflops.tolist() == pytest.approx([50] * 20)
    assert sorted(set(gram.ceiling)) == pytest.approx([10 * 52 / 8, 100])
    predicted = {row.series: row.value for row in found.predictions}
    assert predicted[ops.TOTAL] == pytest.approx((1e4 * 1001 * 1002 + 1e9 / 3) / 50e9)
    assert predicted[ops.MEMORY] == pytest.approx(8 * 1e4 * 1001 + 16e6)


def test_a_run_cut_short_says_first_that_the_main_claim_is_not_judged():
    found = analysed(row for row in machine(50) if row.operation != ops.TOTAL)
    assert found.summary[0].startswith("Too few sizes")
    assert "Too few" not in str(analysed(machine(50)).summary)


def test_a_slow_enough_factorisation_does_dominate():
    assert analysed(machine(0.1)).dominance.verdict == "supported"


def test_the_map_calls_overlapping_repeats_a_tie():
    times = {(2, "a"): [1, 1.1], (2, "b"): [2.1], (9, "a"): [1, 3], (9, "b"): [2.5]}
    rows = [
        ops.Row(ops.MAP, 100, 10, seconds=seconds, kappa=kappa, solver=name, status="converged")
        for (kappa, name), repeats in times.items()
        for seconds in repeats
    ]
    cells = analysed(rows).fastest
    assert cells.solver.tolist() == ["a", "a"]
    assert cells.lead.tolist() == pytest.approx([2, 1.25])
    assert cells.tied.tolist() == [False, True]


@pytest.mark.parametrize("text", ["1000", "10x", "0x5", "1.5x3", "infx2", "1x2x3"])
def test_a_malformed_size_is_refused(text):
    with pytest.raises(ValueError, match="--predict takes rows x columns"):
        ComplexitySettings(predict=[text])


def test_a_small_study_with_users_solvers(tmp_path):
    (tmp_path / "mine.py").write_text(SOLVERS)
    table, found = complexity.run(
        out=tmp_path,
        n=[40, 80, 10**13],
        d=[4, 8],
        pass_n=[100, 200],
        pass_d=[5],
        map_n=[100],
        map_d=[8],
        kappa=[10],
        repeats=1,
        timeout=120,
        solver=[f"{tmp_path / 'mine.py'}:{name}" for name in ("good", "wrong", "dies")],
    )
    assert table.n.max() < 10**13
    assert {ops.TOTAL, ops.GRAM, ops.FACTORISATION, ops.STEP, ops.SWEEP, ops.MEMORY, "good"} <= {
        claim["series"] for claim in found["claims"]
    }
    failures = {(row["solver"], row["status"]): row["problems"] for row in found["failures"]}
    assert failures == {("wrong", "wrong"): 5, ("dies", "crashed"): 1}
    assert (table[table.status == "converged"].epsilon <= 1e-8).all()
    render(tmp_path)
    assert "Which solver is fastest" in (tmp_path / "index.html").read_text(encoding="utf-8")


def test_every_size_is_timed_once_a_round_and_a_stored_run_can_be_analysed_again(tmp_path):
    grids = {"n": [40, 80, 160], "d": [4, 8, 16], "pass_n": [100, 200], "pass_d": [5]}
    table, found = complexity.run(out=tmp_path, **grids, map_n=[2], repeats=2)
    timed = table[table.operation.isin(ops.OPERATIONS)]
    assert set(timed.groupby(["operation", "n", "d"]).size()) == {2}
    for name in ("", "complexity.csv", "complexity.json"):
        again = complexity.run(source=tmp_path / name, predict=["500x20"])[1]
        assert again["claims"] == found["claims"]
        assert again["predictions"][0]["n"] == 500
    (tmp_path / "complexity.json").unlink()
    with pytest.raises(ValueError, match=r"needs complexity\.json beside it"):
        complexity.run(source=tmp_path / "complexity.csv")
