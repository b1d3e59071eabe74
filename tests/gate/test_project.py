"""Reading the matrix of an asv configuration."""

import json

import pytest

read_project = pytest.importorskip("fastreg.gate.project").read_project

URL = "git+https://example.org/team/tool.git@v2"


@pytest.mark.parametrize(
    ("key", "value", "name", "arguments"),
    [
        ("numpy", "2.1", "numpy", ["numpy==2.1"]),
        ("pip+ruamel.yaml", ">=0.18", "ruamel.yaml", ["ruamel.yaml>=0.18"]),
        ("dask[array]", "2025.1", "dask", ["dask[array]==2025.1"]),
        ("scikit-learn", "", "scikit-learn", ["scikit-learn"]),
        ("pip+numpy", "--pre", "numpy", ["--pre", "numpy"]),
        ("pip+tool", URL, "tool", [URL]),
        (f"pip+{URL}", "", URL, [URL]),
        (f"tool @ {URL}", "", "tool", [f"tool @ {URL}"]),
    ],
)
def test_a_matrix_entry_becomes_pips_arguments(tmp_path, key, value, name, arguments):
    path = tmp_path / "asv.conf.json"
    path.write_text(json.dumps({"version": 1, "repo": ".", "matrix": {"req": {key: value}}}))
    assert read_project(tmp_path, path, existing=False).requirements == {name: arguments}
