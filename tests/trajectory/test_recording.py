import time

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, wrap_tool_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from pydantic import BaseModel
from shop_agents import calls, case, make_tools, run_cases, scripted_agent, trace

from evaluator_agent.testing import ScriptedChatModel, call, together

VERDICT = '{"correctness": 5, "process": 5, "efficiency": 5, "reason": "fine"}'


def spending(text, tokens_in, tokens_out, **details):
    usage = {"input_tokens": tokens_in, "output_tokens": tokens_out, "total_tokens": tokens_in + tokens_out}
    return AIMessage(text, usage_metadata=usage | details)


def test_parallel_calls_are_each_joined_to_their_own_result():
    @tool
    def slow() -> str:
        """Slow."""
        time.sleep(0.1)
        return "tortoise"

    @tool
    def fast() -> str:
        """Fast."""
        return "hare"

    (trial,) = run_cases(scripted_agent([together(call("slow"), call("fast")), "Both."], [slow, fast])).trials

    events = trace(trial)
    results = [(events[e["call_step"]]["tool"], e["content"]) for e in events if e["event_type"] == "tool_result"]
    assert results == [("fast", "hare"), ("slow", "tortoise")]
    assert trial.tool_calls[0].batch == trial.tool_calls[1].batch
    assert [event["step_index"] for event in events] == list(range(len(events)))
    assert all({"task_id", "event_type", "content", "timestamp"} <= event.keys() for event in events)


def test_a_call_that_raises_and_is_retried_is_two_calls():
    failures = [ConnectionError("down")]

    @tool
    def refund() -> str:
        """Refund."""
        if failures:
            raise failures.pop()
        return "ok"

    retry = ToolRetryMiddleware(initial_delay=0, jitter=False)
    (trial,) = run_cases(scripted_agent([call("refund"), "Fine."], [refund], middleware=[retry])).trials
    assert calls(trial) == [("refund", "error"), ("refund", "ok")]


@tool
def careful_refund(order_id: str) -> str:
    """Refund, once a person agrees."""
    return f"refunded: {interrupt('May I refund it?')}"


@pytest.mark.parametrize(
    "turns", [[{"user": "Refund 1", "resume": "yes"}], [{"user": "Refund 1"}, {"resume": "yes"}]], ids=["same", "next"]
)
def test_an_interrupt_that_is_resumed_is_one_call(turns):
    agent = scripted_agent([call("careful_refund", order_id="1"), "Fine."], [careful_refund])
    (trial,) = run_cases(agent, case(turns=turns)).trials
    assert (trial.status, calls(trial), trial.answer) == ("passed", [("careful_refund", "ok")], "Fine.")
    assert "refunded: yes" in [event["content"] for event in trace(trial)]


def test_an_interrupt_that_nothing_answers_ends_the_trial():
    (trial,) = run_cases(scripted_agent([call("careful_refund", order_id="1")], [careful_refund])).trials
    assert (trial.ending, trial.status, calls(trial)) == ("interrupted", "failed", [("careful_refund", "unanswered")])


@pytest.mark.parametrize(("decision", "status"), [("approve", "ok"), ("reject", "error")])
def test_a_persons_decision_shows_in_the_call(decision, status):
    asking = HumanInTheLoopMiddleware({"refund_order": True})
    agent = scripted_agent([call("refund_order", order_id="1"), "Fine."], middleware=[asking])
    (trial,) = run_cases(
        agent, case(turns=[{"user": "Refund 1", "resume": {"decisions": [{"type": decision}]}}])
    ).trials
    assert calls(trial) == [("refund_order", status)]


def test_the_agents_own_callbacks_see_each_event_once():
    class Counting(BaseCallbackHandler):
        def __init__(self):
            self.replies = 0

        def on_llm_end(self, response, **kwargs):
            self.replies += 1

    on_model, on_agent = Counting(), Counting()
    model = ScriptedChatModel([call("query_order", order_id="1"), "Shipped."], callbacks=[on_model])
    (trial,) = run_cases(create_agent(model, make_tools([])).with_config(callbacks=[on_agent])).trials
    assert on_model.replies == on_agent.replies == sum(e["event_type"] == "model_output" for e in trace(trial)) == 2


def test_cached_tokens_count_once_and_the_judges_apart():
    agent = scripted_agent([spending("Hello.", 10, 20, input_token_details={"cache_read": 5})])
    report = run_cases(agent, judge=ScriptedChatModel([spending(VERDICT, 60, 40)]))
    assert (report.trials[0].tokens, report.summary.mean_tokens, report.summary.judge_tokens) == (30, 30, 100)


def test_tokens_are_unknown_when_one_call_does_not_report_them():
    agent = scripted_agent([call("query_order", order_id="1"), spending("Shipped.", 10, 20)])
    assert run_cases(agent).trials[0].tokens is None


def test_a_model_that_wraps_a_model_counts_once():
    inner = ScriptedChatModel([spending("Hello.", 10, 20)])

    class Wrapper(ScriptedChatModel):
        async def _agenerate(self, messages, *args, **kwargs):
            return ChatResult(generations=[ChatGeneration(message=await inner.ainvoke(messages))])

    assert run_cases(create_agent(Wrapper([]), [])).trials[0].tokens == 30


def test_a_nested_agent_is_recorded_inside_its_call():
    lookup = call("query_order", order_id="1")
    lookup.usage_metadata = spending("", 1, 1).usage_metadata
    inner = scripted_agent([lookup, spending("It shipped.", 2, 2)])

    @tool
    def ask_clerk(question: str) -> str:
        """Ask the clerk."""
        return inner.invoke({"messages": [("user", question)]})["messages"][-1].content

    asking = call("ask_clerk", question="1?")
    asking.usage_metadata = spending("", 4, 4).usage_metadata
    (trial,) = run_cases(scripted_agent([asking, spending("Shipped.", 8, 8)], [ask_clerk])).trials

    assert (calls(trial), trial.tokens) == ([("ask_clerk", "ok"), ("query_order", "ok")], 30)
    (said_inside,) = (
        event for event in trace(trial) if event["event_type"] == "model_output" and event["content"] == "It shipped."
    )
    assert said_inside["internal"] and said_inside["parent"] == trial.tool_calls[0].step


def test_calls_that_fire_no_tool_callback_are_recorded():
    broken = AIMessage("", invalid_tool_calls=[{"name": "query_order", "args": '{"order', "id": "x", "error": None}])
    (trial,) = run_cases(scripted_agent([call("teleport"), call("query_order"), broken, "Sorry."])).trials
    assert calls(trial)[:2] == [("teleport", "error"), ("query_order", "error")]
    assert trial.tool_calls[2].args == {"__raw__": '{"order'}


def test_arguments_are_kept_as_they_were_sent():
    @tool
    def empty(items: list) -> str:
        """Mutates its input."""
        items.clear()
        return "ok"

    assert run_cases(scripted_agent([call("empty", items=[1]), "Fine."], [empty])).trials[0].tool_calls[0].args == {
        "items": [1]
    }


def test_a_structured_answer_is_not_a_tool_call():
    class Status(BaseModel):
        state: str

    (trial,) = run_cases(scripted_agent([call("Status", state="shipped")], response_format=ToolStrategy(Status))).trials
    assert (calls(trial), trial.answer) == ([], '{"state": "shipped"}')


def test_a_graph_with_no_model_is_recorded_in_order():
    asking = AIMessage("Let me look.", tool_calls=[{"name": "query_order", "args": {"order_id": "1"}, "id": "c"}])
    graph = StateGraph(MessagesState).add_sequence(
        [
            ("ask", lambda state: {"messages": [asking]}),
            ("tools", ToolNode(make_tools([]))),
            ("answer", lambda state: {"messages": [AIMessage("Shipped.")]}),
        ]
    )
    (trial,) = run_cases(graph.add_edge(START, "ask").compile()).trials
    assert [event["content"] for event in trace(trial)][1:] == [
        "Let me look.",
        'query_order({"order_id":"1"})',
        "order 1: shipped",
        "Shipped.",
    ]
    assert calls(trial) == [("query_order", "ok")]


def test_a_planners_words_are_not_the_agents_claims():
    planner = ScriptedChatModel(["I have refunded the order."])

    def answer(state):
        planner.invoke(state["messages"])
        return {"messages": [AIMessage("Which order do you mean?")]}

    (trial,) = run_cases(StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()).trials
    assert (trial.status, trial.findings) == ("passed", [])


def test_an_agent_with_only_synchronous_middleware_runs():
    ran = []
    passing = wrap_tool_call(lambda request, handler: handler(request))
    report = run_cases(
        scripted_agent([call("query_order", order_id="1"), "Shipped."], ran=ran, middleware=[passing]), rounds=2
    )
    assert (report.outcome, ran) == ("passed", ["query_order"] * 2)


@pytest.mark.parametrize(
    "result", [b"\xff\x00bytes", "broken \ud83d text", "x" * 50_000_000], ids=["bytes", "surrogate", "50MB"]
)
def test_any_tool_result_can_be_stored(result):
    @tool
    def fetch():
        """Fetch."""
        return result

    (trial,) = run_cases(scripted_agent([call("fetch"), "Fine."], [fetch])).trials
    (stored,) = (event["content"] for event in trace(trial) if event["event_type"] == "tool_result")
    assert trial.status == "passed" and 0 < len(stored) < 1_100_000


def test_text_that_a_node_adds_to_a_prompt_is_kept_once():
    passage = "Returns are free for thirty days, and the customer pays after that."
    model = ScriptedChatModel(["A draft.", "Thirty days."])

    def answer(state):
        model.invoke([("system", "Be brief."), *state["messages"], ("user", passage)])
        again = [("system", "Be brief."), *state["messages"], ("ai", "A draft."), ("user", f"Check it. {passage}")]
        return {"messages": [model.invoke(again)]}

    (trial,) = run_cases(StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()).trials
    assert [event.get("context") for event in trace(trial)] == [None, passage, "Check it. [as above]"]


def test_a_plain_tool_loop_adds_nothing_to_its_prompts():
    @tool
    def find() -> dict:
        """Finds."""
        return {"status": "已发货"}

    (trial,) = run_cases(scripted_agent([call("find"), call("unknown"), "Shipped."], [find])).trials
    assert [event for event in trace(trial) if "context" in event] == []


RULES = "Be polite to every customer, whatever they say. Never promise a date of delivery."


def contexts_of(prompts, role="system"):
    model = ScriptedChatModel(["Fine."])

    def answer(state):
        return {"messages": [model.invoke([(role, prompt), *state["messages"]]) for prompt in prompts][-1:]}

    (trial,) = run_cases(StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()).trials
    return [event.get("context") for event in trace(trial) if event["event_type"] == "model_output"]


@pytest.mark.parametrize("role", ["system", "user"])
@pytest.mark.parametrize(
    ("prompt", "kept"),
    [
        ("You are a helpful assistant.\n\nTime: 09:30:0{}", "[as above]\n\nTime: 09:30:0{}"),
        (f"Step {{}} of 9\n{RULES}\nThanks.", "Step {} of 9\n[as above]"),
        (f"{RULES} It is 09:30:0{{}}. {RULES.upper()}", "[as above] It is 09:30:0{}. [as above]"),
    ],
)
def test_of_a_prompt_that_changes_only_the_change_is_kept(prompt, kept, role):
    assert contexts_of([prompt.format(n) for n in range(3)], role)[1:] == [kept.format(1), kept.format(2)]


def test_a_short_line_that_two_records_share_is_kept_in_both():
    records = [f"{RULES}\nOrder {number}\nStatus: shipped" for number in (1, 2)]
    assert contexts_of(records) == [None, "[as above]\nOrder 2\nStatus: shipped"]
