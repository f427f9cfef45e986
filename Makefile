PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --no-compile
PYTEST ?= --quiet --numprocesses 2 --dist loadfile
LOWEST := .venv/lowest
LOWEST_TESTS ?= $(addprefix tests/,analysis bands core docs events files model outputs report scoring selector stac) \
	tests/fitting/test_evaluation.py tests/openeo/test_udf.py
ENVIRONMENTS := $(patsubst tests/environments/%.txt,.venv/environments/%/.done,$(wildcard tests/environments/*.txt))

# pip skips compiling thousands of modules that we never import, so Python must cache those that we do.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint docs bench quality models

demo: .venv/.base
	$(BIN)/shrug-cube demo --overwrite

test: .venv/.all $(ENVIRONMENTS)
	$(BIN)/pytest $(PYTEST)

# The product without torch, on the oldest release of each dependency that pyproject.toml allows.
test-lowest: .venv/.all
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python $(LOWEST) hypothesis playwright pytest pytest-xdist rio-cogeo
	$(LOWEST)/bin/pytest $(PYTEST) $(LOWEST_TESTS)

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.all
	$(BIN)/mkdocs build --strict

bench: .venv/.all
	$(PIP) -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks.speed

models: .venv/.all
	$(BIN)/python -m recipes.burn_scar
	$(BIN)/python -m recipes.water
	$(BIN)/python -m recipes.water --spare
	$(BIN)/python -m recipes.water --spare --head-alone
	$(BIN)/python -m recipes.water --head-alone
	$(BIN)/python -m recipes.burn_scar --head-alone

quality: .venv/.all
	$(BIN)/python -m benchmarks.quality
	$(BIN)/python -m benchmarks.stress

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(PIP) --upgrade pip

.venv/.base: pyproject.toml | $(BIN)/pip
	$(PIP) --editable .
	touch $@

.venv/.all: pyproject.toml | $(BIN)/pip
	$(PIP) --editable ".[train,test,dev]"
	touch $@ .venv/.base

# Servers and workers whose pins clash with ours each get an environment of their own.
# openEO back ends run Python 3.11, which uv finds or downloads.
.venv/environments/%/.done: tests/environments/%.txt | .venv/.all
	$(BIN)/uv venv --quiet --clear --no-project --python $(if $(findstring openeo,$*),3.11,$(BIN)/python) $(@D)
	$(BIN)/pip --python $(@D)/bin/python install --quiet --disable-pip-version-check --no-compile -r $<
	touch $@
