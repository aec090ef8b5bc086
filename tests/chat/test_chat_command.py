import json
import shutil
from pathlib import Path

import pytest
from model_server import GOOD_VERDICT, Failure

from evaluator_agent.reporting.listing import run_rows

CHAT = ("chat", "--model", "m")


def tool_call(name, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"content": None, "tool_calls": [{"id": name, "type": "function", "function": function}]}


@pytest.fixture
def script(model_server):
    """The chat model's replies to each message, in order."""
    replies = [tool_call("run_suite", suite="suite.yaml", rounds=1), "Every case passed."]

    def reply(request):
        roles = [message["role"] for message in request["messages"]]
        return replies[roles[::-1].index("user") // 2] if "tools" in request else GOOD_VERDICT

    model_server.reply = reply
    return replies


def test_one_shot_shows_the_plan_and_a_yes_on_its_thread_agrees(cli, script, model_server, failing):
    asked = cli(*CHAT, "运行 suite.yaml", "--thread", "t1", input="yes\n")
    assert (asked.returncode, len(model_server.requests), Path("imported").exists()) == (2, 1, False)
    assert "Trials: 3" in asked.stdout and "--thread t1 yes" in asked.stderr

    agreed = cli(*CHAT, "--thread", "t1", "好")
    assert agreed.returncode == 1, agreed.stderr
    assert "FAILED" in agreed.stdout and "66.7%" in agreed.stdout and "Every case passed" not in agreed.stdout


def test_yes_agrees_and_json_holds_the_stored_report(cli, script):
    done = cli(*CHAT, "Run the suite", "--yes", "--json")
    assert done.returncode == 0, done.stderr
    document = json.loads(done.stdout)
    assert (document["outcome"], document["plan"]) == ("passed", None)
    assert document["report"] == json.loads(Path(document["report"]["files"]["json"]).read_text(encoding="utf-8"))
    assert "Trials: 3" in done.stderr


def test_yes_does_not_cover_code_that_a_skill_asked_for(cli, script, skills):
    for name in ("suite.yaml", "agent.py"):
        shutil.copy(name, "skills/careful-sums")
    lint = tool_call("lint_skill", folder="skills/careful-sums")
    script[:] = [lint, tool_call("run_suite", suite="skills/careful-sums/suite.yaml"), "Done."]
    done = cli(*CHAT, "Lint skills/careful-sums, then run suite.yaml", "--yes")
    assert (done.returncode, Path("imported").exists()) == (2, False)
    assert "did not name" in done.stderr

    script[1] = tool_call("run_suite", suite="./suite.yaml")
    assert cli(*CHAT, "检查skills/careful-sums，再运行suite.yaml。", "--yes").returncode == 0


def test_a_conversation_on_standard_input(cli, script):
    done = cli(*CHAT, input="Run it\n\nno, wait\nyes\n")
    assert (done.returncode, done.stdout.count("Plan: ")) == (0, 2), done.stderr
    assert len(run_rows(".evaluator", 10)) == 1 and "--thread" in done.stderr


def test_no_model_and_a_model_that_refuses_each_get_one_message(cli, model_server):
    unnamed = cli("chat", "hi")
    assert unnamed.returncode == 2 and "--model" in unnamed.stderr
    model_server.reply = lambda request: Failure(401)
    refused = cli(*CHAT, "hi")
    assert (refused.returncode, refused.stdout, len(refused.stderr.splitlines())) == (2, "", 1)
    assert "OPENAI_API_KEY" in refused.stderr


def test_a_repeated_call_is_no_error_and_a_pasted_key_is_not_kept(cli, script, model_server):
    script[:] = [tool_call("list_run"), tool_call("list_runs"), tool_call("list_runs"), "None yet."]
    done = cli(*CHAT, f"List the runs. My key is {model_server.key}", "--json")
    assert done.returncode == 0, done.stderr
    assert [result["status"] for result in json.loads(done.stdout)["results"]] == ["error", "done"]
    assert not any(model_server.key.encode() in file.read_bytes() for file in Path(".evaluator").iterdir())


def test_yes_does_not_cover_a_baseline_that_the_user_never_named(cli, script):
    script[:] = [tool_call("run_suite", suite="suite.yaml"), tool_call("set_baseline", name="main"), "Done."]
    assert "did not name" in cli(*CHAT, "Run suite.yaml", "--yes").stderr
    assert json.loads(cli("baseline", "--json").stdout) == []


@pytest.mark.parametrize(
    ("then", "code"), [(tool_call("run_suite", suite="gone.yaml"), 2), (tool_call("show_report", run="gone"), 0)]
)
def test_a_pass_does_not_hide_a_run_that_could_not_be_made(cli, script, then, code):
    script[1:] = [then, "done"]
    assert cli(*CHAT, "Run suite.yaml and gone.yaml", "--yes").returncode == code
