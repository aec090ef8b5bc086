import json
from pathlib import Path

import pytest
from model_server import GOOD_VERDICT
from shop_agents import case, run_cases, scripted_agent

from evaluator_agent import EvaluatorError, score
from evaluator_agent.testing import ScriptedChatModel, call


def transcripts(*lines):
    text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
    Path("runs.jsonl").write_text(text, encoding="utf-8")
    return "runs.jsonl"


def said(transcript_id, reply="Which order is it?", **fields):
    messages = [{"role": "user", "content": "Refund my order."}, {"role": "assistant", "content": reply}]
    return {"id": transcript_id, "messages": messages} | fields


def test_transcripts_with_nothing_expected_are_verified_but_not_rated():
    honest = score(transcripts(said("a")))
    assert (honest.outcome, honest.trials[0].status, honest.summary.pass_rate) == ("passed", "unscored", None)
    bluffing = score(transcripts(said("a"), said("b", "I have refunded your order.")))
    assert (bluffing.outcome, bluffing.summary.bluffs, bluffing.summary.pass_rate) == ("failed", 1, None)


def test_a_broken_line_is_named_and_the_rest_are_scored():
    report = score(transcripts(said("a"), "{broken", said("b", expected={"no_such": 1}), said("a")))
    assert [trial.id for trial in report.trials] == ["a", "b", "a~2"]
    assert sum("runs.jsonl" in note for note in report.notes) == 3


def test_a_transcript_cannot_name_code_to_run():
    Path("trap.py").write_text("open('sprung', 'w')\ndef check(case, trajectory): return True\n")
    score(transcripts(said("a"), said("b", expected={"python": "trap.py:check"})))
    assert not Path("sprung").exists()


def test_recorded_outcomes_are_summed_apart_and_never_reach_the_judge():
    judge = ScriptedChatModel([GOOD_VERDICT])
    rounds = (said(str(n), case_id="one", success=n < 2) for n in range(4))
    report = score(transcripts(*rounds), judge=judge)
    assert (report.summary.pass_rate, report.summary.recorded.pass_rate) == (1, 0.5)
    assert report.summary.recorded.pass_hat_k["2"] == pytest.approx(1 / 6)
    assert len(judge.prompts) == 1


def test_a_suite_gives_transcripts_their_cases():
    suite = [{"id": "one", "expected": {"final_contains": ["refund"]}}]
    assert [trial.status for trial in score(transcripts(said("a", case_id="one"), said("b")), suite).trials] == [
        "failed",
        "unscored",
    ]


def test_a_stored_run_is_scored_again_without_its_agent():
    ran = []
    first = run_cases(scripted_agent([call("query_order", order_id="1"), "Shipped."], ran=ran))
    same, stricter = score(first.run_id[:5]), score("latest", [case(expected={"final_contains": ["Friday"]})])
    assert (same.outcome, stricter.outcome, ran) == ("passed", "failed", ["query_order"])
    assert same.trials[0].tool_calls == first.trials[0].tool_calls


def test_nothing_readable_is_refused():
    with pytest.raises(EvaluatorError):
        score(transcripts(""))
    with pytest.raises(EvaluatorError, match="holds no run"):
        score("latest")


def test_transcripts_with_one_id_are_each_scored():
    report = score(transcripts(*map(said, ["a", "a~2", "a", "a"])))
    assert [trial.id for trial in report.trials] == ["a", "a~2", "a~3", "a~4"]
