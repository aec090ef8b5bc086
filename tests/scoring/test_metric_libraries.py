"""The real evaluators of openevals and agentevals, as metrics. Only their models are scripted."""

import json
from pathlib import Path

import pytest
from judging import asked, calling, conversation, result
from shop_agents import case, run_cases, scripted_agent

from evaluator_agent import EvaluatorError, evaluate
from evaluator_agent.testing import ScriptedChatModel, call

pytest.importorskip("agentevals")
from agentevals.graph_trajectory.strict import graph_trajectory_strict_match
from agentevals.trajectory import llm as trajectory_llm
from agentevals.trajectory import match
from openevals import exact, llm, prompts
from openevals.json import create_json_match_evaluator

AGENT = [call("query_order", order_id="1"), "It has shipped."]


def judge(score):
    return ScriptedChatModel([call("score", reasoning="Because.", score=score)])


def measure(function, script=AGENT, settings=None, **fields):
    metric = {"function": function, **(settings or {})}
    trial = run_cases(scripted_agent(script), case(**fields), metrics={"m": metric}).trials[0]
    return trial.metrics["m"], trial.metric_reasons.get("m")


def reference(order):
    messages = conversation(calling(("a", "query_order", {"order_id": order})) | {"content": ""}, result("a", "ok"))
    return {"reference_outputs": messages}


@pytest.mark.parametrize("function", [exact.exact_match, exact.exact_match_async, "openevals.exact:exact_match"])
def test_the_answer_is_compared_with_the_expected_result(function):
    assert measure(function, expected_result="It has shipped.")[0] == 1
    assert measure(function, expected_result="It is lost.")[0] == 0


@pytest.mark.parametrize("create", [llm.create_llm_as_judge, llm.create_async_llm_as_judge])
def test_a_judge_gets_the_question_the_answer_the_reference_and_the_context(create):
    model = judge(0.75)
    evaluator = create(prompt=prompts.HALLUCINATION_PROMPT, judge=model, continuous=True)
    assert measure(evaluator, expected_result="On its way.") == (0.75, "Because.")
    assert all(text in asked(model) for text in ("Where is order 1?", "It has shipped.", "On its way.", "1: shipped"))


@pytest.mark.parametrize("mode", ["strict", "unordered", "subset", "superset"])
@pytest.mark.parametrize(
    "create", [match.create_trajectory_match_evaluator, match.create_async_trajectory_match_evaluator]
)
def test_trajectories_are_matched(create, mode):
    cases = case("same", metadata=reference("1")), case("other", metadata=reference("2")), case("none")
    report = run_cases(scripted_agent(AGENT), *cases, metrics={"m": create(trajectory_match_mode=mode)})
    assert [trial.metrics["m"] for trial in report.trials] == [1, 0, None]


@pytest.mark.parametrize(
    "create", [trajectory_llm.create_trajectory_llm_as_judge, trajectory_llm.create_async_trajectory_llm_as_judge]
)
def test_a_trajectory_judge_gets_the_calls(create):
    model = judge(True)
    assert measure(create(prompt=trajectory_llm.TRAJECTORY_ACCURACY_PROMPT, judge=model))[0] == 1
    assert "query_order" in asked(model)


def test_json_is_matched_field_by_field():
    evaluator, answer = create_json_match_evaluator(), ['```json\n{"city": "Leeds", "zip": 1}\n```']
    assert measure(evaluator, answer, metadata={"reference_outputs": {"city": "Leeds", "zip": 2}})[0] == 0.5
    assert measure(evaluator, answer, {"outputs": "json"}, expected_result='{"city": "Leeds", "zip": 1}')[0] == 1


WITHOUT_IDS = [
    {"role": "user", "content": "Where is order 1?"},
    {"role": "assistant", "tool_calls": [{"function": {"name": "query_order", "arguments": '{"order_id": "1"}'}}]},
    {"role": "tool", "content": "shipped"},
    {"role": "assistant", "content": "It has shipped."},
]
FROM_LANGCHAIN = [
    {"type": "human", "content": "Where is order 1?"},
    {"type": "ai", "content": "", "tool_calls": [{"id": "a", "name": "query_order", "args": {"order_id": "1"}}]},
    {"type": "tool", "content": "shipped", "tool_call_id": "a"},
    {"type": "ai", "content": "It has shipped."},
]


@pytest.mark.parametrize("outputs", [{"messages": WITHOUT_IDS}, {"messages": FROM_LANGCHAIN}, json.dumps(WITHOUT_IDS)])
def test_a_row_with_reference_messages_serves_evaluators_of_answers_and_of_trajectories(outputs):
    rows = [{"inputs": {"question": "Where is order 1?"}, "outputs": outputs}]
    metrics = {"same": exact.exact_match, "path": match.create_trajectory_match_evaluator()}
    Path("rows.json").write_text(json.dumps(rows))
    report = evaluate(scripted_agent(AGENT), {"real_tools": "all", "metrics": metrics, "cases": "rows.json"}, rounds=1)
    assert report.trials[0].metrics == {"same": 1, "path": 1}


def test_a_row_with_several_outputs_is_matched_field_by_field():
    Path("rows.json").write_text('[{"inputs": {"q": "Where?"}, "outputs": {"city": "Leeds", "zip": 2}}]')
    suite = {"metrics": {"m": create_json_match_evaluator()}, "cases": "rows.json"}
    assert evaluate(lambda _: '{"city": "Leeds", "zip": 1}', suite, rounds=1).trials[0].metrics == {"m": 0.5}


def test_an_evaluator_that_raises_is_explained_by_what_it_was_given():
    correct = llm.create_llm_as_judge(prompt=prompts.CORRECTNESS_PROMPT, judge=judge(True))
    assert "has no reference answer" in measure(correct)[1]
    assert "set the metric's 'outputs'" in measure(create_json_match_evaluator(), expected_result='{"a": 1}')[1]


def test_an_evaluator_of_graph_steps_is_refused():
    with pytest.raises(EvaluatorError, match="names of a graph's nodes"):
        measure(graph_trajectory_strict_match)


def test_an_evaluator_that_is_made_otherwise_is_not_compared_with_the_baseline():
    def run(mode, **options):
        made = f"m = create_trajectory_match_evaluator(trajectory_match_mode={mode!r})"
        Path(f"{mode}.py").write_text(f"from agentevals.trajectory.match import *\n{made}")
        suite = {"real_tools": "all", "metrics": {"m": f"{mode}.py:m"}, "cases": [case(metadata=reference("1"))]}
        return evaluate(scripted_agent(AGENT), suite, rounds=1, **options)

    run("strict")
    assert run("strict", baseline="latest").gate.metrics[0].change == 0
    assert "changed" in run("subset", baseline="latest").gate.metrics[0].note
