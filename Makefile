PYTHON ?= python3
BIN := .venv/bin
# Tests start the command many times, and each start would compile all of it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint e2e differential devices stories bench openapi constraints

run: .venv/.runtime  ## Serve the demo cluster
	$(BIN)/moorage serve --demo

test: .venv/.dev  ## The tests that need nothing but Python
	$(BIN)/pytest --ignore=tests/e2e -n auto --maxprocesses 4

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

e2e: .venv/.dev  ## The tests against real programs; docs/development.md lists them
	$(BIN)/pytest tests/e2e

differential: SEEDS ?= 0-67
differential: .venv/.dev  ## Thousands of decisions against the real kube-scheduler
	$(BIN)/python -m tests.differential --seeds $(SEEDS)

devices: SEEDS ?= 0-19
devices: .venv/.dev  ## The same for claims, without and with the alpha gates
	$(BIN)/python -m tests.differential --seeds $(SEEDS) --devices default
	$(BIN)/python -m tests.differential --seeds $(SEEDS) --devices alpha

stories: SEEDS ?= 0-99
stories: .venv/.dev  ## What-ifs against the real kube-controller-manager
	$(BIN)/python -m tests.stories --seeds $(SEEDS)

bench: .venv/.dev  ## The figures in docs/performance.md. Run it on an idle machine
	$(BIN)/python -m benchmarks

openapi: .venv/.dev  ## Write the contract again
	$(BIN)/python -m tests.write_contract

constraints:  ## Pin every dependency at its newest version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q -e '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Moorage needs Python 3.11 or later; try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@ .venv/.runtime
