PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
VIGNETTES := $(wildcard vignettes/*.md)

.PHONY: demo test lint data docs vignettes check-docs benchmarks

demo: $(VENV)/.installed
	$(BIN)/omica demo -o demo

test: $(VENV)/.installed-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

data: $(VENV)/.installed
	$(BIN)/python data/make.py

docs: $(VENV)/.installed
	$(BIN)/python docs/make_reference.py

vignettes: $(VENV)/.installed
	$(BIN)/python vignettes/knit.py --write $(VIGNETTES)

check-docs: $(VENV)/.installed-test
	$(BIN)/python vignettes/knit.py README.md docs/*.md $(VIGNETTES)
	$(BIN)/python vignettes/knit.py tests/fixtures/docs_0.1.0/*.md

benchmarks: benchmark-speed benchmark-atlas benchmark-programs benchmark-trust benchmark-calibrate benchmark-layers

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
