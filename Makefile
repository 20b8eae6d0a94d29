PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# uv is much faster, but pip will do.
PIP := $(if $(shell command -v uv),uv pip install --compile-bytecode --python .venv,$(BIN)/python -m pip install)
INSTALL := $(PIP) --quiet --constraint requirements.lock --editable
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run setup test test-windows lint lint-sql bench data lock

# `make run SELECT=shipping` takes one domain.
run: data
	$(BIN)/lakemill run $(addprefix --select ,$(SELECT))

setup: .venv/.dev

test: setup
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# An analyst's day on Windows' Python, under Wine. The script names what it needs.
test-windows: .venv/.run
	tests/windows/wine.sh tests/windows/walkthrough.py

lint: setup lint-sql
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-sql: .venv/.lint
	$(BIN)/lakemill sync --check
	$(BIN)/lakemill lint

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

data: .venv/.run
	@test -d example_data || $(BIN)/lakemill example

lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --quiet \
		--no-header --no-annotate --no-emit-package lakemill --output-file requirements.lock

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "lakemill needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# Three sizes of environment, each holding the one before: to run, to lint SQL, to develop.
.venv/.run: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(INSTALL) .
	@touch $@

.venv/.lint: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(INSTALL) '.[lint]'
	@touch .venv/.run $@

.venv/.dev: pyproject.toml requirements.lock | .venv/pyvenv.cfg
	$(INSTALL) '.[dev]'
	@touch .venv/.run .venv/.lint $@
