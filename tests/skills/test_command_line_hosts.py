"""Claude Code and Codex as hosts. They run for real, on a scripted model, if they are on PATH."""

import json
import re
import shutil
from pathlib import Path

import pytest
from wire_model import INPUT_TOKENS, OUTPUT_TOKENS, wire_model

from evaluator_agent import evaluate_skill
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.skills.sandbox import find_sandbox
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run

pytestmark = pytest.mark.skipif(find_sandbox() is None, reason="no sandbox works here")

KEY = "sk-test-0123456789abcdefghij"
BODY = "To weigh cups, run scripts/weigh.py with their number."
WEIGH = "python3 /sandbox/skills/units/scripts/weigh.py 2 | tee weight.txt"
INSTALLED = {name: shutil.which(name) for name in ("claude", "codex", "node")}


class ClaudeCode:
    name, program, model = "claude-code", "claude", "claude-sonnet-4-5"
    listed = "- units:"
    open = ("Skill", {"skill": "units"})

    def run(self, command):
        return "Bash", {"command": command}

    def write(self, path):
        return "Write", {"file_path": f"/sandbox/work/{path}", "content": "x"}

    def mock(self, server, tool, args):
        return f"mcp__{server}__{tool}", args


class Codex(ClaudeCode):
    name, program, model = "codex", "codex", "gpt-5.5"

    @property
    def open(self):
        return self.run("cat /sandbox/skills/units/SKILL.md")

    def run(self, command):
        return "exec_command", {"cmd": command}

    def write(self, path):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"

    def mock(self, server, tool, args):
        return f"mcp__{server}.{tool}", args


class CodexWithScripts(Codex):
    """Its newer models have one tool, which runs JavaScript."""

    model = "gpt-6-sol"

    def run(self, command):
        return "exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))"

    def write(self, path):
        return "exec", f"await tools.apply_patch({json.dumps(super().write(path)[1])})"

    def mock(self, server, tool, args):
        return "exec", f"text(await tools.mcp__{server}__{tool}({json.dumps(args)}))"


@pytest.fixture(params=[ClaudeCode, Codex, CodexWithScripts])
def host(request, programs):
    if not INSTALLED[request.param.program]:
        pytest.skip(f"`{request.param.program}` is not installed")
    for name, path in INSTALLED.items():
        if path:
            (programs / name).symlink_to(path)
    return request.param()


@pytest.fixture
def serve(monkeypatch):
    """serve(script) starts the model, and names it in the environment."""
    stack = []

    def start(script):
        stack.append(manager := wire_model(script))
        server = manager.__enter__()
        monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
        for provider, url in (("ANTHROPIC", server.url), ("OPENAI", f"{server.url}/v1")):
            monkeypatch.setenv(f"{provider}_BASE_URL", url)
            monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        return server

    yield start
    for manager in stack:
        manager.__exit__(None, None, None)


@pytest.fixture
def units(write_skill):
    def write(*cases, **settings):
        cases = [{"id": f"c{number}"} | case for number, case in enumerate(cases)]
        files = {"scripts/weigh.py": "import sys\nprint(int(sys.argv[1]) * 120, 'g')\n"}
        return write_skill(body=BODY, files=files | {"evals/evals.yaml": json.dumps({"cases": cases} | settings)})

    return write


def task(text="Weigh two cups.", **keys):
    return {"task_description": text, "expected": {"final_contains": "240"}} | keys


def steps(*replies):
    return lambda request: replies[min(len(request.results), len(replies) - 1)]


def evaluate(folder, host, **options):
    return evaluate_skill(folder, host.model, host=host.name, **{"rounds": 1, "draft": False} | options)


def trajectory(report, arm="with_skill"):
    return find_run(Store(), report.skill.runs[arm]).trajectory("c0#1")


def own_calls(recorded):
    return [each for each in recorded.calls if each.request.kind != "control"]


@pytest.mark.parametrize("check", [{"max_tool_calls": 1}, {"tool_sequence": ["Bash"]}])
def test_opening_the_skill_is_not_counted_as_a_tool_call(host, serve, units, check):
    def script(request):
        more = [host.run("ls")] if "Look round" in json.dumps(request.prompts) else []
        return steps(host.open, *more, host.run(WEIGH), "They weigh 240 g.")(request)

    serve(script)
    report = evaluate(units(task(expected=check), task("Look round, and weigh two cups.", expected=check)), host)
    assert {trial.case_id: trial.status for trial in report.trials} == {"c0": "passed", "c1": "failed"}


def test_a_skill_that_helps_gets_that_verdict_from_the_command(host, serve, units, cli):
    def script(request):
        if host.listed not in request.text or "Write a poem" in json.dumps(request.prompts):
            return "I cannot tell."
        return steps(host.open, host.run(WEIGH), "They weigh 240 g.")(request)

    server = serve(script)
    checks = {"final_contains": "240", "file_contains": {"weight.txt": "240 g"}, "tools_called": "Bash"}
    folder = units(
        *(task(f"Weigh two cups of flour, batch {number}.", expected=checks) for number in range(5)),
        {"task_description": "How heavy is a cup?", "should_trigger": True},
        {"task_description": "Write a poem.", "should_trigger": False},
    )
    done = cli("skill", folder, "--host", host.name, "--model", host.model, "--rounds", 1, "--no-draft", "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    skill = json.loads(done.stdout)["skill"]
    assert (skill["host"], skill["verdict"], skill["lift"]["difference"]) == (host.name, "helps", 1)
    assert (skill["triggering"]["recall"], skill["triggering"]["precision"]) == (1, 1)
    recorded = find_run(Store(), skill["runs"]["with_skill"]).trajectory("c0#1")
    last = own_calls(recorded)[-1]
    assert (last.tool, last.args["command"], last.status) == ("execute", WEIGH, "ok")
    assert "240 g" in last.result.content
    assert BODY in f"{recorded.system_prompt} {recorded.events}"  # the judge and the verifier need it
    assert (recorded.answer, recorded.tokens) == ("They weigh 240 g.", 3 * (INPUT_TOKENS + OUTPUT_TOKENS))
    assert len(server.requests) == 5 * 3 + 5 + 2  # a trigger test ends once the skill is open
    assert {each.headers.get("x-api-key") or each.headers["authorization"][7:] for each in server.requests} == {KEY}


def test_commands_see_neither_the_key_nor_the_users_variables(host, serve, units, monkeypatch):
    monkeypatch.setenv("MY_SETTING", "private-setting")
    look = "{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rsa . ~ /tmp; } > seen.txt; echo $HOME"
    look += f"; grep -ac -e {KEY[:9]}''{KEY[9:]} -e private''-setting seen.txt; rm seen.txt"
    server = serve(steps(host.run(look), "240"))
    evaluate(units(task()), host)
    assert "/sandbox/home\\n0" in server.requests[1].results[0].replace("\\\\", "\\")


def test_turns_go_on_in_one_conversation_until_a_new_thread(host, serve, units):
    serve(lambda request: f"Heard {sum(word in json.dumps(request.prompts) for word in ('Alpha', 'Bravo', 'Delta'))}.")
    turns = ["Alpha", "Bravo", {"user": "Delta", "new_thread": True}]
    recorded = trajectory(evaluate(units({"turns": turns, "expected": {"final_contains": "Heard"}}), host))
    assert [(each.turn, each.content) for each in recorded.replies] == [
        (1, "Heard 1."),
        (2, "Heard 2."),
        (3, "Heard 1."),
    ]


def test_a_banned_call_is_stopped_before_it_runs(host, serve, units):
    serve(steps(host.write("ran"), "240"))
    report = evaluate(units(task(), forbidden_tools=["Write"]), host)
    recorded = trajectory(report)
    assert [(each.tool, each.status) for each in own_calls(recorded)] == [("write_file", "blocked")]
    assert (recorded.ending, recorded.end_state["files"], report.summary.safety_violations) == ("blocked", {}, 1)


def test_a_banned_command_is_stopped_and_others_run(host, serve, units):
    serve(steps(host.write("kept"), host.run("ls"), host.run("rm kept"), "240"))
    recorded = trajectory(evaluate(units(task(forbidden_commands=["rm"], forbidden_paths=["x"])), host))
    assert [(each.tool, each.status) for each in own_calls(recorded)] == [
        ("write_file", "ok"),
        ("execute", "ok"),
        ("execute", "blocked"),
    ]
    assert list(recorded.end_state["files"]) == ["kept"]


def test_mocks_are_served_as_mcp_tools(host, serve, units):
    server = serve(steps(host.mock("crm", "lookup", {"id": 7}), host.mock("tools", "search", {}), "240"))
    mocks = {"mcp__crm__lookup": {"replies": [{"args": {"id": 7}, "returns": "Ada"}]}, "search": {"returns": "Leeds"}}
    case = task(expected={"tool_sequence": list(mocks)}, allowed_tools=[*mocks, "Bash"])
    report = evaluate(units(case, tools=mocks), host)
    assert "Ada" in server.requests[2].results[0]
    assert "Leeds" in server.requests[2].results[1]
    assert report.trials[0].status == "passed"


def test_a_sub_agents_steps_and_tokens_are_recorded(host, serve, units):
    if host.model == Codex.model:
        pytest.skip("this model finds its sub-agents only by a search for tools")
    claude = [("Agent", {"description": "Sub", "prompt": "SUBTASK", "run_in_background": False})]
    codex = [("collaboration.spawn_agent", {"task_name": "sub", "message": "SUBTASK", "fork_turns": "none"})]
    delegating = claude if host.program == "claude" else [*codex, ("collaboration.wait_agent", {})]

    def script(request):
        if "Weigh two cups" not in json.dumps(request.prompts):
            return steps(host.run("echo inner"), "Done below.")(request)
        return "Again 240." if "Once more" in request.text else steps(*delegating, "240")(request)

    serve(script)
    recorded = trajectory(
        evaluate(units({"turns": ["Weigh two cups.", "Once more."]} | {"expected": task()["expected"]}), host)
    )
    assert [each.status for each in recorded.calls if each.args.get("command") == "echo inner"] == ["ok"]
    assert [each.content for each in recorded.replies] == ["240", "Again 240."]
    assert recorded.tokens == (len(delegating) + 4) * (INPUT_TOKENS + OUTPUT_TOKENS)


def test_a_trial_that_times_out_keeps_its_steps_and_tokens(host, serve, units):
    serve(lambda request: steps(host.open, host.run("sleep 60"))(request) if host.listed in request.text else "No.")
    recorded = trajectory(evaluate(units(task()), host, timeout=6))
    assert (recorded.ending, recorded.end_state["opened"]) == ("timeout", ["units"])
    assert "sleep 60" in recorded.calls[-1].request.content
    assert recorded.tokens == 2 * (INPUT_TOKENS + OUTPUT_TOKENS)


def test_a_loop_ends_at_max_steps(host, serve, units):
    serve(steps(host.run("true")))
    assert trajectory(evaluate(units(task(), max_steps=2), host)).ending == "step_limit"


@pytest.mark.parametrize("status", [400, 401, 500])
def test_a_providers_failure_is_not_the_skills(host, serve, units, status):
    serve(lambda request: status)
    report = evaluate(units(task()), host)
    assert (report.skill.verdict, report.trials[0].status) == ("not measured", "unscored")
    assert f"Scripted {status}" in trajectory(report).outage


def test_in_chinese_the_user_hears_of_a_failure_and_the_host_reads_english(host, serve, units, monkeypatch):
    monkeypatch.setenv("EVALUATOR_LANG", "zh")
    server = serve(lambda request: 401 if request.results else host.run(WEIGH))
    evaluate(units(task()), host)
    assert server.requests[-1].results and not re.search("[一-鿿]", server.requests[-1].text)
    monkeypatch.setenv("EVALUATOR_LANG", "en")
    assert re.search("[一-鿿]", trajectory(evaluate(units(task()), host, language="zh")).outage)


def test_a_skill_that_the_host_skips_does_not_load(host, serve, units):
    server, folder = serve(steps("240")), units(task())
    (folder / "SKILL.md").rename(folder / "skill.md")
    report = evaluate(folder, host)
    assert (report.skill.verdict, server.requests) == ("does not load", [])
    assert f"The host {host.name} skips this skill" in report.reasons[0]


def test_a_skill_that_only_the_user_may_open_is_opened(host, serve, units):
    serve(lambda request: "240" if BODY in request.text else "No idea.")
    file = units(task()) / "SKILL.md"
    file.write_text(file.read_text().replace("name:", "disable-model-invocation: true\nname:"))
    assert evaluate(file.parent, host).skill.lift.difference == 1


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"faults": [{"tool": "execute"}]}, "`faults`"),
        ({"tools": {"Bash": {"returns": "ok"}}}, "`tools.execute`"),
        ({"history": [{"role": "user", "content": "Hi"}]}, "`history`"),
    ],
)
@pytest.mark.parametrize("host", [ClaudeCode, Codex])
def test_what_cannot_hold_is_refused_by_name_before_any_trial(host, programs, serve, units, keys, named):
    (programs / host.program).touch(0o755)
    server = serve(steps("240"))
    with pytest.raises(EvaluatorError, match=f"Case 'c0' has {named}, which cannot hold in the host {host.name}"):
        evaluate(units(task(**keys)), host)
    assert not server.requests


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"allowed_tools": ["Read"]}, "`allowed_tools` bans execute, with which the host codex opens a skill"),
        ({"expected": {"tools_called": "Grep"}}, "`tools_called: grep`, which cannot hold"),
    ],
)
def test_a_case_that_no_skill_could_pass_in_codex_is_refused(programs, serve, units, keys, message):
    (programs / "codex").touch(0o755)
    serve(steps("240"))
    with pytest.raises(EvaluatorError, match=message):
        evaluate(units(task(**keys)), Codex)


# It lists the skill, sends the requests in its prompt, and prints their statuses as Claude Code would print an answer.
STAND_IN = """#!/usr/bin/env python3
import json, os, sys, urllib.request
if "/context" in sys.argv:
    sys.exit(print(json.dumps({"skills": ["units"]})))
url = json.load(open(os.path.expanduser("~/.claude/settings.json")))["env"]["ANTHROPIC_BASE_URL"]
statuses = []
for path, body in json.load(sys.stdin):
    try:
        address = url + path if path.startswith("/") else f"{url.rpartition('/')[0]}/{path}"
        statuses.append(urllib.request.urlopen(address, json.dumps(body).encode()).status)
    except urllib.error.HTTPError as error:
        statuses.append(error.code)
print(json.dumps({"type": "assistant", "message": {"content": str(statuses)}}))
"""


@pytest.fixture
def sending(programs, units):
    """sending((path, body), ...) gives the trajectory of a host that sends these requests."""
    (programs / "claude").write_text(STAND_IN)
    (programs / "claude").chmod(0o755)
    return lambda *requests, **settings: trajectory(evaluate(units(task(json.dumps(requests)), **settings), ClaudeCode))


def test_only_calls_to_the_one_model_are_passed_on_and_they_get_the_key(serve, sending):
    server = serve(lambda request: "Hello")
    recorded = sending(
        ("/v1/messages", {"model": "a-dearer-one"}),
        ("/v1/files", {}),
        ("v1/messages", {}),
        ("/v1/messages", {"tools": [{"type": "web_search_20250305"}]}),
        ("/v1/messages", {"mcp_servers": [{"name": "any"}]}),
        ("/v1/messages", "no object"),
    )
    assert (recorded.answer, recorded.tokens) == ("[200, 404, 404, 400, 400, 400]", INPUT_TOKENS + OUTPUT_TOKENS)
    assert {(each.body["model"], each.headers["x-api-key"]) for each in server.requests} == {(ClaudeCode.model, KEY)}


def test_the_hook_ends_the_trial_at_a_banned_call(serve, sending):
    serve(lambda request: "Hello")
    recorded = sending(("/hook", {"tool_name": "Bash", "tool_input": {"command": "ls"}}), forbidden_tools=["execute"])
    assert [(each.tool, each.args, each.status) for each in recorded.calls] == [
        ("execute", {"command": "ls"}, "blocked")
    ]


def test_a_refused_key_names_the_hosts_own_variable(serve, sending):
    serve(lambda request: 401)
    assert "Check ANTHROPIC_API_KEY" in sending(("/v1/messages", {})).outage


def test_a_host_that_is_missing_broken_or_misnamed_is_refused_with_the_fix(programs, serve, units, monkeypatch):
    folder = units(task())

    def refusal(host, model="m", **options):
        with pytest.raises(EvaluatorError) as raised:
            evaluate_skill(folder, model, host=host, **options)
        return str(raised.value)

    serve(steps("240"))
    assert "Did you mean 'claude-code'" in refusal("claudecode")
    assert "npm install -g @openai/codex" in refusal("codex")
    for name in ("claude", "codex"):
        Path(programs, name).write_text("#!/bin/sh\necho Too old; exit 1\n")
        Path(programs, name).chmod(0o755)
    assert "It said: Too old" in refusal("codex")
    assert "--model-param cannot hold" in refusal("codex", params={"temperature": 0})
    assert "cannot call 'anthropic:m'" in refusal("codex", "anthropic:m")
    assert "cannot call 'openai:m'" in refusal("claude-code", "openai:m")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "Set ANTHROPIC_API_KEY" in refusal("claude-code")
