BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --no-compile
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
RUNNABLE := .venv/runnable
INSTALLED := .venv/installed

.PHONY: demo test test-all lint docs install lock lowest notebooks gpu

demo: $(RUNNABLE)
	$(BIN)/ppl-topics demo --out demo

# The slow tests are left to test-all, which CI runs.
test: $(INSTALLED)
	$(PYTEST) -m "not slow"

test-all: $(INSTALLED)
	$(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# From scratch, as Sphinx checks only the pages that it reads. A warning fails the build.
docs: $(INSTALLED)
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site . site/html --doctree-dir site/trees
	@echo "Open site/html/index.html"

notebooks: $(INSTALLED)
	@$(INSTALL) --quiet --constraint requirements.lock --editable '.[benchmarks]'
	$(BIN)/python scripts/run_notebooks.py

gpu: $(INSTALLED)
	$(BIN)/python benchmarks/gpu.py $(DATA)

install: $(INSTALLED)

# The demo goes without the development tools, some of which have no wheel for some machines.
$(INSTALLED): EXTRAS := [dev]
$(RUNNABLE) $(INSTALLED): pyproject.toml requirements.lock
	@test -x $(BIN)/pip || { python=$$(sh scripts/find-python) && "$$python" -m venv .venv; }
	@echo "Installing into .venv; the first time takes a minute or two." >&2
	@$(INSTALL) --quiet --constraint requirements.lock --editable '.$(EXTRAS)'
	@touch $(RUNNABLE) $@

# Needs uv. Tests the lowest versions that pyproject.toml allows; TESTS=tests runs the whole suite.
LOWEST := .venv-lowest
TESTS := tests/promises tests/corpus tests/interop tests/cli/test_reporting.py
lowest:
	uv venv --quiet --clear --python "$$(sh scripts/find-python)" $(LOWEST)
	uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[dev]'
	$(LOWEST)/bin/pytest $(TESTS)

# Needs uv. The lock holds names and versions only, so it works with any package index.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.12 \
		--no-header --no-annotate --quiet --output-file requirements.lock
