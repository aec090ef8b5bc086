import asyncio
import json
import re
from pathlib import Path

import pytest
from judging import asked, verdict
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from shop_agents import case, run_cases, scripted_agent, stored_bytes

from evaluator_agent import Case, EvaluatorError, evaluate, score
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import lock_run
from evaluator_agent.testing import ScriptedChatModel, call, together

PLAIN = {"id": "a", "task_description": "Where is order 1?"}


def says(text):
    return lambda messages: text


def length(case, trajectory, scale=1):
    return len(trajectory.answer) * scale


def one(result, **settings):
    def metric(case, trajectory):
        if isinstance(result, BaseException):
            raise result
        return result

    report = run_cases(says("Fine."), metrics={"m": {"function": metric, **settings}})
    return report, report.trials[0]


@pytest.mark.parametrize(
    ("result", "value"),
    [(0.83, 0.83), (False, 0), ({"score": 0, "reason": "No."}, 0), ([{"score": 1}, {"score": 0}], 0.5), (-7, -7)],
)
def test_numbers_bools_and_scores_are_read(result, value):
    report, trial = one(result)
    assert (trial.status, trial.metrics, report.summary.metrics["m"].mean) == ("passed", {"m": value}, value)


@pytest.mark.parametrize(
    "result",
    ["0.9", None, float("nan"), 10**400, {"score": "high"}, {"value": 1}, [], [1], KeyError("x"), SystemExit(0)],
    ids=lambda result: type(result).__name__,
)
def test_what_is_not_understood_is_null_and_named_and_cannot_pass_a_limit(result):
    report, trial = one(result, max=5)
    assert (trial.status, trial.metrics, report.outcome) == ("unscored", {"m": None}, "not_measured")
    assert "The metric m has no value" in report.reasons[0]


def test_without_a_limit_a_missing_value_is_only_noted():
    report, trial = one(ValueError("broken"))
    assert trial.status == "passed" and report.summary.metrics["m"].missing == 1
    assert "The metric m has no value in 1 of 1 trials. It raised ValueError: broken." in report.notes


@pytest.mark.parametrize(("limits", "status"), [({"min": 5}, "passed"), ({"min": 6}, "failed"), ({"max": 4}, "failed")])
def test_a_limit_alone_decides_a_trial(limits, status):
    report = run_cases(
        says("Fine."), PLAIN | {"expected_result": "Fine."}, metrics={"size": {"function": length, **limits}}
    )
    assert report.trials[0].status == status
    assert [each.rule for each in report.trials[0].findings] == ["metric"] * (status == "failed")


@pytest.mark.parametrize(
    ("function", "status"),
    [
        (length, "unscored"),
        (lambda outputs: len(outputs), "unscored"),
        (lambda case, trajectory: len(case.id), "unscored"),
        (lambda case, trajectory: isinstance(case, Case) and case.expected_result in trajectory.answer, "passed"),
        (lambda outputs, reference_outputs: reference_outputs in outputs, "passed"),
    ],
)
def test_only_a_metric_that_reads_the_reference_answer_stands_in_for_a_judge(function, status):
    metrics = {"m": {"function": function, "min": 1}}
    (trial,) = run_cases(says("It is Lima."), PLAIN | {"expected_result": "Lima"}, metrics=metrics).trials
    assert trial.status == status
    assert any("reference answer" in each.message for each in trial.findings) == (status == "unscored")


def test_a_metric_with_no_limit_passes_nothing_but_is_summed_up():
    report = run_cases(says("Fine."), PLAIN, metrics={"size": {"function": length, "args": {"scale": 2}}})
    assert report.outcome == "not_measured" and "`min` or `max`" in report.reasons[0]
    assert report.summary.metrics["size"].mean == 10


def test_async_functions_run_together_and_a_stuck_one_times_out():
    everyone = asyncio.Barrier(3)

    async def meets(case, trajectory):
        await everyone.wait()
        return True

    async def stuck(case, trajectory):
        await asyncio.Event().wait()

    metrics = {"meets": {"function": meets, "timeout": 30}, "stuck": {"function": stuck, "timeout": 0.05}}
    report = run_cases(says("Fine."), *map(case, "abc"), metrics=metrics)
    assert [trial.metrics for trial in report.trials] == [{"meets": 1, "stuck": None}] * 3
    assert "timeout" in report.trials[0].metric_reasons["stuck"]


def test_a_crashed_trial_has_no_values():
    report = run_cases(scripted_agent([RuntimeError("down")]), metrics={"size": length})
    assert (report.trials[0].status, report.trials[0].metrics) == ("failed", {"size": None})


def test_a_trial_that_is_scored_again_is_not_measured_again():
    seen = []

    def agent(messages):
        if messages[-1]["content"] == "first":
            return "Fine."
        asks = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "find", "arguments": "{}"}}]}
        return [asks, {"role": "tool", "tool_call_id": "1", "content": "ok"}, {"role": "assistant", "content": "Ok."}]

    cases = case("a", task_description="first", set="selfcheck"), case("b")
    report = run_cases(agent, *cases, metrics={"m": lambda case, trajectory: seen.append(case.id) or 0.5})
    assert seen == ["a", "b"] and [(t.sees_tools, t.metrics) for t in report.trials] == [(True, {"m": 0.5})] * 2


def test_a_reason_is_masked():
    run_cases(
        says("Fine."), secrets=["hunter2-pass"], metrics={"m": lambda c, t: {"score": 1, "reason": "hunter2-pass"}}
    )
    assert b"hunter2-pass" not in stored_bytes()


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ({"function": length, "args": {"scal": 2}}, "cannot be called"),
        ({"function": lambda answer: 1}, "cannot be called"),
        ({"function": "math:pi"}, "cannot be called"),
        ({"min": 1}, "needs a 'function' or a 'rubric'"),
        ({"rubric": "Polite?", "min": 4}, "from 0 to 1"),
        ({"function": length, "min": 2, "max": 1}, "no trial could pass"),
        ({"function": "nowhere.py:f"}, "does not exist"),
    ],
)
def test_a_bad_metric_is_refused_before_any_trial(metric, message):
    ran = []
    with pytest.raises(EvaluatorError, match=message):
        run_cases(ran.append, metrics={"m": metric})
    assert not ran


def test_tags_choose_the_cases_and_split_the_figures():
    cases = case("a", ability_tags=["short"]), case("b", ability_tags=["other"])
    report = run_cases(says("Fine."), *cases, metrics={"size": {"function": length, "max": 1, "tags": ["short"]}})
    assert [(t.status, t.metrics["size"]) for t in report.trials] == [("failed", 5), ("passed", None)]
    assert {s.value: s.summary.metrics["size"].mean for s in report.measures.splits} == {"short": 5, "other": None}
    assert report.summary.metrics["size"].missing == 0

    Path("s.json").write_text(json.dumps({"cases": cases, "metrics": {"faithfulness": {"tags": ["shrot"]}}}))
    with pytest.raises(EvaluatorError, match="No case has the tag 'shrot'"):
        evaluate(says("Fine."), "s.json")


def test_a_check_that_returns_a_score_is_led_to_metrics():
    report = run_cases(says("Fine."), case(expected={"python": lambda case, trajectory: 0.83}))
    assert report.trials[0].status == "unscored" and re.search(r"0\.83.*`metrics`", report.reasons[0])


def test_rubrics_are_graded_in_the_judges_one_call():
    judge = ScriptedChatModel([verdict(metrics={"tone": {"score": 0.4, "reason": "Curt."}, "faithfulness": 1, "x": 4})])
    metrics = {"tone": {"rubric": "How polite is it?", "min": 0.5}, "faithfulness": None, "x": {"rubric": "Other?"}}
    trial = run_cases(says("Fine."), judge=judge, metrics=metrics).trials[0]
    assert len(judge.prompts) == 1 and "How polite is it?" in judge.prompts[0][0].text
    assert (trial.status, trial.metrics) == ("failed", {"tone": 0.4, "faithfulness": 1, "x": None})
    assert trial.findings[0].message.endswith("but it was 0.4. Curt.")


def test_functions_leave_the_judges_prompt_as_it_is():
    judge = ScriptedChatModel([verdict()])
    run_cases(says("Fine."), judge=judge)
    run_cases(says("Fine."), judge=judge, metrics={"size": length})
    assert asked(judge, 0) == asked(judge, -1) and "metric" not in asked(judge)


@pytest.mark.parametrize("judge", [None, ScriptedChatModel([verdict()])])
def test_a_rubric_with_a_limit_that_nobody_graded_cannot_pass(judge):
    trial = run_cases(says("Fine."), judge=judge, metrics={"tone": {"rubric": "Polite?", "min": 0}}).trials[0]
    assert (trial.status, trial.metrics) == ("unscored", {"tone": None})


def test_a_panel_gives_the_median():
    panel = [ScriptedChatModel([verdict(metrics={"tone": x})], model=f"m{x}") for x in (0.9, 0.1, 0.6)]
    assert run_cases(says("Fine."), judge=panel, metrics={"tone": {"rubric": "Polite?"}}).trials[0].metrics == {
        "tone": 0.6
    }


@pytest.mark.parametrize(("args", "recall"), [({}, 2 / 3), ({"k": 1}, 1 / 3)])
def test_retrieval_recall(args, recall):
    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document("One.", id="d1"), Document("Two.", metadata={"source": "kb/two.md"})]

    cases = case("a", metadata={"relevant_documents": ["d1", "two.md", "d9"]}), case("b")
    metrics = {"retrieval_recall": {"args": args, "min": 0.5}}
    named, other = run_cases(lambda messages: Shelf().invoke("q")[0].page_content, *cases, metrics=metrics).trials
    assert named.metrics == {"retrieval_recall": recall} and "d9" in named.metric_reasons["retrieval_recall"]
    assert (other.status, other.metrics) == ("passed", {"retrieval_recall": None})


def test_messages_are_openai_style():
    seen = []
    script = [together(call("query_order", order_id="1"), call("query_order", order_id="2")), "<think>Hm.</think>Sent."]
    run_cases(scripted_agent(script), metrics={"m": lambda case, trajectory: seen.extend(trajectory.messages) or 1})
    user, asks, *results, answer = seen
    assert (user["role"], answer) == ("user", {"role": "assistant", "content": "Sent."})
    arguments = {each["id"]: json.loads(each["function"]["arguments"]) for each in asks["tool_calls"]}
    paired = {arguments[each["tool_call_id"]]["order_id"]: each["content"] for each in results}
    assert paired == {"1": "order 1: shipped", "2": "order 2: shipped"}


def test_metrics_are_compared_with_the_baseline_and_followed_over_runs():
    def run(answer, scale, **options):
        metrics = {"size": length, "scaled": {"function": length, "args": {"scale": scale}}, **options.pop("more", {})}
        suite = {"rounds": 1, "metrics": metrics, "cases": [case(str(n)) for n in range(8)]}
        return evaluate(says(answer), suite, **options)

    run("Fine.", 1)
    lock_run(Store(), "main", "latest", Path("main.json"))
    report = run("Fine, thanks.", 2, baseline="main.json", more={"new": length})
    size, scaled, new = report.gate.metrics
    assert (size.baseline, size.candidate, size.change, size.cases, size.beyond_noise) == (5, 13, 8, 8, True)
    assert scaled.change is None and "changed" in scaled.note and "does not have" in new.note
    assert [point.metrics["size"] for point in report.trend.points] == [5, 13]
    assert "5 → 13 over 8 cases · +8" in Path(report.files.markdown).read_text(encoding="utf-8")


def test_a_stored_run_can_be_scored_with_a_new_metric():
    run_cases(says("Fine."))
    assert score("latest", {"metrics": {"size": length}, "cases": [case()]}).trials[0].metrics == {"size": 5}
