"""The one way to read a user's JSON file."""

import json
from pathlib import Path
from typing import Any

from fastreg.core.limits import MAX_JSON_BYTES, MAX_JSON_DEPTH


def read_json(path: Path) -> Any:
    """The value in a JSON file. A ValueError names a file that is invalid, too big or too deep."""
    with path.open("rb") as file:
        content = file.read(MAX_JSON_BYTES + 1)  # a pipe or a device has no size to ask for
    if len(content) > MAX_JSON_BYTES:
        raise ValueError(f"{path} is larger than the limit for JSON, {MAX_JSON_BYTES >> 20} MiB")
    too_deep = f"{path} is nested deeper than the limit for JSON, {MAX_JSON_DEPTH} levels"
    try:
        value = json.loads(content)
    except RecursionError:
        raise ValueError(too_deep) from None
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None
    if _depth(value) > MAX_JSON_DEPTH:
        raise ValueError(too_deep)
    return value


def _depth(value: object) -> int:
    """How many lists and objects enclose the innermost value."""
    depth, level = 0, [value]
    while containers := [item for item in level if isinstance(item, list | dict)]:
        depth += 1
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    return depth
