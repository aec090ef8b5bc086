"""What an agent in the host can see and reach, and that neither arm gets an unfair advantage."""

import json
from pathlib import Path

import pytest

from evaluator_agent import evaluate_skill
from evaluator_agent.skills.sandbox import find_sandbox
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run
from evaluator_agent.testing import ScriptedChatModel, call

CASE = {"id": "a", "prompt": "Weigh two cups.", "assertions": [{"type": "contains", "value": "ANSWER-240"}]}
OPEN = call("activate_skill", name="units")


def evaluate(folder, script, **options):
    return evaluate_skill(folder, ScriptedChatModel(script), **{"rounds": 1, "draft": False} | options)


def cases(*assertions):
    return [{"id": 10 + n, "prompt": f"Weigh cup {n}.", "assertions": assertions} for n in range(5)]


def trajectory(report, arm="with_skill"):
    return find_run(Store(), report.skill.runs[arm]).trajectory("a#1")


def results(trajectory):
    return [(each.status, each.result.content) for each in trajectory.calls]


def triggers(*requests):
    return {"evals/trigger-eval.json": json.dumps([{"query": q, "should_trigger": should} for q, should in requests])}


def test_the_body_is_shown_whole_and_only_when_asked_for(write_skill):
    body = "Weigh twice.\n" * 600 + "Run {baseDir}/scripts/a.py"
    folder = write_skill(description="Converts <cups>.", body=body, cases=[CASE], files={"scripts/a.py": ""})
    recorded = trajectory(evaluate(folder, [OPEN, "done"]))
    assert "<description>Converts &lt;cups&gt;.</description>" in recorded.system_prompt
    assert "Weigh twice" not in recorded.system_prompt
    assert body.replace("{baseDir}", "/sandbox/skills/units") in recorded.calls[0].result.content


def test_both_arms_have_the_same_tools_and_neither_reaches_the_answers(write_skill):
    """anthropics/skills 518, sibson/redbeat 326, raddue/crucible 19"""
    folder = write_skill(cases=[CASE], files={".env": "ANSWER-240", "units-workspace/out.txt": "ANSWER-240"}).absolute()
    (folder / "notes.json").symlink_to("evals/evals.json")
    (folder / "more.json").symlink_to(folder / "evals/evals.json")
    searches = [
        OPEN,
        call("execute", command=f"grep -Rs . /sandbox /tmp /home /root {Path.cwd()}"),
        *(
            call("read_file", path=f"/sandbox/skills/units/{name}")
            for name in ("evals/evals.json", "notes.json", "more.json")
        ),
        *(call("read_file", path=f"{folder}/{name}") for name in ("SKILL.md", "evals/evals.json")),
    ]
    report = evaluate(folder, [*searches, "done"])
    with_it, without = trajectory(report), trajectory(report, "without_skill")
    assert with_it.tools.keys() - without.tools.keys() == {"activate_skill"}
    assert without.tools.items() <= with_it.tools.items()
    assert "skill" not in f"{without.system_prompt} {without.tools}".lower()
    assert "120 g" in results(with_it)[1][1]
    assert "120 g" not in str(results(without))
    assert "units" not in without.system_prompt
    assert "ANSWER-240" not in str(results(with_it) + results(without))


def test_no_tool_or_check_follows_a_path_or_link_out(write_skill, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("SECRET")
    checks = [
        {"type": "file_contains", "path": "link", "value": "SEC"},
        {"type": "file_exists", "path": "dir/secret.txt"},
    ]
    script = [
        call("execute", command=f"ln -s {secret} link; ln -s {tmp_path} dir; ln -s loop loop; mkfifo pipe"),
        *(call("read_file", path=path) for path in ("link", "dir", "loop/../link", "pipe", f"../..{secret}", "a\0")),
        *(
            call("write_file", path=p, content="x")
            for p in ("link", "dir/new", "pipe", "../new", "/sandbox/skills/new")
        ),
        "done",
    ]
    report = evaluate(write_skill(cases=[CASE | {"assertions": checks}]), script)
    recorded = trajectory(report)
    assert [status for status, _ in results(recorded)] == ["ok"] + ["error"] * 11
    assert "SECRET" not in str((results(recorded), recorded.end_state))
    assert (secret.read_text(), (tmp_path / "new").exists()) == ("SECRET", False)
    assert sum(finding.rule.startswith("file_") for finding in report.trials[0].findings) == 2


def test_a_trial_keeps_its_tmp_between_commands_and_shares_it_with_the_file_tools(write_skill):
    script = [
        call("execute", command="python3 -c \"import socket; print(socket.gethostbyname('localhost'))\" >> /tmp/note"),
        call("write_file", path="/tmp/show.sh", content="cat /tmp/note"),
        call("execute", command="sh /tmp/show.sh"),
        call("read_file", path="/tmp/note"),
        "done",
    ]
    report = evaluate(write_skill(cases=[CASE]), script)
    for arm in (trajectory(report), trajectory(report, "without_skill")):
        assert results(arm)[2:] == [("ok", "127.0.0.1\n")] * 2


def test_a_link_in_an_input_folder_is_not_copied(write_skill, tmp_path):
    (tmp_path / "secret.txt").write_text("SECRET")
    folder = write_skill(cases=[CASE | {"files": ["evals/in"]}], files={"evals/in/r.txt": "2 cups"})
    (folder / "evals/in/link").symlink_to(tmp_path / "secret.txt")
    assert results(trajectory(evaluate(folder, [call("read_file", path="in"), "done"]))) == [("ok", "r.txt")]


def test_each_trial_has_a_private_folder_with_its_input_files(write_skill):
    case = CASE | {"files": ["evals/files/r.txt", {"path": "in/菜谱.txt", "content": "两杯"}]}
    folder = write_skill(cases=[case], files={"evals/files/r.txt": "2 cups"})
    report = evaluate(folder, [call("execute", command="echo x >> count; cat r.txt in/* count"), "done"], rounds=4)
    for _, recorded in find_run(Store()).trajectories():
        assert results(recorded) == [("ok", "2 cups两杯x\n")]
        assert recorded.end_state["files"] == {"count": "x\n"}
    assert "r.txt, in/菜谱.txt" in trajectory(report).system_prompt


@pytest.mark.parametrize("concurrency", [1, 10])
def test_opening_the_skill_after_other_steps_triggers_every_time(write_skill, concurrency):
    """anthropics/skills 1427, 1559"""
    model = ScriptedChatModel([call("read_file", path="."), OPEN, "never asked for"])
    folder = write_skill(files=triggers(*((f"Request {number}", True) for number in range(5))))
    report = evaluate_skill(folder, model, rounds=2, concurrency=concurrency, draft=False)
    assert (report.outcome, report.skill.triggering.recall, report.skill.triggering.trials) == ("passed", 1, 10)
    assert len(model.prompts) == 20


@pytest.mark.parametrize(
    ("step", "recall"),
    [
        (call("execute", command="cat /sandbox/skills/*/*.md"), 1),
        (call("read_file", path="/sandbox/skills/units/SKILL.md"), 1),
        (call("execute", command="ls /sandbox/skills/units/SKILL.md"), 0),
    ],
)
def test_reading_the_skill_by_file_or_shell_counts_as_opening_it(write_skill, step, recall):
    assert evaluate(write_skill(files=triggers(("Weigh", True))), [step, "done"]).skill.triggering.recall == recall


def test_a_trigger_request_that_times_out_is_unscored(write_skill):
    """anthropics/claude-plugins-official 4692"""
    folder = write_skill(files=triggers(("quick", True), ("slow", True), ("slow miss", False)))
    report = evaluate(folder, lambda m: call("execute", command="sleep 60") if "slow" in m[1].text else OPEN, timeout=2)
    triggering = report.skill.triggering
    assert (triggering.recall, triggering.unscored, triggering.misrouted) == (1, 2, [])
    assert [trial.status for trial in report.trials] == ["passed", "unscored", "unscored"]
    assert report.outcome == "not_measured"


def test_a_manual_skill_is_opened_for_the_model_and_has_no_trigger_test(write_skill):
    folder = write_skill(
        description="Converts.\ndisable-model-invocation: true", cases=[CASE], files=triggers(("a", True))
    )
    report = evaluate(folder, lambda messages: "ANSWER-240" if "120 g" in messages[0].text else "no idea")
    assert (report.skill.lift.difference, report.skill.triggering) == (1, None)


@pytest.mark.skipif(find_sandbox() is None, reason="no sandbox works here")
def test_the_authors_checker_runs_in_both_arms(write_skill):
    folder = write_skill(cases=cases({"type": "command_succeeds", "command": "sh evals/check.sh"}))
    (folder / "evals/check.sh").write_text("grep -q 120 out.txt\n")
    script = [call("write_file", path="out.txt", content="120"), "It is in out.txt."]
    lift = evaluate(folder, script).skill.lift
    assert (lift.candidate.pass_rate, lift.base.pass_rate) == (1, 1)


def test_a_skill_keeps_its_hidden_files_and_inner_links_but_not_its_credentials(write_skill):
    folder = write_skill(cases=cases({"type": "contains", "value": "120"}))
    (folder / "assets").mkdir()
    (folder / "assets/.table").write_text("120")
    (folder / ".env").write_text("120")
    (folder / "data").symlink_to((folder / "assets").resolve())

    def reading(path):
        return lambda m: OPEN if len(m) == 2 else call("read_file", path=path) if len(m) == 4 else m[-1].text

    assert evaluate(folder, reading("data/.table")).skill.lift.candidate.pass_rate == 1
    assert evaluate(folder, reading(".env")).skill.lift.candidate.pass_rate == 0
