"""What the two papers print. These are data to compare with: no result is computed from them."""

FIRST, SECOND = "Al-Bazzaz", "Ma, Li and Cai"
BOSTON, CALIFORNIA = "Boston", "California"
DIRECT, GD, MOMENTUM = METHODS = "Normal equations", "Gradient descent", "Momentum"
OLS, RIDGE, LASSO, SGD = "Least squares", "Ridge", "Lasso", "SGD"
MATCHES, CLOSE, DIFFERS, UNMEASURED = "matches", "within 1e-5", "differs", "not measured"
INSIDE, OUTSIDE = "inside our spread", "outside our spread"

METRICS = "r2", "medae", "mae", "mse", "rmse"  # in the order of its tables
DECIMALS = 3
TABLES = {
    BOSTON: {
        "r2": (0.717, 0.075),
        "medae": (2.619, 0.279),
        "mae": (3.377, 0.294),
        "mse": (23.364, 6.199),
        "rmse": (4.793, 0.626),
    },
    CALIFORNIA: {
        "r2": (0.618, 0.026),
        "medae": (39681.544, 555.972),
        "mae": (51722.390, 896.286),
        "mse": (5079307182.379, 344122565.648),
        "rmse": (71229.000, 2395.163),
    },
}
"""The first paper's Tables I and II: each metric's mean and deviation over ten folds."""

TEST_MSE = {
    OLS: 24.291119474973513,
    RIDGE: 24.35406348400126,
    LASSO: 24.29111947497387,
    SGD: 24.620096310125522,
}
"""The second paper's Table 3, with the penalties below."""
RIDGE_ALPHA, LASSO_ALPHA, FAILING_ALPHA = 2.9, 1e-13, 1e-14

_COARSE = (0.01, 0.1, 1.0, 2.0, 5.0, 10.0)
SEARCHES = {
    "Ridge, coarse grid": (RIDGE, _COARSE, 2.0),
    "Ridge, fine grid": (RIDGE, tuple(k / 10 for k in range(1, 31)), RIDGE_ALPHA),
    "Lasso, coarse grid": (LASSO, _COARSE, 0.01),
}
"""Its grid searches: the model, the grid and the alpha that it reports as best."""

CALIFORNIA_FILE = "california.csv"
GET_CALIFORNIA = (
    "Save datasets/housing/housing.csv of github.com/ageron/handson-ml2 as "
    f"{CALIFORNIA_FILE}, in the folder that the FASTREG_DATA variable names."
)
