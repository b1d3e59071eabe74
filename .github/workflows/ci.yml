name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run

  # The job above skips the tests that need a browser or TeX. Debian has both as plain packages.
  report:
    runs-on: ubuntu-latest
    container: python:3.12-bookworm
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: apt-get update
      - run: >-
          apt-get install --yes --no-install-recommends chromium chromium-driver poppler-utils
          texlive-latex-base texlive-latex-recommended
      - run: python -m pip install ".[dev]"
      - run: python -m pytest tests/report
