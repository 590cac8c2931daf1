# Needs Python 3.11 or later. uv, every dependency and the programs that the tests call are
# installed inside this folder.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
PYTEST := PATH="$(CURDIR)/.tools/programs/bin:$$PATH" $(BIN)/pytest

.PHONY: demo test test-aws lint install install-dev

demo: install
	$(BIN)/facesift screen examples --output results

test: install-dev .tools/programs/installed
	$(PYTEST) -n 2 $(ARGS)

test-aws: install-dev .tools/programs/installed .tools/aws-provider/installed
	$(PYTEST) -m aws_provider tests/deploy $(ARGS)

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

.tools/%/installed: tests/tools.yml | install-dev
	$(BIN)/python -m scripts.install_tools $* $(@D)
	touch $@
