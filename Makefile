PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PLUGINS := $(wildcard plugins/*/pyproject.toml)

# `mlflow run --env-manager local` takes the first python on the PATH.
export PATH := $(BIN):$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: install run test lint

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt $(PLUGINS)
	test -x "$(BIN)/python" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet --constraint constraints.txt \
		--editable ".[torch,xgboost,dask,postgres,dev]" $(addprefix --editable ./,$(dir $(PLUGINS)))
	touch "$@"

run: install
	"$(BIN)/imbtk" demo demo.csv
	"$(BIN)/mlflow" run . --env-manager local -P data=demo.csv -P target=fraud

test: install
	"$(BIN)/pytest" --numprocesses 2 --dist worksteal

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"
