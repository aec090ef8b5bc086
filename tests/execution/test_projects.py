"""Projects with a langgraph.json, shaped as LangChain's templates are, and the factories that a server accepts."""

import asyncio
import json
import os
import uuid
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from unittest import mock

import pytest
from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, MessagesState, StateGraph
from trials import found, run

from evaluator_agent import EvaluatorError, Factory, evaluate
from evaluator_agent.starter import write_starter
from evaluator_agent.suite.loading import load_suite

TOKEN = "correct-horse-battery-7391"
MODULES = {
    "__init__": "",
    "helper": "",  # named as its package is, which it must not hide
    "models": """
from evaluator_agent.testing import ScriptedChatModel, call

def load(*script):
    return ScriptedChatModel(script)

def embed(texts):
    return [[float("home" in text or "Leeds" in text), 0.5] for text in texts]
""",
    "react": """
import os
from dataclasses import dataclass
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from helper.models import call, load

@dataclass
class Context:
    city: str = "Leeds"

async def search(query: str):
    "Search the web. It costs money."
    raise AssertionError("the real tool ran")

async def think(state, runtime):
    model = load(call("search", query=runtime.context.city), f"Mild, says {os.environ['WEATHER_TOKEN']}.")
    return {"messages": [await model.bind_tools([search]).ainvoke(state["messages"])]}

builder = StateGraph(MessagesState, context_schema=Context).add_node(think).add_node("tools", ToolNode([search]))
graph = builder.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
""",
    "memory": """
from langgraph.graph import START, MessagesState, StateGraph

async def recall(state, runtime):
    (best,) = await runtime.store.asearch(("memories",), query=state["messages"][-1].text, limit=1)
    return {"messages": [("ai", best.value["text"])]}

def make(settings):
    return StateGraph(MessagesState).add_node(recall).add_edge(START, "recall").compile()
""",
    "research": """
from dataclasses import dataclass
from typing import TypedDict
from langgraph.graph import START, StateGraph
from helper.models import call, load

@dataclass
class Input:
    topic: str
    schema: dict

@dataclass
class State(Input):
    info: dict | None = None

class Output(TypedDict):
    info: dict

def extract(state, config):
    info_tool = {"name": "Info", "description": "The result.", "parameters": {"type": "object", "properties": {}}}
    model = load(call("Info", founder=config["configurable"].get("founder", "Ada"))).bind_tools([info_tool])
    return {"info": model.invoke(state.topic).tool_calls[0]["args"]}

builder = StateGraph(State, input_schema=Input, output_schema=Output)
graph = builder.add_node(extract).add_edge(START, "extract").compile()

class Mail(TypedDict):
    email: dict
    label: str

triage = StateGraph(Mail).add_node("label_it", lambda state: {"label": "spam"}).add_edge(START, "label_it").compile()
""",
}

LEAD = """
from langchain_core.messages import ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel
from evaluator_agent.testing import ScriptedChatModel, call

class Research(BaseModel):
    topic: str

def lead(state):
    model = ScriptedChatModel([call("Research", topic="bridges"), "It opened in 1932."]).bind_tools([Research])
    asked = model.invoke(state["messages"])
    steps = [asked, ToolMessage("1932", tool_call_id=asked.tool_calls[0]["id"])]
    return {"messages": [*steps, model.invoke([*state["messages"], *steps])]}

graph = StateGraph(MessagesState).add_node(lead).add_edge(START, "lead").compile()
"""


@pytest.fixture
def project():
    Path("app/src/helper").mkdir(parents=True)
    for name, code in MODULES.items():
        Path(f"app/src/helper/{name}.py").write_text(code)
    settings = {
        "dependencies": [".", "langchain_openai"],
        "graphs": {
            "react": {"path": "./src/helper/react.py:graph", "description": "Searches."},
            "memory-agent": "helper.memory:make",
            "research": "./src/helper/research.py:graph",
            "triage": "./src/helper/research.py:triage",
            "web": "./src/web.ts:graph",
        },
        "env": ".env",
        "store": {"index": {"dims": 2, "embed": "./src/helper/models.py:embed"}},
    }
    Path("app/langgraph.json").write_text(json.dumps(settings))
    Path("app/.env").write_text(f"WEATHER_TOKEN={TOKEN}\n")
    with mock.patch.dict(os.environ):
        yield Path("app")


def with_case(suite, **changes):
    case = suite.cases[0].model_dump(exclude_unset=True) | changes
    return suite.model_dump(exclude_unset=True) | {"cases": [case]}


def test_init_mocks_the_tools_and_the_projects_secrets_are_masked(project, cli):
    assert cli("init", project).returncode == 0
    assert not (project / "agent.py").exists()
    ran = cli("run", project / "suite.yaml", "--workers", "1", "--rounds", "1")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    stored = b"".join(path.read_bytes() for path in Path(".evaluator").rglob("*") if path.is_file())
    assert b"Mild, says [" in stored and TOKEN.encode() not in stored

    suite, expected = load_suite(project / "suite.yaml"), {"calls": [{"tool": "search", "args": {"query": "Leeds"}}]}
    assert evaluate(None, with_case(suite, expected=expected), rounds=1).outcome == "passed"
    wrong = evaluate(None, with_case(suite, expected=expected, config={"city": "Paris"}), rounds=1).trials[0]
    assert found(wrong, "check") == [("calls", 2)]


def test_the_callers_variable_wins_over_the_env_file(project, monkeypatch):
    monkeypatch.setenv("WEATHER_TOKEN", "ci")
    case, tools = {"expected": {"final_contains": "says ci."}}, {"search": {"returns": "mild"}}
    assert run("app/langgraph.json:react", case, tools=tools).outcome == "passed"


def test_the_store_has_the_projects_index(project):
    store = [{"namespace": ["memories"], "key": text, "value": {"text": text}} for text in ("vegan", "Leeds", "tall")]
    case = {"task_description": "Where is home?", "store": store, "expected": {"final_contains": "Leeds"}}
    assert run("app/langgraph.json:memory-agent", case).outcome == "passed"


def test_init_finds_the_keys_of_a_graph_without_messages(project):
    (path,) = write_starter(project, "research")
    path.write_text(path.read_text().replace("# real_tools: [Info]", "real_tools: [Info]"))
    suite = load_suite(path)
    assert (suite.input, suite.output, suite.cases[0].state) == ("topic", "info", {"schema": {}})
    expected = {"final_state": {"info": {"founder": "Ada"}}}
    assert evaluate(None, with_case(suite, expected=expected), rounds=1).outcome == "passed"
    wrong = evaluate(None, with_case(suite, expected=expected, config={"founder": "Bob"}), rounds=1).trials[0]
    assert found(wrong, "check") == [("final_state", 2)]


def test_init_writes_a_state_where_no_key_takes_words(project, monkeypatch):
    monkeypatch.chdir(project)
    (path,) = write_starter(Path("evals"), "triage")
    assert "email" in load_suite(path).cases[0].state
    assert evaluate(None, path, rounds=1).outcome == "passed"
    assert [path.name for path in write_starter(Path("sample"), sample=True)] == ["suite.yaml", "agent.py"]


def test_init_prefers_a_graph_that_takes_messages(project):
    settings = json.loads((project / "langgraph.json").read_text())
    settings["graphs"] = {name: settings["graphs"][name] for name in ("triage", "web", "react")}
    (project / "langgraph.json").write_text(json.dumps(settings))
    assert "agent: langgraph.json:react" in write_starter(project)[0].read_text()


def test_init_lists_the_schemas_that_a_node_answers():
    Path("langgraph.json").write_text(json.dumps({"graphs": {"app": "lead.py:graph"}}))
    Path("lead.py").write_text(LEAD)
    (path,) = write_starter(Path())
    path.write_text(path.read_text().replace("# real_tools: [Research]", "real_tools: [Research]"))
    assert evaluate(None, path, rounds=1).outcome == "passed"


def test_init_finds_the_tools_of_a_module_that_is_named_after_langgraph():
    source = MODULES["react"].replace("from helper.models import call, load", "")
    Path("langgraph.json").write_text(json.dumps({"graphs": {"app": "langgraph_app.py:graph"}}))
    Path("langgraph_app.py").write_text(source.replace("ToolNode([search])", "lambda state: {}"))
    assert "# real_tools: [search]" in write_starter(Path())[0].read_text()


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("app/langgraph.json", "several graphs: react, memory-agent"),
        ("app/langgraph.json:raect", "Did you mean 'react'"),
        ("app/langgraph.json:web", "JavaScript"),
        ("langgraph.json", "cannot be read"),
    ],
)
def test_a_wrong_reference_is_refused(project, agent, message):
    with pytest.raises(EvaluatorError, match=message):
        run(agent, {})


def greeter(name):
    def greet(state, config):
        uuid.UUID(config["configurable"]["thread_id"])
        return {"messages": [("ai", f"Hello, {name}.")]}

    return StateGraph(MessagesState).add_node(greet).add_edge(START, "greet")


sessions = []


def plain(config):
    return greeter(config["configurable"]["name"]).compile()


async def awaited(settings: RunnableConfig):
    return greeter(settings["configurable"]["name"])


@contextmanager
def managed(config):
    yield plain(config)
    sessions.append(True)


@asynccontextmanager
async def managed_async(config):
    task = asyncio.current_task()
    yield plain(config)
    sessions.append(task is asyncio.current_task())  # as an MCP session demands


def with_runtime(runtime: "ServerRuntime", config):  # noqa: F821
    runtime.store.put(("built",), "for", {"name": runtime.execution_runtime.context["name"]})
    return plain(config)


@pytest.mark.parametrize("factory", [plain, awaited, managed, managed_async, with_runtime])
def test_a_factory_gets_the_config_and_is_closed(factory):
    if factory is with_runtime:
        pytest.importorskip("langgraph_sdk.runtime")
    sessions.clear()
    stored = {"final_store": [{"value": {"name": "Ann"}}]} if factory is with_runtime else {}
    case = {"config": {"name": "Ann"}, "expected": {"final_matches": r"^Hello, Ann\.$", **stored}}
    assert run(factory, case, rounds=2).outcome == "passed"
    assert sessions == [True, True] * (factory in (managed, managed_async))


def test_a_graph_that_a_function_returns_is_never_its_answer():
    def build(settings):
        return greeter("Ann").compile()

    report = run(build, {"expected": {"final_not_contains": "Hello"}})
    assert report.trials[0].status == "unscored" and "Factory(build)" in " ".join(report.reasons)
    assert run(Factory(build), {"expected": {"final_contains": "Hello"}}).outcome == "passed"
