PYTHON ?= python$(shell cat .python-version)
PYTHON_VERSION ?= 3.12
SECONDS ?= 300
BIN := .venv/bin

.PHONY: install demo test test-pods test-others test-fast lint test-gpu gpu-wheels fuzz generate bench cluster-up cluster-demo cluster-down

install: .venv/installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed-for-demo

.venv/installed-for-demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable . torch==2.16.0
	touch $@

demo: .venv/installed-for-demo
	$(BIN)/python examples/resnet18/resnet.py
	$(BIN)/modelprofile run examples/resnet18/local.yaml

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/python -m hack.install_test_programs
	$(MAKE) --jobs=2 --output-sync --keep-going test-pods test-others
	$(BIN)/pytest -m alone

# Pod tests mostly wait, so they run beside those that a busy machine does not disturb.
test-pods:
	$(BIN)/pytest tests/pods -m "not alone"

test-others:
	$(BIN)/pytest --ignore tests/pods -m "not alone"

test-fast: lint
	$(BIN)/pytest -m fast

# On $(PYTHON)'s own torch, and with no package index if wheels/ is there.
test-gpu gpu-wheels: PYTHON = python3
test-gpu:
	$(PYTHON) -m hack.gpu_check

gpu-wheels:
	$(PYTHON) -m hack.gpu_check --download-for $(PYTHON_VERSION)

fuzz: install
	$(BIN)/pip install --quiet atheris
	for target in trace verdict; do $(BIN)/python -m tests.fuzz $$target -max_total_time=$(SECONDS) -artifact_prefix=.venv/ || exit; done

generate: install
	$(BIN)/python -m hack.generate

bench: install
	$(BIN)/python -m benchmarks $(ONLY)

cluster-up cluster-demo cluster-down: install
	$(BIN)/python -m hack.cluster $(@:cluster-%=%)
