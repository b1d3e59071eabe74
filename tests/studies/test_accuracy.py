import numpy as np
import pandas as pd
import pytest

from fastreg.data.bundled import nist
from fastreg.report.render import render
from fastreg.studies import accuracy
from fastreg.studies.accuracy.analyse import analyse
from fastreg.studies.accuracy.exact import correct_digits, exact_least_squares
from fastreg.studies.accuracy.solvers import design_matrix


@pytest.mark.parametrize(
    ("name", "digits"), [("Filip", 7.6), ("Longley", 14.6), ("NoInt2", 15), ("Wampler5", 15)]
)
def test_exact_arithmetic_loses_only_the_rounding_of_the_input(name, digits):
    problem = nist()[name]
    found = exact_least_squares(design_matrix(problem.X, problem.fit_intercept), problem.y)
    assert correct_digits(found, problem.estimates) == pytest.approx(digits, abs=0.06)


def test_digits_are_those_of_the_worst_coefficient():
    true = np.array([1e9, 1e-9])
    assert correct_digits(true * [1, 1.001], true) == pytest.approx(3)
    assert correct_digits(np.array([1e9, np.nan]), true) == 0


def test_a_loss_is_reported():
    table = pd.DataFrame({"solver": ["exact arithmetic", "fastreg", "peer"], "digits": [14, 9, 12]})
    table = table.assign(suite="nist", problem="Longley", n=16, kappa=1e10, draw=0)
    summary = " ".join(analyse(table, accuracy.AccuracySettings()).summary)
    assert "0 of 1 NIST sets" in summary
    assert "5.0 digits short" in summary
    assert "peer has 12.0 and fastreg 9.0" in summary


def test_the_study_finds_the_known_loss_of_plain_cholesky(tmp_path):
    table, findings = accuracy.run("quick", out=tmp_path, kappas=(1, 1e8), peers="scipy")
    digits = table[table.problem == "common units"].groupby(["solver", "kappa"]).digits.min()
    assert digits["SciPy Cholesky", 1] > 11 > 9 > digits["SciPy Cholesky", 1e8] > 4
    assert digits["fastreg"].min() > 12
    assert "11 of 11 NIST sets" in findings["summary"][0]
    assert "Correct digits" in render(tmp_path).read_text(encoding="utf-8")
