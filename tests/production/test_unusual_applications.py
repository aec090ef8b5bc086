"""Applications that do not call one graph with one thread id."""

import json
from pathlib import Path

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from live_traffic import live_agent
from shop_agents import make_tools

from evaluator_agent import Shadow, TrajectoryRecorder
from evaluator_agent.production.shadow.evaluation import shadow_files
from evaluator_agent.testing import ScriptedChatModel, call


def test_a_tool_loop_written_by_hand_is_one_turn():
    recorder, query = TrajectoryRecorder(store="recorded"), make_tools([])[0]
    config = {"callbacks": [recorder], "metadata": {"thread_id": "t"}}
    model = ScriptedChatModel([call("query_order", order_id="7"), "Shipped.", "Bye."])
    messages = [HumanMessage("Where is 7?")]
    messages.append(model.invoke(messages, config))
    messages.append(query.invoke(messages[-1].tool_calls[0], config))
    messages += [model.invoke(messages, config), HumanMessage("Thanks.")]
    model.invoke(messages, config)

    recorder.export("traffic.jsonl")
    recorded = json.loads(Path("traffic.jsonl").read_text())["messages"]
    assert [each["content"] for each in recorded] == [
        "Where is 7?",
        "",
        "order 7: shipped",
        "Shipped.",
        "Thanks.",
        "Bye.",
    ]


def test_a_chat_that_is_recorded_once_for_each_turn_counts_once():
    recorder, agent, messages = TrajectoryRecorder(store="recorded"), live_agent(), []
    for number in range(4):
        asked = {"messages": [*messages, ("user", f"Refund order {number}")]}
        messages = agent.invoke(asked, {"callbacks": [recorder]})["messages"]
    assert recorder.export("traffic.jsonl") == 4
    report = shadow_files("traffic.jsonl", agent)
    assert (report.conversations, report.turns, report.agreement) == (1, 4, 1)


def test_the_candidate_gets_the_requests_plain_data_and_the_state_stays_readable():
    query = make_tools([])[0]

    class Visit(MessagesState):
        shop: str

    def answer(state, config):
        order = f"{state['messages'][0].content}-{state['shop']}-{config['configurable']['user_id']}"
        return {"messages": [AIMessage(query.invoke({"order_id": order}))]}

    graph = StateGraph(Visit).add_node(answer).add_edge(START, "answer").compile(InMemorySaver())
    shadow, config = Shadow(graph, graph), {"configurable": {"thread_id": "t", "user_id": 3}}
    shadow.invoke({"messages": [("system", "1"), ("user", "Where is it?")], "shop": "2"}, config)
    assert shadow.report().agreement == 1
    assert shadow.get_state(config).values["shop"] == "2"
