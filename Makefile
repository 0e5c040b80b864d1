PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# It is missing, so the environment is recreated, when the Python version changes.
VENV_PYTHON := $(BIN)/$(notdir $(PYTHON))
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --editable
# Each worker starts on its own directories, so workers seldom compile the same code.
PYTEST := $(BIN)/pytest -q -n auto --dist worksteal

.PHONY: demo test test-slow lint docs bench

demo: .venv/.package
	$(BIN)/regretless demo

test: .venv/.test
	$(PYTEST)

test-slow: .venv/.test
	$(PYTEST) -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/zensical build --strict --clean

# To run only some parts: make bench PARTS="peers commands"
bench: .venv/.bench
	$(BIN)/python -m benchmarks $(PARTS)

$(VENV_PYTHON):
	@$(PYTHON) -c "" 2>/dev/null || { \
		echo "Cannot run $(PYTHON). Install Python $$(cat .python-version), or give its path:" \
			"make PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/.package: pyproject.toml | $(VENV_PYTHON)
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml | $(VENV_PYTHON)
	$(INSTALL) ".[dev]"
	touch $@ .venv/.test .venv/.package

.venv/.test .venv/.bench: .venv/.%: pyproject.toml | $(VENV_PYTHON)
	$(INSTALL) ".[$*]"
	touch $@ .venv/.package
