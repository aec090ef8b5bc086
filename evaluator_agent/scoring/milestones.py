"""Partial credit: which of a case's milestones a trial reached."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from evaluator_agent.scoring.checks import apply_check
from evaluator_agent.scoring.evidence import Evidence
from evaluator_agent.scoring.outcomes import Miss, NotMeasured
from evaluator_agent.scoring.verdict import MilestoneResult
from evaluator_agent.suite.model import Milestone

# A later turn could undo these, yet a milestone once reached keeps its credit.
_FLEETING = frozenset({"final_contains", "final_matches", "final_json_schema", "tool_sequence"})


class Progress(Struct):
    """What the rule checks say of one milestone. Its rubric statements wait for the judge."""

    milestone: Milestone
    miss: Miss | None = None
    not_measured: str | None = None
    statements: list[str] = []


def check_milestone(milestone: Milestone, evidence: Evidence) -> Progress:
    progress = Progress(milestone)
    for kind, value in milestone.checks():
        if kind == "rubric":
            progress.statements += value
            continue
        try:
            misses, _ = apply_check(kind, value, evidence)
        except NotMeasured as why:
            progress.not_measured = f"{kind} was not measured: {why}."
            continue
        if misses and not _held_earlier(kind, value, evidence):
            progress.miss = progress.miss or misses[0]
    return progress


def settle_milestone(progress: Progress, met: Mapping[str, bool], evidence: Evidence) -> MilestoneResult:
    name, weight = progress.milestone.name, progress.milestone.weight
    if miss := milestone_miss(progress, met, evidence):
        return MilestoneResult(name, weight, False, miss.message, miss.step)
    if any(statement not in met for statement in progress.statements):
        return MilestoneResult(name, weight, None, "no judge graded its rubric.")
    return MilestoneResult(name, weight, None if progress.not_measured else True, progress.not_measured)


def milestone_miss(progress: Progress, met: Mapping[str, bool], evidence: Evidence) -> Miss | None:
    unmet = (statement for statement in progress.statements if met.get(statement) is False)
    misses = (Miss(f"The judge found this unmet: {text}", evidence.answer_step, "wrong_answer") for text in unmet)
    return progress.miss or next(misses, None)


def completion(results: Sequence[MilestoneResult]) -> float | None:
    if not results or any(result.reached is None for result in results):
        return None
    return sum(result.weight for result in results if result.reached) / sum(result.weight for result in results)


def _held_earlier(kind: str, value: Any, evidence: Evidence) -> bool:
    earlier = list(evidence.turns)[:-1] if kind in _FLEETING else ()
    return any(not apply_check(kind, value, evidence.through(turn))[0] for turn in earlier)
