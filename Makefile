# Each target first makes the environment, if it is missing or out of date.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/installed
# The `system` tests need Chromium, PostgreSQL and a package index; the `r` tests need R.
MARKS ?= not system and not r

.PHONY: run test check bench lock

run: $(READY)
	$(BIN)/regpipe run

test: $(READY)
	$(BIN)/pytest -q -n auto -m "$(MARKS)"

check: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Pin whatever is installed now.
lock:
	$(BIN)/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools > constraints.txt
