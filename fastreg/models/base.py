"""What all estimators share: feature names, the shapes of results, and `predict`."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from fastreg.core import checks
from fastreg.core.moments import Moments
from fastreg.core.predict import predict
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution
from fastreg.models.dask_arrays import as_rows, lazy_predict
from fastreg.models.partitions import Partitions


class LinearModel(RegressorMixin, BaseEstimator):
    """Results mirror y: (n,) gives `coef_` (d,) and (n, k) gives (k, d), for k = 1 too."""

    fit_intercept: bool
    coef_: np.ndarray
    intercept_: Any
    n_features_in_: int

    _several_targets = True

    def predict(self, X: Any) -> np.ndarray:
        """X coef_' + intercept_, in float64. For a Dask X it is a Dask array, not yet computed."""
        self._require_fitted()
        self._check_names(X)
        read, apply = (as_rows, lazy_predict) if checks.is_dask(X) else (checks.as_matrix, predict)
        matrix = read(X)
        self._check_width(matrix.shape[1])
        return apply(matrix, np.asarray(self.coef_), self.intercept_, checks.column_names(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions, averaged over the targets."""
        if not checks.is_dask(X):
            checks.refuse_dask(y, "y")
            return super().score(X, y, sample_weight)
        self.predict(X)  # computes nothing, but checks the model and X's columns
        return Partitions.of(X, y, sample_weight).r_squared(np.asarray(self.coef_), self.intercept_)

    def _require_fitted(self) -> None:
        if not hasattr(self, "coef_"):  # scikit-learn's check costs more than a small prediction
            check_is_fitted(self)

    def _problem(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool = True
    ) -> tuple[Problem, bool]:
        """The checked data, with no penalty yet, and whether y is one-dimensional.

        With `reset` the features are recorded; without, they must be those recorded.
        """
        if not reset:
            self._check_names(X)
        positive = getattr(self, "positive", False)
        problem = Problem(X, y, 0.0, 0.0, self.fit_intercept, sample_weight, positive)
        if reset:
            self._record_features(problem.d, problem.rows.names)
        self._check_width(problem.d)
        return problem, problem.rows.y_is_vector or self._flattens(problem.rows.Y.shape)

    def _partitions(self, X: Any, y: Any, sample_weight: Any) -> tuple[Partitions, bool]:
        """`_problem` for a Dask X."""
        checks.check_flag("fit_intercept", self.fit_intercept)
        rows = Partitions.of(X, y, sample_weight)
        self._record_features(rows.d, rows.names)
        return rows, rows.y.ndim == 1 or self._flattens(rows.y.shape)

    def _flattens(self, shape: tuple[int, ...]) -> bool:
        """Whether a 2-D y of this shape counts as one-dimensional."""
        if self._several_targets:
            return False
        if shape[1] > 1:
            raise ValueError(f"{type(self).__name__} takes one target, but y has shape {shape}")
        message = "A column-vector y was passed when a 1d array was expected: it was flattened"
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        return True

    def _accept_moments(self, moments: Moments) -> bool:
        """The start of `fit_moments`. Returns whether there is one target."""
        if not moments.weight:
            raise ValueError("the rows to fit have no weight: at least one must be non-zero")
        checks.check_flag("fit_intercept", self.fit_intercept)
        if getattr(self, "n_features_in_", None) != moments.d:
            self._record_features(moments.d, None)
        return len(moments.mean) == moments.d + 1

    def _record_features(self, d: int, names: Any) -> None:
        self.n_features_in_ = d
        labels = None if names is None else np.array(names, dtype=object)
        if labels is not None and all(isinstance(label, str) for label in labels):
            self.feature_names_in_ = labels
        else:
            self.__dict__.pop("feature_names_in_", None)

    def _check_names(self, X: Any) -> None:
        names, known = checks.column_names(X), getattr(self, "feature_names_in_", None)
        if names is None or known is None:
            same = names is known
        else:
            same = np.asarray(names, dtype=object).tolist() == known.tolist()
        if not same:  # scikit-learn words the error or warning, if one is due
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)

    def _check_width(self, d: int) -> None:
        expected = getattr(self, "n_features_in_", None) or np.shape(self.coef_)[-1]
        if d != expected:
            raise ValueError(
                f"X has {d} features, but {type(self).__name__} is expecting "
                f"{expected} features as input"
            )

    def _store(self, coef: np.ndarray, intercept: np.ndarray, vector: bool) -> None:
        """Set the results from (k, d) slopes and (k,) intercepts."""
        self.coef_ = coef[0] if vector else coef
        self.intercept_ = intercept[0] if vector else intercept

    def _warn_unless_converged(self, solution: Solution) -> None:
        if not solution.converged:
            message = f"{type(self).__name__} after {solution.n_iter} iterations: {solution.status}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._several_targets
        return tags
