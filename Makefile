PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: setup demo lint quick test docs bench simulate

setup: .venv/.dev

.venv/.base: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/.dev: .venv/.base
	$(INSTALL) ".[dev,spark]"
	touch $@

demo: .venv/.base
	$(BIN)/python examples/demo.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

quick: lint
	$(PYTEST) -m "not (slow or mlflow or spark or browser)"

test: lint
	$(BIN)/mypy
	$(BIN)/python -m mkdocs build
	$(PYTEST)

docs: setup
	$(BIN)/python docs/generate.py
	$(BIN)/python -m mkdocs build

bench: setup
	@$(BIN)/python benchmarks/speed.py $(ARGS)

simulate: setup
	$(BIN)/python benchmarks/simulate.py $(ARGS)
