import itertools
import json

import numpy as np
import pandas as pd
import pytest

from fastreg.report.render import render
from fastreg.studies import complexity

SIZES = list(itertools.product([1000, 2000, 4000, 8000, 16000], [10, 20, 40, 80]))


def timings(law, sizes=SIZES):
    table = pd.DataFrame(sizes * 3, columns=["n", "d"])
    noise = np.random.default_rng(0).lognormal(0, 0.05, len(table))
    return table.assign(seconds=1e-9 * law(table.n, table.d) * noise)


def study(folder, table, **options):
    table.to_csv(folder / "timings.csv", index=False)
    return complexity.run(source=folder / "timings.csv", out=folder / "out", **options)[1]


def test_a_csv_gives_two_exponents_and_a_prediction(tmp_path):
    found = study(tmp_path, timings(lambda n, d: n * d**2), predict=["1e5x200"])
    n, d = found["exponents"]
    assert (n["variable"], d["variable"]) == ("n", "d")
    assert n["low"] < 1 < n["high"] < 1.05
    assert d["low"] < 2 < d["high"] < 2.05
    assert found["claims"][0]["verdict"] == "supported"
    assert found["predictions"][0]["value"] == pytest.approx(4.0, rel=0.15)


@pytest.mark.parametrize(("power", "verdict"), [(2, "contradicted"), (0, "supported")])
def test_an_unclaimed_column_is_a_size_if_the_times_grow_with_it(tmp_path, power, verdict):
    table = timings(lambda n, d: n * d**power).rename(columns={"d": "k"}).assign(note="a, b")
    assert study(tmp_path, table, claim="n")["claims"][0]["verdict"] == verdict


@pytest.mark.parametrize("law", [lambda n, d: n**2 * d, lambda n, d: d**4])
def test_faster_growth_is_contradicted_and_predicted_by_the_better_rival(tmp_path, law):
    found = study(tmp_path, timings(law), predict=["64000x160"])
    assert "O(ND² + D³) is contradicted" in found["summary"][0]
    assert found["predictions"][0]["value"] == pytest.approx(1e-9 * law(64000, 160), rel=0.2)


@pytest.mark.parametrize(
    "sizes",
    [
        [(n, 10) for n in (100, 200, 400, 800, 1600)],
        [(10 * d, d) for d in (10, 20, 40, 80, 160)],
        [(100, 10), (200, 10), (100, 20)],
        [(100, 10), (200, 20)],
    ],
)
def test_sizes_that_cannot_decide_give_undecided_and_still_a_page(tmp_path, sizes):
    found = study(tmp_path, timings(lambda n, d: n * d**2, sizes))
    assert found["claims"][0]["verdict"] == "undecided"
    assert found["exponents"][1]["low"] is None
    assert found["predictions"] == []
    render(tmp_path / "out")
    assert "Undecided, for" in (tmp_path / "out" / "index.html").read_text(encoding="utf-8")


def test_the_page_does_not_credit_the_timings_to_the_machine_that_analysed_them(tmp_path):
    study(tmp_path, timings(lambda n, d: n * d**2))
    cpu = json.loads((tmp_path / "out" / "complexity.json").read_bytes())["machine"]["cpu"]
    page = render(tmp_path / "out").read_text(encoding="utf-8")
    assert "Timings from timings.csv" in page
    assert f"{cpu}, " not in page


def test_a_grid_that_shows_mostly_overhead_is_called_too_small(tmp_path):
    small = study(tmp_path, timings(lambda n, d: 1e8 + n * d**2))["summary"]
    assert "too small to trust" in small[0] and "too small to trust" in small[-1]
    assert "too small" not in str(study(tmp_path, timings(lambda n, d: n * d**2))["summary"])


def test_solvers_in_one_csv_are_not_pooled(tmp_path):
    good, bad = timings(lambda n, d: n * d**2), timings(lambda n, d: n**2 * d)
    found = study(tmp_path, pd.concat([good.assign(Solver="a"), bad.assign(Solver="b")]))
    verdicts = {claim["series"]: claim["verdict"] for claim in found["claims"]}
    assert verdicts == {"a": "supported", "b": "contradicted"}
    found = study(tmp_path, pd.concat([good.assign(threads=1), bad.assign(threads=2)]))
    assert [claim["series"] for claim in found["claims"]] == ["threads = 1", "threads = 2"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seconds": 0}, "seconds must be positive"),
        ({"n": 1.5}, "whole numbers"),
        ({"n": 5, "d": 5}, "more than one size"),
    ],
)
def test_unusable_timings_name_the_cause(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        study(tmp_path, timings(lambda n, d: n).assign(**change))


def suite(folder, describe):
    benchmarks = [
        {"fullname": "test_fit", "stats": {"median": 1e-9 * n * d**2}, **describe(n, d)}
        for n, d in SIZES
    ]
    stored = {"machine_info": {}, "datetime": "2025-01-01T00:00:00", "benchmarks": benchmarks}
    (folder / "suite.json").write_text(json.dumps(stored))
    return complexity.run(source=folder / "suite.json")[1]


@pytest.mark.parametrize(
    "describe",
    [
        lambda n, d: {"params": {"N": n, "D": d, "solver": "qr"}},
        lambda n, d: {"params": {"n_samples": n, "n_features": d}},
        lambda n, d: {"params": {"shape": [n, d]}},
        lambda n, d: {"params": {"case": f"QR-{n}x{d}"}},
        lambda n, d: {"extra_info": {"n": n, "d": d}},
    ],
)
def test_a_suite_may_name_its_sizes_in_several_ways(tmp_path, describe):
    found = suite(tmp_path, describe)
    assert [row["estimate"] for row in found["exponents"]] == pytest.approx([1, 2])


@pytest.mark.parametrize(
    ("describe", "exponents"),
    [
        (lambda n, d: {"params": {"n": n, "width": d}}, [1, None]),
        (lambda n, d: {"params": {"length": n, "n_features": d}}, [None, 2]),
    ],
)
def test_a_suite_with_one_size_gives_that_exponent_alone(tmp_path, describe, exponents):
    found = suite(tmp_path, describe)
    assert [row["estimate"] for row in found["exponents"][:2]] == pytest.approx(exponents)
    assert found["predictions"] == []


def test_a_lone_parameter_that_is_no_count_is_not_a_size(tmp_path):
    with pytest.raises(ValueError, match="a parameter called n or d"):
        suite(tmp_path, lambda n, d: {"params": {"p": d / 100}})


def test_a_suite_without_sizes_is_refused(tmp_path):
    with pytest.raises(ValueError, match="a parameter called n or d"):
        suite(tmp_path, lambda n, d: {"params": {"depth": n}})


def grid(law, **axes):
    table = pd.DataFrame(itertools.product(*axes.values()), columns=list(axes))
    noise = np.random.default_rng(0).lognormal(0, 0.02, len(table))
    return table.assign(seconds=1e-9 * table.eval(law) * noise)


DOUBLING = [1000, 2000, 4000, 8000, 16000, 32000]
SPARSE = {"n": DOUBLING[:4], "d": DOUBLING[:4], "density": [0.01, 0.02, 0.04, 0.08]}
TOLERANCES = {"k": DOUBLING, "eps": [1e-1, 1e-2, 1e-3, 1e-4, 1e-5]}


@pytest.mark.parametrize(
    ("table", "claim", "verdict"),
    [
        (grid("nnz", nnz=DOUBLING), "nnz", "supported"),
        (grid("Edges ** 1.3", Edges=DOUBLING), "edges", "contradicted"),
        (grid("n * log(n)", n=DOUBLING), "n log n", "supported"),
        (grid("m * threads**-1.0", m=DOUBLING, threads=[1, 2, 4, 8]), "m/threads", "supported"),
        (grid("m + 0 * threads", m=DOUBLING, threads=[1, 2, 4, 8]), "m/threads", "contradicted"),
        (grid("k / sqrt(eps)", **TOLERANCES), "k / sqrt(eps)", "supported"),
        (grid("k / eps", **TOLERANCES), "k log(1/eps)", "contradicted"),
        (grid("n * d * density", **SPARSE), "nnz", "supported"),
        (grid("n * d", **SPARSE), "nnz", "contradicted"),
        (grid("n * d", **SPARSE), "n*d*density", "contradicted"),
        (grid("work * bytes", work=DOUBLING, bytes=DOUBLING), "work * bytes", "supported"),
    ],
)
def test_a_claim_is_judged_in_its_own_variables(tmp_path, table, claim, verdict):
    (bound,) = study(tmp_path, table, claim=claim)["claims"]
    assert bound["verdict"] == verdict
    assert bound["resolution"] > 0.05
    assert bound["claim"] in render(tmp_path / "out").read_text(encoding="utf-8")


def test_one_size_column_and_no_claim_give_an_exponent_and_no_verdict(tmp_path):
    found = study(tmp_path, grid("length ** 2", length=DOUBLING))
    assert found["claims"] == []
    assert found["exponents"][0]["estimate"] == pytest.approx(2, abs=0.03)
    assert "No bound is claimed" in render(tmp_path / "out").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"claim": "n*k"}, "has no column k"),
        ({"claim": "nnz"}, "the variable nnz"),
        ({"repeats": 9}, "--repeats cannot apply: --from measures nothing"),
        ({"model": "lasso"}, "--model cannot apply"),
    ],
)
def test_what_cannot_apply_to_a_table_is_refused(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        study(tmp_path, timings(lambda n, d: n), **options)
