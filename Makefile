PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OUT ?= build/report
HISTORY ?= build/history
BENCH ?= ^gate

.PHONY: report test test-sklearn lint bench history asv-site

report: $(VENV)/.core
	$(BIN)/fastreg report --quick --out $(OUT)

test: $(VENV)/.dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-sklearn: $(VENV)/.dev
	$(BIN)/python tests/sklearn_suite.py $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python -m pytest benchmarks --benchmark-autosave $(ARGS)

history: $(VENV)/.dev
	$(BIN)/fastreg history $(if $(filter-out ALL,$(RANGE)),'$(RANGE)') $(if $(STEPS),--steps $(STEPS)) \
		--bench '$(BENCH)' --out $(HISTORY)

# asv exits 2 when a benchmark fails at some commit, which is part of the history too.
asv-site: $(VENV)/.dev
	$(BIN)/asv run '$(or $(RANGE),ALL)' --steps $(or $(STEPS),10) --bench '$(BENCH)' \
		--skip-existing || test $$? = 2
	$(BIN)/asv publish
	@echo "View the site with: $(BIN)/asv preview"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev,bench,dask]"
	touch $@
