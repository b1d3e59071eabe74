import numpy as np
import pytest

from fastreg.data.bundled import external


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def data_file():
    """Find a file that fastreg does not bundle, or skip the test."""

    def find(name):
        return external(name) or pytest.skip(f"{name} is not in the folder named by FASTREG_DATA")

    return find
