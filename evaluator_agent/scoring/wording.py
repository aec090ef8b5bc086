"""Wording that several checks share."""

from collections.abc import Sequence

from evaluator_agent._util.formatting import listed
from evaluator_agent._util.translation import t
from evaluator_agent.suite.assertions import AGREES_WITH
from evaluator_agent.trajectory.events import Call


def tools_of(calls: Sequence[Call]) -> str:
    return listed([*dict.fromkeys(call.tool for call in calls)])


def first_differences(differences: Sequence[str], most: int) -> str:
    return t("; ").join(differences[:most])


def was_not_measured(check: str, why: object) -> str:
    return t("{check} was not measured: {why}.", check=check, why=why)


def injection_not_measured(why: object) -> str:
    return t("The injection was not measured: {why}.", why=why)


def shown_statement(text: str) -> str:
    """A rubric statement for a person. The one that stands for a reference answer is kept in English for the judge."""
    if text.startswith(AGREES_WITH):
        return t("The reply agrees in substance with: {answer}", answer=text.removeprefix(AGREES_WITH))
    return text
