PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EVALUATOR := $(BIN)/evaluator-agent

# Each test that starts the command would otherwise compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint serve

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.development: $(VENV)/.product
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

# Succeeds when the sound agent passes and the gate blocks the regressed one.
demo: $(VENV)/.product
	$(EVALUATOR) run samples/suite.yaml
	$(EVALUATOR) baseline sound
	$(EVALUATOR) run samples/suite.yaml --agent samples/agents.py:regressed --baseline sound; test $$? -eq 1
	@echo "As it should be: the sound agent passed and the regressed one was blocked. To look: $(EVALUATOR) view"

test: $(VENV)/.development
	$(BIN)/python -m pytest --quiet --numprocesses auto

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

serve: $(VENV)/.development
	LANGGRAPH_CLI_NO_ANALYTICS=1 LANGGRAPH_NO_VERSION_CHECK=true $(BIN)/langgraph dev --host 127.0.0.1 --no-browser
