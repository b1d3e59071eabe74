from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fastreg
from fastreg.data import bundled, synthetic
from fastreg.data.catalogue import RealData
from fastreg.measure.scoring import Trace
from fastreg.report.render import render
from fastreg.studies import momentum
from fastreg.studies.momentum import MomentumSettings, experiments, measure
from fastreg.studies.momentum.analyse import analyse
from fastreg.studies.momentum.counting import Method, StudiedProblem, Trajectory
from fastreg.studies.momentum.findings import BEST_GD, FIXED, GD, POLYAK
from fastreg.studies.momentum.spectrum import HessianSpectrum, polyak

TINY = {
    **{"betas": (0, 0.9), "steps": (1, 3), "kappas": (10, 30), "columns": 8, "timing": 0},
    **{"n": (40,), "d": (4,), "correlations": (0.5,), "penalties": (0.1,)},
}


def heavy_ball_count(X, y, beta, step, epsilon):
    """The iterations of a plain NumPy loop, judged against LAPACK's least-squares fit."""
    best = X @ np.linalg.lstsq(X, y)[0]
    coef = velocity = np.zeros(X.shape[1])
    for count in range(10_000):
        if np.sum((X @ coef - best) ** 2) <= epsilon * np.sum(best**2):
            return count
        velocity = beta * velocity - step * X.T @ (X @ coef - y) / len(y)
        coef = coef + velocity
    raise AssertionError("the loop did not converge")


@pytest.mark.parametrize(("name", "columns"), [("Boston", 13), ("California", 8)])
def test_counts_match_those_of_a_plain_numpy_loop(name, columns, data_file):
    if name == "California":
        data_file("california.csv")
    data = next(problem for problem in measure.real_problems() if problem.title == name)
    X, y = data.dataset.X, data.dataset.y
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    low, *_, high = np.linalg.eigvalsh(X.T @ X / len(y))
    roots = np.sqrt(high) + np.sqrt(low)
    pairs = {
        GD: (0, 1 / high),
        BEST_GD: (0, 2 / (high + low)),
        FIXED: (0.9, 1 / high),
        POLYAK: ((high - low) ** 2 / roots**4, 4 / roots**2),
    }
    counts = [heavy_ball_count(X, y, beta, step, 1e-10) for beta, step in pairs.values()]

    studied = StudiedProblem(data, MomentumSettings(epsilons=1e-10, timing=0))
    rows = pd.DataFrame(experiments.solvers(studied)).set_index("solver").loc[list(pairs)]
    assert rows["first"].tolist() == rows.predicted.tolist() == counts
    assert (rows.d[GD], rows.kappa[GD]) == (columns, pytest.approx(high / low))
    assert rows.beta[POLYAK] == pytest.approx(pairs[POLYAK][0])


def test_the_prediction_matches_the_closed_form_of_gradient_descent():
    spectrum = HessianSpectrum(np.array([4.0, 0.004]), np.array([0.5, 0.5]))
    exact = int(np.ceil(np.log(2e-8) / (2 * np.log(0.999))))
    assert spectrum.first(0, 1, 1e-8, limit=exact) == exact
    assert spectrum.first(0, 1, 1e-8, limit=exact - 1) is None
    assert spectrum.first(0.5, 3.01, 1e-8, limit=10**6) is None
    assert polyak(9) == (0.25, 2.25)


def test_a_shortened_lasso_takes_the_same_sweeps():
    X, y = synthetic.gaussian(300, 6, correlation=0.9)
    solver = fastreg.CoordinateDescent(working_sets=False, tol=0, max_iter=3)
    short = fastreg.Problem(*experiments.shortened(X + 5, y), l1=0.05, fit_intercept=False)
    whole = fastreg.Problem(X + 5, y, l1=0.05)
    np.testing.assert_allclose(fastreg.solve(short, solver).coef, fastreg.solve(whole, solver).coef)


def test_a_duplicate_column_leaves_kappa_finite():
    data = bundled.boston()
    twice = RealData("", replace(data, X=np.column_stack([data.X, data.X])))
    assert StudiedProblem(twice, MomentumSettings()).spectrum.kappa == pytest.approx(96.5, abs=0.1)


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ([0.5, 0.01, 0.2, 0.01, 1e-9], ("converged", 2, 4)),
        ([0.5, 0.01, 0.01], ("converged", 2, None)),
        ([40, 30], ("censored", None, None)),
        ([0.01, 9, np.inf], ("diverged", None, None)),
    ],
)
def test_first_settled_and_status(errors, expected):
    trace = Trace(SimpleNamespace(data=SimpleNamespace(d=1), epsilons=lambda w: 1 + w[:, 0]))
    for error in errors:
        trace(np.array([error - 1]))
    row = Trajectory(Method("", None), trace, diverged=np.isinf(errors[-1])).count(0.1)
    assert (row.status, row.first, row.settled) == expected


def test_censored_runs_are_not_fitted_and_a_wrong_law_is_contradicted():
    kappa = np.array([1e1, 1e2, 1e3, 1e4, 1e5])
    table = pd.concat(
        pd.DataFrame({"solver": name, "kappa": kappa, "first": np.append(9 * kappa[:-1], np.nan)})
        for name in (GD, POLYAK)
    ).assign(experiment="solvers", origin="synthetic", problem="p", epsilon=1e-10)
    gd, best = analyse(table.reset_index(drop=True), MomentumSettings()).growth
    assert (gd.estimate, gd.fitted, gd.censored) == (pytest.approx(1), 4, 1)
    assert (gd.verdict, best.verdict) == ("supported", "contradicted")


def test_a_users_table_leads_the_findings_and_any_part_of_a_run_can_be_analysed(tmp_path, rng):
    frame = pd.DataFrame(rng.standard_normal((60, 3)), columns=["a", "b", "y"])
    frame.loc[0, "a"] = np.nan
    frame.to_csv(tmp_path / "mine.csv", index=False)
    options = TINY | {"data": tmp_path / "mine.csv", "target": "y"}
    table, findings = momentum.run("quick", out=tmp_path, **options)
    assert findings["summary"][0].startswith("On mine.csv")
    assert set(table.n[table.origin == "yours"]) == {59}
    assert findings["prediction"]["within_one"] == findings["prediction"]["counts"] > 0
    assert findings["prediction"]["on_the_right_side"] == findings["prediction"]["cells"] > 0
    assert str(tmp_path) not in render(tmp_path).read_text(encoding="utf-8")
    for _, part in table.groupby("experiment"):
        analyse(part.dropna(axis=1, how="all"), MomentumSettings())


def test_a_run_in_which_everything_is_censored_still_reports(tmp_path):
    table, findings = momentum.run("quick", out=tmp_path, max_iter=1, epsilons=1e-10, **TINY)
    assert table["first"][table.experiment != "sweeps"].isna().all()
    assert all(law["estimate"] is None for law in findings["growth"])
    assert "more than --max-iter" in render(tmp_path).read_text(encoding="utf-8")
