PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
OLDEST := $(VENV)/oldest
OLDEST_TESTS := $(patsubst %,tests/test_%.py,atlas cli modalities limits plots survival tables)
VIGNETTES := $(wildcard vignettes/*.md)

.PHONY: demo test test-real test-oldest lint data docs vignettes benchmarks
.PHONY: check-docs check-pages check-released-pages check-docstrings

demo: $(VENV)/.installed
	$(BIN)/omica demo -o demo

test: $(VENV)/.installed-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not real"

# On the datasets in OMICA_DATA. Without them, these tests skip.
test-real: $(VENV)/.installed-test
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m real

# With the oldest release of each dependency that pyproject.toml allows. Use Python 3.11, which they all have.
# Newer releases of xarray, which the tests of read_lazy need, do not work with zarr 2.
$(OLDEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/pip install --quiet uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --resolution lowest-direct --compile-bytecode \
		--editable ".[dask,mudata]"
	$(OLDEST)/bin/pip install --quiet hypothesis pytest pytest-xdist xarray==2025.6.1
	touch $@

test-oldest: $(OLDEST)/.installed
	env -u OMICA_DATA $(OLDEST)/bin/pytest --numprocesses 2 --dist loadfile $(OLDEST_TESTS)

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

data: $(VENV)/.installed
	$(BIN)/python data/make.py

docs: $(VENV)/.installed-docs
	rm -rf build/site build/site-source
	$(BIN)/python docs/site/gather.py build/site-source
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site \
		--doctree-dir build/site-source/.doctrees build/site-source build/site

vignettes: $(VENV)/.installed
	$(BIN)/python vignettes/knit.py --write $(VIGNETTES)

check-docs: check-pages check-released-pages check-docstrings

check-pages: $(VENV)/.installed-test
	$(BIN)/python vignettes/knit.py README.md docs/*.md $(VIGNETTES)

check-released-pages: $(VENV)/.installed-test
	$(BIN)/python vignettes/knit.py tests/fixtures/docs_0.3.0/*.md

check-docstrings: $(VENV)/.installed-test
	$(BIN)/python docs/run_examples.py

BENCHMARKS := speed atlas assays scoreboard confidence programs names trust errors pseudobulk batches cohorts patients \
	donors tissue functions layers outliers

benchmarks: $(addprefix benchmark-,$(BENCHMARKS))

benchmark-%: $(VENV)/.installed-benchmark
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/$*.py

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

.PRECIOUS: $(VENV)/.installed-%
$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
