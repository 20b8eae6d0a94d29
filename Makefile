PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# uv is much faster, but pip will do.
PIP := $(if $(shell command -v uv),uv pip install --compile-bytecode --python .venv,$(BIN)/python -m pip install)
INSTALL := $(PIP) --quiet --constraint requirements.lock --editable
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run setup test other-dbts test-windows lint lint-sql bench data lock

# `make run SELECT=shipping` takes one domain.
run: data
	$(BIN)/lakemill run $(addprefix --select ,$(SELECT))

setup: .venv/.dev

test: setup $(if $(shell command -v uv),other-dbts)
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# The tests also run dbt 1.12 and dbt 2. These are their last versions that install with no download of their own.
other-dbts: .venv-dbt1.12/.installed .venv-dbt2/.installed

.venv-dbt1.12/.installed: pyproject.toml
	uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	printf 'dbt-core==1.12.0\ndbt-core-experimental-parser==2.0.0a4\nduckdb==2.0.1\n' > $(@D)/wanted.txt
	uv pip install --quiet --python $(@D) --overrides $(@D)/wanted.txt --editable .
	@touch $@

.venv-dbt2/.installed:
	uv venv --quiet --allow-existing --python $(BIN)/python $(@D)
	uv pip install --quiet --python $(@D) dbt-core==2.0.0a4
	@touch $@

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
