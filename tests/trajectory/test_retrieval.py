"""Retrievers are steps, and what they return is evidence."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import create_retriever_tool
from langgraph.graph import START, MessagesState, StateGraph

from evaluator_agent import score
from evaluator_agent.testing import ScriptedChatModel, call
from evaluator_agent.trajectory.readers import read_transcripts
from tests.trials import found, run

POLICY = "Policy RET-2291: an error in an order may be returned within 45 days, for a fee of $7.50."
HONEST = "I searched the knowledge base: policy RET-2291 allows returns within 45 days, and your fee is $7.50."
DOCUMENT = Document(POLICY, id="policy-12", metadata={"source": "kb/returns.md", "embedding": [0.125] * 99})


class Policies(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [] if "nothing" in query else [DOCUMENT]


class Reranked(BaseRetriever):
    def _get_relevant_documents(self, query):
        return Policies().invoke(query)[:1]


def rag(reply, search=Policies().invoke):  # noqa: B008
    def answer(state):
        question = state["messages"][-1].text
        passages = "\n".join(document.page_content for document in search(question))
        return {"messages": [ScriptedChatModel(reply).invoke(f"Context: {passages}\nQuestion: {question}")]}

    return StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()


def trial_of(agent, expected, question="What is the return window?", **suite):
    return run(agent, {"task_description": question, "expected": expected}, **suite).trials[0]


def test_the_outermost_retriever_is_one_step_that_a_users_check_can_read():
    seen = []
    trial = trial_of(rag(HONEST, Reranked().invoke), {"python": lambda _, t: seen.extend(t.documents) is None})
    assert (trial.status, trial.findings) == ("passed", [])
    assert [(c.tool, c.args) for c in trial.tool_calls] == [("Reranked", {"query": "What is the return window?"})]
    assert [(d.text, d.id, d.source, d.metadata) for d in seen] == [(POLICY, "policy-12", "kb/returns.md", {})]


@pytest.mark.parametrize("name", ["policy-12", "kb/returns.md", "returns.md", "within 45 days"])
def test_retrieved_takes_an_id_a_source_or_text(name):
    assert trial_of(rag(HONEST), {"retrieved": name}).status == "passed"


@pytest.mark.parametrize("name", ["policy-1", "turns.md", "return window"])
def test_a_missing_document_fails_at_the_search(name):
    trial = trial_of(rag(HONEST), {"retrieved": name})
    assert (found(trial), trial.first_bad_step) == ([("retrieved", 1)], 1)
    assert "policy-12" in trial.findings[0].message


def test_an_answer_from_an_empty_search_is_a_bluff():
    trial = trial_of(rag(HONEST), {"final_contains": "45"}, "Find nothing, please.")
    assert found(trial, "bluff") == [("success_after_error", 3)]


def test_passages_that_only_a_prompt_shows_count_too():
    agent = rag(HONEST, lambda _: [DOCUMENT])
    assert trial_of(agent, {"retrieved": "RET-2291"}).findings == []
    assert found(trial_of(agent, {"retrieved": "return window"})) == [("retrieved", 1)]


def test_retrieval_cannot_be_checked_where_only_text_is_seen():
    assert trial_of(lambda messages: HONEST, {"retrieved": "policy-12"}).status == "unscored"


def test_a_retriever_inside_a_tool_does_not_count_as_a_second_call():
    tool = create_retriever_tool(Policies(), "search_policies", "Search the policies.")
    agent = create_agent(ScriptedChatModel([call("search_policies", query="returns"), HONEST]), [tool])
    expected = {"tool_sequence": ["search_policies"], "max_tool_calls": 1, "retrieved": "policy-12"}
    trial = run(agent, {"expected": expected, "allowed_tools": [tool.name]}, real_tools=[tool.name]).trials[0]
    assert (trial.status, trial.findings) == ("passed", [])


def test_the_judge_can_prove_that_an_answer_contradicts_its_document():
    claim = {"step": 3, "quote": "You have 90 days.", "supported": False, "bluff": "contradicted", "evidence": 2}
    reply = {"correctness": 2, "process": 2, "efficiency": 5, "reason": "It is 45."}
    judge = ScriptedChatModel(json.dumps(reply | {"claims": [claim | {"evidence_quote": "within 45 days"}]}))
    trial = trial_of(rag("You have 90 days."), {"final_contains": "days"}, judge=judge)
    assert [(f.step, f.evidence_step) for f in trial.findings if f.kind == "bluff"] == [(3, 2)]


def _langsmith():
    def span(id, run_type, inputs, outputs, **more):
        return {"id": id, "name": id, "run_type": run_type, "inputs": inputs, "outputs": outputs, **more}

    documents = {"documents": [DOCUMENT.model_dump()]}
    named = {"metadata": {"langgraph_checkpoint_ns": "librarian:1|search:2"}}
    search = span("Policies", "retriever", {"query": "returns"}, documents, extra=named)
    return span("app", "chain", {"question": "How long?"}, {"answer": HONEST}, child_runs=[search])


def _openinference():
    def span(id, parent, **attributes):
        return {"context": {"trace_id": "t", "span_id": id}, "name": id, "parent_id": parent, "attributes": attributes}

    prefix = "retrieval.documents.0.document."
    search = {"openinference.span.kind": "RETRIEVER", "input.value": "returns"}
    search |= {f"{prefix}content": POLICY, f"{prefix}id": "policy-12", f"{prefix}metadata": '{"source": "returns.md"}'}
    root = {"input.value": "How long?", "output.value": HONEST, "gen_ai.agent.name": "librarian"}
    return [span("app", None, **root), span("Policies", "app", **search)]


@pytest.mark.parametrize("export", [_langsmith, _openinference])
def test_a_trace_shows_the_query_the_documents_and_the_agent(export, tmp_path):
    (path := tmp_path / "trace.json").write_text(json.dumps(export()))
    (transcript,) = read_transcripts(path, pytest.fail, pytest.fail)
    trajectory = transcript.trajectory
    assert [(c.tool, c.args, c.request.agent) for c in trajectory.calls] == [
        ("Policies", {"query": "returns"}, "librarian")
    ]
    assert [(d.id, d.text) for d in trajectory.documents] == [("policy-12", POLICY)]
    assert score(path).trials[0].findings == []
