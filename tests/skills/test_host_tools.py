"""The built-in host's tools, under our names and the usual ones."""

import json

import pytest

from evaluator_agent import evaluate_skill
from evaluator_agent.skills.sandbox import find_sandbox
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run
from evaluator_agent.testing import ScriptedChatModel, call, together

pytestmark = pytest.mark.skipif(find_sandbox() is None, reason="no sandbox works here")

DRAW = call("execute", command=r"printf '\x89PNG' > /tmp/a.png")


@pytest.fixture
def run(write_skill):
    def run(model, **keys):
        case = {"id": "a", "task_description": "Tidy up with the units skill.", "expected": {"final_contains": "done"}}
        folder = write_skill(files={"evals/evals.yaml": json.dumps({"cases": [case | keys]})})
        model = ScriptedChatModel([*model, "done"]) if isinstance(model, list) else model
        report = evaluate_skill(folder, model, rounds=1, draft=False)
        return report.trials[0], find_run(Store(), report.run_id).trajectory("a#1")

    return run


def results(trajectory):
    return [each.result.content if each.status == "ok" else each.status for each in trajectory.calls]


def test_the_usual_names_work_and_are_recorded_as_ours(run):
    script = [
        call("Skill", skill="units"),
        call("Write", file_path="src/a.py", content="one\nTwo\nthree\n"),
        call("Edit", file_path="src/a.py", old_string="three", new_string="3"),
        call("Read", file_path="src/a.py", offset=2, limit=2),
        call("Glob", pattern="**/*.{py,md}"),
        call("Grep", pattern=r"t\w+", glob="*.py", **{"-i": True}),
        call("Bash", command="wc -l < src/a.py", description="Count"),
    ]
    trial, recorded = run(script, expected={"calls": [{"tool": "Read", "args": {"file_path": "src/a.py"}}]})
    tools = ["activate_skill", "write_file", "edit_file", "read_file", "glob", "grep", "execute"]
    assert [each.tool for each in recorded.calls] == tools
    assert results(recorded)[3:] == ["Two\n3\n", "src/a.py", "src/a.py:2:Two", "3\n"]
    assert trial.status == "passed"


@pytest.mark.parametrize(("banned", "called"), [("execute", "Bash"), ("Bash", "execute")])
def test_a_ban_holds_under_either_name(run, banned, called):
    _, recorded = run([call(called, command="touch ran")], assertions=[{"type": "no_forbidden_tool", "value": banned}])
    assert (results(recorded), recorded.end_state["files"]) == (["blocked"], {})


def test_an_edit_needs_one_match_and_keeps_line_endings(run):
    script = [
        call("execute", command=r"printf 'a\r\na\r\n' > f"),
        *(call("edit_file", path="f", old_string=old, new_string="b") for old in ("a", "z", "")),
        call("edit_file", path="/sandbox/skills/units/SKILL.md", old_string="120", new_string="1"),
        call("edit_file", path="f", old_string="a", new_string="b", replace_all=True),
        call("execute", command="cat f"),
    ]
    assert results(run(script)[1])[1:] == [*["error"] * 4, "Edited f.", "b\r\nb\r\n"]


def test_a_search_tells_no_match_from_a_bad_pattern_or_path(run):
    script = [call("grep", pattern="zzz"), call("grep", pattern="("), call("glob", pattern="*", path="nowhere")]
    assert results(run(script)[1]) == ["Nothing matches.", "error", "error"]


def test_a_background_command_returns_at_once_and_goes_on(run):
    script = [
        call("Bash", command="touch up; sleep 60", run_in_background=True),
        call("Bash", command="until [ -e up ]; do sleep 0.01; done; echo up"),
    ]
    assert results(run(script)[1])[1] == "up\n"


def test_an_image_follows_the_results_and_is_not_stored(run):
    looks = together(call("view_image", path="/tmp/a.png"), call("Read", file_path="/tmp/a.png"))
    model = ScriptedChatModel([DRAW, looks, call("view_image", path="/sandbox/skills/units/SKILL.md"), "done"])
    _, recorded = run(model)
    assert [message.type for message in model.prompts[2][-3:]] == ["tool", "tool", "human"]
    assert [block["image_url"]["url"] for block in model.prompts[2][-1].content] == [
        "data:image/png;base64,iVBORw=="
    ] * 2
    assert results(recorded)[1:] == ["[image] /tmp/a.png", "[image] /tmp/a.png", "error"]
    assert "iVBORw" not in str(recorded)


def test_a_model_that_takes_no_images_is_told_so_and_goes_on(run):
    def script(messages):
        if isinstance(messages[-1].content, list):
            return ValueError("image input is not supported")
        return {2: DRAW, 4: call("view_image", path="/tmp/a.png")}.get(len(messages), f"done. {messages[-1].text}")

    trial, recorded = run(ScriptedChatModel(script))
    assert trial.status == "passed"
    assert "cannot be shown" in recorded.answer
