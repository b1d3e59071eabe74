"""Ma, Li and Cai: four linear models on one split of the Boston data."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import train_test_split

import fastreg
from fastreg.data.bundled import Dataset
from fastreg.measure.recorder import Rows
from fastreg.studies.reproduce import published
from fastreg.studies.reproduce.published import LASSO, OLS, RIDGE, SGD

SMALL_ALPHAS = "Lasso, smaller alphas"
UNTUNED, FAILING, EQUATION_5 = "Lasso, alpha 1", "Lasso, failing alpha", "Equation 5"
ALL_FEATURES = "all"


@dataclass(frozen=True)
class TrainTestSplit:
    """80% to train on and 20% to test on, standardised by the training part."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    names: tuple[str, ...]

    @classmethod
    def of(cls, data: Dataset) -> "TrainTestSplit":
        X, X_test, y, y_test = train_test_split(data.X, data.y, test_size=0.2, random_state=42)
        mean, spread = X.mean(axis=0), X.std(axis=0)
        return cls((X - mean) / spread, y, (X_test - mean) / spread, y_test, data.names)

    def predict(self, model: BaseEstimator) -> np.ndarray:
        return model.fit(self.X, self.y).predict(self.X_test)

    def mse(self, predicted: np.ndarray) -> float:
        return float(np.mean((self.y_test - predicted) ** 2))


def table(split: TrainTestSplit, seed: int) -> Rows:
    """Test the models of Table 3, and those that the paper's text mentions."""
    models = {
        OLS: fastreg.LinearRegression(),
        RIDGE: fastreg.Ridge(published.RIDGE_ALPHA),
        LASSO: fastreg.Lasso(published.LASSO_ALPHA),
        SGD: _sgd(split).set_params(random_state=seed),
        UNTUNED: fastreg.Lasso(),
        FAILING: fastreg.Lasso(published.FAILING_ALPHA),
    }
    found = {name: split.predict(model) for name, model in models.items()}
    for name, predicted in (found | {EQUATION_5: _equation_5(split)}).items():
        yield {"experiment": "test error", "method": name, "mse": split.mse(predicted)}
    for name in published.TEST_MSE:
        for actual, predicted in zip(split.y_test, found[name], strict=True):
            yield {"experiment": "test", "method": name, "actual": actual, "predicted": predicted}


def _equation_5(split: TrainTestSplit) -> np.ndarray:
    """Predictions from minimising SSE + λ |β|, with the intercept in β and the norm not squared.

    Its optimum is that of a ridge with alpha = λ / (2 |β|), a fixed point that iteration finds.
    """
    X, X_test = (np.c_[part, np.ones(len(part))] for part in (split.X, split.X_test))
    alpha = 0.0
    for _ in range(10):
        coef = fastreg.Ridge(alpha, fit_intercept=False).fit(X, split.y).coef_
        alpha = published.RIDGE_ALPHA / (2 * float(np.linalg.norm(coef)))
    return X_test @ coef


def formulas(split: TrainTestSplit) -> Rows:
    """Regress on each feature alone and on all, beside the paper's equations 2 to 4."""
    X, y = split.X, split.y
    for j, name in enumerate(split.names):
        x = X[:, j] - X[:, j].mean()
        slope = x @ (y - y.mean()) / (x @ x)
        yield _against_formula(
            split, name, [j], np.array([slope, y.mean() - slope * X[:, j].mean()])
        )
    design = np.c_[X, np.ones(len(X))]
    formula = np.linalg.inv(design.T @ design) @ design.T @ y
    yield _against_formula(split, ALL_FEATURES, list(range(X.shape[1])), formula)


def _against_formula(
    split: TrainTestSplit, name: str, columns: list[int], formula: np.ndarray
) -> dict[str, object]:
    model = fastreg.LinearRegression().fit(split.X[:, columns], split.y)
    ours = np.append(model.coef_, model.intercept_)
    return {
        **{"experiment": "formula", "feature": name},
        "slope": ours[0] if len(columns) == 1 else None,
        "mse": split.mse(model.predict(split.X_test[:, columns])),
        "distance": np.linalg.norm(ours - formula) / np.linalg.norm(formula),
    }


def searches(split: TrainTestSplit) -> Rows:
    """Score each alpha of each grid by the mean R² over five unshuffled training folds."""
    grids = {name: (model, grid) for name, (model, grid, _) in published.SEARCHES.items()}
    grids[SMALL_ALPHAS] = LASSO, (published.LASSO_ALPHA, *np.geomspace(1e-4, 1e-2, 7))
    for name, (model, grid) in grids.items():
        estimator = fastreg.Ridge if model == RIDGE else fastreg.Lasso
        for alpha in grid:
            r2 = fastreg.cross_validate(estimator(alpha), split.X, split.y, cv=5).r2.mean()
            yield {"experiment": "search", "method": name, "alpha": alpha, "r2": r2}


def seeds(split: TrainTestSplit, first: int, count: int) -> Rows:
    """Run SGD with the paper's settings, once for each seed."""
    model = _sgd(split)
    for seed in range(first, first + count):
        mse = split.mse(split.predict(model.set_params(random_state=seed)))
        yield {"experiment": "seeds", "seed": seed, "mse": mse, "iterations": model.n_iter_}


def _sgd(split: TrainTestSplit) -> fastreg.SGDRegressor:
    """The paper's tol is scikit-learn's, 0.001 in the loss's units; ours is relative."""
    fitted = fastreg.LinearRegression().fit(split.X, split.y).predict(split.X)
    return fastreg.SGDRegressor(tol=1e-3 / (np.mean((split.y - fitted) ** 2) / 2))
