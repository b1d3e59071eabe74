"""`RidgeCV`: ridge regression with alpha chosen by leave-one-out or k-fold cross-validation."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from fastreg.core import checks
from fastreg.core.moments import Moments
from fastreg.core.problem import Problem
from fastreg.models.base import LinearModel
from fastreg.models.folds import all_but_one, make_folds, over_folds, suits_moments
from fastreg.models.least_squares import Ridge
from fastreg.models.leave_one_out import TallResiduals, leave_one_out
from fastreg.selection.metrics import r_squared
from fastreg.solvers.normal import fit_direct, fit_stable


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
        moments = None
        if self.cv is None:
            moments = problem.moments() if problem.d < problem.n else None
            self._choose(alphas, self._leave_one_out_scores(problem, moments, alphas, vector))
        else:
            self._choose(alphas, self._fold_scores(problem, alphas, vector))
        if moments and np.ndim(self.alpha_) == 0:
            fit = fit_direct(problem.replace(l2=self.alpha_ / moments.weight), moments)
            self._store(fit.coef, fit.intercept, vector)
        else:
            ridge = Ridge(self.alpha_, fit_intercept=self.fit_intercept)
            ridge.fit(problem.X, problem.targets, problem.weights)
            self._store(ridge.coef_, ridge.intercept_, vector)
        return self

    def _fit_dask(self, alphas: np.ndarray, X: Any, y: Any, sample_weight: Any) -> Self:
        if self.scoring is not None or self.store_cv_results:
            raise ValueError("scoring and store_cv_results need the rows in memory, not in Dask")
        rows, vector = self._partitions(X, y, sample_weight)
        if self.cv is None:
            moments = rows.moments()
            _check_two_rows(moments.n)
            residuals = TallResiduals(moments, self.fit_intercept, alphas, self.gcv_mode or "auto")
            n, sums = rows.total(partial(_block_squares, residuals))
            self._choose(alphas, self._pooled(-sums / n))
        else:
            held_out = rows.held_out(self.cv)
            pairs = zip(all_but_one(held_out), held_out, strict=True)
            scores = [self._r2_by_alpha(training, test, alphas) for training, test in pairs]
            self._choose(alphas, np.mean(scores, axis=0)[None])
            moments = sum(held_out[1:], held_out[0])
        ridge = Ridge(self.alpha_, fit_intercept=self.fit_intercept).fit_moments(moments)
        self._store(np.atleast_2d(ridge.coef_), np.atleast_1d(ridge.intercept_), vector)
        return self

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

    def _choose(self, alphas: np.ndarray, scores: np.ndarray) -> None:
        """`scores` has a row for each target that gets its own alpha, or one row for all."""
        best = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=1)
        chosen, score = alphas[best], scores[np.arange(len(scores)), best]
        self.alpha_, self.best_score_ = (chosen, score) if len(best) > 1 else (chosen[0], score[0])

    def _leave_one_out_scores(
        self, problem: Problem, moments: Moments | None, alphas: np.ndarray, vector: bool
    ) -> np.ndarray:
        weights, mode = problem.weights, self.gcv_mode or "auto"
        _check_two_rows(problem.weighted_rows)
        if self.scoring is None and not self.store_cv_results:
            sums = leave_one_out(problem, moments, alphas, mode, _sum_of_squares)
            return self._pooled(-np.sum(sums, axis=0) / problem.n)
        results = np.concatenate(leave_one_out(problem, moments, alphas, mode, np.asarray))
        if self.scoring is None:
            results **= 2
            scores = self._pooled(-results.mean(axis=0))
        else:
            if weights is not None:  # a row of no weight has no say in the score
                results /= np.sqrt(np.where(weights > 0, weights, 1))[:, None, None]
            results = problem.targets[:, :, None] - results
            scores = self._custom_scores(results, problem, vector)
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if vector else results
        return scores

    def _pooled(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.alpha_per_target else scores.mean(axis=0, keepdims=True)

    def _custom_scores(self, predicted: np.ndarray, problem: Problem, vector: bool) -> np.ndarray:
        scorer, Y = check_scoring(self, self.scoring), problem.targets
        options = {} if problem.weights is None else {"sample_weight": problem.weights}
        groups: Any = range(Y.shape[1]) if vector or self.alpha_per_target else [slice(None)]
        by_alpha = np.moveaxis(predicted, 2, 0)
        return np.array(
            [[scorer(_Given(), p[:, g], Y[:, g], **options) for p in by_alpha] for g in groups]
        )

    def _fold_scores(self, problem: Problem, alphas: np.ndarray, vector: bool) -> np.ndarray:
        y = problem.targets[:, 0] if vector else problem.targets
        folds = make_folds(self.cv, problem.X, y)
        if self.scoring is None and suits_moments(problem):
            scores = over_folds(
                lambda _, train, test: self._r2_by_alpha(train, test, alphas), problem, folds
            )
            return np.mean(scores, axis=0)[None]
        pairs = [(fold.train, np.arange(problem.n)[fold.test]) for fold in folds]
        ridge, grid = Ridge(fit_intercept=self.fit_intercept), {"alpha": alphas}
        search = GridSearchCV(
            ridge, grid, scoring=self.scoring, cv=pairs, refit=False, error_score="raise"
        )
        options = {} if problem.weights is None else {"sample_weight": problem.weights}
        return search.fit(problem.X, y, **options).cv_results_["mean_test_score"][None]

    def _r2_by_alpha(self, training: Moments, held_out: Moments, alphas: np.ndarray) -> np.ndarray:
        if not (training.weight and held_out.weight):
            raise ValueError("a fold's training or held-out rows all have zero weight")
        fits = [
            fit_stable(training, alpha / training.weight, self.fit_intercept) for alpha in alphas
        ]
        coef, intercept = np.array([f.coef for f in fits]), np.array([f.intercept for f in fits])
        variances = held_out.cross.diagonal()[held_out.d :] / held_out.weight
        scores = [
            [
                r_squared(e, variance)
                for e in held_out.mean_squared_error(coef[:, t], intercept[:, t], t)
            ]
            for t, variance in enumerate(variances)
        ]
        return np.mean(scores, axis=0)


def _check_two_rows(n: int) -> None:
    if n < 2:
        raise ValueError(f"leave-one-out needs at least 2 rows with weight, but got {n} sample")


def _block_squares(residuals: TallResiduals, rows: Problem, _: Any) -> list[np.ndarray]:
    return [np.sum(residuals.over(rows, _sum_of_squares), axis=0)]


def _sum_of_squares(residuals: np.ndarray) -> np.ndarray:
    return np.einsum("ika,ika->ka", residuals, residuals)


class _Given(LinearModel):
    """Lets a scorer, which wants a model and its input, score predictions that already exist."""

    def predict(self, X: Any) -> np.ndarray:
        return X
