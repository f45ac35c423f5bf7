PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo test test-all lint schemas

demo: $(READY)
	$(BIN)/corpora build pipelines/demo.yaml --out out/demo
	$(BIN)/corpora audit out/demo

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadgroup -m "not hub and not slow"

# Also the tests that need the network, start servers or take long.
test-all: test
	$(BIN)/pytest -q -n 2 --dist loadgroup -m "hub or slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

schemas: $(READY)
	$(BIN)/python -m corpora.schemas schemas

$(BIN)/python:
	$(PYTHON) -m venv .venv

$(READY): pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
