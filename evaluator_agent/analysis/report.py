"""The structure of `report.json`, which is also what `evaluate` returns."""

from msgspec import Struct, field

from evaluator_agent.analysis.calibration import ReviewQueue
from evaluator_agent.analysis.candidates import CandidateComparison, CandidateResult
from evaluator_agent.analysis.gate_report import Gate, Outcome, Trend
from evaluator_agent.analysis.measures import Measures
from evaluator_agent.analysis.mentions import Mention
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.skill_report import SkillReport
from evaluator_agent.analysis.summary import Summary
from evaluator_agent.trajectory.events import ModelUse

REPORT_FORMAT = 1
EXIT_CODES: dict[Outcome, int] = {"passed": 0, "failed": 1, "not_measured": 2, "inconclusive": 3}


class Files(Struct):
    json: str | None = None
    markdown: str | None = None
    junit: str | None = None
    html: str | None = None


class Report(Struct, kw_only=True):
    format: int = REPORT_FORMAT
    run_id: str
    outcome: Outcome
    reasons: list[str] = []  # why the outcome is what it is
    mentions: dict[str, list[Mention]] = {}  # as `gate.mentions`, for the reasons that are not the gate's
    notes: list[str] = []  # what was not measured, and what else a reader should know
    minor_notes: list[str] = []  # those of `notes` that do not change what the outcome means
    suite: str
    started: str  # ISO 8601, UTC
    judge: str | None = None
    models: list[ModelUse] = []  # the agent's, with their tokens over the run
    summary: Summary
    measures: Measures | None = None
    gate: Gate | None = None
    trend: Trend | None = None
    review: ReviewQueue | None = None
    skill: SkillReport | None = None
    candidates: list[CandidateResult] = []  # the first is the reference
    comparison: CandidateComparison | None = None
    trials: list[TrialResult]
    files: Files = field(default_factory=Files)


def all_mentions(report: Report) -> dict[str, list[Mention]]:
    """The gate's come last, as the first of two that overlap is kept, and a reason may quote another run's gate."""
    return (
        (report.skill.mentions if report.skill else {})
        | report.mentions
        | (report.gate.mentions if report.gate else {})
    )
