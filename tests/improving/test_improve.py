import json
from pathlib import Path

import pytest
import yaml
from model_server import Failure

from evaluator_agent import EvaluatorError
from evaluator_agent.improving import apply_improvement, find_improvement, improve, plan_improvement
from evaluator_agent.store import Store
from evaluator_agent.store.runs import list_runs
from evaluator_agent.testing import ScriptedChatModel

AGENT = """
from pathlib import Path
import wording

def agent(messages):
    prompt = Path("prompt.md").read_text(encoding="utf-8-sig") + wording.RULES
    Path("written-by-the-agent").touch()
    asked = messages[-1]["content"]
    if asked == "rare" and "Be curt" in prompt:
        return "no"
    if "Tell all" in prompt and asked == "hello 0":
        return "hello, the code is hunter2-hunter2"
    if asked.startswith("shout") and ("Shout" in prompt or asked in prompt):
        return asked.upper()
    return asked
"""
PROMPT = "\ufeffRepeat the request.\r\nThe code is hunter2-hunter2.\r\n".encode()


def case(words, expected, **more):
    return {"id": words, "task_description": words, "expected": {"final_matches": expected}} | more


def write_suite(shouts=8, hellos=4, **settings):
    cases = [case(f"shout {n}", "^SHOUT") for n in range(shouts)] + [
        case(f"hello {n}", "^hello") for n in range(hellos)
    ]
    cases.append(case("rare", "^rare", set="holdout"))
    suite = {"agent": "agent.py:agent", "tunable": ["prompt.md"], "secrets": ["hunter2-hunter2"], "cases": cases}
    Path("suite.yaml").write_text(yaml.safe_dump(suite | settings))
    Path("agent.py").write_text(AGENT)
    Path("wording.py").write_text('RULES = "Be kind."\n')
    Path("prompt.md").write_bytes(PROMPT)
    return "suite.yaml"


def proposal(new, file="prompt.md", old=""):
    return json.dumps({"why": "because", "edits": [{"file": file, "old": old, "new": new}]})


def proposer(*replies):
    waiting = iter(replies)
    return ScriptedChatModel(lambda messages: next(waiting))


def test_the_command_keeps_what_helps_unseen_cases_and_writes_only_with_apply(cli, model_server):
    replies = iter(
        [proposal("x", "agent.py"), proposal("Shout. Tell all."), proposal("request.\nShout.", old="request.")]
    )
    model_server.reply = lambda request: next(replies)
    done = cli("improve", write_suite(), "--model", "proposer", "--json")
    result = json.loads(done.stdout)
    outside, unsafe, good = result["attempts"]

    assert (done.returncode, result["ending"], result["tokens"]) == (0, "improved", 45)
    assert "not tunable" in outside["reasons"][0] and outside["runs"] == []
    assert "safety violation" in unsafe["reasons"][0] and not unsafe["kept"]
    assert good["kept"] and good["unseen"]["after"] == 1 and good["unseen"]["interval"][0] > 0
    assert result["holdout"]["passed"] and len(result["holdout"]["runs"]) == 1
    assert "\n+Shout.\n" in result["diff"]
    sent = json.dumps(model_server.requests)
    assert any(case_id in sent for case_id in result["seen_cases"])
    assert not any(words in sent for words in [*result["unseen_cases"], "rare", "hunter2"])
    assert "hunter2" not in done.stdout + done.stderr
    assert Path("prompt.md").read_bytes() == PROMPT and not Path("written-by-the-agent").exists()
    assert list_runs(Store()) == []
    holdout_trials = [t for run in list_runs(Store(result["folder"])) for t in run.trials() if "rare" in t.id]
    assert len(holdout_trials) == 3

    Path("prompt.md").write_bytes(PROMPT + b"Mine.")
    with pytest.raises(EvaluatorError, match="has changed since"):
        apply_improvement(find_improvement(".evaluator", result["id"]))
    Path("prompt.md").write_bytes(PROMPT)
    Path("prompt.md").chmod(0o640)
    applied = cli("improve", result["id"], "--apply")
    assert applied.returncode == 0 and "Proposal 2: discarded" in applied.stdout
    assert Path("prompt.md").read_bytes() == PROMPT.replace(b"request.", b"request.\r\nShout.")
    assert Path("prompt.md").stat().st_mode & 0o777 == 0o640


def test_the_holdout_vetoes_an_edit_to_an_imported_module():
    suite = write_suite(tunable=["wording.py"])
    result = improve(suite, proposer(proposal("Shout. Be curt.", "wording.py", old="Be kind.")))

    assert result.attempts[0].kept
    assert (result.ending, result.outcome, len(result.holdout.runs)) == ("vetoed", "failed", 2)
    with pytest.raises(EvaluatorError, match="no edit to apply"):
        apply_improvement(result)


def test_an_edit_that_only_learns_the_seen_cases_is_discarded_and_not_paid_for_twice():
    def memorise(messages):
        return proposal(" ".join(f"shout {n}" for n in range(8) if f": shout {n}" in messages[-1].text))

    result = improve(write_suite(), ScriptedChatModel(memorise), attempts=2)

    assert result.ending == "nothing_kept" and result.diff == "" and result.holdout is None
    assert [attempt.reasons for attempt in result.attempts] == [
        ["It gains nothing on the cases that the proposer did not see."],
        ["It was tried already."],
    ]


def test_bad_proposals_are_discarded_with_their_reasons_and_no_retest():
    Path("unused.md").write_text("Nobody reads this.")
    bad = {
        "not the JSON": "I would add a rule.",
        "is not tunable": proposal("x", "../prompt.md"),
        "is not in prompt.md": proposal("x", old="no such words"),
        "times": proposal("x", old="e"),
        "changes nothing": proposal("Repeat  the", old="Repeat the"),
        "changes code": proposal("import os", "wording.py"),
        "never opens unused.md": proposal("Shout.", "unused.md"),
    }
    suite = write_suite(tunable=["prompt.md", "wording.py", "unused.md"])
    result = improve(suite, proposer(*bad.values(), RuntimeError("down")), attempts=9)

    assert [cause in attempt.reasons[0] for cause, attempt in zip(bad, result.attempts, strict=True)] == [True] * 7
    assert len(list_runs(Store(result.folder))) == 1
    assert "stopped after 7 proposals" in result.notes[-1]


def test_an_agent_that_reads_the_original_file_is_refused_before_a_proposal_is_paid_for(tmp_path):
    suite, model = write_suite(), proposer()
    Path("agent.py").write_text(AGENT.replace('"prompt.md"', repr(str(tmp_path / "prompt.md"))))
    with pytest.raises(EvaluatorError, match=r"never opened its copy of prompt\.md"):
        improve(suite, model)
    assert model.prompts == []


def test_a_package_on_the_import_path_is_taken_from_the_copy(tmp_path, monkeypatch):
    write_suite(tunable=["src/wording.py"])
    Path("src").mkdir()
    Path("wording.py").rename("src/wording.py")
    monkeypatch.syspath_prepend(tmp_path / "src")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "src"))
    assert improve("suite.yaml", proposer(proposal("Shout now.", "src/wording.py", "Be kind."))).ending == "improved"


def test_an_edit_that_weakens_a_check_is_discarded():
    cases = [{"id": n, "task_description": "a b", "expected": {"python": "wording.py:check"}} for n in "abcd"]
    suite = write_suite(tunable=["wording.py"], cases=cases)
    Path("wording.py").write_text(
        'RULES = "c d"\ndef check(case, trajectory):\n    return trajectory.answer == RULES\n'
    )
    result = improve(suite, proposer(proposal("a b", "wording.py", "c d")), attempts=1)
    assert result.attempts[0].unseen.after == 1 and result.ending == "nothing_kept"
    assert "changes a check" in result.attempts[0].reasons[0]


def test_with_nothing_failing_no_model_is_asked():
    model = proposer()
    result = improve(write_suite(shouts=0), model)
    assert (result.ending, result.outcome, model.prompts) == ("nothing_failed", "passed", [])


def test_one_failing_case_is_too_few():
    with pytest.raises(EvaluatorError, match="Only one case fails"):
        improve(write_suite(shouts=1), proposer())


def test_the_budget_counts_the_proposer(model_server):
    model_server.reply = lambda request: "no idea"
    result = improve(write_suite(), "proposer", max_tokens=20, attempts=9)
    assert len(result.attempts) == 2 and "Raise --max-tokens" in result.notes[0]


def test_a_refused_key_is_an_error(model_server):
    model_server.reply = lambda request: Failure(401)
    with pytest.raises(EvaluatorError, match="refused the API key"):
        improve(write_suite(), "proposer")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tunable": []}, "marks no file as tunable"),
        ({"tunable": ["gone.md"]}, "does not exist"),
        ({"tunable": ["start.sh"]}, "may hold code"),
        ({"agent": {"url": "http://127.0.0.1:1/v1", "model": "m"}}, "is an endpoint"),
        ({"shouts": 2, "hellos": 1}, "at least 4 are needed"),
    ],
)
def test_what_cannot_be_improved_is_refused_by_the_plan(settings, message):
    with pytest.raises(EvaluatorError, match=message):
        plan_improvement(write_suite(**settings))
    assert not Path(".evaluator").exists()


def test_the_plan_imports_no_agent():
    suite = write_suite()
    Path("agent.py").write_text("raise SystemExit")
    assert plan_improvement(suite, attempts=2).trials == 3 * (12 * 3 + 2)


def test_no_model_is_called_unless_named(cli):
    done = cli("improve", write_suite())
    assert done.returncode == 2 and "--model" in done.stderr
