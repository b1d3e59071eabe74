import itertools
from dataclasses import asdict
from types import SimpleNamespace

import pandas as pd
import pytest

from fastreg.report.render import render
from fastreg.studies import complexity
from fastreg.studies.complexity import ComplexitySettings, clock
from fastreg.studies.complexity import operations as ops
from fastreg.studies.complexity.analyse import analyse
from fastreg.studies.complexity.worker import Laps

SOLVERS = """
import os
import numpy as np

def good(X, y):
    return np.linalg.lstsq(X, y)[0]

def wrong(X, y):
    return np.zeros(X.shape[1])

def dies(X, y):
    os._exit(3)

def ista(X, y, l1):
    assert l1 > 0
    w, step = np.zeros(X.shape[1]), 1 / np.linalg.eigvalsh(X.T @ (X @ np.eye(X.shape[1])))[-1]
    while True:
        u = w - step * (X.T @ (X @ w - y))
        w = np.sign(u) * np.maximum(abs(u) - step * len(y) * l1, 0)
        yield w

def counted(X, y, l1, max_iter):
    return [w for _, w in zip(range(max_iter), ista(X, y, l1))][-1]

ista.sparse = True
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


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(SOLVERS)
    return lambda *names: [f"{tmp_path / 'mine.py'}:{name}" for name in names]


SMALL = {"n": [200, 400], "d": [10, 20], "repeats": 1}


def test_a_users_iterations_are_studied_alone_on_sparse_lassos(tmp_path, mine):
    options = {"claim": "nnz", "per_iteration": True, "density": [0.1, 0.4], **SMALL}
    table, found = complexity.run(out=tmp_path, solver=mine("ista", "counted"), **options)
    assert set(zip(table.operation, table.model, strict=True)) == {(ops.ITERATION, "lasso")}
    assert set(table.nnz) == {200, 400, 800, 1600, 3200}
    assert {claim["subject"]: claim["claim"] for claim in found["claims"]} == {
        "an iteration of 'ista' (lasso, sparse X)": "O(nnz)",
        "an iteration of 'counted' (lasso, given a dense copy of X)": "O(nnz)",
    }
    assert "Does the cost grow as O(nnz)?" in render(tmp_path).read_text(encoding="utf-8")


def test_the_iterations_of_a_function_that_returns_a_generator_are_timed(tmp_path):
    (tmp_path / "mine.py").write_text(SOLVERS + "\ndef made(X, y, l1): return ista(X, y, l1)\n")
    solver = f"{tmp_path / 'mine.py'}:made"
    table = complexity.run(solver=solver, claim="n*d", per_iteration=True, **SMALL)[0]
    assert (table.seconds > 0).sum() == 4


def test_a_lasso_solver_is_given_no_bound_that_was_not_claimed(mine):
    table, found = complexity.run(solver=mine("ista"), model="lasso", **SMALL)
    assert (table.epsilon.dropna() <= 1e-8).sum() == 4
    assert found["claims"] == []
    assert found["summary"][0].startswith("No bound is claimed for 'ista' (lasso)")


def test_a_claim_with_no_solver_is_put_to_our_own():
    options = {"claim": "nnz", "model": "lasso", "per_iteration": True, "density": [0.1, 0.4]}
    (claim,) = complexity.run(**options, **SMALL)[1]["claims"]
    assert (claim["series"], claim["claim"]) == ("fastreg CoordinateDescent", "O(nnz)")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("good", {"model": "lasso"}, "good cannot fit --model lasso: it declares no l1"),
        ("good", {"per_iteration": True}, "to yield, or to take max_iter"),
        ("wrong", {"claim": "n*d"}, "nothing could be timed: wrong ended as 'wrong'"),
        ("good", {"claim": "n*k"}, "Other variables need a table"),
        ("good", {"claim": "n*d", "map_n": [10]}, "--map-n cannot apply"),
        ("good", {"claim": "nnz", "predict": ["9x9"]}, "--predict cannot apply"),
        ("good", {"claim": "n^"}, "--claim 'n\\^' cannot be read"),
    ],
)
def test_what_a_solver_cannot_be_asked_is_refused(mine, name, options, message):
    with pytest.raises(ValueError, match=message):
        complexity.run(solver=mine(name), **options, **SMALL)


def test_an_iteration_is_timed_without_the_set_up():
    now = [0.0]

    def solver():
        now[0] += 100
        while not laps.done(None):
            now[0] += 3

    laps = Laps()
    laps.begin(lambda: now[0])
    solver()
    assert laps.mean() == 3


def test_the_clock_leaves_out_waiting(tmp_path, monkeypatch):
    counters, now = tmp_path / "schedstat", [0]
    counters.write_text("0 0 0")
    wall = SimpleNamespace(perf_counter=lambda: now[0], perf_counter_ns=lambda: now[0] * 10**9)
    monkeypatch.setattr(clock, "_SCHEDULER", counters)
    monkeypatch.setattr(clock, "time", wall)

    def run_for_two_seconds_and_wait_for_six(own):
        start, now[0] = own(), 8
        counters.write_text(f"0 {6 * 10**9} 0")
        return own() - start

    assert clock.clocked(run_for_two_seconds_and_wait_for_six, 1) == (2, 4)
