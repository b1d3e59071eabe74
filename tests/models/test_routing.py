import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context, linear_model
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import make_scorer
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from fastreg import ElasticNetCV, LassoCV, Ridge, RidgeCV, cross_validate
from fastreg.data.synthetic import gaussian

pytestmark = pytest.mark.filterwarnings("error")

X, y = gaussian(48, 4)
GROUPS, WEIGHTS = np.arange(48) % 3, np.arange(48) % 5
PAIRS = list(GroupKFold(3).split(X, y, GROUPS))
SEARCHES = {LassoCV: "mse_path_", ElasticNetCV: "mse_path_", RidgeCV: "best_score_"}


def assert_same_search(found, expected):
    name = SEARCHES[type(found)]
    assert_allclose(getattr(found, name), getattr(expected, name))


@pytest.mark.parametrize("kind", SEARCHES)
@pytest.mark.parametrize(
    ("cv", "routing"), [(GroupKFold(3), True), (GroupKFold(3), False), (3, False)]
)
def test_groups_reach_the_splitter(kind, cv, routing):
    with config_context(enable_metadata_routing=routing):
        found = kind(cv=cv).fit(X, y, WEIGHTS, groups=GROUPS)
    assert_same_search(found, kind(cv=PAIRS).fit(X, y, WEIGHTS))


@pytest.mark.parametrize("kind", SEARCHES)
def test_groups_reach_the_splitter_through_a_pipeline_and_for_dask(kind):
    expected = kind(cv=PAIRS).fit(X, y)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline("passthrough", kind(cv=GroupKFold(3))).fit(X, y, groups=GROUPS)
    assert_same_search(pipeline[-1], expected)
    rows = pytest.importorskip("dask.array").from_array(X, chunks=(20, 4))
    assert_same_search(kind(cv=GroupKFold(3)).fit(rows, y, groups=GROUPS), expected)


@pytest.mark.parametrize("cv", [KFold(3), PAIRS])
def test_groups_that_would_be_ignored_are_refused(cv):
    for call in (
        lambda: LassoCV(cv=cv).fit(X, y, groups=GROUPS),
        lambda: RidgeCV().fit(X, y, groups=GROUPS),
        lambda: cross_validate(Ridge(), X, y, cv=cv, groups=GROUPS),
    ):
        with pytest.raises(ValueError, match="ignore groups"):
            call()


def test_other_metadata_needs_routing():
    with pytest.raises(ValueError, match=r"\['cost'\].*enable_metadata_routing"):
        RidgeCV().fit(X, y, cost=WEIGHTS)


def costly_error(y_true, y_pred, cost):
    return -np.mean(cost * np.abs(y_true - y_pred))


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.usefixtures("current_sklearn")
def test_metadata_reaches_the_scorer(cv):
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(costly_error).set_score_request(cost=True)
        ours, theirs = (
            kind(cv=cv, scoring=scorer).fit(X, y, cost=WEIGHTS)
            for kind in (RidgeCV, linear_model.RidgeCV)
        )
    assert_same_search(ours, theirs)


def test_a_scorer_that_takes_no_weights_says_so():
    with pytest.warns(UserWarning, match="unweighted"):
        RidgeCV(cv=3, scoring="neg_max_error").fit(X, y, WEIGHTS)


def test_leaving_one_out_by_a_splitter_chooses_as_the_formula_does():
    alphas = [1e4, 1.0, 100.0]
    assert (
        RidgeCV(alphas, cv=LeaveOneOut()).fit(X, y).alpha_ == RidgeCV(alphas).fit(X, y).alpha_ == 1
    )


def test_cross_validate_keeps_groups_whole():
    expected = cross_validate(Ridge(), X, y, cv=PAIRS)
    assert_allclose(cross_validate(Ridge(), X, y, cv=3, groups=GROUPS), expected)


def test_cross_validate_routes_groups_to_an_inner_search():
    with config_context(enable_metadata_routing=True):
        found = cross_validate(RidgeCV([2.0], cv=LeaveOneGroupOut()), X, y, cv=3, groups=GROUPS)
    assert_allclose(found, cross_validate(Ridge(2.0), X, y, cv=PAIRS))


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipelines_weights_equal_repeated_rows(routing):
    again = np.repeat(np.arange(48), WEIGHTS)
    with config_context(enable_metadata_routing=routing):
        scaler, ridge = StandardScaler(), Ridge(20)
        if routing:
            scaler.set_fit_request(sample_weight=True)
            ridge.set_fit_request(sample_weight=True)
        steps = make_pipeline(make_pipeline(PolynomialFeatures(include_bias=False), scaler), ridge)
        for model in (steps, TransformedTargetRegressor(steps)):
            found = cross_validate(model, X, y, cv=PAIRS, sample_weight=WEIGHTS)
            pairs = [tuple(np.flatnonzero(np.isin(again, rows)) for rows in pair) for pair in PAIRS]
            assert_allclose(found, cross_validate(model, X[again], y[again], cv=pairs))
