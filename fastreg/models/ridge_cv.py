"""`RidgeCV`: ridge regression with alpha chosen by leave-one-out or k-fold cross-validation."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRouter

from fastreg.core import checks
from fastreg.core.checks import MatrixLike
from fastreg.core.problem import Problem
from fastreg.core.sample import target_groups
from fastreg.models.base import LinearModel, all_or_nothing
from fastreg.models.least_squares import Ridge
from fastreg.models.partitions import Partitions
from fastreg.models.routing import Metadata, Scoring, for_rows, route, routed_folds, search_router
from fastreg.selection.folds import CV, Fold
from fastreg.selection.leave_one_out import Leverages, leave_one_out, leave_one_out_of_parts
from fastreg.selection.search import ridge_path, search
from fastreg.selection.splits import Split, Splits
from fastreg.solvers.dispatch import solve
from fastreg.solvers.ridge import Decomposition, DualRidge, PrimalRidge, decompose, ridge_by_target


@dataclass(eq=False, repr=False)
class RidgeCV(LinearModel):
    """Ridge regression at the alpha that scores best in cross-validation.

    Parameters
    ----------
    cv : int, splitter or (train, test) pairs, optional
        With folds the default score is R². With None it is minus the mean squared leave-one-out
        error, computed exactly from one decomposition.
    gcv_mode : "auto", "eigen" or "svd", optional
        "svd" decomposes a root of X'X. The others do so only where X'X would lose digits.
    alphas, fit_intercept, scoring, store_cv_results, alpha_per_target
        As in `sklearn.linear_model.RidgeCV`.

    Attributes
    ----------
    alpha_, best_score_, cv_results_, coef_, intercept_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import fastreg
    >>> float(fastreg.RidgeCV([0.1, 10]).fit([[0], [1], [2], [3]], [0, 2, 4, 6]).alpha_)
    0.1
    """

    alphas: ArrayLike = (0.1, 1.0, 10.0)
    _: KW_ONLY
    fit_intercept: bool = True
    scoring: str | Scoring | None = None
    cv: CV = None
    gcv_mode: str | None = None
    store_cv_results: bool = False
    alpha_per_target: bool = False

    _counterpart = "RidgeCV"

    @all_or_nothing
    def fit(
        self,
        X: MatrixLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        **params: ArrayLike,
    ) -> Self:
        """Search, fit all the rows at the best alpha, and return the model.

        `params` are `groups`, or with metadata routing whatever the splitter and scorer request.
        """
        alphas, scorer = self._checked_alphas(), self._scorer()
        for_splitter, for_scorer = route(self, sample_weight, params, scorer)
        if self.cv is None and for_splitter.get("groups") is not None:
            raise ValueError("cv=None leaves out single rows, and would ignore groups: set cv")
        self.__dict__.pop("cv_results_", None)
        if checks.is_dask(X):
            return self._fit_dask(alphas, *self._partitions(X, y, sample_weight), for_splitter)
        problem, vector = self._problem(X, y, sample_weight)
        rows, found = problem.rows, None
        if "sample_weight" in for_scorer:
            for_scorer = {
                **for_scorer,
                "sample_weight": checks.as_weights(for_scorer["sample_weight"], rows.n),
            }
        if self.cv is None:
            _check_two_rows(rows.n_weighted)
            if not rows.is_wide and len(target_groups(rows)) == 1:
                problem = problem.on(rows.keeping_moments())
            found = decompose(problem, alphas.min(), self.gcv_mode == "svd")
            scores = self._leave_one_out_scores(found, problem, alphas, scorer, for_scorer)
        else:
            folds = routed_folds(self.cv, rows.X, rows.Y[:, 0] if vector else rows.Y, for_splitter)
            splits = Splits.of_rows(rows, folds)
            problem = problem.on(splits.whole)
            if scorer is None:
                scores = _r_squared(problem, splits, alphas)
            else:
                scores = _custom_fold_scores(problem, splits, folds, alphas, scorer, for_scorer)
        return self._refit(problem, found, alphas, scores, vector)

    def get_metadata_routing(self) -> MetadataRouter:
        return search_router(self, self._scorer())

    def _scorer(self) -> Scoring | None:
        return None if self.scoring is None else check_scoring(self, self.scoring)

    def _fit_dask(
        self, alphas: np.ndarray, parts: Partitions, vector: bool, for_splitter: Metadata
    ) -> Self:
        if self.scoring is not None or self.store_cv_results:
            raise ValueError("scoring and store_cv_results need the rows in memory, not in Dask")
        if self.cv is not None:
            splits = Splits.of_parts(parts.held_out(self.cv, for_splitter))
            problem = self._problem_of(splits.whole.moments())
            return self._refit(problem, None, alphas, _r_squared(problem, splits, alphas), vector)
        moments = parts.moments()
        _check_two_rows(moments.n)
        problem = self._problem_of(moments)
        found = PrimalRidge.of(problem, alphas.min(), self.gcv_mode == "svd")
        errors = leave_one_out_of_parts(Leverages(found, problem, alphas), parts.total)
        return self._refit(problem, found, alphas, self._pooled(-errors), vector)

    def _checked_alphas(self) -> np.ndarray:
        checks.check_choice("gcv_mode", self.gcv_mode, (None, "auto", "svd", "eigen"))
        for name in ("store_cv_results", "alpha_per_target"):
            if checks.check_flag(name, getattr(self, name)) and self.cv is not None:
                raise ValueError(f"{name}=True needs cv=None")
        alphas = np.array(
            [checks.check_number("alphas", a) for a in np.ravel(self.alphas).tolist()]
        )
        if not len(alphas) or (self.cv is None and not alphas.all()):
            raise ValueError("alphas must not be empty, and must be above 0 unless cv is given")
        return alphas

    def _refit(
        self,
        problem: Problem,
        found: Decomposition | None,
        alphas: np.ndarray,
        scores: np.ndarray,
        vector: bool,
    ) -> Self:
        """Fit at the best alpha. `scores` has a row for all targets, or one for each."""
        best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=1)
        chosen, score = alphas[best], scores[np.arange(len(scores)), best]
        self.alpha_, self.best_score_ = (chosen, score) if len(best) > 1 else (chosen[0], score[0])
        is_exact = isinstance(found, DualRidge) and not len(found.large)  # it refines its slopes
        if found and (len(chosen) > 1 or is_exact):
            solution = ridge_by_target(found, chosen)
        else:
            solution = solve(problem.penalised(0.0, chosen[0] / problem.sample.weight))
            self._warn_unless_converged(solution)
        self._store(solution.coef, solution.intercept, vector)
        return self

    def _leave_one_out_scores(
        self,
        found: Decomposition,
        problem: Problem,
        alphas: np.ndarray,
        scorer: Scoring | None,
        params: Metadata,
    ) -> np.ndarray:
        rows = problem.rows
        if scorer is None and not self.store_cv_results:
            return self._pooled(-leave_one_out(found, problem, alphas) / rows.n)
        results = np.empty((rows.n, rows.n_targets, len(alphas)))
        sums = leave_one_out(found, problem, alphas, results)
        if scorer is None:
            results **= 2
            scores = self._pooled(-sums / rows.n)
        else:
            if rows.weights is not None:  # a row of no weight has no say in the score
                results /= np.sqrt(np.where(rows.weights > 0, rows.weights, 1))[:, None, None]
            results = rows.Y[:, :, None] - results
            scores = self._custom_scores(results, rows.Y, scorer, params)
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if rows.y_is_vector else results
        return scores

    def _pooled(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.alpha_per_target else scores.mean(axis=0, keepdims=True)

    def _custom_scores(
        self, predicted: np.ndarray, Y: np.ndarray, scorer: Scoring, params: Metadata
    ) -> np.ndarray:
        apart = self.alpha_per_target or Y.shape[1] == 1
        targets = range(Y.shape[1]) if apart else [slice(None)]
        by_alpha = np.moveaxis(predicted, 2, 0)
        return np.array(
            [[scorer(_Given(), p[:, k], Y[:, k], **params) for p in by_alpha] for k in targets]
        )


def _r_squared(whole: Problem, splits: Splits, alphas: np.ndarray) -> np.ndarray:
    errors = search(splits, lambda split: ridge_path(whole.on(split.training), alphas))
    return errors.mean_r_squared()[None]


def _custom_fold_scores(
    whole: Problem,
    splits: Splits,
    folds: list[Fold],
    alphas: np.ndarray,
    scorer: Scoring,
    params: Metadata,
) -> np.ndarray:
    rows = whole.rows.by_rows()

    def score(split: Split) -> list[float]:
        chosen, scores = folds[split.fold].test, []
        test, own = rows.take(chosen), for_rows(params, chosen, rows.n)
        y = test.Y[:, 0] if rows.n_targets == 1 else test.Y
        fits = ridge_path(whole.on(split.training), alphas)
        for alpha, coef, intercept in zip(alphas, *fits, strict=True):
            model = Ridge(alpha, fit_intercept=whole.fit_intercept)
            model._store(coef, intercept, rows.y_is_vector)
            scores.append(scorer(model, test.X, y, **own))
        return scores

    return np.mean(splits.map(score), axis=0)[None]


def _check_two_rows(n: int) -> None:
    if n < 2:
        raise ValueError(f"leave-one-out needs at least 2 rows with weight, but got {n} sample")


class _Given(LinearModel):
    """Lets a scorer, which wants a model and its input, score predictions that already exist."""

    def predict(self, X: MatrixLike) -> np.ndarray:
        return np.asarray(X)
