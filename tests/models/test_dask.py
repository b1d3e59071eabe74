import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, ShuffleSplit

import fastreg
from fastreg import ElasticNet, ElasticNetCV, Lasso, LassoCV, LinearRegression, Ridge, RidgeCV

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

NAMES = list("abcde")
HEIGHTS = (3, 0, 60, 1, 39, 0)
ALPHAS = np.geomspace(0.01, 100, 9)
MODELS = [
    LinearRegression(),
    Ridge(3.0, fit_intercept=False),
    Lasso(0.05),
    ElasticNet(0.05, positive=True),
    RidgeCV(ALPHAS),
    RidgeCV(ALPHAS, cv=4),
    LassoCV(alphas=10),
    ElasticNetCV(alphas=10, l1_ratio=[0.3, 0.9], cv=KFold(3, shuffle=True, random_state=0)),
]


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def on_cluster(cluster, one_thread):
    with dask.config.set(scheduler=cluster), cluster.as_current():
        yield cluster


@pytest.fixture
def table(rng):
    frame = pd.DataFrame(rng.normal(size=(103, 5)) + np.arange(5), columns=NAMES)
    frame["y"] = frame @ [1, -2, 0, 0, 3] + 7 + 2 * rng.normal(size=103)
    frame["w"] = np.append(np.zeros(3), rng.uniform(0, 3, 100))
    return frame.astype({"b": "Float64"})


def split(frame, heights=HEIGHTS):
    edges = np.cumsum([0, *heights])
    return dd.from_map(lambda a, b: frame.iloc[a:b], edges[:-1], edges[1:], meta=frame.iloc[:0])


def arrays(table):
    return tuple(table[columns].to_numpy(float) for columns in (NAMES, "y", "w"))


def as_dask(form, table):
    (X, y, w), frame = arrays(table), split(table)
    return {
        "arrays": lambda: (da.from_array(X, (HEIGHTS, 2)), da.from_array(y, 50), w),
        "unknown heights": lambda: (split(pd.DataFrame(X)).values, y, frame.w),
        "sparse blocks": lambda: (da.from_array(X, (40, 5)).map_blocks(sparse.csr_array), y, w),
        "one frame": lambda: (frame[NAMES], frame.y, frame.w),
        "frames cut apart": lambda: (frame[NAMES], split(table, HEIGHTS[::-1]).y, table.w),
        "frames cut alike": lambda: (frame[NAMES], split(table, HEIGHTS[::-1]).y, frame.w),
    }[form]()


def assert_same(model, expected):
    for name in ("coef_", "intercept_", "alpha_", "l1_ratio_", "mse_path_", "best_score_"):
        if hasattr(expected, name):
            actual, wanted = getattr(model, name), getattr(expected, name)
            assert_allclose(actual, wanted, rtol=1e-9, atol=1e-11, strict=True, err_msg=name)


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("form", ["arrays", "one frame"])
def test_every_estimator_answers_as_in_memory(model, form, table):
    assert_same(clone(model).fit(*as_dask(form, table)), clone(model).fit(*arrays(table)))


@pytest.mark.parametrize("model", [RidgeCV(ALPHAS), LassoCV(alphas=5)], ids=repr)
@pytest.mark.parametrize(
    "form", ["unknown heights", "sparse blocks", "frames cut apart", "frames cut alike"]
)
def test_rows_pair_by_position_however_they_are_cut(model, form, table):
    assert_same(clone(model).fit(*as_dask(form, table)), clone(model).fit(*arrays(table)))


@pytest.mark.parametrize("targets", ["y", ["y"], ["y", "w"]])
@pytest.mark.parametrize("model", [Lasso(0.1), RidgeCV(ALPHAS, alpha_per_target=True)], ids=repr)
def test_targets_predictions_and_scores(model, targets, table):
    frame, expected = split(table), clone(model).fit(table[NAMES], table[targets])
    model = clone(model).fit(frame[NAMES], frame[targets])
    assert_same(model, expected)
    assert_array_equal(model.feature_names_in_, NAMES)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("predict computed")):
        predicted = model.predict(frame[NAMES])
    assert_allclose(predicted.compute(), expected.predict(table[NAMES]), strict=True)
    score = expected.score(table[NAMES], table[targets], table.w)
    assert model.score(frame[NAMES], frame[targets], frame.w) == pytest.approx(score, rel=1e-10)


def test_columns_of_one_frame_take_one_pass(table):
    reads = []
    frame = dd.from_map(lambda k: reads.append(k) or table[k::3], range(3), meta=table[:0])
    LinearRegression().fit(frame[NAMES], frame.y)
    assert sorted(reads) == [0, 1, 2]


def test_partial_fit_takes_and_continues_dask_data(table):
    X, y, _ = arrays(table)
    model = Ridge().fit(da.from_array(X[:40], 7), y[:40]).partial_fit(X[40:50], y[40:50])
    assert_same(model.partial_fit(da.from_array(X[50:], 9), y[50:]), Ridge().fit(X, y))


def test_ill_conditioned_blocks_match_exact_arithmetic(rng, exact_fit):
    X = rng.normal(size=(600, 4)) * np.geomspace(1, 1 / 3e6, 4)
    X = X @ np.linalg.qr(rng.normal(size=(4, 4)))[0] + 1000
    y = X.sum(axis=1) + 1e-3 * rng.normal(size=600)
    coef, exact = LinearRegression().fit(da.from_array(X, 10), y).coef_, exact_fit(X, y)[1:]
    assert np.linalg.norm(coef - exact) < 1e-8 * np.linalg.norm(exact)


@pytest.mark.parametrize("model", [Ridge(), LassoCV()], ids=repr)
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("b", pd.NA, "NaN in column 'b', row 70 "),
        ("y", np.inf, "y .* row 70 "),
        ("w", -1, "row 70"),
    ],
)
def test_a_bad_cell_is_located(model, table, column, value, message):
    table.loc[70, column] = value
    with pytest.raises(ValueError, match=message):
        clone(model).fit(*as_dask("one frame", table))


def test_a_bad_cell_is_located_by_predict(table):
    model = Ridge().fit(table[NAMES], table.y)
    table.loc[70, "c"] = np.nan
    with pytest.raises(ValueError, match=r"partition 4: .* column 'c', row 6 "):
        model.predict(split(table)[NAMES]).compute()


def test_bad_input_is_named(table):
    X, y, _ = as_dask("arrays", table)
    for message, model, *data in [
        ("inconsistent", Ridge(), X, y[1:]),
        ("2-D", Ridge(), y, y),
        ("y is None", Ridge(), X, None),
        ("no rows", Ridge(), X[:0], y[:0]),
        ("no weight", Ridge(), X, y, 0.0),
        ("column 'c'", Ridge(), split(table.assign(c="text")), y),
        ("each row out once", LassoCV(cv=ShuffleSplit(2)), X, y),
        ("in memory", RidgeCV(scoring="r2"), X, y),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*data)


def test_what_cannot_work_from_summaries_never_gathers(table):
    X, y, _ = as_dask("arrays", table)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        for call in [
            lambda: fastreg.Problem(X, y),
            lambda: fastreg.lasso_path(X, y),
            lambda: fastreg.SGDRegressor().fit(X, y),
            lambda: fastreg.GDRegressor().fit(X, y),
            lambda: fastreg.cross_validate(Ridge(), split(table), y),
            lambda: Ridge().fit(table, y),
        ]:
            with pytest.raises(ValueError, match="Dask collection"):
                call()
        for model in (Ridge(), RidgeCV(), LassoCV()):
            with pytest.raises(ValueError, match=r"1,000,001 columns needs [\d,.]+ GB"):
                model.fit(da.ones((10, 10**6), chunks=-1), np.ones(10))


def test_check_rank_works_from_summaries(table):
    report = fastreg.check_rank(split(table[NAMES].assign(f=table.a - table.c)))
    assert report.dependent == {"f": ("a", "c")}


def test_fitting_in_memory_imports_no_dask():
    code = "import sys, fastreg; fastreg.Ridge().partial_fit([[1.]], [1.]).predict([[2.]]); "
    subprocess.run([sys.executable, "-c", code + "assert 'dask' not in sys.modules"], check=True)


def generated(height, visit=lambda block: None):
    """Twelve blocks of [X, y], made where they are used."""

    def make(block_id=None):
        visit(block_id[0])
        rows = np.random.default_rng(block_id[0]).normal(size=(height, 5))
        return np.column_stack([rows[:, :4], rows.sum(axis=1)])

    rows = da.map_blocks(make, chunks=((height,) * 12, (5,)), meta=np.empty((0, 0)))
    return rows[:, :4], rows[:, 4]


def test_only_summaries_reach_the_client(on_cluster, monkeypatch):
    client, received, gather = os.getpid(), [], on_cluster.gather

    def visit(block):
        assert os.getpid() != client

    def measured(*args, **options):
        received.append(len(pickle.dumps(results := gather(*args, **options))))
        return results

    monkeypatch.setattr(on_cluster, "gather", measured)
    X, y = generated(5000, visit)
    frame = dd.from_dask_array(da.hstack([X, y[:, None]]), NAMES)
    for model in MODELS[:-1]:
        clone(model).fit(X, y).score(X, y)
    LassoCV().fit(frame[NAMES[:4]], frame.e)
    assert len(received) > 14 and max(received) < 6000  # one block of X is 160,000 bytes
    X.blocks[0].compute()
    assert received[-1] > 160_000  # so rows would have been seen


def test_a_shuffle_keeps_each_target_with_its_row(on_cluster, table):
    frame = split(table).shuffle("a")
    model = Ridge().fit(frame[NAMES], frame.y)
    assert_same(model, Ridge().fit(table[NAMES], table.y))


def test_a_worker_killed_mid_fit_changes_nothing(on_cluster, tmp_path):
    def die_once(block):
        (tmp_path / f"{block}.seen").touch()
        if len(list(tmp_path.glob("*.seen"))) > 6:
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)

    expected, before = LassoCV().fit(*generated(200)), set(on_cluster.run(os.getpid).values())
    model = LassoCV().fit(*generated(200, die_once))
    on_cluster.wait_for_workers(2)
    assert len(before - set(on_cluster.run(os.getpid).values())) == 1
    assert_array_equal(model.coef_, expected.coef_)
    assert_array_equal(model.mse_path_, expected.mse_path_)


def test_a_summary_too_large_for_a_worker_is_refused(on_cluster, monkeypatch):
    info = {"workers": {"small": {"memory_limit": 2e8}, "unlimited": {"memory_limit": 0}}}
    monkeypatch.setattr(on_cluster, "scheduler_info", lambda: info)
    with pytest.raises(ValueError, match=r"needs 0.4 GB of memory, and a worker has 0.2 GB"):
        Ridge().fit(da.ones((10, 2000)), np.ones(10))
