import asyncio
import runpy
import sqlite3
import sys
import threading
import time
from contextlib import asynccontextmanager, closing, contextmanager
from contextvars import ContextVar
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from shop_agents import calls, case, run_cases, scripted_agent

from evaluator_agent import Factory, aevaluate, evaluate
from evaluator_agent.testing import ScriptedChatModel, call


def remembering_graph(**options):
    def answer(state, *, store):
        known = len(store.search(("notes",)))
        store.put(("notes",), str(known), {})
        return {"messages": [AIMessage(f"{len(state['messages'])} messages, {known} notes")]}

    return StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile(**options)


def test_memory_and_store_last_for_one_trial():
    store = InMemoryStore()
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = remembering_graph(store=store, checkpointer=saver)
        report = run_cases(graph, case(turns=[{"user": "one"}, {"user": "two"}]), rounds=3)
        assert not list(saver.list(None)) and not store.search(("notes",))
    assert [trial.answer for trial in report.trials] == ["3 messages, 1 notes"] * 3


def test_a_graph_inside_a_function_is_fresh_even_on_a_fixed_thread():
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = remembering_graph(store=InMemoryStore(), checkpointer=saver)

        def agent(messages):
            return graph.invoke({"messages": messages}, {"configurable": {"thread_id": "1"}})["messages"][-1].text

        assert {trial.answer for trial in run_cases(agent, rounds=3).trials} == {"1 messages, 0 notes"}


def test_a_factory_may_fill_its_store():
    def build():
        store = InMemoryStore()
        store.put(("notes",), "seed", {})
        return remembering_graph(store=store)

    assert {trial.answer for trial in run_cases(Factory(build), rounds=2).trials} == {"1 messages, 1 notes"}
    built_once = run_cases(build())
    assert built_once.trials[0].answer == "1 messages, 0 notes" and any("empty store" in n for n in built_once.notes)


def test_the_agent_sees_nothing_of_the_evaluator():
    def answer(state, config, runtime):
        return {"messages": [AIMessage(repr((state, config, runtime)))]}

    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
    report = run_cases(graph, case("the-case", expected_result="the-answer"))
    assert not any(word in report.trials[0].answer for word in ("the-case", "the-answer", report.run_id, "execute:"))


@pytest.mark.parametrize("where", ["global", "model"])
def test_the_model_cache_never_answers_a_trial(where):
    cache = InMemoryCache()
    model = ScriptedChatModel(["Hello."], cache=cache if where == "model" else None)
    set_llm_cache(cache if where == "global" else None)
    try:
        evaluate(create_agent(model, []), [case()], concurrency=1)
        assert len(model.prompts) == 3 and not cache._cache
        model.prompts.clear()
        model.invoke("Hi")
        assert cache._cache
    finally:
        set_llm_cache(None)


def test_model_params_are_pinned_for_the_trial_only(model_server):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="m", temperature=0.9)
    report = run_cases(create_agent(model, []), model_params={"temperature": 0, "top_k": 5})
    assert (model_server.requests[0]["temperature"], model.temperature) == (0, 0.9)
    assert report.models[0].params == {"temperature": 0}
    assert any("not pinned" in note and "top_k" in note for note in report.notes)


@pytest.mark.parametrize("runner", ["evaluate", "aevaluate"])
def test_stuck_tools_cost_only_their_own_trials(runner):
    release = threading.Event()

    @tool
    def wait(stuck: bool) -> str:
        """May never return."""
        return str(stuck and release.wait())

    agent = scripted_agent(
        lambda m: "Fine." if m[-1].type == "tool" else call("wait", stuck=m[0].text == "stuck"), [wait]
    )
    cases = [case(str(n), task_description="stuck", timeout=2) for n in range(8)] + [case("free")]
    options = {"rounds": 1, "real_tools": "all"}
    try:
        report = (
            evaluate(agent, cases, **options)
            if runner == "evaluate"
            else asyncio.run(aevaluate(agent, cases, **options))
        )
    finally:
        release.set()
    *stuck, free = report.trials
    assert {(trial.ending, trial.status, *calls(trial)) for trial in stuck} == {
        ("timeout", "failed", ("wait", "unanswered"))
    }
    assert free.status == "passed"


def test_an_abandoned_agent_calls_no_more_tools():
    ran, release, gave_up = [], threading.Event(), threading.Event()
    pay = tool(lambda: ran.append("pay"), description="Pay.")

    def agent(messages):
        release.wait()
        try:
            pay.invoke({})
        finally:
            gave_up.set()

    assert run_cases(agent, case(timeout=0.05)).trials[0].ending == "timeout"
    release.set()
    assert gave_up.wait(30) and ran == []


def test_loops_end_at_the_step_limit():
    model = ScriptedChatModel(["again"])

    async def by_hand(messages):
        while True:
            await model.ainvoke("again")

    for agent in (scripted_agent([call("query_order", order_id="1")]), by_hand):
        assert run_cases(agent, max_steps=4).trials[0].ending == "step_limit"


def test_an_agent_that_exits_only_crashes():
    @tool
    async def exit_process() -> str:
        """Exit."""
        sys.exit(3)

    for agent in (lambda messages: sys.exit(3), scripted_agent([call("exit_process")], [exit_process])):
        assert run_cases(agent).trials[0].ending == "crashed"


def test_setup_gives_each_trial_its_own_state_on_one_thread():
    shop = ContextVar("shop")

    @contextmanager
    def setup():
        with closing(sqlite3.connect(":memory:")) as connection:
            shop.set(orders := [])
            yield lambda: {"orders": len(orders), "open": connection.execute("SELECT 1").fetchone()[0]}

    def agent(messages):
        shop.get().append(1)
        return "Fine."

    expecting = case(expected={"end_state": {"orders": 1, "open": 1}})
    assert run_cases(agent, expecting, setup=setup, setup_overlaps=True, rounds=4).summary.passed == 4


def test_trials_with_a_setup_run_one_at_a_time():
    inside, most = [], []

    @asynccontextmanager
    async def setup(case):
        inside.append(case.id)
        yield {}
        inside.pop()

    async def agent(messages):
        await asyncio.sleep(0.01)
        most.append(len(inside))
        return "Fine."

    run_cases(agent, setup=setup, rounds=4)
    assert most == [1] * 4


def test_a_broken_setup_is_not_the_agents_fault():
    def setup():
        raise OSError("no database")

    report = run_cases(lambda messages: "Fine.", setup=setup)
    assert (report.outcome, report.trials[0].status) == ("not_measured", "unscored")
    assert "no database" in report.reasons[0]


BLOCKING = '''
import time
from langchain_core.tools import tool

@tool
async def wait(seconds: float) -> str:
    """Blocks the loop."""
    time.sleep(seconds)
    return "ok"

async def agent(messages):
    return await wait.ainvoke({"seconds": messages[-1]["content"]})
'''


@pytest.mark.parametrize("live", [False, True])
def test_a_tool_that_blocks_the_loop_for_ever_costs_one_trial(live):
    Path("bot.py").write_text(BLOCKING)
    agent = runpy.run_path("bot.py")["agent"] if live else "bot.py:agent"
    cases = [
        case("before", task_description="0"),
        case("stuck", task_description="600", timeout=0.2),
        case("after", task_description="0"),
    ]
    before, stuck, after = run_cases(agent, *cases).trials
    assert (before.status, stuck.ending, calls(stuck), after.status) == (
        "passed",
        "timeout",
        [("wait", "unanswered")],
        "passed",
    )


def test_waiting_for_trials_that_block_the_loop_does_not_use_up_the_limit():
    async def agent(messages):
        time.sleep(0.4)
        return "Fine."

    assert run_cases(agent, case(timeout=2), rounds=8).summary.passed == 8


def test_a_tool_that_finishes_in_a_later_trials_setup_leaves_it_unscored():
    world, next_trial, written = {}, threading.Event(), threading.Event()

    @tool
    def refund() -> str:
        """Slow."""
        next_trial.wait()
        world["refunded"] = True
        return "ok"

    def agent(messages):
        if messages[-1]["content"] == "slow":
            refund.invoke({})
            written.set()
        next_trial.set()
        return str(written.wait(30))

    def setup():
        world.clear()
        yield world

    idle = case("idle", expected={"end_state": {"refunded": True}})
    report = run_cases(agent, case("slow", task_description="slow", timeout=0.5), idle, setup=setup)
    assert [trial.status for trial in report.trials] == ["failed", "unscored"]
