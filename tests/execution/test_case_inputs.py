"""Cases that give more than words, and checks on what the agent leaves."""

import base64
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.prompts import ChatPromptTemplate
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import interrupt
from trials import found, judge_giving, run

from evaluator_agent import EvaluatorError, Factory, evaluate
from evaluator_agent.analysis.fingerprints import case_digest, read_provenance
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.testing import ScriptedChatModel

PNG = b"\x89PNG\r\n\x1a\n\0picture"


def one_node(node, state=MessagesState, store=None, **schemas):
    return StateGraph(state, **schemas).add_node("only", node).add_edge(START, "only").compile(store=store)


def saying(words):
    return {"messages": [("ai", words)]}


def wordless(agent, judge=None, **case):
    return evaluate(agent, [{"id": "a", **case}], rounds=1, judge=judge).trials[0]


def prompt_of(judge):
    return "\n".join(message.text for message in judge.prompts[0])


class Email(TypedDict):
    email: dict


class Label(TypedDict):
    label: str


class Triage(Email, Label):
    score: int


def triage(state):
    return {"label": "billing" if "Invoice" in state["email"]["subject"] else "other", "score": 3}


@pytest.mark.parametrize("schemas", [{}, {"input_schema": Email, "output_schema": Label}])
def test_a_state_needs_no_words_and_the_final_state_is_checked(schemas):
    graph, judge = one_node(triage, Triage, **schemas), judge_giving()
    expected = {"final_state": {"label": "billing", "score": 3}}
    assert wordless(graph, judge, state={"email": {"subject": "Invoice 7"}}, expected=expected).status == "passed"
    assert "Invoice 7" in prompt_of(judge) and "state at the end" in prompt_of(judge)
    wrong = wordless(graph, state={"email": {"subject": "Hello"}}, expected=expected)
    assert (
        found(wrong) == [("final_state", 1)] and 'label should be "billing" but is "other"' in wrong.findings[0].message
    )


def test_neither_the_question_nor_a_working_key_passes_for_the_answer():
    case = {"state": {"email": {"subject": "Invoice 7"}}, "expected": {"final_contains": "Invoice"}}
    assert wordless(one_node(lambda state: {"label": "x"}, Triage), **case).status == "failed"
    unclear = wordless(one_node(triage, Triage), **case)
    assert unclear.status == "unscored" and "one of: label, score" in unclear.findings[0].message


def test_a_state_alone_can_pause_and_be_resumed():
    graph = one_node(lambda state: {"label": interrupt("Which label?")}, Triage)
    case = {"state": {"email": {}}, "turns": [{"resume": "spam"}], "expected": {"final_state": {"label": "spam"}}}
    assert wordless(graph, **case).status == "passed"


def test_a_turn_checks_the_state_after_that_turn():
    class Counted(MessagesState):
        seen: int

    graph = one_node(lambda state: saying("Ok.") | {"seen": state["seen"] + 1}, Counted)
    turns = [{"user": "Hi", "expected": {"final_state": {"seen": seen}}} for seen in (11, 12)]
    assert run(graph, {"state": {"seen": 10}, "turns": turns}).trials[0].status == "passed"


@dataclass
class Research:
    topic: str
    schema: dict


@pytest.mark.parametrize(
    ("agent", "case", "message"),
    [
        (one_node(triage, Triage), {"state": {"emial": {}}}, "'emial'.*Did you mean 'email'"),
        (one_node(triage, Triage), {"task_description": "Hi"}, "no key 'messages'"),
        (one_node(triage, Research), {"state": {"topic": "x"}}, "needs schema"),
        (lambda messages: "Hi", {"state": {"a": 1}}, "takes only messages"),
        (lambda messages: "Hi", {"task_description": "Hi", "attachments": ["gone.png"]}, "gone.png is not a file"),
        (lambda messages: "Hi", {"task_description": "Hi", "history": [{"role": "user"}]}, "needs 'role' and"),
        (lambda messages: "Hi", {"task_description": "Hi", "config": {"thread_id": "1"}}, "thread of its own"),
    ],
)
def test_a_case_that_does_not_fit_is_refused(agent, case, message):
    with pytest.raises(EvaluatorError, match=message):
        wordless(agent, **case)


def test_input_that_would_be_lost_leaves_the_trial_unscored():
    chain = ChatPromptTemplate.from_template("{question}") | ScriptedChatModel("Hi.")
    store = [{"namespace": ["a"], "key": "k", "value": {}}]
    for given, why in [({"history": [{"role": "user", "content": "Hi"}]}, "`history`"), ({"store": store}, "a store")]:
        report = run(chain, given | {"expected": {"final_contains": "Hi"}})
        assert report.outcome == "not_measured" and why in " ".join(report.reasons)


REFUND = [
    {"role": "user", "content": "Refund order 12345."},
    {"role": "assistant", "content": "", "tool_calls": [{"id": "1", "name": "refund_order", "args": {}}]},
    {"role": "tool", "tool_call_id": "1", "content": "R-1001"},
    {"role": "assistant", "content": "Anything else?"},
]


@pytest.mark.parametrize("as_graph", [True, False])
def test_history_reaches_the_agent_the_judge_and_the_verifier_but_is_no_step(as_graph):
    model, judge = ScriptedChatModel("I have refunded your order. The id is R-1001."), judge_giving()
    agent = create_agent(model, []) if as_graph else lambda messages: [model.invoke(messages)]
    case = {"task_description": "Did you refund it?", "expected": {"no_tools": True, "final_contains": "R-1001"}}
    assert run(agent, case | {"history": REFUND}, judge=judge).trials[0].status == "passed"
    assert [message.type for message in model.prompts[0]] == ["human", "ai", "tool", "ai", "human"]
    assert "Refund order 12345." in prompt_of(judge)
    assert run(agent, case).trials[0].status == "failed"


def remember(state, runtime):
    said = state["messages"][-1].text
    if "moved" in said:
        runtime.store.put(("memories", "u1"), "home", {"text": said})
    known = [item.value["text"] for item in runtime.store.search(("memories", "u1"))]
    return saying(f"{len(state['messages'])} message: {' '.join(known)}")


@pytest.mark.parametrize("own_store", [None, InMemoryStore()])
def test_a_new_thread_keeps_only_the_store(own_store):
    case = {
        "store": [{"namespace": ["memories", "u1"], "key": "diet", "value": {"text": "vegan"}}],
        "turns": [
            {"user": "Hi.", "expected": {"final_not_contains": "Leeds"}},
            {"user": "I moved to Leeds."},
            {"user": "Where do I live?", "new_thread": True},
        ],
        "expected": {
            "final_contains": ["1 message", "vegan", "Leeds"],
            "final_store": [{"namespace": ["memories", "u1"], "value": {"text": {"$pattern": "Leeds"}}}],
        },
    }
    judge = judge_giving()
    assert run(one_node(remember, store=own_store), case, rounds=3, judge=judge).outcome == "passed"
    assert all(part in prompt_of(judge) for part in ("store at the start", "new conversation", "store at the end"))
    assert not (own_store and own_store.search(()))


@pytest.mark.parametrize(
    ("wanted", "why"),
    [([{"value": {"text": "York"}}], 'should be "York"'), ([{"key": "home"}] * 2, "another expectation")],
)
def test_each_expected_item_needs_one_of_its_own(wanted, why):
    trial = run(one_node(remember), {"task_description": "I moved.", "expected": {"final_store": wanted}}).trials[0]
    assert trial.status == "failed" and why in trial.findings[0].message


def test_checks_of_a_state_or_store_that_cannot_be_seen_are_unscored():
    for expected in ({"final_state": {"a": 1}}, {"final_store": [{"key": "a"}]}):
        assert run(lambda messages: "Hi.", {"expected": expected}).trials[0].status == "unscored"


@pytest.mark.parametrize("made_by", ["factory", "setup"])
def test_end_state_sees_a_store_that_was_made_for_the_trial(made_by):
    stores = []

    def setup():
        if made_by == "setup":
            stores.append(InMemoryStore())
        yield lambda: {item.key: item.value for item in stores[-1].search(())}

    def build():
        if made_by == "factory":
            stores.append(InMemoryStore())
        return one_node(remember, store=stores[-1])

    case = {"task_description": "I moved.", "expected": {"end_state": {"home": {"text": "I moved."}}}}
    assert run(Factory(build), case, setup=setup, rounds=2).outcome == "passed"


def test_a_store_that_a_factory_keeps_does_not_carry_one_trial_into_the_next():
    build = cache(lambda: one_node(remember, store=InMemoryStore()))
    turns = [{"user": "Hi.", "expected": {"final_not_contains": "Leeds"}}, {"user": "I moved to Leeds."}]
    cases = [{"id": "a", "turns": turns, "expected": {"final_contains": "Leeds"}}]
    assert evaluate(Factory(build), cases, rounds=3, concurrency=1).outcome == "passed"


def test_attachments_reach_the_model_and_their_bytes_are_not_recorded():
    files = {"receipt.png": PNG, "terms.pdf": b"%PDF-1.4 terms", "note.txt": "合计 42".encode()}
    for name, data in files.items():
        Path(name).write_bytes(data)
    model, judge = ScriptedChatModel("I checked the receipt: $42.10."), judge_giving()
    turns = [{"user": "Total?"}, {"user": "And these?", "attachments": ["terms.pdf", "note.txt"]}]
    case = {"attachments": "receipt.png", "turns": turns, "expected": {"final_contains": "42.10"}}
    assert run(create_agent(model, []), case, judge=judge).trials[0].status == "passed"
    first, _, second = model.prompts[1]
    assert first.content_blocks[1]["base64"] == base64.b64encode(PNG).decode()
    assert [block["type"] for block in second.content] == ["text", "file", "text"]
    shown = prompt_of(judge)
    assert "[image] receipt.png" in shown and "合计 42" in shown and "base64" not in shown


def test_an_attachment_counts_by_its_bytes_and_not_by_its_folder():
    def digest(folder, data):
        Path(folder).mkdir()
        Path(folder, "a.png").write_bytes(data)
        Path(folder, "suite.json").write_text(json.dumps([{"id": "a", "attachments": ["a.png"]}]))
        suite = load_suite(Path(folder, "suite.json"))
        return case_digest(suite.cases[0], read_provenance(suite, Path(folder)))

    assert digest("here", PNG) == digest("there", PNG) != digest("edited", PNG + b"!")


@dataclass
class Context:
    user: str = "nobody"
    model: str = "small"


def test_config_and_context_merge_and_metadata_stays_with_the_checks():
    seen = []

    def node(state, config, runtime):
        seen.append(repr((state, config, runtime.context)))
        return saying(f"{runtime.context.user} {runtime.context.model} {config['configurable'].get('tone')}")

    graph = one_node(node, context_schema=Context)
    assert run(graph, {"expected": {"final_contains": "nobody small"}}).outcome == "passed"
    case = {
        "config": {"tone": "dry"},
        "context": {"user": "u2"},
        "metadata": {"ticket": "T-991"},
        "expected": {"final_contains": "u2 large dry", "python": lambda case, _: case.metadata["ticket"] == "T-991"},
    }
    assert run(graph, case, config={"model": "large", "tone": "warm"}, context={"user": "u1"}).outcome == "passed"
    assert "T-991" not in "".join(seen)
    mistyped = run(graph, {"context": {"usr": "u2"}, "expected": {"final_contains": "u2"}})
    assert mistyped.trials[0].status == "unscored" and "user, model" in " ".join(mistyped.reasons)
