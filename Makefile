PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Many tests wait on Kafka, so three workers keep one core busy.
WORKERS ?= 6

# The tests start hundreds of processes, which should not each compile the source again.
export PYTHONDONTWRITEBYTECODE :=
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: install demo test lint kernels imports benchmark

# The other targets leave it to Python to compile the few modules that they use.
install: COMPILE := --compile-bytecode
install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python $(COMPILE) --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/driftsieve demo

# For example: make benchmark OPTIONS='--quick start shapes'
benchmark: $(INSTALLED)
	$(BIN)/python benchmarks/everything.py $(OPTIONS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: export OMP_NUM_THREADS := 1
test: export OPENBLAS_NUM_THREADS := 1
test: $(INSTALLED)
	$(MAKE) --jobs 3 lint kernels imports
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder

# These two compile once what each worker would otherwise compile for itself. A test that cannot be
# collected is left for the run to report.
kernels: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m support.compile_kernels

imports: $(INSTALLED)
	$(BIN)/pytest --collect-only >/dev/null || true
