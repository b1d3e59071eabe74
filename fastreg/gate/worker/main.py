"""The script that starts a worker. Its one argument is JSON, written by `gate/runner.py`."""

import importlib
import json
import sys
from types import ModuleType

if __name__ == "__main__":
    # The project under test may be fastreg itself, so this package goes by another name.
    package = sys.modules["fastreg_worker"] = ModuleType("fastreg_worker")
    package.__path__ = [sys.path.pop(0)]
    settings = json.loads(sys.argv[1])
    channel = importlib.import_module("fastreg_worker.protocol").Channel()
    finder = importlib.import_module("fastreg_worker.imports").OwnBuild(**settings.pop("imports"))
    suite = importlib.import_module(f"fastreg_worker.{settings.pop('tool')}_suite")
    sys.exit(suite.main(channel, finder, **settings))
