"""What the package assumes about private or undocumented parts of other libraries. A failure names what changed."""

import asyncio
import inspect
import operator
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import ContextVar
from traceback import walk_stack
from typing import Annotated

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel, BaseLLM, FakeListChatModel, FakeListLLM
from langchain_core.runnables import RunnableLambda, RunnableParallel, RunnablePassthrough
from langchain_core.runnables.config import ContextThreadPoolExecutor, get_executor_for_config
from langchain_core.tools import BaseTool, InjectedToolArg, Tool, tool
from langchain_openai import ChatOpenAI
from langgraph.channels import BinaryOperatorAggregate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt
from pydantic import BaseModel

from evaluator_agent.execution.tool_inputs import arguments_of
from evaluator_agent.testing import ScriptedChatModel

THREAD = {"configurable": {"thread_id": "1"}}


@tool
def greet(name: str, user_id: Annotated[str, InjectedToolArg]) -> str:
    """Greet someone."""
    return f"Hello, {name}."


ARGUMENTS = {"name": "Bob", "user_id": "7"}


def graph_of(node, state=MessagesState, **options):
    return StateGraph(state).add_node("only", node).add_edge(START, "only").compile(**options)


def call(runnable, method, *args):
    """Call a sync, async or streaming method to its end."""

    async def finish(result):
        if inspect.isasyncgen(result):
            return [item async for item in result]
        return await result if inspect.isawaitable(result) else list(result) if inspect.isgenerator(result) else result

    return asyncio.run(finish(getattr(runnable, method)(*args)))


class StartEvents(BaseCallbackHandler):
    def on_tool_start(self, serialized, input_str, **details):
        self.details = details

    def on_chat_model_start(self, serialized, messages, **details):
        self.details = details


@pytest.mark.parametrize(
    ("owner", "instance", "arguments", "method", "patched"),
    [
        (BaseTool, Tool("echo", str, "Echo.", coroutine=asyncio.sleep), ["Hi"], "invoke", "run"),
        (Pregel, graph_of(lambda state: {}), [{"messages": []}], "invoke", "stream"),
        (
            Pregel,
            graph_of(lambda state: {}, checkpointer=InMemorySaver()),
            [THREAD, {}],
            "update_state",
            "bulk_update_state",
        ),
        (BaseChatModel, FakeListChatModel(responses=["ok"]), ["Hi"], "invoke", "generate"),
        (BaseLLM, FakeListLLM(responses=["ok"]), ["Hi"], "invoke", "generate"),
    ],
    ids=["tool", "graph", "graph state", "chat model", "text model"],
)
@pytest.mark.parametrize("prefix", ["", "a"], ids=["sync", "async"])
def test_public_calls_go_through_the_patched_methods(owner, instance, arguments, method, patched, prefix, monkeypatch):
    def reached(*args, **kwargs):
        raise LookupError("reached")

    monkeypatch.setattr(owner, prefix + patched, reached)
    with pytest.raises(LookupError, match="reached"):
        call(instance, prefix + method, *arguments)


def test_injected_arguments_are_told_from_the_models():
    assert arguments_of(greet, ARGUMENTS) == {"name": "Bob"}


@pytest.mark.parametrize(("method", "body"), [("run", "_run"), ("arun", "_arun")])
def test_a_tools_body_is_looked_up_on_the_instance(method, body):
    async def async_mock(**arguments):
        return "mocked"

    mocked = greet.model_copy()
    vars(mocked)[body] = async_mock if method == "arun" else lambda **arguments: "mocked"
    assert (call(mocked, method, ARGUMENTS), call(greet, method, ARGUMENTS)) == ("mocked", "Hello, Bob.")


def test_the_base_agenerate_set_on_an_instance_uses_the_sync_client():
    class AsyncClientModel(FakeListChatModel):
        async def _agenerate(self, *args, **kwargs):
            raise AssertionError("the async client was used")

    model = AsyncClientModel(responses=["ok"])
    vars(model)["_agenerate"] = BaseChatModel._agenerate.__get__(model)
    assert call(model, "ainvoke", "Hi").text == "ok"


def test_callbacks_get_a_models_type():
    events = StartEvents()
    ScriptedChatModel(["ok"]).invoke("Hi", {"callbacks": [events]})
    assert events.details["invocation_params"]["_type"] == ScriptedChatModel([])._llm_type


def test_callbacks_can_tell_a_structured_output_call(model_server):
    class Answer(BaseModel):
        text: str

    events, model_server.reply = StartEvents(), lambda request: '{"text": "ok"}'
    ChatOpenAI(model="m").with_structured_output(Answer).invoke("Hi", {"callbacks": [events]})
    assert events.details["options"]["ls_structured_output_format"]
    assert events.details["metadata"]["ls_model_name"] == "m"


def test_validate_temperature_drops_one_that_the_model_would_refuse():
    for name, kept in (("gpt-4o", True), ("gpt-5", False)):
        model = ChatOpenAI(model=name, api_key="unused")
        assert ("temperature" in model.validate_temperature(vars(model) | {"temperature": 0})) == kept


def test_steps_of_a_parallel_runnable_are_in_steps__():
    assert type(RunnableParallel(question=RunnablePassthrough()).steps__["question"]) is RunnablePassthrough


def test_a_graph_whose_state_is_a_list_has_a_root_channel():
    graph = graph_of(lambda state: [], Annotated[list, operator.add])
    assert isinstance(graph.channels["__root__"], BinaryOperatorAggregate)


def test_a_graphs_internal_channels_have_a_colon_or_two_leading_underscores():
    channels = graph_of(lambda state: {}).channels
    assert [name for name in channels if ":" not in name and not name.startswith("__")] == ["messages"]


def test_interrupts_are_returned_under_a_dunder_key():
    (pending,) = graph_of(lambda state: interrupt("Sure?")).invoke({"messages": []})["__interrupt__"]
    assert pending.value == "Sure?" and pending.id


def test_a_nodes_config_holds_its_checkpointer_and_namespace():
    seen, saver = {}, InMemorySaver()
    graph_of(lambda state, config: seen.update(config["configurable"]), checkpointer=saver).invoke(
        {"messages": []}, THREAD
    )
    assert seen["__pregel_checkpointer"] is saver and seen["checkpoint_ns"].startswith("only:")


def test_empty_deps_stop_the_search_for_subgraphs():
    inner = graph_of(lambda state: {})
    searched, skipped = (RunnableLambda(lambda state: inner.invoke(state)) for _ in range(2))
    skipped.deps = []
    assert [len(list(graph_of(node).get_subgraphs())) for node in (searched, skipped)] == [1, 0]


def test_a_stores_index_config_can_configure_another_store():
    original = InMemoryStore(index={"dims": 1, "embed": lambda texts: [[1.0] for _ in texts]})
    store = InMemoryStore(index=original.index_config)
    store.put(("notes",), "a", {"text": "a"})
    assert store.search(("notes",), query="a")[0].score == pytest.approx(1)


def test_langchain_runs_parallel_steps_in_a_context_thread_pool():
    with get_executor_for_config(None) as pool:
        assert isinstance(pool, ContextThreadPoolExecutor) and isinstance(pool, ThreadPoolExecutor)


def test_a_loops_default_pool_has_the_thread_name_prefix_asyncio(monkeypatch):
    prefixes, submit = [], ThreadPoolExecutor.submit

    def note_prefix(pool, *args):
        prefixes.append(pool._thread_name_prefix)
        return submit(pool, *args)

    monkeypatch.setattr(ThreadPoolExecutor, "submit", note_prefix)
    asyncio.run(asyncio.to_thread(int))
    assert prefixes == ["asyncio"]


def test_a_running_tasks_context_is_on_the_stack_in_handle_run():
    variable = ContextVar("variable")

    async def task():
        variable.set("the task's")
        stack = walk_stack(sys._current_frames()[threading.get_ident()])
        frame = next(frame for frame, _ in stack if frame.f_code is asyncio.Handle._run.__code__)
        return frame.f_locals["self"]._context.get(variable)

    assert asyncio.run(task()) == "the task's"


def test_run_exitfuncs_runs_exit_handlers_without_joining_threads():
    program = (
        "import atexit, os, threading; atexit.register(print, 'ran', flush=True);"
        "threading.Thread(target=threading.Event().wait).start(); atexit._run_exitfuncs(); os._exit(3)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.returncode) == ("ran\n", 3)


@pytest.mark.parametrize("prefix", ["", "a"], ids=["sync", "async"])
def test_a_chat_models_reply_can_be_given_in_its_place_after_its_run_has_started(prefix, monkeypatch):
    events = StartEvents()

    def reached(self, messages, *, stop, run_manager):
        raise LookupError(f"{messages[0].text}, {run_manager.run_id == events.details['run_id']}")

    model = FakeListChatModel(responses=["ok"])
    vars(model)[f"_{prefix}stream"] = lambda messages, stop: 1 / 0
    with pytest.raises(ZeroDivisionError):
        call(model, f"{prefix}stream", "Hi")
    monkeypatch.setattr(BaseChatModel, f"_{prefix}generate_with_cache", reached)
    with pytest.raises(LookupError, match="Hi, True"):
        call(model, f"{prefix}invoke", "Hi", {"callbacks": [events]})


def test_the_llm_string_tells_models_and_options_apart_but_not_instances():
    def described(name, **options):
        return ChatOpenAI(model=name, api_key="made-up")._get_llm_string(stop=None, **options)

    assert len({described("a"), described("a"), described("b"), described("a", tools=[{"name": "greet"}])}) == 3


def test_only_its_words_tell_sqlites_wrong_thread_from_other_misuse():
    """If this fails, trial_output.py can go by the error's type or code."""
    with closing(sqlite3.connect(":memory:")) as connection, ThreadPoolExecutor(1) as pool:
        wrong_thread = pool.submit(connection.cursor).exception()
        with pytest.raises(sqlite3.ProgrammingError) as other:
            connection.execute("SELECT ?")
    assert (type(wrong_thread), vars(wrong_thread)) == (other.type, vars(other.value))
