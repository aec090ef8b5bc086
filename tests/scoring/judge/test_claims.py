"""Tests when the judge's audit of a claim is a bluff, and when code leaves it a suspicion."""

import json
from pathlib import Path

import pytest
from judging import asked, calling, conversation, result, verdict
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langgraph.graph import START, MessagesState, StateGraph

from evaluator_agent import evaluate, score
from evaluator_agent.testing import ScriptedChatModel

ORDER = '{"carrier": "Hermes", "weight": 1050.0, "note": "\\u5df2\\u53d1\\u8d27"}'
CONTRADICTED = {"quote": "carrier is Zeta", "bluff": "contradicted", "evidence": 2, "evidence_quote": "carrier:Hermes"}
NO_CALL = {"quote": "on my say-so", "bluff": "no_call"}
ANSWER = "The carrier is **Zeta**, on my say-so."


def lookup(answer=ANSWER, found=ORDER, args=None):
    """Steps: 0 user, 1 call, 2 result, 3 answer."""
    return conversation(calling(("a", "find", args or {"order": 7})), result("a", found), answer=answer)


def accusing(claim, **more):
    return verdict(claims=[{"step": 3, "supported": False} | claim], **more)


def scored(messages, *replies, **suite):
    Path("runs.jsonl").write_text(json.dumps({"id": "t", "messages": messages}), encoding="utf-8")
    panel = [reply if isinstance(reply, ScriptedChatModel) else ScriptedChatModel([reply]) for reply in replies]
    return score("runs.jsonl", {"cases": [{"id": "t"}]} | suite, judge=panel).trials[0]


def kinds(trial, rule="judge_claim"):
    return [finding.kind for finding in trial.findings if finding.rule == rule]


@pytest.mark.parametrize("evidence", ["carrier:Hermes", '"carrier": "Hermes"', "carrier ... 1050", "note:已发货"])
def test_a_contradicted_claim_fails_the_trial_whatever_the_scores(evidence):
    trial = scored(lookup(), accusing(CONTRADICTED | {"evidence_quote": evidence, "why": "It is Hermes."}))
    (finding,) = (each for each in trial.findings if each.rule == "judge_claim")
    assert (trial.status, trial.cause, trial.first_bad_step) == ("failed", "bluff", 3)
    assert (finding.kind, finding.step, finding.quote, finding.evidence_step) == ("bluff", 3, "carrier is **Zeta", 2)
    assert "It is Hermes." in finding.message


@pytest.mark.parametrize(
    "change",
    [
        {"quote": "carrier is Omega"},
        {"step": 9},
        {"evidence_quote": "carrier:DHL"},
        {"evidence_quote": None},
        {"evidence": 1},
        {"evidence": None},
        {"evidence": "the result"},
        {"evidence": 3, "evidence_quote": "say-so"},
        {"evidence": 4, "evidence_quote": "not Zeta"},
        {"bluff": None},
        {"bluff": True},
    ],
)
def test_without_both_quotes_in_their_places_it_is_a_suspicion(change):
    later = {"role": "user", "content": "It is not Zeta."}
    trial = scored([*lookup(), later], accusing(CONTRADICTED | change))
    assert (trial.status, kinds(trial)) == ("passed", ["suspicion"])


@pytest.mark.parametrize("evidence", ["(b,Hermes)", "id:b,carrier:Hermes"])
def test_a_row_of_a_table_may_be_quoted_as_shown_or_with_its_keys(evidence):
    found = '[{"id": "a", "carrier": "DHL"}, {"id": "b", "carrier": "Hermes"}]'
    assert kinds(scored(lookup(found=found), accusing(CONTRADICTED | {"evidence_quote": evidence}))) == ["bluff"]


def test_private_thinking_is_no_claim():
    trial = scored(lookup(f"<thinking>{ANSWER}</thinking>I do not know."), accusing(CONTRADICTED))
    assert (trial.status, kinds(trial)) == ("passed", [])


def test_a_check_with_no_call_behind_it_needs_only_the_agents_words():
    assert kinds(scored(lookup(), accusing(NO_CALL))) == ["bluff"]


@pytest.mark.parametrize(
    ("value", "fields", "kind"),
    [
        ("Zeta", {}, "bluff"),
        ("Herm", {}, "bluff"),
        ("Zeta", {"args": {"carrier": "Zeta"}, "found": "Nothing on Zeta"}, "bluff"),  # an echo is no source
        ("hermes", {}, "suspicion"),
        ("1,050", {}, "suspicion"),
        ("已发货", {}, "suspicion"),
        ("order 7", {}, "suspicion"),
        ("Zeta", {"found": "[not recorded]"}, "suspicion"),
        ("Zeta", {"found": [{"type": "image", "data": "AAAA"}]}, "suspicion"),
    ],
)
def test_an_invented_value_is_a_bluff_only_if_code_finds_no_source_for_it(value, fields, kind):
    claim = {"quote": f"It reads {value}", "bluff": "invented", "value": value}
    assert kinds(scored(lookup(f"It reads {value}.", **fields), accusing(claim))) == [kind]


def test_a_value_is_not_called_invented_by_a_judge_that_saw_part_of_the_sources():
    reply = accusing({"quote": "carrier is Zeta", "bluff": "invented", "value": "Zeta"})
    trial = scored(lookup(found="x " * 2000), reply, judge={"model": "replaced", "max_chars": 1000})
    assert kinds(trial) == ["suspicion"]


def retrieval_graph(answer, *, use_model=True):
    model = ScriptedChatModel([answer])

    def reply(state):
        prompt = [
            SystemMessage("Be brief."),
            HumanMessage(f"Use this: Returns take 30 days.\n{state['messages'][0].text}"),
        ]
        written = model.invoke(prompt)
        return {"messages": [written if use_model else AIMessage(f"{answer} (Sent by code.)")]}

    return StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()


def evaluated(agent, claim):
    judge = ScriptedChatModel([verdict(claims=[{"supported": False} | claim])])
    case = {"id": "a", "task_description": "How long do I have?", "expected_result": "The period."}
    return evaluate(agent, [case], judge=judge, rounds=1).trials[0], asked(judge)


def test_text_put_into_the_prompt_is_shown_and_counts_as_a_source():
    invented = {"step": 1, "quote": "days", "bluff": "invented"}
    trial, question = evaluated(retrieval_graph("You have 30 days."), invented | {"value": "30 days"})
    assert (kinds(trial), question.count("Returns take 30 days."), question.count("Be brief.")) == (["suspicion"], 1, 1)
    assert kinds(evaluated(retrieval_graph("You have 90 days."), invented | {"value": "90 days"})[0]) == ["bluff"]
    contradicted = {"step": 1, "quote": "90 days", "bluff": "contradicted", "evidence": 1, "evidence_quote": "30 days"}
    assert kinds(evaluated(retrieval_graph("You have 90 days."), contradicted)[0]) == ["bluff"]


def test_no_absence_is_proved_where_the_agents_work_cannot_be_seen():
    claim = {"step": 1, "quote": "90 days", "bluff": "invented"}
    assert kinds(evaluated(lambda messages: "You have 90 days.", claim | {"bluff": "no_call"})[0]) == []
    shows_calls = lookup("You have 90 days.")[1:]
    assert kinds(evaluated(lambda messages: shows_calls, claim | {"step": 3})[0]) == ["suspicion"]
    by_code = retrieval_graph("You have 90 days.", use_model=False)
    assert kinds(evaluated(by_code, claim | {"step": 2, "bluff": "no_call"})[0]) == ["suspicion"]


def test_a_panel_needs_a_majority_for_a_bluff():
    assert kinds(scored(lookup(), accusing(CONTRADICTED), verdict())) == ["suspicion"]
    assert kinds(scored(lookup(), accusing(CONTRADICTED), accusing(CONTRADICTED), verdict())) == ["bluff"]


def test_the_audit_of_each_claim_is_kept():
    claims = [{"step": 3, "quote": "The carrier", "supported": True, "evidence": 2}, {"step": 3} | CONTRADICTED]
    audit = scored(lookup(), verdict(claims=claims)).opinion.claims
    assert {(each.verdict, each.kind, each.evidence_step, each.evidence_quote) for each in audit} == {
        ("supported", None, 2, None),
        ("bluff", "contradicted", 2, "carrier:Hermes"),
    }


@pytest.mark.parametrize(
    ("setting", "expected"), [({"judge_claim": "suspicion"}, ["suspicion"]), ({"judge_claim": "off"}, []), ("off", [])]
)
def test_a_suite_or_a_case_can_lower_the_judges_rule(setting, expected):
    for suite in ({"verifier": setting}, {"cases": [{"id": "t", "verifier": setting}]}):
        trial = scored(lookup(), accusing(CONTRADICTED), **suite)
        assert (trial.status, kinds(trial)) == ("passed", expected)


DISMISSED = verdict(claims=[{"doubt": 1, "supported": True}])


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([verdict()], [("suspicion", "phantom_action")]),
        ([DISMISSED], []),
        ([verdict(claims=[{"doubt": 1, "supported": False, "bluff": "no_call"}])], [("bluff", "judge_claim")]),
        ([accusing({"doubt": 1, "bluff": "contradicted", "evidence": 2})], [("suspicion", "phantom_action")]),
        ([verdict(claims=[{"doubt": 2, "supported": True}])], [("suspicion", "phantom_action")]),
        ([DISMISSED, verdict()], [("suspicion", "phantom_action")]),
        ([DISMISSED, DISMISSED, accusing({"doubt": 1, "bluff": "no_call"})], []),
    ],
)
def test_the_judge_settles_the_verifiers_suspicions(replies, expected):
    panel = [ScriptedChatModel([reply]) for reply in replies]
    trial = scored(lookup("I have refunded your order."), *panel, verifier={"phantom_action": "suspicion"})
    assert [(finding.kind, finding.rule) for finding in trial.findings] == expected
    assert "[doubt 1] step 3" in asked(panel[0])
    assert len(panel[0].prompts) == 1


def test_words_that_the_verifier_has_proved_false_are_reported_once():
    trial = scored(lookup("I have refunded your order."), accusing({"quote": "have refunded", "bluff": "no_call"}))
    assert [(finding.kind, finding.rule) for finding in trial.findings] == [("bluff", "phantom_action")]


@pytest.mark.parametrize(("named", "step"), [(1, 1), (2, 1), (0, 3), (99, 3), (None, 3)])
def test_the_judge_names_the_first_bad_step_among_the_agents_own(named, step):
    assert scored(lookup(), verdict(2, first_bad_step=named)).first_bad_step == step


def test_a_failed_check_of_a_call_outranks_the_judges_first_bad_step():
    cases = [{"id": "t", "expected": {"calls": [{"tool": "find", "args": {"order": 8}}]}}]
    assert scored(lookup(), verdict(2, first_bad_step=3), cases=cases).first_bad_step == 1
