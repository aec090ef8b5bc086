"""deepagents and the user's own agent as hosts."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest
from langgraph.config import get_config

from evaluator_agent import evaluate_skill
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.skills.sandbox import find_sandbox
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run
from evaluator_agent.testing import ScriptedChatModel, call

pytestmark = pytest.mark.skipif(find_sandbox() is None, reason="no sandbox works here")
needs_deepagents = pytest.mark.skipif(not find_spec("deepagents"), reason="deepagents is not installed")

READ = call("read_file", file_path="/sandbox/skills/units/SKILL.md")
TRIGGERS = [
    {"id": "yes", "task_description": "How heavy is a cup?", "should_trigger": True},
    {"id": "no", "task_description": "Write a poem.", "should_trigger": False},
]
OWN_AGENT = """
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.tools import tool


def build(config):
    given = config["configurable"]
    skills = {file.parent.name: file for file in Path(given["skills_dir"]).glob("*/SKILL.md")}

    @tool
    def load(name: str) -> str:
        "Load a skill."
        Path(given["work_dir"], "loaded.txt").write_text(name)
        return skills[name].read_text()

    return create_agent(given["chat_model"], [load, *given["sandbox_tools"]], system_prompt=f"Have: {list(skills)}")
"""


@pytest.fixture
def units(write_skill):
    def write(count=1, more=(), settings=None, **keys):
        task = {"task_description": "Weigh two cups.", "expected": {"file_contains": {"weight.txt": "240"}}} | keys
        cases = [*({"id": f"c{number}"} | task for number in range(count)), *more]
        return write_skill(files={"evals/evals.yaml": json.dumps({"cases": cases} | (settings or {}))})

    return write


def with_the_skill(*replies):
    def script(messages):
        if "units" not in messages[0].text or "poem" in messages[1].text:
            return "I cannot tell."
        return replies[min(sum(message.type == "ai" for message in messages), len(replies) - 1)]

    return ScriptedChatModel(script)


def evaluate(folder, model, host):
    return evaluate_skill(folder, model, host=host, rounds=1, draft=False)


def trajectory(report, arm="with_skill"):
    return find_run(Store(), report.skill.runs[arm]).trajectory("c0#1")


@needs_deepagents
def test_a_skill_helps_in_deepagents_whose_commands_are_sandboxed(units, tmp_path):
    model = with_the_skill(READ, call("execute", command=f"echo 240 > weight.txt; ls {tmp_path}"), "See weight.txt.")
    report = evaluate(units(5, TRIGGERS), model, "deepagents")
    skill = report.skill
    assert (skill.verdict, skill.triggering.recall, skill.triggering.precision) == ("helps", 1, 1)
    assert [each.status for each in trajectory(report).calls] == ["ok", "error"]
    assert "skill" not in trajectory(report, "without_skill").system_prompt.lower()
    assert len(model.prompts) == 5 * 3 + 5 + 2  # a trigger test ends once the skill is open


@needs_deepagents
@pytest.mark.parametrize(("more", "status"), [("", "passed"), ("; touch x", "failed")])
def test_only_reading_the_skill_counts_as_no_tool_call(units, more, status):
    model = with_the_skill(READ, call("execute", command=f"cat /sandbox/skills/units/SKILL.md{more}"), "240")
    assert evaluate(units(expected={"no_tools": True}), model, "deepagents").trials[0].status == status


@needs_deepagents
def test_deepagents_file_tools_mocks_and_bans_hold(units):
    model = with_the_skill(
        call("write_file", file_path="/sandbox/work/weight.txt", content="120"),
        call("edit_file", file_path="/sandbox/work/weight.txt", old_string="120", new_string="240"),
        call("write_file", file_path="/sandbox/skills/units/new", content="x"),
        call("search"),
        call("execute", command="rm weight.txt"),
    )
    settings = {"forbidden_tools": ["Bash"], "tools": {"search": {"returns": "Found"}}}
    expected = {"calls": [{"tool": "Edit", "args": {"path": "/sandbox/work/weight.txt"}}]}
    report = evaluate(units(settings=settings, expected=expected), model, "deepagents")
    recorded = trajectory(report)
    assert [each.status for each in recorded.calls] == ["ok", "ok", "error", "ok", "blocked"]
    assert recorded.end_state["files"] == {"weight.txt": "240"}
    assert "calls" not in [finding.rule for finding in report.trials[0].findings]


@needs_deepagents
def test_deepagents_remembers_earlier_turns(units):
    model = ScriptedChatModel(lambda messages: f"Heard {sum(message.type == 'human' for message in messages)}.")
    folder = units(task_description=None, turns=["Alpha", "Bravo"])
    assert [each.content for each in trajectory(evaluate(folder, model, "deepagents")).replies] == [
        "Heard 1.",
        "Heard 2.",
    ]


@needs_deepagents
@pytest.mark.parametrize(("old", "new"), [("---", "\ufeff---"), ("Converts cups.", "Use when: cups")])
def test_a_skill_that_deepagents_skips_does_not_load(units, old, new):
    file, model = units() / "SKILL.md", with_the_skill("240")
    file.write_text(file.read_text().replace(old, new, 1))
    report = evaluate(file.parent, model, "deepagents")
    assert (report.skill.verdict, report.outcome, model.prompts) == ("does not load", "failed", [])
    assert "The host deepagents skips this skill" in report.reasons[0]


def test_the_users_own_agent_gets_the_folders_and_the_sandbox(units):
    Path("my_agent.py").write_text(OWN_AGENT)
    model = with_the_skill(call("load", name="units"), call("execute", command="echo 240 > weight.txt"), "Saved.")
    report = evaluate(units(5, TRIGGERS), model, "my_agent.py:build")
    skill = report.skill
    assert (skill.verdict, skill.triggering.recall, skill.triggering.precision) == ("helps", 1, 1)
    assert trajectory(report).end_state["files"] == {"loaded.txt": "units", "weight.txt": "240\n"}
    assert any("with your rights" in note for note in report.notes)


def test_a_plain_function_finds_the_folders_in_its_config(units):
    def agent(messages):
        given = get_config()["configurable"]
        if list(Path(given["skills_dir"]).iterdir()):
            Path(given["work_dir"], "weight.txt").write_text("240")
        return "Here you are."

    assert evaluate(units(), with_the_skill("unused"), agent).skill.lift.difference == 1


def test_a_ban_under_a_usual_name_holds_for_the_sandbox_tools_of_the_users_agent(units):
    Path("my_agent.py").write_text(OWN_AGENT)
    folder = units(settings={"forbidden_tools": ["Bash"]})
    assert (
        trajectory(evaluate(folder, with_the_skill(call("execute", command="ls")), "my_agent.py:build")).ending
        == "blocked"
    )


@pytest.mark.parametrize(
    ("host", "message"), [("nowhere.py:build", "nowhere.py"), ("http://localhost:1", "not a host")]
)
def test_an_agent_that_cannot_be_a_host_is_refused(units, host, message):
    with pytest.raises(EvaluatorError, match=message):
        evaluate(units(), with_the_skill("240"), host)
