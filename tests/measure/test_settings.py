"""The limits on the studies' options."""

import itertools
from dataclasses import fields, replace

import pytest

from fastreg.measure.settings import flag_of, is_list, scalar_type
from fastreg.studies import NAMES, study_named

# A seed counts nothing, and the runner holds the threads to the cores.
OPTIONS = [
    pytest.param(study.default, setting, id=f"{study.name} {flag_of(setting)}")
    for study in map(study_named, NAMES)
    for setting in fields(study.default)
    if setting.name not in ("seed", "threads")
]
COUNTS = [option for option in OPTIONS if scalar_type(option.values[1]) is int]
LISTS = [option for option in OPTIONS if is_list(option.values[1])]


@pytest.mark.parametrize(("defaults", "setting"), COUNTS)
def test_every_count_has_an_upper_limit(defaults, setting):
    for huge in (10**18, "1e300", 10**400):
        with pytest.raises(ValueError, match=f"^{flag_of(setting)} must be"):
            replace(defaults, **{setting.name: huge})


@pytest.mark.parametrize(("defaults", "setting"), LISTS)
def test_an_endless_list_is_refused(defaults, setting):
    with pytest.raises(ValueError, match=f"^{flag_of(setting)} takes at most 1,000 values"):
        replace(defaults, **{setting.name: itertools.count(100)})


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (
            "complexity",
            {"n": range(2, 402), "d": range(1, 101)},
            "--n x --d x --repeats",
        ),
        ("complexity", {"n": [], "d": range(1, 201), "repeats": 1000}, "makes 200,000 points"),
        ("complexity", {"map_n": range(2, 1002), "map_d": range(1, 101)}, "--map-n x --map-d"),
        ("momentum", {"n": range(3, 1003), "d": range(2, 102)}, "--n x --d"),
        ("accuracy", {"n": range(10, 110), "draws": 1000}, "--n x --kappas x --draws"),
        ("complexity", {"predict": "1e16x2"}, r"at most 1e\+15 rows or columns"),
        ("compare", {"draws": 1000, "repeats": 1000}, "the limit is 100,000"),
    ],
)
def test_too_large_a_grid_or_shape_is_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        study_named(name).configure(**options)


def test_a_settings_file_that_is_nested_too_deeply_is_refused(tmp_path):
    (tmp_path / "deep.json").write_text('{"n":' + "[" * 10**5 + "]" * 10**5 + "}")
    with pytest.raises(ValueError, match="nested deeper than the limit"):
        study_named("accuracy").configure(None, tmp_path / "deep.json")
