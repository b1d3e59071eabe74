"""How `groups`, weights and other metadata reach splitters, scorers and the steps of pipelines."""

import inspect
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from fastreg.core import checks
from fastreg.selection.folds import CV, Fold, fold_count, make_folds

Metadata: TypeAlias = Mapping[str, ArrayLike | None]
Scoring: TypeAlias = Callable[..., float]


def routing_enabled() -> bool:
    return get_config()["enable_metadata_routing"]


def search_router(model: BaseEstimator, scorer: Scoring | None = None) -> MetadataRouter:
    """Describe a model whose `fit` calls its `cv`, and perhaps a scorer."""
    router = MetadataRouter(owner=type(model).__name__).add_self_request(model)
    router.add(splitter=model.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
    if scorer:
        router.add(scorer=scorer, method_mapping=MethodMapping().add(caller="fit", callee="score"))
    return router


def route(
    model: BaseEstimator, weights: ArrayLike | None, params: Metadata, scorer: Scoring | None = None
) -> tuple[Metadata, Metadata]:
    """Divide what a search's `fit` was given into its splitter's and its scorer's arguments."""
    weighted = {} if weights is None else {"sample_weight": weights}
    if routing_enabled():
        routed = process_routing(model, "fit", **weighted, **params)
        return routed["splitter"]["split"], routed["scorer"]["score"] if scorer else {}
    if unknown := sorted(params.keys() - {"groups"}):
        raise ValueError(
            f"passing {unknown} to {type(model).__name__}.fit is only supported if "
            "enable_metadata_routing=True: see sklearn.set_config"
        )
    if scorer and weighted and not _takes_weights(scorer):
        checks.warn(f"{scorer} takes no sample_weight, so its scores are unweighted", UserWarning)
        return params, {}
    return params, weighted


def routed_folds(cv: CV, X: checks.MatrixLike, y: ArrayLike | None, params: Metadata) -> list[Fold]:
    """`make_folds`, with arguments for the splitter. A number of folds keeps `groups` whole."""
    params = {name: value for name, value in params.items() if value is not None}
    if not params:
        return make_folds(cv, X, y)
    from sklearn.model_selection import GroupKFold, check_cv

    splitter = GroupKFold(k) if (k := fold_count(cv)) else check_cv(cv)
    # Other splitters than scikit-learn's need not declare what they use.
    declares = type(splitter).__module__.startswith("sklearn.") and not routing_enabled()
    if declares and not get_routing_for_object(splitter).consumes("split", ["groups"]):
        raise ValueError("this cv would ignore groups: pass a number of folds, or GroupKFold")
    return make_folds(list(splitter.split(X, y, **params)), X, y)


def fit_metadata(
    estimator: BaseEstimator, weights: ArrayLike | None, groups: ArrayLike | None
) -> Metadata:
    """Return the keyword arguments by which this estimator's `fit` takes weights and groups."""
    if not routing_enabled():
        return {} if weights is None else dict.fromkeys(_weight_keywords(estimator), weights)
    wants_groups = get_routing_for_object(estimator).consumes("fit", ["groups"])
    given = {"sample_weight": weights, "groups": groups if wants_groups else None}
    return {name: value for name, value in given.items() if value is not None}


def for_rows(params: Metadata, rows: slice | np.ndarray, n: int) -> Metadata:
    """Select these rows of each value that has an entry for each of n rows."""
    return {
        name: _safe_indexing(value, rows) if np.shape(value)[:1] == (n,) else value  # type: ignore[arg-type]
        for name, value in params.items()
    }


def _weight_keywords(estimator: BaseEstimator, required: bool = True) -> list[str]:
    """Name the weights for the regressor, and for each step before it that takes them."""
    if hasattr(estimator, "regressor"):  # `TransformedTargetRegressor` hands its arguments on
        return _weight_keywords(estimator.regressor)
    if not hasattr(estimator, "steps"):
        takes = required or has_fit_parameter(estimator, "sample_weight")
        return ["sample_weight"] if takes else []
    last = estimator.steps[-1][0]
    return [
        f"{name}__{keyword}"
        for name, step in estimator.steps
        for keyword in _weight_keywords(step, required and name == last)
    ]


def _takes_weights(scorer: Scoring) -> bool:
    function = getattr(scorer, "_score_func", scorer)  # the metric inside `make_scorer`'s object
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters)
