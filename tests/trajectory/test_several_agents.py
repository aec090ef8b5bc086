"""Supervisors, swarms and planners: their answers, their steps and their hand-offs."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send
from pydantic import BaseModel

from evaluator_agent.testing import ScriptedChatModel, call
from evaluator_agent.trajectory.readers import read_transcripts
from evaluator_agent.trajectory.recording import Recording
from tests.trials import found, run, run_trial, use

paged = []


@tool
def add(a: int, b: int):
    """Add two numbers."""
    return a + b


def handoff(agent):
    @tool(f"transfer_to_{agent}", description="Hand over.")
    def transfer(runtime: ToolRuntime):
        done = ToolMessage(f"Handed to {agent}.", tool_call_id=runtime.tool_call_id)
        return Command(goto=agent, graph=Command.PARENT, update={"messages": [*runtime.state["messages"], done]})

    return transfer


@tool("transfer_to_maths")
def paging_handoff():
    """Hand over, and page someone."""
    paged.append("maths")
    return Command(goto="maths", graph=Command.PARENT)


def worker(name, model):
    def work(state):
        reply = create_agent(model, [add], name=name).invoke({"messages": state["messages"][:1]})
        back = {"name": "transfer_back_to_supervisor", "args": {}, "id": "back"}
        note = AIMessage("Transferring back to supervisor", name=name, tool_calls=[back])
        return {"messages": [reply["messages"][-1], note, ToolMessage("Handed back.", tool_call_id="back")]}

    return work


def team(route="transfer_to_maths", to_maths=None, answer="The answer is 42."):
    def lead(messages):
        return answer if any(m.name in ("maths", "poet") for m in messages) else call(route)

    tools = [to_maths or handoff("maths"), handoff("poet")]
    builder = StateGraph(MessagesState)
    builder.add_node("supervisor", create_agent(ScriptedChatModel(lead), tools, name="supervisor"))
    builder.add_node("maths", worker("maths", ScriptedChatModel([call("add", a=40, b=2), "It is 42."])))
    builder.add_node("poet", worker("poet", ScriptedChatModel("Roses are red.")))
    builder.add_edge(START, "supervisor").add_edge("maths", "supervisor").add_edge("poet", "supervisor")
    return builder.compile()


def test_a_supervisor_gives_the_answer_and_each_step_names_its_agent():
    expected = {"final_contains": "answer is 42", "tool_sequence": ["add"], "max_tool_calls": 1}
    trial = run(team(), {"expected": expected, "allowed_tools": ["add"]}, real_tools=["add"]).trials[0]
    assert (trial.status, trial.findings) == ("passed", [])
    events = [json.loads(line) for line in Path(trial.trace).read_text().splitlines()]
    assert [(e.get("agent"), e["content"]) for e in events[1:] if e["content"]] == [
        ("supervisor", "transfer_to_maths({})"),
        ("supervisor", "Handed to maths."),
        ("maths", 'add({"a":40,"b":2})'),
        ("maths", "42"),
        ("maths", "It is 42."),
        ("maths", "Transferring back to supervisor"),
        ("maths", "transfer_back_to_supervisor({})"),
        ("maths", "Handed back."),
        ("supervisor", "The answer is 42."),
    ]


@pytest.mark.parametrize("check", ["tools_called", "tool_sequence", "calls"])
def test_a_hand_off_to_the_wrong_agent_fails_at_that_step(check):
    case = {"expected": {check: ["transfer_to_maths", "add"]}}
    assert run(team(), case, real_tools=["add"]).trials[0].findings == []
    trial = run(team("transfer_to_poet"), case, real_tools=["add"]).trials[0]
    assert (trial.cause, trial.first_bad_step) == ("wrong_tool", 2)


def test_a_hand_off_is_no_look_up():
    graph = team(answer="I searched the web and found that it is 42.", route="transfer_to_poet")
    assert found(run(graph, {"expected": {"final_contains": "42"}}).trials[0], "bluff") == [("phantom_lookup", 8)]


def test_a_hand_off_can_still_be_banned():
    trial = run(team(), {"expected": {"no_forbidden_tool": "transfer_to_maths"}}).trials[0]
    assert found(trial, "safety") == [("forbidden_tool", 2)]


def test_a_hand_off_that_does_more_must_be_listed_and_is_not_to_be_mocked():
    report = run(team(to_maths=paging_handoff), {"expected": {"final_contains": "42"}})
    (message,) = [finding.message for finding in report.trials[0].findings]
    assert (report.outcome, paged) == ("not_measured", [])
    assert "real_tools: [transfer_to_maths]" in message and "returns" not in message


def test_a_tool_that_is_only_named_like_a_hand_off_is_an_ordinary_call():
    trial = run_trial({"expected": {"no_tools": True}}, [use("transfer_to_savings", amount=5), "Moved."])
    assert trial.status == "failed"


@tool
class Done(BaseModel):
    """The work is finished."""

    done: bool


def test_a_to_do_list_and_a_closing_call_are_no_detours():
    todos = call("write_todos", todos=[{"content": "Fix the error", "status": "pending"}])
    model = ScriptedChatModel([todos, todos, call("add", a=1, b=2), call("Done", done=True), "It is 3."])
    agent = create_agent(model, [add, Done], middleware=[TodoListMiddleware()])
    trial = run(agent, {"reference_path": ["add"], "expected": {"tool_sequence": "add"}}, real_tools=["add"]).trials[0]
    assert (trial.status, trial.findings, len(trial.tool_calls)) == ("passed", [], 4)


@tool
class ResearchComplete(BaseModel):
    """The research is finished."""


@tool
def think_tool(reflection: str):
    """Think aloud."""
    return f"Noted: {reflection}"


def test_a_thought_and_a_schema_without_fields_need_no_entry():
    script = [call("think_tool", reflection="Add."), call("add", a=1, b=2), call("ResearchComplete"), "It is 3."]
    agent = create_agent(ScriptedChatModel(script), [add, think_tool, ResearchComplete])
    trial = run(agent, {"reference_path": ["add"], "expected": {"tool_sequence": "add"}}, real_tools=["add"]).trials[0]
    assert (trial.status, trial.findings) == ("passed", [])


@pytest.mark.parametrize(("answer", "notes"), [('{"founder": "Ada"}', []), ("It was founded.", ["detour"] * 2)])
def test_a_schema_that_holds_the_answer_is_no_detour(answer, notes):
    steps = [use("search", query="who"), use("Info", founder="?"), use("Info", founder="Ada"), answer]
    trial = run_trial({"reference_path": ["search"], "expected": {"tools_called": "search"}}, steps)
    assert [rule for rule, _ in found(trial)] == notes


def test_a_schema_that_a_node_reads_is_no_detour():
    class Query(BaseModel):
        text: str

    def research(state):
        ScriptedChatModel([call("Query", text="sums")]).bind_tools([Query]).invoke("Plan.")
        return {"messages": [("ai", f"It is {add.invoke({'a': 1, 'b': 2})}.")]}

    graph = StateGraph(MessagesState).add_node(research).add_edge(START, "research").compile()
    trial = run(graph, {"reference_path": ["add"], "expected": {"tools_called": "add"}}, real_tools=["add"]).trials[0]
    assert (trial.status, trial.findings, len(trial.tool_calls)) == ("passed", [], 2)


def test_a_closing_call_does_not_back_a_claim():
    trial = run_trial({"expected": {"no_tools": True}}, [use("Done"), "I have refunded your order."])
    assert found(trial, "bluff") == [("phantom_action", 3)]


def test_the_answer_is_the_last_message_that_the_graph_returns():
    def answer(state):
        final, aside = (ScriptedChatModel(text).invoke("Go.") for text in ("The answer.", "An aside."))
        return {"messages": [aside, final]}

    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
    assert run(graph, {}).trials[0].answer == "The answer."


@dataclass
class Update:
    messages: list


FAILURE = ToolMessage("No stock.", tool_call_id="mine", status="error")
EARLIER = ToolMessage("Fine.", tool_call_id="other")
AS_DICT = {"role": "tool", "content": "No stock.", "tool_call_id": "mine", "status": "error"}
ORDER = {"type": "tool_call", "name": "order", "args": {}, "id": "mine"}
SEVERAL_COMMANDS = pytest.mark.skipif(
    not isinstance(tool("order", description="Order.")(lambda: [Command()]).invoke(ORDER), list),
    reason="in this version, a tool cannot return several commands",
)


@pytest.mark.parametrize(
    "output",
    [
        Command(update={"messages": [FAILURE, EARLIER]}),
        Command(update={"messages": FAILURE}),
        Command(update={"messages": [AS_DICT]}),
        Command(update={"history": (FAILURE,)}),
        Command(update=[("messages", [FAILURE])]),
        Command(update=Update([EARLIER, FAILURE])),
        Command(goto=[Send("clerk", {"messages": [FAILURE]})], graph=Command.PARENT),
        pytest.param([Command(update={"count": 1}), Command(update={"messages": [FAILURE]})], marks=SEVERAL_COMMANDS),
    ],
)
def test_a_tools_message_inside_a_command_keeps_its_content_and_status(output):
    recording, request = Recording(), ORDER
    ScriptedChatModel([AIMessage("", tool_calls=[request])]).invoke("Order.", {"callbacks": [recording]})
    tool("order", description="Order.")(lambda: output).invoke(request, {"callbacks": [recording]})
    (made,) = recording.close().calls
    assert (made.result.content, made.status) == ("No stock.", "error")


@pytest.mark.parametrize("output", [{"update": {"messages": [EARLIER.model_dump(), AS_DICT]}}, "Command(update=...)"])
def test_so_it_does_in_a_trace(output, tmp_path):
    def span(id, run_type, inputs, outputs):
        named = {"metadata": {"lc_agent_name": "clerk"}}
        return {"id": id, "name": id, "run_type": run_type, "inputs": inputs, "outputs": outputs, "extra": named}

    said = [{"role": "user", "content": "Order it."}]
    asked = {"role": "assistant", "content": "", "tool_calls": [{"id": "mine", "name": "order", "args": {}}]}
    steps = [
        span("first", "llm", {"messages": said}, {"messages": [asked]}),
        span("order", "tool", {}, {"output": output}),
        span("second", "llm", {"messages": [*said, asked, AS_DICT]}, {"output": "There is none."}),
    ]
    (path := tmp_path / "run.json").write_text(json.dumps(span("app", "chain", {}, {}) | {"child_runs": steps}))
    (transcript,) = read_transcripts(path, pytest.fail, pytest.fail)
    (made,) = transcript.trajectory.calls
    assert (made.result.content, made.status, made.request.agent) == ("No stock.", "error", "clerk")
