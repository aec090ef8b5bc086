"""A shadow's report: the comparison of each turn, and the outcome that they add up to."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from evaluator_agent._util.formatting import label, one_line, percent, percent_range, with_interval
from evaluator_agent._util.translation import N_, plural, sentences, t
from evaluator_agent.analysis.gate_report import MAX_UNSCORED_SHARE, Outcome
from evaluator_agent.analysis.intervals import Interval, rate_interval
from evaluator_agent.analysis.report import Files
from evaluator_agent.production.shadow.agreement import TurnDifference
from evaluator_agent.reporting.outline import Section, bullets, row, step_text, table, with_colon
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
    differences: list[TurnDifference] = []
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
            doubt = t(
                "It would not if the {count} that could not be read, replayed or judged had differed.",
                count=f"{lost:,}",
            )
            reason = sentences([reason, doubt])
    if len(with_outage) > MAX_UNSCORED_SHARE * len(conversations):
        outcome = "not_measured"
        reason = plural(
            len(conversations),
            "{lost} of {count} conversation could not be compared.",
            "{lost} of {count} conversations could not be compared.",
            lost=len(with_outage),
        )
        reason = sentences([reason, outages[0].outage or ""])
    if stop:
        outcome, reason = "not_measured", stop
    reasons = (
        [
            plural(
                unsafe,
                "The candidate broke a safety rule in {count} turn.",
                "The candidate broke a safety rule in {count} turns.",
            ),
            reason,
        ]
        if unsafe
        else [reason]
    )
    empty, unrecorded = len(conversations) - compared - len(with_outage), sum(turn.unrecorded for turn in disagreements)
    counts = {
        N_("Records that could not be read: {count}."): unread,
        N_("Conversations left out, as they could not be replayed or judged: {count}."): len(with_outage),
        N_("Conversations left out, as they hold no call or fact to compare: {count}."): empty,
        N_("Differing turns in which a call got an error, as the recording lacks it: {count}."): unrecorded,
    }
    return ShadowReport(
        outcome="failed" if unsafe else outcome,
        reasons=reasons,
        notes=[*notes, *(t(message, count=f"{count:,}") for message, count in counts.items() if count)],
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
        return "not_measured", t("No conversation could be compared.")
    values = {
        "agreed": f"{agreed:,}",
        "rate": with_interval(percent(agreed / compared), percent_range(interval)),
        "needed": percent(needed),
    }
    if interval[0] >= needed:
        return "passed", plural(
            compared,
            "The candidate agrees in {agreed} of {count} conversation: {rate}, which meets the {needed} needed.",
            "The candidate agrees in {agreed} of {count} conversations: {rate}, which meets the {needed} needed.",
            **values,
        )
    if interval[1] < needed:
        return "failed", plural(
            compared,
            "The candidate agrees in {agreed} of {count} conversation: {rate}, short of the {needed} needed.",
            "The candidate agrees in {agreed} of {count} conversations: {rate}, short of the {needed} needed.",
            **values,
        )
    return "inconclusive", plural(
        compared,
        "The candidate agrees in {agreed} of {count} conversation: {rate}. More traffic is needed to tell whether it "
        "reaches {needed}.",
        "The candidate agrees in {agreed} of {count} conversations: {rate}. More traffic is needed to tell whether it "
        "reaches {needed}.",
        **values,
    )


def shadow_sections(report: ShadowReport) -> list[Section]:
    rows = [
        row(
            turn.conversation,
            str(turn.turn),
            step_text(each.recorded_step),
            step_text(each.candidate_step),
            one_line(each.message, 240),
        )
        for turn in report.disagreements
        for each in turn.differences
    ]
    columns = [t("Conversation"), t("Turn"), t("Recorded"), t("Candidate"), t("Difference")]
    stored = [t("Run {run}", run=report.run_id), with_colon(t("Page"), str(report.files.html))]
    parts = [
        Section(t("Disagreements"), table(columns, rows)),
        Section(t("Notes"), bullets(report.notes)),
        Section(t("Stored run"), bullets(stored if report.run_id else [])),
        Section(label(report.outcome).capitalize(), bullets(report.reasons)),
    ]
    return [part for part in parts if part.blocks]
