"""What all estimators share: reading the data, feature names, results' shapes and `predict`."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import ClassVar, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fastreg.core import checks
from fastreg.core.checks import MatrixLike
from fastreg.core.moments import Moments
from fastreg.core.predict import predict
from fastreg.core.problem import Problem
from fastreg.core.solution import Solution
from fastreg.models.dask_arrays import as_rows, lazy_predict
from fastreg.models.partitions import Partitions

Seed: TypeAlias = int | np.random.RandomState | None
Method = TypeVar("Method", bound=Callable[..., object])


def all_or_nothing(fit: Method) -> Method:
    """Make a fitting method leave the model as it was if it raises.

    The method must replace the model's attributes, and not change them in place.
    """

    @functools.wraps(fit)
    def guarded(self: BaseEstimator, /, *args: object, **kwargs: object) -> object:
        before = self.__dict__.copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


class LinearModel(RegressorMixin, BaseEstimator):
    """The base of every estimator. Its results have the shapes that scikit-learn gives them."""

    fit_intercept: bool
    coef_: np.ndarray
    intercept_: float | np.ndarray
    n_features_in_: int

    _counterpart: ClassVar[str]  # the class of `sklearn.linear_model` that has the same objective
    _several_targets: ClassVar[bool] = True
    _keeps_column_y: ClassVar[bool] = False  # whether a y of (n, 1) gives a `coef_` of (1, d)

    def predict(self, X: MatrixLike) -> np.ndarray:
        """Predict the targets.

        Parameters
        ----------
        X : array, DataFrame, sparse matrix or Dask collection of shape (n, d)

        Returns
        -------
        array of shape (n,) or (n, k)
            X coef_' + intercept_, in float64. For a Dask X it is a Dask array, not yet computed.
        """
        self._require_fitted()
        names = checks.column_names(X)
        self._check_names(names)
        coef = np.asarray(self.coef_)
        if checks.is_dask(X):
            blocks = as_rows(X)
            self._check_width(blocks.shape[1])
            return cast(np.ndarray, lazy_predict(blocks, coef, self.intercept_, names))
        matrix = checks.as_matrix(X)
        self._check_width(matrix.shape[1])
        return predict(matrix, coef, self.intercept_, names)

    def score(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the R² of the predictions, averaged over the targets."""
        if not checks.is_dask(X):
            checks.refuse_dask(y, "y")
            return super().score(X, y, sample_weight)
        self.predict(X)  # computes nothing, but checks the model and X's columns
        return Partitions.of(X, y, sample_weight).r_squared(np.asarray(self.coef_), self.intercept_)

    def to_sklearn(self) -> BaseEstimator:
        """Copy the fitted model into scikit-learn's own class, for tools such as skl2onnx.

        Returns
        -------
        estimator
            It predicts the same, and needs no fastreg. It has the parameters that were set here,
            where scikit-learn knows them, and scikit-learn's defaults for the rest.

        Examples
        --------
        >>> import fastreg
        >>> model = fastreg.Ridge(alpha=2.0).fit([[0], [2]], [0, 4]).to_sklearn()
        >>> type(model).__module__.split(".")[0], model.predict([[3]])
        ('sklearn', array([4.]))
        """
        from sklearn import linear_model

        self._require_fitted()
        model = getattr(linear_model, self._counterpart)()
        defaults, known = inspect.signature(type(self)).parameters, model.get_params(deep=False)
        for name, value in self._sklearn_parameters().items():
            if name in known and repr(value) != repr(defaults[name].default):
                setattr(model, name, value)
        for name, value in vars(self).items():
            if name.endswith("_") and not name.startswith("_"):
                setattr(model, name, copy.copy(value))
        return model

    def _sklearn_parameters(self) -> dict[str, object]:
        return self.get_params(deep=False)

    def _require_fitted(self) -> None:
        if not hasattr(self, "coef_"):  # scikit-learn's check costs more than a small prediction
            check_is_fitted(self)

    def _problem(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None, *, reset: bool = True
    ) -> tuple[Problem, bool]:
        """Return the checked data, with no penalty yet, and whether y counts as one-dimensional.

        With `reset` the features are recorded; without, they must be those recorded.
        """
        if not reset:
            self._check_names(checks.column_names(X))
        positive = self.__dict__.get("positive", False)
        problem = Problem(X, y, 0.0, 0.0, self.fit_intercept, sample_weight, positive)
        rows = problem.rows
        if reset:
            self._record_features(rows.d, rows.names)
        else:
            self._check_width(rows.d)
        return problem, rows.y_is_vector or self._flattens(rows.Y.shape)

    def _problem_of(self, moments: Moments) -> Problem:
        """`_problem` for summarised rows. Feature names are kept if there are as many features."""
        positive = self.__dict__.get("positive", False)
        problem = Problem(moments, fit_intercept=self.fit_intercept, positive=positive)
        if self.__dict__.get("n_features_in_") != moments.d:
            self._record_features(moments.d, None)
        return problem

    def _partitions(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Partitions, bool]:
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
        checks.warn(message, DataConversionWarning)
        return True

    def _record_features(self, d: int, names: checks.Names | None) -> None:
        self.n_features_in_ = d
        if _are_names(names):
            self.feature_names_in_ = np.array(names, dtype=object)
        else:
            self.__dict__.pop("feature_names_in_", None)

    def _check_names(self, names: checks.Names | None) -> None:
        known = self.__dict__.get("feature_names_in_")
        same = not _are_names(names) if known is None else names == known.tolist()
        if not same:  # scikit-learn words the error or warning, and knows pandas in every version
            import pandas as pd

            header = pd.DataFrame(columns=names)
            validate_data(self, header, reset=False, skip_check_array=True, ensure_2d=False)

    def _check_width(self, d: int) -> None:
        expected = self.__dict__.get("n_features_in_") or np.shape(self.coef_)[-1]
        if d != expected:
            raise ValueError(
                f"X has {d} features, but {type(self).__name__} is expecting "
                f"{expected} features as input"
            )

    def _store(self, coef: np.ndarray, intercept: float | np.ndarray, vector: bool) -> None:
        """Set `coef_` and `intercept_`. One target's may come with or without a leading axis."""
        if coef.ndim == 2 and len(coef) == 1:
            coef, intercept = coef[0], np.ravel(intercept)[0]
        self.coef_ = np.atleast_2d(coef) if self._keeps_column_y and not vector else coef
        if self.fit_intercept:
            self.intercept_ = np.float64(intercept) if vector else np.atleast_1d(intercept)
        else:
            self.intercept_ = np.float64(0.0)

    def _warn_unless_converged(self, solution: Solution) -> None:
        if not solution.converged:
            message = f"{type(self).__name__} after {solution.n_iter} iterations: {solution.status}"
            checks.warn(message, ConvergenceWarning)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._several_targets
        return tags


def _are_names(labels: checks.Names | None) -> bool:
    """Whether these column labels count as feature names, which must all be strings."""
    return labels is not None and all(isinstance(label, str) for label in labels)
