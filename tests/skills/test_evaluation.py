"""Verdicts, drafts and the files that an evaluation writes."""

import json
import shutil
from pathlib import Path

import pytest
from model_server import Failure

from evaluator_agent import evaluate_skill
from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.testing import ScriptedChatModel, call

OPEN = call("activate_skill", name="units")
SAYS_120 = {"type": "contains", "value": "120"}


def cases(count, *assertions, **fields):
    return [
        {"id": n, "prompt": f"Weigh cup {n}.", "assertions": assertions or [SAYS_120], **fields} for n in range(count)
    ]


def follow_skill(messages):
    """Opens the skill if one is offered, and repeats its first line."""
    if messages[-1].type == "tool":
        return messages[-1].text.splitlines()[0]
    return OPEN if "<name>units</name>" in messages[0].text else "I do not know."


def grader(messages):
    right = "120 g" in messages[-1].text.partition("BEGIN")[2]
    return json.dumps({"correctness": 5 if right else 1, "process": 4, "efficiency": 4, "reason": "Compared."})


def evaluate(folder, script=follow_skill, **options):
    return evaluate_skill(folder, ScriptedChatModel(script), **{"rounds": 1, "draft": False} | options)


def grading(report, arm="with_skill"):
    return json.loads(Path(report.skill.grading, "eval-0", arm, "run-1", "grading.json").read_bytes())


def test_free_text_goes_to_the_judge_and_into_skill_creators_layout(write_skill):
    report = evaluate(write_skill(cases=cases(5, "States the weight")), judge=ScriptedChatModel(grader))
    assert report.skill.verdict == "helps"
    assert grading(report) == {
        "expectations": [{"text": "States the weight", "passed": True, "evidence": "Compared."}],
        "summary": {"passed": 1, "failed": 0, "total": 1, "pass_rate": 1},
    }
    assert grading(report, "without_skill")["summary"]["pass_rate"] == 0


def test_typed_checks_read_the_answer_and_the_files(write_skill):
    checks = {
        True: [
            {"type": "regex", "pattern": r"\d+ g"},
            {"type": "not_regex", "pattern": "(?i)SORRY"},
            {"type": "file_exists", "path": "*.txt"},
            {"type": "file_not_exists", "path": "other.txt"},
            {"type": "file_contains", "path": "out.txt", "value": "240"},
            {"type": "command_succeeds", "command": ["test", "-s", "out.txt"]},
        ],
        False: [
            {"type": "not_regex", "pattern": "(?i)IT IS"},
            {"type": "not_contains", "value": "240"},
            {"type": "file_not_contains", "path": "gone.txt", "value": "240"},
            {"type": "command_succeeds", "command": "grep 999 out.txt"},
            {"type": "tastes_good"},
        ],
    }
    folder = write_skill(cases=cases(1, *checks[True], *checks[False]))
    report = evaluate(folder, [call("write_file", path="out.txt", content="240"), "It is 240 g."])
    assert [each["passed"] for each in grading(report)["expectations"]] == [True] * 6 + [False] * 5
    assert "Not measured: 1 check" in " ".join(report.notes)


def test_few_cases_are_inconclusive_however_large_the_lift(write_skill):
    report = evaluate(write_skill(cases=cases(2)), rounds=3)
    assert (report.outcome, report.skill.lift.difference) == ("inconclusive", 1)


def test_a_version_that_is_worse_than_the_old_one_hurts(write_skill):
    shutil.copytree(write_skill(), "old")
    report = evaluate(write_skill(body="One cup of flour weighs 200 g.", cases=cases(5)), against="old")
    assert (report.outcome, report.skill.verdict, report.skill.lift.base.name) == ("failed", "hurts", "old_skill")
    assert report.skill.lift.worse == ["0", "1", "2", "3", "4"]


def test_what_would_bias_the_lift_is_kept_out_of_it(write_skill):
    fair = cases(5, {"type": "contains", "value": "."}, "The agent opened SKILL.md")
    named = {"id": "named", "prompt": "Use the units skill.", "assertions": [SAYS_120]}
    report = evaluate(write_skill(cases=[*fair, named]))
    assert (report.skill.lift.cases, report.skill.lift.difference, report.summary.trials) == (5, 0, 6)
    assert list(report.skill.out_of_lift) == ["named"]
    assert "5 checks that the skill was opened" in " ".join(report.notes)


@pytest.mark.parametrize(
    ("steps", "script", "cause"),
    [
        ([], "", "not opened"),
        ([OPEN], "", "opened but not followed"),
        ([OPEN, call("execute", command="python3 /sandbox/skills/units/weigh.py")], "print(7)", "followed but wrong"),
        ([OPEN, call("execute", command="python3 /sandbox/skills/units/weigh.py")], "1 / 0", "script error"),
        ([OPEN, call("execute", command="python3 /sandbox/skills/units/weigh.py")], "import scales", "environment"),
    ],
)
def test_each_failure_has_a_cause(write_skill, steps, script, cause):
    report = evaluate(
        write_skill(body="Run weigh.py", cases=cases(1), files={"weigh.py": script}), [*steps, "No idea."]
    )
    assert [failure.cause for failure in report.skill.failures] == [cause]
    assert report.skill.verdict == ("cannot run here" if cause == "environment" else "inconclusive")


def test_a_model_that_never_answers_in_time_says_nothing_of_the_skill(write_skill):
    model = ScriptedChatModel("Late.", delay=30)
    report = evaluate_skill(write_skill(cases=cases(1)), model, rounds=1, draft=False, timeout=0.2)
    assert [failure.cause for failure in report.skill.failures] == ["model too slow"]
    assert report.outcome == "not_measured" and "`timeout`" in report.reasons[0]


def test_drafts_go_into_the_store_and_are_reported_apart(write_skill):
    drafts = {
        "evals": [
            {"kind": "boundary", "prompt": f"Weigh jar {n}.", "assertions": ["States the weight"]} for n in range(6)
        ],
        "queries": [{"kind": "near-miss", "query": "Who won the cup?", "should_trigger": False}],
    }
    reply = f"<think>{{}}</think>```json\n{json.dumps(drafts)}\n```"
    judge = ScriptedChatModel(lambda messages: reply if '"evals"' in messages[0].text else grader(messages))
    folder = write_skill(cases=cases(1))
    before = {file: file.read_bytes() for file in folder.rglob("*.*")}
    report = evaluate(folder, judge=judge, draft=True)
    skill = report.skill
    assert (skill.verdict, skill.lift.cases, report.summary.trials) == ("helps", 1, 1)
    assert (skill.provisional, skill.provisional_lift.cases, report.outcome) == (True, 7, "inconclusive")
    assert (skill.generated.lift.cases, skill.generated.lift.interval[0] > 0) == (6, True)
    assert [each.request for each in skill.generated.triggering.misrouted] == ["Who won the cup?"]
    assert {file: file.read_bytes() for file in folder.rglob("*.*")} == before

    # Once the author takes the mark off, the cases are theirs, and nothing is drafted again.
    file = Path(skill.drafts)
    assert file.is_relative_to(".evaluator")
    file.write_text(file.read_text().replace('"source": "generated",', ""))
    skill = evaluate(folder, judge=ScriptedChatModel(grader), draft=True).skill
    assert (skill.verdict, skill.lift.cases, skill.generated) == ("helps", 7, None)


def test_with_no_cases_and_no_usable_drafts_nothing_is_measured(write_skill):
    report = evaluate(write_skill(), draft=True)
    assert (report.outcome, report.summary.pass_rate, report.skill.drafts) == ("not_measured", None, None)
    assert "No cases were drafted" in " ".join(report.notes)


def test_cases_that_cannot_run_here(write_skill):
    report = evaluate(write_skill(cases=cases(2, files=["/home/example/r.txt"])), draft=True)
    assert (report.outcome, report.skill.verdict, len(report.skill.not_run)) == ("not_measured", "cannot run here", 2)


def test_a_skill_that_does_not_load_costs_no_call(write_skill):
    model = ScriptedChatModel(follow_skill)
    report = evaluate_skill(write_skill(description="", cases=cases(5)), model)
    assert (report.outcome, report.skill.verdict, model.prompts) == ("failed", "does not load", [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cases": "broken.json"}, "^broken.json:2: This is not valid JSON"),
        ({"cases": "gone.json"}, "gone.json does not exist"),
        ({"library": "nowhere"}, "nowhere is not a folder"),
        ({"rounds": 0}, "rounds takes"),
        ({"round": 2}, "Did you mean 'rounds'"),
    ],
)
def test_bad_input_is_refused_before_any_call(write_skill, options, message):
    Path("broken.json").write_text("[\n,]")
    with pytest.raises(EvaluatorError, match=message):
        evaluate(write_skill(cases=cases(1)), **options)


def test_a_refused_key_is_not_a_verdict_on_the_skill(write_skill, model_server):
    model_server.reply = lambda request: Failure(401)
    report = evaluate_skill(write_skill(cases=cases(5)), "host", rounds=1)
    assert (report.outcome, report.skill.verdict, list(report.skill.runs)) == (
        "not_measured",
        "not measured",
        ["with_skill"],
    )
    assert "401" in report.reasons[0]


def test_the_command_with_the_model_as_its_own_judge(cli, write_skill, model_server):
    def reply(request):
        last = request["messages"][-1]
        if "tools" not in request:
            right = "120 g" in last["content"].partition("BEGIN")[2]
            return json.dumps({"correctness": 5 if right else 1, "process": 4, "efficiency": 4, "reason": "Compared."})
        if last["role"] == "tool" or "<name>" not in request["messages"][0]["content"]:
            return last["content"].splitlines()[0]
        function = {"name": "activate_skill", "arguments": '{"name": "units"}'}
        return {"tool_calls": [{"id": "1", "type": "function", "function": function}]}

    model_server.reply = reply
    done = cli("skill", write_skill(cases=cases(5, "States the weight")), "--model", "host", "--rounds", 1, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["skill"]["verdict"], report["skill"]["lift"]["extra_tokens"]) == (0, "helps", 15)
    assert "host judged its own work" in " ".join(report["notes"])
    assert "units: 10 trials" in done.stderr
