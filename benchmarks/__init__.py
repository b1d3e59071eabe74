"""The asv and pytest-benchmark suites: thin adapters over fastreg/measure/cases.py."""

import os
from pathlib import Path

# asv installs commit after commit in one place, and uninstalling leaves Numba's cache behind.
if {"ASV_ENV_DIR", "ASV_COMMIT"} <= os.environ.keys():
    cache = Path(os.environ["ASV_ENV_DIR"], "numba", os.environ["ASV_COMMIT"])
    os.environ["NUMBA_CACHE_DIR"] = str(cache)
