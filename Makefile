# Each target sets up what it needs in .venv. ARGS goes to the command: make run ARGS="--n 16M".

PYTHON ?= $(shell for python in python3 python python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# pip compiles a package that it installs, but not one that it links to.
BYTECODE := $(BIN)/python -m compileall -q reducelab
export PATH := $(PATH):/usr/local/cuda/bin

HAS_NVCC := $(shell PATH="$(PATH)" command -v nvcc)
HAS_DRIVER := $(shell nvidia-smi -L 2>/dev/null | head -n 1 | grep '^GPU')
PYCUDA := $(if $(HAS_NVCC),$(VENV)/.has-pycuda)
PYCUDA_FOR_A_GPU := $(if $(HAS_DRIVER),$(PYCUDA))

.PHONY: run test test-slow lint book test-book bench gpu-report gpu-wheels gpu-rehearsal model-fit clean

run: $(VENV)/.has-base $(PYCUDA_FOR_A_GPU)
	@$(BIN)/reducelab run $(ARGS)

test: $(VENV)/.has-dev $(PYCUDA)
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 -m "not slow" $(ARGS)

test-slow: $(VENV)/.has-dev $(PYCUDA)
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 -m slow $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy --strict

book: $(VENV)/.has-book
	PATH="$(abspath $(BIN)):$$PATH" jupyter-book build book --warningiserror --keep-going $(ARGS)

test-book: book $(VENV)/.has-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 tests/book

bench: $(VENV)/.has-dev $(PYCUDA_FOR_A_GPU)
	$(BIN)/python -m tests.benchmarks $(ARGS)

model-fit: $(VENV)/.has-dev
	$(BIN)/python -m tools.model_fit

# Uses no network. RECORDS is the folder for the archive: by default, records/.
gpu-report:
	@python=$$(tools/offline-python "$(BIN)/python" "$(PYTHON)") && \
	"$$python" -m tools.gpu_report $(if $(RECORDS),--out "$(RECORDS)") $(ARGS)

# The GPU machine's Python, and the packages that it has already: by default, what PyTorch brings.
GPU_PYTHON ?= 3.12
WITHOUT ?= numpy nvidia-cuda-nvrtc nvidia-cuda-runtime

gpu-wheels:
	@tools/gpu-wheels $(GPU_PYTHON) $(WITHOUT)

gpu-rehearsal:
	@test -d .whl || $(MAKE) gpu-wheels
	@tools/gpu-rehearsal $(GPU_PYTHON) $(ARGS)

clean:
	rm -rf $(VENV) .venv-offline build dist book/_build *.egg-info bandwidth.png sweep.png
	rm -rf .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec rm -rf {} +

$(VENV)/.has-python:
	@$(or $(PYTHON),false) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || \
	{ echo "reducelab needs Python 3.11 or later: install it, or set PYTHON to its path." >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.has-base: pyproject.toml $(VENV)/.has-python
	@echo "Installing reducelab in $(VENV)..." >&2
	@$(INSTALL) --editable .
	@$(BYTECODE)
	@touch $@

$(VENV)/.has-dev $(VENV)/.has-book: $(VENV)/.has-%: pyproject.toml $(VENV)/.has-python
	@echo "Installing reducelab[$*] in $(VENV)..." >&2
	@$(INSTALL) --editable ".[$*]"
	@$(BYTECODE)
	@touch $@ $(VENV)/.has-base

# The script can build PyCUDA where pip cannot: with no driver, or no cuRAND.
# The simulator needs no PyCUDA, so a failed build is reported once and stops nothing.
$(VENV)/.has-pycuda: $(VENV)/.has-python
	@echo "Installing PyCUDA, which may take a few minutes..." >&2
	@$(if $(HAS_DRIVER),$(INSTALL) --editable ".[gpu]" ||) tools/install-pycuda $(BIN)/python || \
	echo "PyCUDA did not build. \`$(BIN)/reducelab doctor\` has the usual fixes." >&2
	@touch $@
