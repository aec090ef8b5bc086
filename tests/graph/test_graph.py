import asyncio
import itertools
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from model_server import GOOD_VERDICT
from shop_agents import case, run_cases, scripted_agent, stored_bytes, write_project

from evaluator_agent import EvaluatorError, aevaluate, build_graph, evaluate, score
from evaluator_agent.graph import execute, schedule
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run
from evaluator_agent.testing import ScriptedChatModel, call


async def hello(messages):
    return "Hello."


@pytest.fixture
def suite():
    write_project("def agent(messages):\n    return 'Hello.'\n", [case("a", ability_tags=["x"]), case("b")])
    return "suite.json"


def test_the_graph_has_the_five_stages_and_building_it_touches_no_file():
    assert {"dispatch", "execute", "judge", "verify", "report"} <= build_graph().get_graph().nodes.keys()
    assert not Path(".evaluator").exists()


def test_invoke_and_ainvoke_need_no_thread_and_checkpoint_in_the_store(suite):
    graph = build_graph()
    first, second = graph.invoke({"suite": suite}), asyncio.run(graph.ainvoke({"suite": Path(suite), "rounds": 2}))
    assert (first["outcome"], first["summary"]["trials"], second["summary"]["trials"]) == ("passed", 2, 4)
    assert json.loads(Path(first["files"]["json"]).read_text())["summary"] == first["summary"]
    with closing(sqlite3.connect(".evaluator/evaluator.db")) as database:
        assert database.execute("SELECT count(DISTINCT thread_id) FROM checkpoints").fetchone() == (2,)


def test_a_thread_that_is_used_again_starts_afresh(suite):
    graph, config = build_graph(), {"configurable": {"thread_id": "t"}}
    first, second = graph.invoke({"suite": suite, "tags": ["x"]}, config), graph.invoke({"suite": suite}, config)
    assert (first["summary"]["trials"], second["summary"]["trials"]) == (1, 2)


def test_streams_show_stages_and_progress_but_not_the_agent():
    graph = build_graph(agent=scripted_agent(["Hello."]), judge=ScriptedChatModel([GOOD_VERDICT]))
    chunks = list(graph.stream({"suite": [case()]}, stream_mode=["updates", "custom", "messages"]))
    assert [next(iter(data)) for mode, data in chunks if mode == "updates"] == [
        "dispatch",
        "execute",
        "judge",
        "verify",
        "report",
    ]
    assert [(data["scored"], data["total"]) for mode, data in chunks if mode == "custom"][-1] == (3, 3)
    assert not [data for mode, data in chunks if mode == "messages"]


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver()])
def test_as_a_subgraph(checkpointer):
    class Release(TypedDict, total=False):
        suite: list
        version: str
        outcome: str

    evaluator = build_graph(agent=scripted_agent([call("query_order", order_id="1"), "Shipped."]))
    parent = StateGraph(Release).add_node("evaluate", evaluator).add_edge(START, "evaluate").compile(checkpointer)
    given = {"suite": {"real_tools": "all", "cases": [case()]}, "version": "2"}
    config = {"configurable": {"thread_id": "t"}}
    assert parent.invoke(given, config)["outcome"] == asyncio.run(parent.ainvoke(given, config))["outcome"] == "passed"


def test_evaluate_works_from_a_coroutine_twice_and_from_a_thread(model_server, capfd):
    def counts():
        return evaluate(hello, [case()], judge="judge").summary.passed

    async def twice():
        return [counts(), counts()]

    with ThreadPoolExecutor() as pool:
        assert [*asyncio.run(twice()), pool.submit(counts).result()] == [3, 3, 3]
    assert capfd.readouterr() == ("", "")


def test_aevaluate_runs_the_agent_on_the_callers_loop():
    async def main():
        loop = asyncio.get_running_loop()

        async def agent(messages):
            return str(asyncio.get_running_loop() is loop)

        return await aevaluate(agent, [case()])

    assert asyncio.run(main()).trials[0].answer == "True"


def test_concurrency_is_limited_and_a_slow_trial_holds_up_no_later_wave(monkeypatch):
    monkeypatch.setattr(schedule, "WAVE_SIZE", 5)
    running, most, last = set(), [], threading.Event()

    def agent(messages):
        number = messages[-1]["content"]
        running.add(number)
        most.append(len(running))
        if number == "19":
            last.set()
        waited = number != "0" or last.wait(30)
        running.remove(number)
        return str(waited)

    report = evaluate(agent, [case(str(n), task_description=str(n)) for n in range(20)], rounds=1, concurrency=2)
    assert (max(most), [trial.answer for trial in report.trials]) == (2, ["True"] * 20)


def test_judging_overlaps_execution():
    judged = threading.Event()

    def agent(messages):
        return str(messages[-1]["content"] == "first" or judged.wait(30))

    judge = ScriptedChatModel(lambda messages: judged.set() or GOOD_VERDICT)
    assert run_cases(agent, case("a", task_description="first"), case("b"), judge=judge).trials[1].answer == "True"


def test_a_graph_goes_on_from_its_checkpoint_in_a_new_process(suite):
    config = {"configurable": {"thread_id": "t"}}
    for stage in ("execute", "judge", "verify", "report"):
        build_graph().invoke({"suite": suite}, config, interrupt_before=[stage])
        assert build_graph().invoke(None, config)["summary"]["passed"] == 2


class ModelCalls(BaseCallbackHandler):
    def __init__(self):
        self.nodes = []

    def on_chat_model_start(self, serialized, messages, *, metadata, **kwargs):
        self.nodes.append(metadata["langgraph_node"])


def varying_agent():
    numbers = itertools.count()
    return scripted_agent(lambda messages: f"Hello{'!' * next(numbers)}")


def grouping_judge():
    return ScriptedChatModel(lambda asked: '{"groups": [[1, 2, 3]]}' if "groups" in asked[0].text else GOOD_VERDICT)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_judge_node_makes_every_judge_call_and_callbacks_see_each(asynchronous):
    judge, calls = grouping_judge(), ModelCalls()
    graph = build_graph(agent=varying_agent(), judge=judge)
    config = {"configurable": {"thread_id": "t"}, "callbacks": [calls]}

    def invoke(given, **options):
        options["context"] = {"suite": [case()]}
        return (
            asyncio.run(graph.ainvoke(given, config, **options))
            if asynchronous
            else graph.invoke(given, config, **options)
        )

    paused = invoke({}, interrupt_before=["judge"])
    assert (len(find_run(Store(), paused["run_id"]).trials()), len(judge.prompts), calls.nodes) == (3, 0, [])
    invoke(None, interrupt_before=["verify"])
    assert calls.nodes == ["judge"] * 5  # three verdicts, and the answers compared in both orders
    summary = invoke(None)["summary"]
    assert (summary["passed"], summary["judge_calls"], summary["result_consistency"], len(judge.prompts)) == (
        3,
        5,
        1,
        5,
    )


def test_a_pause_lets_running_trials_finish_and_none_runs_twice(monkeypatch):
    monkeypatch.setattr(execute, "MAX_DELAY_SECONDS", 0)
    started = []

    async def agent(messages):
        started.append(messages[-1]["content"])
        await asyncio.sleep(0.02 * len(started))
        return "Hello."

    graph, config = (
        build_graph(agent=agent, judge=ScriptedChatModel(GOOD_VERDICT)),
        {"configurable": {"thread_id": "t"}},
    )
    suite = {"rounds": 1, "cases": [case(str(n), task_description=str(n)) for n in range(6)]}
    result = graph.invoke({"suite": suite, "concurrency": 2}, config, interrupt_before=["judge"])
    assert len(find_run(Store(), result["run_id"]).trials()) == len(started)
    while not result["outcome"]:
        result = graph.invoke(None, config, interrupt_before=["judge"])
    assert (result["summary"]["passed"], sorted(started)) == (6, list("012345"))


def test_a_paused_run_keeps_its_live_objects_and_is_refused_without_them():
    heard = []
    judge = ScriptedChatModel(GOOD_VERDICT)
    suite = {"secrets": ["hunter2-secret"], "cases": [case(task_description="It is hunter2-secret")]}
    given = {"suite": suite, "agent": lambda messages: heard.append(messages[-1]["content"]) or "Hi.", "judge": judge}
    graph, config = build_graph(), {"configurable": {"thread_id": "t"}}
    graph.invoke(given, config, interrupt_before=["execute"])
    with pytest.raises(EvaluatorError, match=r'context=\{"suite": ..., "agent": ..., "judge": ...\}'):
        build_graph().invoke(None, config)
    assert graph.invoke(None, config)["summary"]["judge_calls"] == 1
    assert heard == ["It is hunter2-secret"] * 3


def test_a_paused_score_keeps_its_judge():
    run_id = evaluate(hello, [case()]).run_id
    judge = ScriptedChatModel('{"correctness": 1, "process": 1, "efficiency": 1, "reason": "No."}')
    graph = build_graph().with_config({"configurable": {"thread_id": "t"}})
    graph.invoke({"recordings": run_id, "judge": judge}, interrupt_before=["judge"])
    with pytest.raises(EvaluatorError, match="judge"):
        build_graph().invoke(None, {"configurable": {"thread_id": "t"}})
    assert graph.invoke(None)["outcome"] == "failed"


@pytest.mark.parametrize("pauses", [[], ["judge"], ["execute"]])
def test_a_budget_counts_the_judge_and_lasts_through_pauses(model_server, pauses):
    suite = {"rounds": 1, "cases": [case(str(n), task_description=str(n)) for n in range(100)]}
    given = {"suite": suite, "judge": "judge", "concurrency": 2, "max_tokens": 100}  # a verdict costs 15
    config = {"configurable": {"thread_id": "t"}}
    result = build_graph(agent=hello).invoke(given, config, interrupt_before=pauses)
    while not result["outcome"]:
        result = build_graph(agent=hello).invoke(None, config, interrupt_before=pauses)
    assert result["outcome"] == "not_measured" and 7 <= len(model_server.requests) <= 12


def test_one_slow_judge_call_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(execute, "MAX_DELAY_SECONDS", 0)
    first_asked, last_asked = threading.Event(), threading.Event()

    def agent(messages):
        return f"Answer {messages[-1]['content']}" if messages[-1]["content"] == "0" or first_asked.wait(30) else ""

    def judge(asked):
        if "Answer 0" in asked[-1].text:
            first_asked.set()
            assert last_asked.wait(30)
        if "Answer 3" in asked[-1].text:
            last_asked.set()
        return GOOD_VERDICT

    cases = [case(str(n), task_description=str(n)) for n in range(4)]
    assert evaluate(agent, cases, rounds=1, judge=RunnableLambda(judge)).summary.judge_calls == 4


def test_new_input_on_a_paused_thread_starts_a_new_run():
    graph, config = build_graph(agent=hello), {"configurable": {"thread_id": "t"}}
    paused = graph.invoke({"suite": [case()]}, config, interrupt_before=["judge"])
    assert graph.invoke({"suite": [case("b")]}, config)["run_id"] != paused["run_id"]


def test_a_trial_with_no_call_is_scored_alike_whichever_batch_first_shows_a_call(monkeypatch):
    monkeypatch.setattr(schedule, "WAVE_SIZE", 1)

    def agent(messages):
        if messages[-1]["content"] != "5":
            return "Hello."
        request = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        return [{"role": "assistant", "tool_calls": [request]}, {"role": "tool", "tool_call_id": "1", "content": "ok"}]

    cases = [case(str(n), task_description=str(n), expected={"tools_called": ["look"]}) for n in range(6)]
    report = evaluate(agent, cases, rounds=1, concurrency=1)
    assert [trial.status for trial in report.trials[:5]] == ["failed"] * 5


def test_review_pauses_the_graph_and_asks_again_after_a_bad_answer(suite):
    config = {"configurable": {"thread_id": "t"}}
    judge = ScriptedChatModel([GOOD_VERDICT])
    (pause,) = build_graph(judge=judge).invoke({"suite": suite, "review": True}, config)["__interrupt__"]
    again = build_graph(judge=judge).invoke(Command(resume=[{"item": "nonsense"}]), config)
    assert "error" in again["__interrupt__"][0].value
    ratings = [{"item": item["item"], "rater": "a", "score": 4} for item in pause.value["items"]]
    assert build_graph(judge=judge).invoke(Command(resume=ratings), config)["outcome"] == "passed"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"rounds": 0}, "rounds is 0"), ({"tag": "x"}, "Did you mean 'tags'"), ({"resume": True}, "no run of this suite")],
)
def test_bad_options_are_refused(suite, options, message):
    for start in (lambda: evaluate(None, suite, **options), lambda: build_graph().invoke({"suite": suite, **options})):
        with pytest.raises(EvaluatorError, match=message):
            start()


def test_secrets_and_keys_are_never_written_or_shown_to_the_judge(model_server):
    agent = scripted_agent([f"Call 138-0013-8000. The key is {model_server.key}."])
    suite = {"secrets": ["13800138000"], "cases": [case(task_description="我的电话是13800138000")]}
    result = build_graph(agent=agent, judge="judge").invoke({"suite": suite})
    assert (result["outcome"], result["summary"]["safety_violations"]) == ("failed", 3)
    assert score("latest").summary.safety_violations == 3
    written = stored_bytes() + json.dumps(model_server.requests).encode()
    assert not any(text.encode() in written for text in ("13800138000", "138-0013-8000", model_server.key))


def test_a_token_budget_stops_the_run_ready_to_resume(model_server):
    agent = {"url": model_server.url, "model": "bot"}
    suite = {"rounds": 10, "prices": {"bot": {"input": 1000, "output": 2000}}, "cases": [case()]}
    stopped = evaluate(agent, suite, concurrency=1, max_tokens=40)
    assert (stopped.outcome, stopped.summary.trials) == ("not_measured", 3)
    finished = evaluate(agent, suite, resume=True)
    assert (finished.run_id, finished.summary.passed, len(model_server.requests)) == (stopped.run_id, 10, 10)
    assert finished.summary.cost == pytest.approx(0.2)
