"""`skill --check --host` says what an evaluation in that host would say before its first trial."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest

from evaluator_agent import EvaluatorError, evaluate_skill
from evaluator_agent.skills.sandbox import find_sandbox

pytestmark = pytest.mark.skipif(find_sandbox() is None, reason="no sandbox works here")

LISTS_THE_SKILL = """echo '{"skills": ["units"]}'"""
FAULTY_CASE = {"id": "faulty", "task_description": "Weigh.", "expected_result": "240", "faults": [{"tool": "execute"}]}
PLAIN_CASE = {"id": "plain", "task_description": "Weigh a cup.", "expected_result": "120"}


@pytest.fixture
def claude(programs):
    def install(script):
        (programs / "claude").write_text(f"#!/bin/sh\n{script}\n")
        (programs / "claude").chmod(0o755)

    return install


@pytest.fixture
def units(write_skill):
    return lambda *cases: write_skill(files={"evals/evals.yaml": json.dumps({"cases": cases})})


@pytest.mark.parametrize(
    ("host", "program", "case", "cause"),
    [
        ("codex", "", PLAIN_CASE, "needs `codex` on PATH"),
        ("claude-code", "echo broken; exit 1", PLAIN_CASE, "does not start in the sandbox"),
        ("claude-code", LISTS_THE_SKILL, FAULTY_CASE, "has `faults`"),
        ("absent.py:build", "", PLAIN_CASE, "absent.py"),
        ("claude", "", PLAIN_CASE, "is not a host"),
    ],
)
def test_the_check_and_the_evaluation_refuse_a_host_alike(units, cli, claude, monkeypatch, host, program, case, cause):
    claude(program)
    done = cli("skill", folder := units(case), "--check", "--host", host, "--json")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:9")
    with pytest.raises(EvaluatorError, match=cause) as refusal:
        evaluate_skill(folder, "claude-sonnet-4-5", host=host, draft=False)
    result = json.loads(done.stdout)
    assert (done.returncode, result["ready"], result["host"]["problem"]) == (2, False, str(refusal.value))


def test_a_host_that_can_run_the_chosen_cases_passes_with_no_model_or_key(units, cli, claude):
    claude(LISTS_THE_SKILL)
    done = cli("skill", units(FAULTY_CASE, PLAIN_CASE), "--check", "--host", "claude-code", "--case", "plain")
    assert (done.returncode, "The host claude-code can run here." in done.stdout) == (0, True)


def test_a_host_that_skips_the_skill_fails_the_check(units, cli, claude):
    claude("echo '{}'")
    done = cli("skill", units(PLAIN_CASE), "--check", "--host", "claude-code")
    assert (done.returncode, "The host claude-code skips this skill" in done.stdout) == (2, True)


@pytest.mark.skipif(not find_spec("deepagents"), reason="deepagents is not installed")
def test_deepagents_needs_a_sandbox(units, cli, no_sandbox):
    done = cli("skill", units(PLAIN_CASE), "--check", "--host", "deepagents")
    assert (done.returncode, "The host deepagents needs a sandbox" in done.stdout) == (2, True)


def test_the_users_own_agent_is_loaded_and_not_called(units, cli):
    Path("mine.py").write_text("def answer(question: str) -> str:\n    raise SystemExit(9)")
    done = cli("skill", units(PLAIN_CASE), "--check", "--host", "mine.py:answer")
    assert (done.returncode, "runs in this process with your rights" in done.stdout) == (0, True)
