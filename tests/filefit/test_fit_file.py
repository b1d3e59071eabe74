"""Fits to files, against plain loops over scikit-learn and NumPy on the same folds."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastreg.core import limits
from fastreg.core.moments import Moments
from fastreg.data.tables import chunks
from fastreg.data.tables.encoding import Encoding
from fastreg.filefit import passes, residuals
from fastreg.filefit.fit import Job, fit_file
from fastreg.filefit.folds import Folds
from fastreg.filefit.training import Recipe, train_folds

RECIPES = [Recipe(), Recipe("ridge", 30.0), Recipe("lasso", 0.1), Recipe("elastic-net", 0.1, 0.3)]


def table(rng, n=300, d=3):
    """Mixed units, a gap, a level that sorts first but comes last, and a level with one row."""
    X = rng.normal(size=(n, d))
    frame = pd.DataFrame(X * np.geomspace(0.01, 100, d) + 5).add_prefix("x")
    frame["kind"] = rng.choice(["m", "z"], n)
    frame.loc[n - 9 :, "kind"] = "a"
    frame.loc[n // 2, "kind"] = "once"
    frame["y"] = X[:, 0] - 2 * X[:, 1] + 3 * (frame.kind == "a") + rng.normal(size=n)
    frame.loc[7, "x1"] = np.nan
    return frame


def reference(recipe, train):
    """A predictor fitted to `train` alone, levels and scales included."""
    levels = sorted(set(train.kind))[1:]

    def design(rows):
        return np.column_stack([rows.filter(like="x"), *(rows.kind == level for level in levels)])

    X = design(train)
    if recipe.kind == "ols":
        coef = np.linalg.lstsq(X - X.mean(axis=0), train.y - train.y.mean())[0]
        return lambda rows: (design(rows) - X.mean(axis=0)) @ coef + train.y.mean()
    model = linear_model.Ridge(recipe.alpha)
    if recipe.kind != "ridge":
        options = {"l1_ratio": recipe.l1_ratio, "tol": 1e-13, "max_iter": 10**5}
        model = linear_model.ElasticNet(recipe.alpha, **options)
    pipeline = make_pipeline(StandardScaler(), model).fit(X, train.y)
    return lambda rows: pipeline.predict(design(rows))


def five_metrics(y, predicted):
    mse = metrics.mean_squared_error(y, predicted)
    mae, medae = np.mean(abs(y - predicted)), np.median(abs(y - predicted))
    return [metrics.r2_score(y, predicted), mae, medae, mse, mse**0.5]


def fit(frame, path, **job):
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    return fit_file(Job(path, "y", **job))


def scores(result):
    return np.column_stack(list(result.scores.metrics.values()))


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.kind)
@pytest.mark.parametrize(("n", "d", "k"), [(300, 3, 5), (40, 60, 2)], ids=["tall", "wide"])
def test_coefficients_and_metrics_equal_a_plain_loop(tmp_path, rng, recipe, n, d, k):
    frame = table(rng, n, d)
    result = fit(frame, tmp_path / "t.csv", recipe=recipe, folds=Folds(k, seed=3))
    frame = frame.dropna()
    design = pd.get_dummies(frame.drop(columns="y"), dtype=float).to_numpy()
    ours = design @ result.model.coef + result.model.intercept
    np.testing.assert_allclose(ours, reference(recipe, frame)(frame), atol=1e-7)

    fold = Folds(k, seed=3).fold_of(frame.index.to_numpy())
    expected = [
        five_metrics(frame.y[fold == f], reference(recipe, frame[fold != f])(frame[fold == f]))
        for f in range(k)
    ]
    np.testing.assert_allclose(scores(result), expected, rtol=1e-6)


@pytest.mark.parametrize("kind", ["ols", "ridge", "lasso"])
def test_chunking_changes_nothing(tmp_path, rng, monkeypatch, kind):
    frame, job = table(rng), {"recipe": Recipe(kind), "plot": True}
    whole = fit(frame, tmp_path / "t.csv", **job)
    (tmp_path / "parts").mkdir()
    for k, rows in enumerate([frame[:3], frame[3:200], frame[200:]]):
        rows.to_csv(tmp_path / "parts" / f"{k}.csv", index=False)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 35)
    for other in (
        fit(frame, tmp_path / "t.parquet", **job),
        fit_file(Job(tmp_path / "parts", "y", **job)),
    ):
        assert other.model.encoding == whole.model.encoding
        np.testing.assert_allclose(other.model.coef, whole.model.coef, rtol=1e-9)
        np.testing.assert_allclose(scores(other), scores(whole), rtol=1e-9)
        np.testing.assert_array_equal(other.scores.scatter.actual, whole.scores.scatter.actual)


def test_a_bad_cell_in_the_last_chunk_is_placed(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 35)
    frame = table(rng).astype({"x0": str})
    frame.loc[299, "x0"] = "12,5x"
    with pytest.raises(ValueError, match="row 300, column 'x0': '12,5x'"):
        fit(frame, tmp_path / "t.parquet")


def test_an_ill_conditioned_stream_keeps_its_digits(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 600)
    a, b = rng.integers(-1000, 1000, (2, 2000)).astype(float)
    frame = pd.DataFrame({"a": a + 2.0**20, "b": a + b / 2**20})
    frame["y"] = 3 * frame.a - 2 * frame.b  # exact in float64
    np.testing.assert_allclose(fit(frame, tmp_path / "t.parquet").model.coef, [3, -2], rtol=1e-8)


def test_a_tall_table_leaves_no_rows_behind(tmp_path, rng, monkeypatch):
    held, add_block = [], passes.TableSummary.add_block

    def watched(summary, *block):
        add_block(summary, *block)
        held.append(sum(len(rows) for _, rows in summary.held))

    monkeypatch.setattr(chunks, "CHUNK_CELLS", 35)
    monkeypatch.setattr(passes.TableSummary, "add_block", watched)
    fit(table(rng), tmp_path / "t.parquet")
    assert len(held) > 40
    assert max(held) <= 5 * 7


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_a_held_out_row_cannot_reach_its_folds_model(rng, kind):
    X = rng.normal(size=(5, 20, 3))
    y = X[..., 0] + rng.normal(size=(5, 20))

    def first_model():
        folds = [[Moments.of(*fold, stable=True)] for fold in zip(X, y, strict=True)]
        whole = Moments.of(X.reshape(-1, 3), y.ravel())
        return train_folds(Recipe(kind), whole, folds, Encoding(("a", "b", "c")))[0][0]

    before = first_model()
    X[0, 0] *= 1e4
    y[0, 0] *= 1e4
    after = first_model()
    assert (after.alpha, after.coef.tolist()) == (before.alpha, before.coef.tolist())


@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_the_chosen_alpha_has_the_least_error_of_a_plain_loop(tmp_path, rng, kind):
    frame = table(rng, 60, 8).dropna().reset_index(drop=True)
    result = fit(frame, tmp_path / "t.csv", recipe=Recipe(kind))
    search, fold = result.trained.search, Folds().fold_of(np.arange(len(frame)))
    best = search.alphas.tolist().index(result.model.alpha)
    assert 0 < best < 99
    assert search.errors[best] == search.errors.min()
    for k in 0, best, 99:
        recipe = Recipe(kind, search.alphas[k])
        predict = [reference(recipe, frame[fold != f]) for f in range(5)]
        squares = [(frame.y - predict[f](frame))[fold == f] ** 2 for f in range(5)]
        assert search.errors[k] == pytest.approx(pd.concat(squares).mean(), rel=1e-6)


def test_leave_one_out_equals_refitting(tmp_path, rng):
    frame = table(rng, 50)
    result = fit(frame, tmp_path / "t.csv", folds=Folds(None))
    frame = frame.dropna()
    scored = frame.index[frame.kind != "once"]
    predicted = [reference(Recipe(), frame.drop(i))(frame.loc[[i]])[0] for i in scored]
    _, mae, medae, mse, rmse = five_metrics(frame.y[scored], predicted)
    expected = [1 - mse / frame.y.var(ddof=0), mae, medae, mse, rmse]
    np.testing.assert_allclose(scores(result)[0], expected, rtol=1e-8)
    assert "skips 1 rows" in " ".join(result.notes)


def test_leave_one_out_of_a_wide_ridge(tmp_path, rng):
    X, y = rng.normal(size=(12, 30)), rng.normal(size=12)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    result = fit(frame, tmp_path / "t.csv", recipe=Recipe("ridge", 2.0), folds=Folds(None))
    search = linear_model.RidgeCV([2.0]).fit(X / X.std(axis=0), y)
    assert result.scores.metrics["mse"][0] == pytest.approx(-search.best_score_)


@pytest.mark.parametrize("recipe", RECIPES[:3], ids=lambda recipe: recipe.kind)
def test_libsvm_agrees_with_the_same_rows_as_csv(tmp_path, rng, recipe):
    X = rng.normal(size=(120, 6)) * (rng.random((120, 6)) < 0.4)
    y = 50 + X @ np.arange(6) + rng.normal(size=120)
    dump_svmlight_file(X, y, str(tmp_path / "t.svm"), zero_based=False)
    sparse = fit_file(Job(tmp_path / "t.svm", None, recipe=recipe))
    dense = fit(pd.DataFrame(X).add_prefix("x").assign(y=y), tmp_path / "t.csv", recipe=recipe)
    np.testing.assert_allclose(sparse.model.coef, dense.model.coef, atol=1e-7)
    np.testing.assert_allclose(scores(sparse), scores(dense), rtol=1e-6)


@pytest.mark.parametrize("kind", ["ols", "ridge", "lasso"])
@pytest.mark.parametrize("n", [8, 100])
def test_constant_columns_and_targets(tmp_path, rng, kind, n):
    frame = pd.DataFrame({"x": rng.normal(size=n), "same": 0.1, "kind": "only", "y": 2.5})
    for features in None, ["kind"]:
        result = fit(frame, tmp_path / "t.csv", recipe=Recipe(kind), features=features, plot=True)
        assert not result.model.coef.any()
        assert result.model.intercept == 2.5
        assert "R² is undefined" in " ".join(result.notes)


def test_a_dependent_column_is_named(tmp_path, rng):
    frame = table(rng).assign(copy=lambda rows: rows.x2 + 1000)
    notes = " ".join(fit(frame, tmp_path / "t.csv").notes)
    assert "copy" in notes
    assert "x2" in notes


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_table_too_wide_for_memory_is_refused_before_any_pass(tmp_path, rng, monkeypatch, name):
    for module in limits, passes:
        monkeypatch.setattr(module, "machine_memory", lambda: 10**6)
    monkeypatch.delattr(passes.TableSummary, "add_block")
    with pytest.raises(ValueError, match=r"1,501 columns needs 0\.4 GB"):
        fit(pd.DataFrame(rng.random((20, 1500))).add_prefix("x").assign(y=1), tmp_path / name)


def test_rows_too_large_to_hold_become_moments(tmp_path, rng, monkeypatch):
    frame, job = table(rng, 100, 30), {"recipe": Recipe("ridge")}
    held = fit(frame, tmp_path / "t.csv", **job)
    monkeypatch.setattr(passes, "machine_memory", lambda: 1000)
    np.testing.assert_allclose(scores(fit(frame, tmp_path / "t.csv", **job)), scores(held))


def test_one_pass_gives_the_same_squared_errors(tmp_path, rng):
    frame = table(rng)
    both, one = (fit(frame, tmp_path / "t.csv", one_pass=flag).scores for flag in (False, True))
    assert list(one.metrics) == ["r2", "mse", "rmse"]
    np.testing.assert_array_equal(one.metrics["mse"], both.metrics["mse"])


def test_folds_are_even_and_follow_the_seed():
    rows = np.arange(1003)
    assert sorted(np.bincount(Folds(10).fold_of(rows))) == [100] * 7 + [101] * 3
    assert 0.8 < np.mean(Folds(10, 0).fold_of(rows) != Folds(10, 1).fold_of(rows)) < 0.97


def test_the_median_sketch_is_bounded_close_and_blind_to_order(rng):
    values = np.append(rng.standard_cauchy(400_000), 0.0)
    medians = set()
    for pieces in np.array_split(values, 7), np.array_split(values[::-1], 40):
        total = residuals.Errors(sketched=True)
        for piece in pieces:
            total.add(residuals.Errors.of(piece, sketched=True))
            assert len(total.values) <= 20_000
        medians.add(total.median())
    assert len(medians) == 1
    assert medians.pop() == pytest.approx(np.median(abs(values)), rel=residuals.SKETCH_ERROR)
