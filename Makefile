PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST := $(VENV)-lowest
EVALUATOR := $(BIN)/evaluator-agent

# Each test that starts the command would otherwise compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-lowest lint serve

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.development: $(VENV)/.product
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(LOWEST)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) .ci/floors.py > $(LOWEST)/floors.txt
	$(LOWEST)/bin/python -m pip install --quiet --requirement $(LOWEST)/floors.txt --editable ".[test]"
	touch $@

# Succeeds when the sound agent passes and the gate blocks the regressed one.
demo: $(VENV)/.product
	$(EVALUATOR) run samples/suite.yaml
	$(EVALUATOR) baseline sound
	$(EVALUATOR) run samples/suite.yaml --agent samples/agents.py:regressed --baseline sound; test $$? -eq 1
	@case $$($(BIN)/python -c "from evaluator_agent._util.translation import *; print(current_language())") in \
		zh) echo "结果符合预期：正常的智能体通过了，退化的智能体被门禁拦下。查看报告：$(EVALUATOR) view";; \
		*) echo "As it should be: the sound agent passed and the regressed one was blocked. To look: $(EVALUATOR) view";; \
	esac

test: $(VENV)/.development
	$(BIN)/python -m pytest --quiet --numprocesses auto

# Leaves out the manual's examples, the browser and the wheel, which `make test` covers.
test-lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/python -m pytest --quiet --numprocesses auto -m "not browser" \
		--ignore tests/test_docs.py --ignore tests/test_packaging.py

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

serve: $(VENV)/.development
	LANGGRAPH_CLI_NO_ANALYTICS=1 LANGGRAPH_NO_VERSION_CHECK=true $(BIN)/langgraph dev --host 127.0.0.1 --no-browser
