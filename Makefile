# Needs Python 3.11 or later. uv, every dependency and the programs that the tests call are
# installed inside this folder.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
WITH_PROGRAMS := PATH="$(CURDIR)/.tools/programs/bin:$$PATH"
PYTEST := $(WITH_PROGRAMS) $(BIN)/pytest

# Environments of their own, since their packages clash with those of .venv.
CUDA := .venv-cuda
LOWEST := .venv-lowest
# `make test-lowest EXTRAS=` leaves out training, and so torch.
EXTRAS := train
SMOKE_TESTS := tests/cli/test_cli.py tests/jobs/test_notifications.py tests/web/test_api.py \
	tests/media/test_stills.py tests/analysis/test_provenance.py tests/results/test_queries.py \
	$(if $(EXTRAS),tests/training/test_end_to_end.py::test_mswt_tiny_on_two_workers)

.PHONY: demo test test-aws test-lowest gpu has-gpu lint install install-dev install-cuda

demo: install
	$(BIN)/facesift screen examples --output results

test: install-dev .tools/programs/installed .tools/apart/installed
	$(PYTEST) -n 2 $(ARGS)

test-aws: install-dev .tools/programs/installed .tools/aws-provider/installed
	$(PYTEST) -m aws_provider tests/deploy $(ARGS)

# The tests' own packages come second, and must fit the versions there, as Schemathesis cannot.
test-lowest: .tools/programs/installed
	$(UV) venv --clear --python $(BIN)/python $(LOWEST)
	$(UV) pip install --python $(LOWEST) --resolution lowest-direct -e '.[$(EXTRAS)]'
	$(UV) pip freeze --python $(LOWEST) --exclude-editable > $(LOWEST)/pins.txt
	$(UV) pip install --python $(LOWEST) --constraints $(LOWEST)/pins.txt \
		pytest pytest-xdist hypothesis scikit-image matplotlib
	$(WITH_PROGRAMS) $(LOWEST)/bin/pytest -k 'not schemathesis' $(SMOKE_TESTS) $(ARGS)

gpu: SYNC := --all-extras
gpu: GPU_PACKAGES := tensorrt
gpu: install-cuda
	REQUIRE_GPU=1 $(CUDA)/bin/pytest -m gpu $(ARGS); checks=$$?; \
		$(CUDA)/bin/python -m benchmarks.gpu && exit $$checks

has-gpu:
	@nvidia-smi --query-gpu=name,memory.total,compute_cap,driver_version --format=csv || \
		{ echo "This needs an NVIDIA GPU and its driver, and nvidia-smi finds none." >&2; exit 1; }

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

install-cuda: has-gpu $(UV)
	UV_PROJECT_ENVIRONMENT=$(CUDA) $(UV) sync --frozen --inexact $(or $(SYNC),--no-dev) \
		--no-install-package onnxruntime
	$(UV) pip install --python $(CUDA) 'onnxruntime-gpu[cuda,cudnn]>=1.27' $(GPU_PACKAGES)

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv==0.14.0

# The tests' OpenID Connect provider and the AWS CLI pin other versions of libraries than facesift's.
.tools/apart/installed: Makefile | install-dev
	$(UV) venv --clear --python $(BIN)/python $(@D)
	$(UV) pip install --quiet --python $(@D) oidc-provider-mock==0.3.4 'authlib<1.7' awscli
	touch $@

.tools/%/installed: tests/tools.yml | install-dev
	$(BIN)/python -m scripts.install_tools $* $(@D)
	touch $@
