# The public names. `__init__.py` reads this list and imports each on first use.
__version__: str

from .core.moments import Moments as Moments
from .core.problem import Problem as Problem
from .core.problem import UnsupportedProblem as UnsupportedProblem
from .core.solution import Solution as Solution
from .core.solution import Status as Status
from .models.descent import GDRegressor as GDRegressor
from .models.descent import SGDRegressor as SGDRegressor
from .models.diagnostics import check_rank as check_rank
from .models.lasso import ElasticNet as ElasticNet
from .models.lasso import Lasso as Lasso
from .models.lasso_cv import ElasticNetCV as ElasticNetCV
from .models.lasso_cv import LassoCV as LassoCV
from .models.lasso_path import enet_path as enet_path
from .models.lasso_path import lasso_path as lasso_path
from .models.least_squares import LinearRegression as LinearRegression
from .models.least_squares import Ridge as Ridge
from .models.ridge_cv import RidgeCV as RidgeCV
from .models.validation import cross_validate as cross_validate
from .solvers.conjugate import ConjugateGradient as ConjugateGradient
from .solvers.coordinate import CoordinateDescent as CoordinateDescent
from .solvers.dispatch import solve as solve
from .solvers.momentum import AdaptiveMomentum as AdaptiveMomentum
from .solvers.momentum import GradientDescent as GradientDescent
from .solvers.momentum import Momentum as Momentum
from .solvers.momentum import Nesterov as Nesterov
from .solvers.nonnegative import NonNegative as NonNegative
from .solvers.normal import NormalEquations as NormalEquations
from .solvers.qr import QR as QR
from .solvers.sgd import SGD as SGD
