# Needs Python 3.11 or newer, git and make. Each target sets up .venv from the hashed requirements.

BIN := .venv/bin
READY := .venv/.installed
NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$name && break; done)
ACTIONLINT = $(firstword $(wildcard .servers/conda/bin/actionlint) $(shell command -v actionlint))
COMPILE := $(BIN)/uv pip compile --quiet --universal --generate-hashes --python-version 3.11 --no-header pyproject.toml

.PHONY: help install demo test lint servers bench lock

help: ## List the targets
	@awk -F':.*## ' '/^[a-z]+:.*## / { printf "make %-8s %s\n", $$1, $$2 }' Makefile

install: $(READY) ## Install the command as .venv/bin/handoff

demo: $(READY) ## Play a synthetic week; needs no credentials
	@$(BIN)/handoff demo

test: $(READY) ## Run the tests; ARGS goes to pytest
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(READY) ## Check style, types, imports and workflows
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/zizmor --offline --quiet action.yml .github/workflows
	$(or $(ACTIONLINT),@echo 'actionlint is not installed: run `make servers`.' >&2; exit 1)

servers: ## Put the real servers that the tests use into .servers
	bash .ci/servers

bench: $(READY) ## Time an alert storm and a long history; needs `make servers`
	$(BIN)/python -m benchmarks.storm
	$(BIN)/python -m benchmarks.history

lock: $(READY) ## Rewrite requirements/ from pyproject.toml; ARGS=--upgrade takes new releases
	$(COMPILE) $(ARGS) --all-extras --group dev -o requirements/dev.txt
	$(COMPILE) --no-annotate --group build -c requirements/dev.txt -o requirements/runtime.txt
	$(COMPILE) --no-annotate --group build --extra bedrock --extra vertex -c requirements/dev.txt -o requirements/cloud.txt

$(BIN)/python:
	@test -n "$(PYTHON)" || { echo 'No Python 3.11 or newer was found. Name one: make PYTHON=/path/to/python' >&2; exit 1; }
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

# The build backend is among the hashed requirements, so the second step downloads nothing.
$(READY): requirements/dev.txt pyproject.toml | $(BIN)/python
	@echo 'Installing into .venv. This takes about a minute, once.'
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --require-hashes -r requirements/dev.txt
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation --editable .
	@touch $@
