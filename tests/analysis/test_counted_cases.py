"""Which cases count towards a rate, a comparison and an outcome."""

import httpx
import openai

from evaluator_agent import evaluate, score


def cases(count, kind="core", prefix=""):
    expected = {"final_contains": ["ok"]}
    return [
        {"id": f"{kind}{n}", "task_description": f"{prefix}{kind}", "set": kind, "expected": expected}
        for n in range(count)
    ]


def test_selfchecks_do_not_lift_the_pass_rate():
    suite = {"gate": {"min_pass_rate": 0.8}, "cases": cases(2) + cases(8, "selfcheck")}
    report = evaluate(lambda m: "ok" if m[-1]["content"] == "selfcheck" else "no", suite)
    assert (report.outcome, report.summary.pass_rate) == ("failed", 0)


def test_a_release_needs_its_holdout_scored():
    def agent(messages):
        if messages[-1]["content"] == "holdout":
            raise openai.APIConnectionError(request=httpx.Request("POST", "http://127.0.0.1/"))
        return "ok"

    report = evaluate(agent, cases(30) + cases(1, "holdout"), release=True, rounds=1)
    assert report.outcome == "not_measured"


def test_an_old_answer_is_not_scored_against_a_new_question():
    old = evaluate(lambda m: "ok", cases(2))
    edited = cases(1) + cases(2, prefix="new ")[1:]
    rescored = score(old.run_id, edited)
    gate = evaluate(lambda m: "ok", edited, baseline=rescored.run_id).gate
    assert [group.case_ids for group in gate.left_out] == [["core1"]]


def test_a_collapse_of_few_cases_is_not_called_noise():
    old = evaluate(lambda m: "ok", cases(2))
    report = evaluate(lambda m: "no", cases(2), baseline=old.run_id)
    assert report.outcome == "inconclusive" and "too few cases" in report.reasons[0]
