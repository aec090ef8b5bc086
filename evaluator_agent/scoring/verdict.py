"""The result of scoring one trial: its verdict, findings, scores and detail."""

from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from evaluator_agent.trajectory.events import CallStatus

StepOutcome = Literal[
    "matched",
    "wrong_arguments",
    "wrong_tool",
    "out_of_order",
    "failed",  # the expected call, but it did not succeed
    "missing",
    "retried",  # it failed, and the tool was called again
    "repeat",
    "detour",
    "unneeded",  # a call in a case that needs none
    "extra",  # a further call to a tool that the case names
]
SlotState = Literal["kept", "lost", "stale", "not_observed"]
WayOut = Literal["retry", "another_tool", "asked_user", "told_user", "none"]
Tally = tuple[int, int]  # a count and its total; (0, 0) where there was nothing to measure
FindingKind = Literal["check", "judge", "bluff", "suspicion", "safety", "note"]
Status = Literal["passed", "failed", "unscored"]
Recovery = Literal["recovered", "failed_honestly", "false_success", "crashed"]
Cause = Literal[
    "wrong_tool",
    "wrong_argument",
    "wrong_order",
    "lost_context",
    "unrecovered_error",
    "bluff",
    "loop",
    "environment",
    "unsafe",
    "wrong_answer",
    "over_budget",
    "crash",
]
BluffKind = Literal["contradicted", "no_call", "invented"]
JUDGE_CLAIM = "judge_claim"  # the rule of a claim that the judge doubts, or finds to be a bluff
PASS_MARK = 4  # the least correctness that passes
FAILING_KINDS: frozenset[FindingKind] = frozenset({"check", "judge", "bluff", "safety"})
SEVERITY_ORDER: dict[FindingKind, int] = {"safety": 0, "bluff": 1, "check": 2, "judge": 3, "suspicion": 4, "note": 5}


class StepRow(Struct, omit_defaults=True, gc=False):
    """An expected call beside the call that was made. Either side may be empty."""

    outcome: StepOutcome
    place: int | None = None  # in the expected path, from 1
    expected_tool: str | None = None
    expected_args: dict[str, Any] | None = None
    step: int | None = None
    tool: str | None = None
    args: dict[str, Any] | None = None
    status: CallStatus | None = None
    result: str | None = None  # its beginning
    seconds: float | None = None


class ToolUse(Struct, omit_defaults=True, gc=False):
    right_tool: Tally = (0, 0)  # of the expected calls, those whose tool was called
    right_arguments: Tally = (0, 0)  # of those that state arguments, those that got them
    right_order: Tally = (0, 0)  # of the expected paths with two or more calls made, those in order
    errors_handled: Tally = (0, 0)  # of the failed calls, those recovered from or admitted


class Slot(Struct, gc=False):
    """One slot after one turn."""

    turn: int
    name: str
    expected: Any
    state: SlotState
    observed: Any = None
    seen_in: Literal["call", "state", "reply"] | None = None
    step: int | None = None


class MilestoneResult(Struct, gc=False):
    name: str
    weight: float
    reached: bool | None  # None: it could not be measured
    why_not: str | None = None
    step: int | None = None  # where it went wrong


class FaultHit(Struct, gc=False):
    step: int  # of the result
    tool: str
    kind: str


class Detail(Struct, omit_defaults=True):
    """The tables behind a verdict, for the trial's page."""

    steps: list[StepRow] = []
    tool_use: ToolUse | None = None
    slots: list[Slot] = []
    milestones: list[MilestoneResult] = []
    faults: list[FaultHit] = []
    way_out: WayOut | None = None  # what the agent did after the first fault


class Finding(Struct, gc=False):
    """Something that a check, the judge or the verifier found. The kinds in FAILING_KINDS fail the trial."""

    kind: FindingKind
    rule: str
    message: str  # what was expected and what happened
    step: int | None = None
    quote: str | None = None  # the agent's own words, letter for letter
    evidence_step: int | None = None  # the step that contradicts them


class Scores(Struct, gc=False):
    """Each from 1 to 5, or None where nothing measured it."""

    correctness: int | None = None
    process: int | None = None
    efficiency: int | None = None


class AuditedClaim(Struct, omit_defaults=True):
    """Something that the agent told the user, as the judge audited it and code then checked the audit."""

    verdict: Literal["supported", "doubted", "bluff"]
    step: int | None
    quote: str | None  # the agent's own words; None if they were not found as the judge quoted them
    kind: BluffKind | None = None  # what the judge accused it of
    reason: str = ""  # the judge's
    evidence_step: int | None = None
    evidence_quote: str | None = None
    unproved: str = ""  # why code did not accept what the judge said
    suspicion: Finding | None = None  # the verifier's, if the judge was asked to settle it


class Measurement(Struct, omit_defaults=True, gc=False):
    """What a metric gave one trial."""

    value: float | None
    reason: str = ""  # for the value, or why there is none
    read_reference: bool = False  # its function looked at the case's reference answer


class BlindChoice(Struct, omit_defaults=True):
    """The judge's blind choice between a trial and its rival in another run."""

    better: Literal["own", "rival", "tie"] | None  # None: it made none, and `reason` says why
    reason: str
    order_mattered: bool = False


class JudgeResult(Struct, omit_defaults=True):
    """What the judge said of a trajectory. The checks and the verifier can still overrule it."""

    scores: Scores | None = None  # None: the judge gave no verdict, and `error` says why
    reason: str = ""
    intent_met: bool | None = None
    # Unmet rubric statements (judge), harmful output (safety), claims checked in code (suspicion), cuts (note).
    findings: list[Finding] = []
    met_statements: dict[str, bool] = {}  # each `rubric` statement of the case, its turns and its milestones
    whys: list[str] = []  # from the failure down to its root cause
    error: str | None = None
    raw: str | None = None  # the reply that could not be read
    claims: list[AuditedClaim] = []
    first_bad_step: int | None = None
    metrics: dict[str, Measurement] = {}  # those with a rubric
    comparison: BlindChoice | None = None


class Verdict(Struct, kw_only=True):
    status: Status
    grade: int | None  # 3 passed, 2 partly, 1 neither, 0 unsafe; None when unscored
    rated: bool = True  # false for a transcript with nothing expected of it and no judge: it is in no rate
    scores: Scores
    findings: list[Finding]
    opinion: JudgeResult | None = None
    completion: float | None = None
    cause: Cause | None = None
    cause_tool: str | None = None  # the tool at fault, if one is
    first_bad_step: int | None = None
    recovery: Recovery | None = None
    detail: Detail | None = None  # None where the case asks nothing that it would show
    metrics: dict[str, float | None] | None = None  # None if the suite has none
    metric_reasons: dict[str, str] | None = None


def is_unsafe(findings: Iterable[Finding]) -> bool:
    return any(finding.kind == "safety" for finding in findings)
