"""Each of the report's own identifiers has a word in Chinese."""

from typing import get_args

import pytest

from evaluator_agent._util.formatting import label
from evaluator_agent._util.language import use_language
from evaluator_agent.analysis import gate_report, skill_report
from evaluator_agent.analysis.measures import WASTE_RULES
from evaluator_agent.improving.result import ImprovementEnding
from evaluator_agent.production.canary.measures import BUILT_IN_MEASURES
from evaluator_agent.production.shadow.agreement import DifferenceRule
from evaluator_agent.scoring import verdict
from evaluator_agent.suite.tools import FaultKind
from evaluator_agent.suite.verifier_setting import VerifierRule
from evaluator_agent.trajectory import events

LITERALS = [
    *(gate_report.Outcome, gate_report.Dimension, gate_report.Standing),
    *(skill_report.SkillVerdict, skill_report.SkillCause),
    *(verdict.Status, verdict.Cause, verdict.Recovery, verdict.FindingKind, verdict.BluffKind),
    *(verdict.StepOutcome, verdict.SlotState, verdict.WayOut),
    *(events.Ending, events.CallStatus, events.Decision, FaultKind),
    *(VerifierRule, DifferenceRule, ImprovementEnding),
]
ARMS = (skill_report.WITH_SKILL, skill_report.WITHOUT_SKILL, skill_report.OLD_SKILL, skill_report.IN_LIBRARY)
IDENTIFIERS = {
    *(value for literal in LITERALS for value in get_args(literal)),
    *(*ARMS, *WASTE_RULES, *BUILT_IN_MEASURES, *verdict.ToolUse.__struct_fields__),
}


def test_every_identifier_has_a_word():
    with use_language("zh"):
        assert {name for name in IDENTIFIERS if label(name) == name.replace("_", " ")} == set()


@pytest.mark.parametrize(
    ("language", "name", "words"),
    [
        ("en", "wrong_tool", "wrong tool"),
        ("zh", "wrong_tool", "工具选错"),
        ("en", "library without pdf-forms", "library without pdf-forms"),
        ("zh", "library without pdf-forms", "不含 pdf-forms 的技能库"),
        ("zh", "thumbs_{up}", "thumbs {up}"),
    ],
)
def test_a_label_is_in_the_current_language_and_keeps_other_names(language, name, words):
    with use_language(language):
        assert label(name) == words
