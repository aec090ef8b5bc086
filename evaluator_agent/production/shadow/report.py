"""What the comparisons of single turns add up to."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, json

from evaluator_agent._util.formatting import counted, label, one_line, percent, percent_range
from evaluator_agent.analysis.gate_report import MAX_UNSCORED_SHARE, Outcome
from evaluator_agent.analysis.intervals import Interval, rate_interval
from evaluator_agent.production.shadow.agreement import Difference
from evaluator_agent.reporting.outline import Section, bullets, row, table
from evaluator_agent.store.traffic import TrafficStream
from evaluator_agent.trajectory.events import EventType

MIN_AGREEMENT = 0.85


class Step(Struct):
    step: int
    event_type: EventType
    content: str


class Comparison(Struct, omit_defaults=True):
    """One turn. Its steps are kept only where it differs."""

    conversation: str
    turn: int
    has_substance: bool = True
    outage: str | None = None  # why it says nothing of the candidate
    unrecorded: bool = False  # the candidate made a call that the recording could not answer
    differences: list[Difference] = []
    recorded: list[Step] = []
    candidate: list[Step] = []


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
    disagreements: list[Comparison]


def stored_report(stream: TrafficStream, min_agreement: float, notes: Sequence[str] = ()) -> ShadowReport:
    return conclude((json.decode(record.data, type=Comparison) for record in stream.records()), min_agreement, notes)


def conclude(comparisons: Iterable[Comparison], min_agreement: float, notes: Sequence[str] = ()) -> ShadowReport:
    """The conversation is the unit: counted by turn, small talk would hide a wrong refund."""
    turns = list(comparisons)
    disagreements = [turn for turn in turns if turn.differences]
    outages = [turn for turn in turns if turn.outage]
    everyone = {turn.conversation for turn in turns}
    differing = {turn.conversation for turn in disagreements}
    unplayed = {turn.conversation for turn in outages} - differing
    agreed = len({turn.conversation for turn in turns if turn.has_substance} - differing - unplayed)
    compared = agreed + len(differing)
    interval = rate_interval([(1, 1)] * agreed + [(0, 1)] * len(differing))
    unsafe = sum(any(each.rule == "safety" for each in turn.differences) for turn in disagreements)

    outcome, reason = _standing(agreed, compared, interval, min_agreement)
    if len(unplayed) > MAX_UNSCORED_SHARE * len(everyone):
        outcome = "not_measured"
        reason = f"{len(unplayed)} of {counted(len(everyone), 'conversation')} could not be played. {outages[0].outage}"
    reasons = [f"The candidate broke a safety rule in {counted(unsafe, 'turn')}.", reason] if unsafe else [reason]
    remarks = {
        "Conversations left out, as they could not be played": len(unplayed),
        "Conversations left out, as they hold no call or fact to compare": len(everyone) - compared - len(unplayed),
        "Differing turns in which a call got an error, as the recording lacks it": sum(
            turn.unrecorded for turn in disagreements
        ),
    }
    return ShadowReport(
        outcome="failed" if unsafe else outcome,
        reasons=reasons,
        notes=[*notes, *(f"{remark}: {count:,}." for remark, count in remarks.items() if count)],
        agreement=agreed / compared if compared else None,
        agreement_interval=interval,
        min_agreement=min_agreement,
        conversations=compared,
        agreed=agreed,
        left_out=len(everyone) - compared,
        turns=len(turns),
        safety_violations=unsafe,
        disagreements=disagreements,
    )


def _standing(agreed: int, compared: int, interval: Interval | None, needed: float) -> tuple[Outcome, str]:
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


def sections(report: ShadowReport) -> list[Section]:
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
        Section(label(report.outcome).capitalize(), bullets(report.reasons)),
    ]
    return [part for part in parts if part.blocks]


def _step(step: int | None) -> str:
    return "" if step is None else f"step {step}"
