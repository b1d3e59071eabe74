"""`RidgeCV`: ridge regression with alpha chosen by leave-one-out or k-fold cross-validation."""

from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring

from fastreg.core import checks
from fastreg.core.problem import Problem
from fastreg.core.sample import target_groups
from fastreg.models.base import LinearModel
from fastreg.models.least_squares import Ridge
from fastreg.selection.folds import Fold, make_folds
from fastreg.selection.leave_one_out import Leverages, leave_one_out, leave_one_out_of_parts
from fastreg.selection.search import ridge_path, search
from fastreg.selection.splits import Split, Splits
from fastreg.solvers.dispatch import solve
from fastreg.solvers.ridge import Decomposition, PrimalRidge, decompose, ridge_fits


class RidgeCV(LinearModel):
    """Parameters and attributes are scikit-learn's.

    With `cv=None` the score is minus the mean squared leave-one-out error, computed exactly from
    one decomposition; with folds it is R². `gcv_mode` "eigen" decomposes X'X (X X' if wide), "svd"
    decomposes a root of it, and the default takes the root only where the square would lose digits.
    """

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        alphas = self._checked_alphas()
        if checks.is_dask(X):
            return self._fit_dask(alphas, X, y, sample_weight)
        problem, vector = self._problem(X, y, sample_weight)
        rows, found = problem.rows, None
        if self.cv is None:
            _check_two_rows(rows.n_weighted)
            if not rows.is_wide and len(target_groups(rows)) == 1:
                problem = problem.on(rows.keeping_moments())
            found = decompose(problem, alphas.min(), self.gcv_mode == "svd")
            scores = self._leave_one_out_scores(found, problem, alphas, vector)
        else:
            folds = make_folds(self.cv, rows.X, rows.Y[:, 0] if vector else rows.Y)
            splits = Splits.of_rows(rows, folds)
            problem = problem.on(splits.whole)
            if self.scoring is None:
                scores = self._r_squared(splits, alphas)
            else:
                scores = self._custom_fold_scores(splits, folds, alphas, vector)
        return self._refit(problem, found, alphas, scores, vector)

    def _fit_dask(self, alphas: np.ndarray, X: Any, y: Any, sample_weight: Any) -> Self:
        if self.scoring is not None or self.store_cv_results:
            raise ValueError("scoring and store_cv_results need the rows in memory, not in Dask")
        parts, vector = self._partitions(X, y, sample_weight)
        if self.cv is not None:
            splits = Splits.of_parts(parts.held_out(self.cv))
            problem = Problem(splits.whole, fit_intercept=self.fit_intercept)
            return self._refit(problem, None, alphas, self._r_squared(splits, alphas), vector)
        moments = parts.moments()
        _check_two_rows(moments.n)
        problem = Problem(moments, fit_intercept=self.fit_intercept)
        found = PrimalRidge.of(problem, alphas.min(), self.gcv_mode == "svd")
        errors = leave_one_out_of_parts(
            Leverages(found, problem, alphas), lambda job: parts.total(lambda rows, _: job(rows))
        )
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
        """`scores` has a row for each target that gets its own alpha, or one row for all."""
        best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=1)
        chosen, score = alphas[best], scores[np.arange(len(scores)), best]
        if found and len(chosen) > 1:
            (coef,), (intercept,) = ridge_fits(found, chosen[None])
            self.alpha_, self.best_score_ = chosen, score
        else:
            solution = solve(problem.penalised(0.0, chosen[0] / problem.sample.weight))
            self._warn_unless_converged(solution)
            coef, intercept = np.atleast_2d(solution.coef), np.atleast_1d(solution.intercept)
            self.alpha_, self.best_score_ = chosen[0], score[0]
        self._store(coef, intercept, vector)
        return self

    def _leave_one_out_scores(
        self, found: Decomposition, problem: Problem, alphas: np.ndarray, vector: bool
    ) -> np.ndarray:
        rows = problem.rows
        if self.scoring is None and not self.store_cv_results:
            return self._pooled(-leave_one_out(found, problem, alphas) / rows.n)
        results = np.empty((rows.n, rows.n_targets, len(alphas)))
        sums = leave_one_out(found, problem, alphas, results)
        if self.scoring is None:
            results **= 2
            scores = self._pooled(-sums / rows.n)
        else:
            if rows.weights is not None:  # a row of no weight has no say in the score
                results /= np.sqrt(np.where(rows.weights > 0, rows.weights, 1))[:, None, None]
            results = rows.Y[:, :, None] - results
            scores = self._custom_scores(results, problem, vector)
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if vector else results
        return scores

    def _pooled(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.alpha_per_target else scores.mean(axis=0, keepdims=True)

    def _custom_scores(self, predicted: np.ndarray, problem: Problem, vector: bool) -> np.ndarray:
        scorer, Y = check_scoring(self, self.scoring), problem.rows.Y
        options = {} if problem.rows.weights is None else {"sample_weight": problem.rows.weights}
        groups: Any = range(Y.shape[1]) if vector or self.alpha_per_target else [slice(None)]
        by_alpha = np.moveaxis(predicted, 2, 0)
        return np.array(
            [[scorer(_Given(), p[:, g], Y[:, g], **options) for p in by_alpha] for g in groups]
        )

    def _r_squared(self, splits: Splits, alphas: np.ndarray) -> np.ndarray:
        whole = Problem(splits.whole, fit_intercept=self.fit_intercept)
        errors = search(splits, lambda split: ridge_path(whole.on(split.training), alphas))
        return errors.mean_r_squared()[None]

    def _custom_fold_scores(
        self, splits: Splits, folds: list[Fold], alphas: np.ndarray, vector: bool
    ) -> np.ndarray:
        whole = Problem(splits.whole, fit_intercept=self.fit_intercept)
        scorer, rows = check_scoring(self, self.scoring), whole.rows.by_rows()

        def score(split: Split) -> list[float]:
            test, scores = rows.take(folds[split.fold].test), []
            options = {} if test.weights is None else {"sample_weight": test.weights}
            fits = ridge_path(whole.on(split.training), alphas)
            for alpha, coef, intercept in zip(alphas, *fits, strict=True):
                model = Ridge(alpha, fit_intercept=self.fit_intercept)
                model._store(coef, intercept, vector)
                scores.append(scorer(model, test.X, test.Y[:, 0] if vector else test.Y, **options))
            return scores

        return np.mean(splits.map(score), axis=0)[None]


def _check_two_rows(n: int) -> None:
    if n < 2:
        raise ValueError(f"leave-one-out needs at least 2 rows with weight, but got {n} sample")


class _Given(LinearModel):
    """Lets a scorer, which wants a model and its input, score predictions that already exist."""

    def predict(self, X: Any) -> np.ndarray:
        return X
