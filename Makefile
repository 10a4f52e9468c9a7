PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PLUGINS := $(wildcard plugins/*/pyproject.toml)
LARGE_PLUGINS := plugins/imbtk-chem/pyproject.toml
SMALL_PLUGINS := $(filter-out $(LARGE_PLUGINS),$(PLUGINS))

# `mlflow run --env-manager local` takes the first python on the PATH.
export PATH := $(BIN):$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: install run kernels test test-slow test-system test-manual docs refresh-docs test-oldest test-spark lint

# Python compiles the few modules that are imported, and must keep them; pip would compile them all.
unexport PYTHONDONTWRITEBYTECODE
PIP_INSTALL := "$(BIN)/python" -m pip install --quiet --no-compile --constraint constraints.txt
IN_PARALLEL := --numprocesses 2 --dist worksteal

install: $(VENV)/.with-extras

$(VENV)/.installed: pyproject.toml constraints.txt $(SMALL_PLUGINS)
	test -x "$(BIN)/python" || $(PYTHON) -m venv "$(VENV)"
	$(PIP_INSTALL) --editable . $(addprefix --editable ./,$(dir $(SMALL_PLUGINS)))
	touch "$@"

# Kept apart, so that a first run does not wait for torch or RDKit.
$(VENV)/.with-extras: $(VENV)/.installed $(LARGE_PLUGINS)
	$(PIP_INSTALL) --editable ".[torch,xgboost,dask,onnx,postgres,mysql,delta,redis,dev]" \
		$(addprefix --editable ./,$(dir $(LARGE_PLUGINS)))
	touch "$@"

run: $(VENV)/.installed
	"$(BIN)/imbtk" demo demo.csv --raw
	"$(BIN)/mlflow" run . --env-manager local -P data=demo.csv -P target=fraud

# Fills Numba's cache, which each worker of a first test run would otherwise do for itself.
kernels: install
	"$(BIN)/python" -m imbtk.kernels

test: install
	"$(BIN)/pytest" $(IN_PARALLEL) -m "not system and not slow"

# Sweeps over all components, simulations, whole workflows, and what earlier releases stored.
test-slow: install
	"$(BIN)/pytest" $(IN_PARALLEL) -m "slow and not system"

# The tests that start processes or servers. They need PostgreSQL, Redis, Chromium and a package index.
test-system: install
	"$(BIN)/pytest" $(IN_PARALLEL) -m system

# Every example of the README and the manual, and what it prints. It needs curl, PostgreSQL and a package index.
test-manual: install
	"$(BIN)/pytest" $(IN_PARALLEL) tests/manual

$(VENV)/.with-docs: $(VENV)/.installed
	$(PIP_INSTALL) --editable ".[docs]"
	touch "$@"

docs: $(VENV)/.with-docs
	"$(BIN)/python" docs/sphinx/build.py
	@echo "Open build/site/index.html in a browser."

# Writes the generated reference, and what the examples print into the pages. PAGE=training picks one page.
refresh-docs: install
	"$(BIN)/python" docs/sphinx/reference.py
	"$(BIN)/pytest" $(IN_PARALLEL) tests/manual --rewrite -k "$(PAGE)"

# Needs Java 17 or later. Spark is 450 MB, so nothing else installs it.
test-spark: install
	$(PIP_INSTALL) --editable ".[spark]"
	"$(BIN)/pytest" tests/spark/test_spark_udf.py

# The lowest versions that pyproject.toml allows. torch comes first, since uv would fetch a GPU build.
test-oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet --no-compile --constraint constraints.txt torch uv
	.venv-oldest/bin/uv pip install --quiet --python .venv-oldest --resolution lowest-direct \
		--editable ".[torch,xgboost,dask,onnx,postgres,mysql,delta,redis,dev]" $(addprefix --editable ./,$(dir $(PLUGINS)))
	PATH="$(CURDIR)/.venv-oldest/bin:$$PATH" pytest $(IN_PARALLEL)

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/mypy" plugins/imbtk-chem/imbtk_chem
	"$(BIN)/lint-imports"
