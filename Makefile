# Needs Python 3.11 or later, and for `make test`, what the README lists. uv, every dependency and
# the tests' servers are installed inside this folder.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
TEST_TOOLS := .tools/services/installed .tools/deploy/installed

.PHONY: demo test lint install install-dev

demo: install
	$(BIN)/facesift screen examples --output results

test: install-dev $(TEST_TOOLS)
	PATH="$(CURDIR)/.tools/services/bin:$(CURDIR)/.tools/deploy/bin:$$PATH" $(BIN)/pytest -n 2 $(ARGS)

lint: install-dev
	$(UV) lock --check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(UV)
	$(UV) sync --frozen --inexact --no-dev

install-dev: $(UV)
	$(UV) sync --frozen --all-extras

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.14.0

.tools/services/installed: tests/tools.yml
.tools/deploy/installed: tests/deploy/tools.yml
$(TEST_TOOLS): | $(UV)
	rm -rf $(@D)
	micromamba create --yes --quiet --override-channels --channel conda-forge --prefix $(CURDIR)/$(@D) --file $^
	touch $@
