import pytest

from fastreg.core.limits import MAX_JSON_DEPTH
from fastreg.data import json_files
from fastreg.data.json_files import read_json


def nested(depth):
    return '{"a":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


def test_json_is_read_up_to_the_limits(tmp_path):
    path = tmp_path / "a.json"
    path.write_text('{"é": [1, "[[["]}', encoding="utf-8-sig")
    assert read_json(path) == {"é": [1, "[[["]}
    path.write_text(nested(MAX_JSON_DEPTH))
    assert list(read_json(path)) == ["a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (nested(MAX_JSON_DEPTH + 1), "nested deeper"),
        (nested(100_000), "nested deeper"),
        (" " * (1 << 20) + "1", "larger than the limit for JSON, 1 MiB"),
        ("{", "not valid JSON"),
    ],
    ids=["deep", "very deep", "large", "invalid"],
)
def test_other_json_is_refused_by_name(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(json_files, "MAX_JSON_BYTES", 1 << 20)
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(ValueError, match=rf"a\.json is {cause}"):
        read_json(tmp_path / "a.json")
