# Each target first makes the environment, if it is missing or out of date.
# The recipes suit both sh and Windows's cmd, which needs the quotes around a path with slashes.
ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
BIN := .venv/$(SCRIPTS)
# Running the examples needs no development tools, which would nearly double the environment.
RUNNABLE := .venv/runnable
READY := .venv/installed
OLDEST := .venv/oldest
# The `system` tests need Chromium, PostgreSQL and a package index; the `r` tests need R.
MARKS ?= not system and not r and not slow
# The tests that use most of our dependencies.
OLDEST_TESTS ?= tests/api tests/cli tests/data tests/study tests/report/render

.PHONY: run test test-oldest check bench pictures lock

run: $(RUNNABLE)
	"$(BIN)/regpipe" run

test: $(READY)
	"$(BIN)/pytest" -q -n auto -m "$(MARKS)"

# Test with the oldest version of each dependency that pyproject.toml allows.
test-oldest: $(READY)
	"$(BIN)/pip" install --quiet uv
	"$(BIN)/uv" venv --quiet --clear --python .venv $(OLDEST)
	"$(BIN)/uv" pip install --quiet --python $(OLDEST) --resolution lowest-direct --only-binary :all: --no-binary regpipe --editable ".[cluster,sklearn,sql]"
	"$(BIN)/uv" pip install --quiet --python $(OLDEST) jsonschema openpyxl polars pypdf pytest pytest-xdist trustme
	"$(OLDEST)/$(SCRIPTS)/pytest" -q -n auto -m "$(MARKS)" $(OLDEST_TESTS)

check: $(READY)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

bench: $(READY)
	"$(BIN)/python" -m benchmarks

# The pictures of docs/reading.md, and the sample report. They need Chromium and pdftoppm.
pictures: $(READY)
	"$(BIN)/python" -m docs.pictures.draw

$(RUNNABLE): pyproject.toml constraints.txt
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('regpipe needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12')"
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --constraint constraints.txt --editable .
	echo installed > $@

$(READY): $(RUNNABLE)
	"$(BIN)/pip" install --quiet --constraint constraints.txt --editable ".[dev]"
	echo installed > $@

# Pin whatever is installed now.
lock:
	"$(BIN)/pip" list --format freeze --exclude-editable --exclude pip --exclude setuptools --exclude uv > constraints.txt
