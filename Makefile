PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadfile

.PHONY: demo test test-slow test-bounds lint

demo: .venv/installed
	$(BIN)/driftnest demo $(FILES)

test: .venv/installed
	$(BIN)/python -m tests.prepare
	$(PYTEST) $(TESTS)

# Three brokers, a real registry, a Kubernetes API server, and every kind of fault.
test-slow: .venv/installed
	$(BIN)/python -m tests.prepare
	$(BIN)/pytest -m slow

# Kernels do not check their indexes unless asked to.
test-bounds: .venv/installed
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m tests.prepare
	NUMBA_BOUNDSCHECK=1 $(PYTEST) tests/core --ignore tests/core/test_plain_python.py

# mypy and the import check need the three folders under the name they are installed by.
lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typed/driftnest
	for part in core schemas worker; do ln -sfn ../../../$$part build/typed/driftnest/$$part; done
	MYPYPATH=build/typed $(BIN)/mypy -p driftnest.core -p driftnest.schemas -p driftnest.worker -p benchmarks -p deploy -p examples
	PYTHONPATH=build/typed $(BIN)/lint-imports

.venv/installed: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	touch $@

.venv/installed-lint: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	touch $@
