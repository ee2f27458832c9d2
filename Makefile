PYTHON ?= python3
BIN := .venv/bin
METADATA := pyproject.toml constraints.txt manifests/chart/Chart.yaml

.PHONY: demo sandbox test test-node test-operators coverage lint generate bench sizing soak fuzz

demo sandbox: .venv/run
	@$(BIN)/podmuster $@

test: .venv/dev
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

test-node: .venv/node
	@exec $(BIN)/python -m tests.node --scheduler='$(SCHEDULER)' $(ARGS)

test-operators: .venv/dev
	@exec $(BIN)/python -m tests.operators '$(PEERS)' $(ARGS)

coverage: export PYTHONPATH := $(CURDIR)/hack
coverage: export COVERAGE_FOLDER := $(CURDIR)/.venv/coverage
coverage: .venv/dev
	rm -rf $(COVERAGE_FOLDER)
	$(BIN)/coverage run -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder --timeout=900 $(ARGS)
	$(BIN)/coverage combine -q
	$(BIN)/coverage report

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

generate: .venv/dev
	$(BIN)/python -m hack.generate

bench: .venv/dev
	$(BIN)/python -m bench.loads $(ARGS)

sizing: .venv/node
	$(BIN)/python -m bench.sizing $(ARGS)
	$(BIN)/python -m bench.stalls

soak: .venv/dev
	$(BIN)/python -m bench.soak $(ARGS)

fuzz: .venv/dev
	$(BIN)/pip install -q -c constraints.txt atheris
	$(BIN)/python -m bench.fuzz $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "podmuster needs Python 3.11 or later; try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/run: $(METADATA) | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[sandbox]'
	@touch $@

.venv/dev: $(METADATA) | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	@touch $@ .venv/run

.venv/node: .venv/dev
	$(BIN)/pip install -q -c constraints.txt -e '.[node]'
	@touch $@
