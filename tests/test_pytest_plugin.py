import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from releases import cases

from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run

AGENT = "def agent(messages):\n    return 'no idea' if messages[-1]['content'].endswith('1') else 'right'\n"
LIGHT = """\
import sys

def test_little_is_loaded():
    assert not {"langchain_core", "pydantic", "msgspec", "evaluator_agent.pytest_plugin.cases"} & set(sys.modules)
"""


@pytest.fixture(autouse=True)
def project(clean_room):
    Path("agent.py").write_text(AGENT)
    Path("test_own.py").write_text(LIGHT)
    all_cases = cases(3, ability_tags=["refund"]) + cases(1, start=3) + cases(1, start=4, set="holdout")
    Path("suite.json").write_text(json.dumps({"agent": "agent.py:agent", "cases": all_cases}))


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "evaluator_agent.pytest_plugin", *arguments]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout


def test_unasked_it_collects_and_loads_nothing():
    assert "1 passed in" in run_pytest()


def test_each_selected_case_is_a_test_and_all_make_one_run():
    output = run_pytest("--evaluator-suite=suite.json", "-k", "refund", "--evaluator-rounds=2")
    assert "1 failed, 2 passed, 1 deselected" in output
    assert "FAILED suite.json::c1" in output
    assert "c1#2 failed" in output
    assert len(find_run(Store()).results()) == 6


def test_suites_named_in_the_configuration_join_the_other_tests():
    Path("pytest.ini").write_text("[pytest]\nevaluator_suites = suite.json\n")
    assert "6 tests collected" in run_pytest("--collect-only", "--evaluator-release")


def test_a_bad_suite_gets_its_message():
    Path("suite.json").write_text('{"casez": []}')
    output = run_pytest("--evaluator-suite=suite.json")
    assert "Did you mean 'cases'" in output
    assert "Traceback" not in output


def test_selfchecks_alone_do_not_pass_unless_other_workers_run_the_rest():
    suite = {"agent": "agent.py:agent", "rounds": 1, "cases": cases(1, set="selfcheck") + cases(1, start=2)}
    Path("suite.json").write_text(json.dumps(suite))
    assert "Only self-check cases ran" in run_pytest("--evaluator-suite=suite.json", "-k", "selfcheck")
    assert "2 passed" in run_pytest("--evaluator-suite=suite.json", "-p", "xdist.plugin", "-n", "1")


def test_failures_and_help_can_be_in_chinese(monkeypatch):
    output = run_pytest("--evaluator-suite=suite.json", "-k", "c1", "--evaluator-lang=zh")
    assert "用例 c1" in output
    assert "c1#1 未通过" in output
    monkeypatch.setenv("EVALUATOR_LANG", "zh")
    assert "包含留出集的用例" in run_pytest("--help")
