"""The page of `fastreg fit --report`."""

import numpy as np
import pandas as pd
import pytest

from fastreg.filefit.fit import Job, fit_file
from fastreg.filefit.training import Recipe
from fastreg.report.fit_page import write_fit_page


@pytest.fixture
def table(tmp_path, rng):
    """A table with an empty cell, whose `inches` are a multiple of its `feet`."""
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["feet", "age", "rooms"])
    frame["inches"] = 12 * frame.feet
    frame["price"] = 2 * frame.feet - frame.age + rng.normal(size=200)
    frame.loc[3, "rooms"] = np.nan
    (tmp_path / "private").mkdir()
    frame.to_csv(tmp_path / "private" / "t.csv", index=False)
    return tmp_path / "private" / "t.csv"


@pytest.mark.parametrize("kind", ["ols", "ridge", "lasso", "elastic-net"])
def test_with_dependent_columns_the_path_meets_the_model_and_a_note_names_them(table, kind):
    fit = fit_file(Job(table, "price", recipe=Recipe(kind), plot=True))
    used = np.abs(fit.path.search.alphas - (fit.model.alpha or 0)).argmin()
    np.testing.assert_allclose(fit.path.effects[used], fit.effects, atol=1e-4)
    assert any("'inches' depends on 'feet'" in note for note in fit.notes)


def test_a_lasso_and_its_path_prefer_the_same_of_two_multiples(table, rng):
    frame = pd.read_csv(table)
    for factor in rng.normal(size=12):  # rounding decides which is preferred
        frame.assign(inches=factor * frame.feet).to_csv(table, index=False)
        fit = fit_file(Job(table, "price", recipe=Recipe("lasso", 0.05), plot=True))
        used = np.abs(fit.path.search.alphas - 0.05).argmin()
        np.testing.assert_allclose(fit.path.effects[used], fit.effects, atol=0.01)


@pytest.mark.parametrize("given", ["absolute", "relative", "folder"])
def test_the_page_names_the_file_without_its_folder(table, tmp_path, monkeypatch, unpacked, given):
    monkeypatch.chdir(tmp_path)
    sources = {"absolute": table, "relative": table.relative_to(tmp_path), "folder": table.parent}
    write_fit_page(tmp_path / "page.html", fit_file(Job(sources[given], "price")), sources[given])
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f"(first: {'private/' * (given == 'folder')}t.csv, row 5)" in page
    assert tmp_path.name not in "".join([page, *unpacked(page)])
