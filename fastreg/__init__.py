"""Benchmarks and Numba solvers for linear regression.

Each name loads on first use, so importing fastreg imports neither Numba nor scikit-learn.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
