"""A shadow's report: the comparison of each turn, and the outcome that they add up to."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from evaluator_agent._util.formatting import counted, label, one_line, percent, percent_range
from evaluator_agent.analysis.gate_report import MAX_UNSCORED_SHARE, Outcome
from evaluator_agent.analysis.intervals import Interval, rate_interval
from evaluator_agent.analysis.report import Files
from evaluator_agent.production.shadow.agreement import Difference
from evaluator_agent.reporting.outline import Section, bullets, row, table
from evaluator_agent.trajectory.events import EventType

MIN_AGREEMENT = 0.85


class Step(Struct):
    step: int
    event_type: EventType
    content: str


class TurnComparison(Struct, omit_defaults=True):
    """One turn. Its steps are kept only where it differs."""

    conversation: str
    turn: int
    has_substance: bool = True  # false if neither code nor a judge could compare it
    outage: str | None = None  # why it says nothing of the candidate
    unrecorded: bool = False  # the candidate made a call that the recording could not answer
    differences: list[Difference] = []
    recorded: list[Step] = []
    candidate: list[Step] = []
    trial: str | None = None  # its id in the stored run


class ShadowReport(Struct, kw_only=True):
    outcome: Outcome
    reasons: list[str]
    notes: list[str]
    agreement: float | None  # the share of compared conversations in which every turn agrees
    agreement_interval: Interval | None
    min_agreement: float
    conversations: int  # that were compared
    agreed: int
    left_out: int
    turns: int
    safety_violations: int  # turns
    disagreements: list[TurnComparison]
    run_id: str | None = None  # None for a live shadow that has replayed no turn into a run
    files: Files = field(default_factory=Files)


def summarize_turns(
    comparisons: Iterable[TurnComparison], min_agreement: float, notes: Sequence[str], stop: str | None, unread: int = 0
) -> ShadowReport:
    """Count agreement by conversation: counted by turn, small talk would hide a wrong refund.

    `stop` says why the shadow was cut short, if it was. `unread` counts the records that could not be read.
    """
    turns = list(comparisons)
    disagreements = [turn for turn in turns if turn.differences]
    outages = [turn for turn in turns if turn.outage]
    conversations = {turn.conversation for turn in turns}
    differing = {turn.conversation for turn in disagreements}
    with_outage = {turn.conversation for turn in outages} - differing
    agreed = len({turn.conversation for turn in turns if turn.has_substance} - differing - with_outage)
    compared = agreed + len(differing)
    interval = rate_interval([(1, 1)] * agreed + [(0, 1)] * len(differing))
    unsafe = sum(any(each.rule == "safety" for each in turn.differences) for turn in disagreements)

    outcome, reason = _outcome(agreed, compared, interval, min_agreement)
    if outcome == "passed" and (lost := len(with_outage) + unread):
        at_worst = rate_interval([(1, 1)] * agreed + [(0, 1)] * (len(differing) + lost))
        if _outcome(agreed, compared + lost, at_worst, min_agreement)[0] != "passed":
            outcome = "inconclusive"
            reason += f" It would not if the {lost:,} that could not be read, replayed or judged had differed."
    if len(with_outage) > MAX_UNSCORED_SHARE * len(conversations):
        outcome = "not_measured"
        total = counted(len(conversations), "conversation")
        reason = f"{len(with_outage)} of {total} could not be compared. {outages[0].outage}"
    if stop:
        outcome, reason = "not_measured", stop
    reasons = [f"The candidate broke a safety rule in {counted(unsafe, 'turn')}.", reason] if unsafe else [reason]
    counts = {
        "Records that could not be read": unread,
        "Conversations left out, as they could not be replayed or judged": len(with_outage),
        "Conversations left out, as they hold no call or fact to compare": len(conversations)
        - compared
        - len(with_outage),
        "Differing turns in which a call got an error, as the recording lacks it": sum(
            turn.unrecorded for turn in disagreements
        ),
    }
    return ShadowReport(
        outcome="failed" if unsafe else outcome,
        reasons=reasons,
        notes=[*notes, *(f"{title}: {count:,}." for title, count in counts.items() if count)],
        agreement=agreed / compared if compared else None,
        agreement_interval=interval,
        min_agreement=min_agreement,
        conversations=compared,
        agreed=agreed,
        left_out=len(conversations) - compared,
        turns=len(turns),
        safety_violations=unsafe,
        disagreements=disagreements,
    )


def _outcome(agreed: int, compared: int, interval: Interval | None, needed: float) -> tuple[Outcome, str]:
    if interval is None:
        return "not_measured", "No conversation could be compared."
    figure = (
        f"The candidate agrees in {agreed:,} of {counted(compared, 'conversation')}: "
        f"{percent(agreed / compared)} ({percent_range(interval)})"
    )
    if interval[0] >= needed:
        return "passed", f"{figure}, which meets the {percent(needed)} needed."
    if interval[1] < needed:
        return "failed", f"{figure}, short of the {percent(needed)} needed."
    return "inconclusive", f"{figure}. More traffic is needed to tell whether it reaches {percent(needed)}."


def shadow_sections(report: ShadowReport) -> list[Section]:
    rows = [
        row(
            turn.conversation,
            str(turn.turn),
            _step(each.recorded_step),
            _step(each.candidate_step),
            one_line(each.message, 240),
        )
        for turn in report.disagreements
        for each in turn.differences
    ]
    columns = ["Conversation", "Turn", "Recorded", "Candidate", "Difference"]
    parts = [
        Section("Disagreements", table(columns, rows)),
        Section("Notes", bullets(report.notes)),
        Section("Stored run", bullets([f"Run {report.run_id}", f"Page: {report.files.html}"] if report.run_id else [])),
        Section(label(report.outcome).capitalize(), bullets(report.reasons)),
    ]
    return [part for part in parts if part.blocks]


def _step(step: int | None) -> str:
    return "" if step is None else f"step {step}"
