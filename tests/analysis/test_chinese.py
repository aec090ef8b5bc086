"""The gate in Chinese: the same outcomes and links as in English, and baselines that serve both."""

import re

import pytest
from releases import agent, cases, lock

from evaluator_agent import EvaluatorError, evaluate
from evaluator_agent.analysis.mentions import mentions_in


def links(gate):
    found = ((reason, each) for reason in gate.reasons for each in mentions_in(reason, gate.mentions))
    return [(reason[each.start : each.end], each.trials) for reason, each in found]


def raises(case, trajectory):
    raise KeyError(case.id)


@pytest.mark.parametrize(
    ("wrong", "suite", "linked"),
    [
        (range(8), cases(20), ("60%", {"status": "failed"})),
        ({0}, cases(20), ("95%", {"status": "failed"})),
        ({20}, cases(21), ("c20", {"case": "c20"})),
    ],
)
def test_an_english_baseline_gives_a_chinese_run_the_same_outcome_and_links(wrong, suite, linked):
    lock(agent(), cases(20))
    english, chinese = (evaluate(agent(wrong), suite, baseline="v1", language=each) for each in ("en", "zh"))
    assert chinese.outcome == english.outcome != "passed"
    assert links(chinese.gate) == links(english.gate) == [linked]
    gate = chinese.gate
    texts = [*gate.reasons, *gate.flags, *(each.reason for each in gate.left_out)]
    texts += [each.note or "" for each in gate.changes] + [each.advice for each in chinese.measures.causes]
    assert re.findall(r"[a-z]{2,}|。 ", "\n".join(texts).replace("--waive", "")) == []


def test_the_count_of_unscored_trials_is_the_link_and_not_their_total():
    gate = evaluate(agent(), cases(2, expected={"python": raises}), rounds=1, language="zh").gate
    assert gate.reasons[0].startswith("2 次试验未评分（共 2 次），超过了 10%。")
    assert [(each.start, each.trials) for each in gate.mentions[gate.reasons[0]]] == [(0, {"status": "unscored"})]


def test_an_edited_core_case_and_a_changed_setting_are_flagged():
    lock(agent(), cases(5))
    suite = {"cases": cases(5), "forbidden_commands": ["rm"]}
    suite["cases"][0]["timeout"] = 77
    gate = evaluate(agent(), suite, baseline="v1", language="zh").gate
    assert "设置与基线不同：禁用的命令和路径。" in gate.flags
    assert "这些核心集用例在基线之后改过，因此未比较：c0。" in gate.flags


def test_a_baseline_with_no_case_in_common_is_refused():
    lock(agent(), cases(2))
    with pytest.raises(EvaluatorError, match=r"基线“v1”.*没有共同的已评分用例"):
        evaluate(agent(), cases(2, timeout=77), baseline="v1", language="zh")
