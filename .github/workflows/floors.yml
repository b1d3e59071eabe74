# Runs the tests on the oldest release of every dependency that pyproject.toml allows.
name: floors

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "43 3 * * 1" # a new release of an indirect dependency can break an old direct one

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install uv
      - run: uv venv
      - run: uv pip install --resolution lowest-direct --editable ".[dev,bench,dask]"
      - run: .venv/bin/python -m pytest
