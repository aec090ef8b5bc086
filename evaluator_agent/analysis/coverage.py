"""What a run left unmeasured: unscored cases, unread records and failed self-checks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from evaluator_agent._util.formatting import listed, percent
from evaluator_agent._util.translation import N_, plural, sentences, t
from evaluator_agent.analysis.gate_report import MAX_UNSCORED_SHARE
from evaluator_agent.analysis.mentions import Mention, figure_mention, id_mentions
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.scoring.verdict import Scores

_UNSCORED_RULES = ("outage", "no_verdict", "not_measured", "nothing_expected")


def why_not_measured(results: Sequence[TrialResult], unread: int) -> str | None:
    """Why the run says too little of the agent to have an outcome. `unread` counts the records that were lost."""
    if unread > len(results):
        return t(
            "Most of the input could not be read: {unread} records, against {scored} that were scored.",
            unread=f"{unread:,}",
            scored=f"{len(results):,}",
        )
    if selfchecks := failed_selfchecks(results):
        return t(
            "Self-check cases did not pass: {ids}. Fix the environment, then start a new run.", ids=listed(selfchecks)
        )
    if all(result.set == "selfcheck" for result in results):
        return t("Only self-check cases ran, and they test the environment. Add or select a case that tests the agent.")
    rated = [result for result in results if result.rated]
    holdout = [result for result in rated if result.set == "holdout"]
    return _too_many_unscored(
        rated, N_("{count} of {total} trials are unscored, more than {share}.")
    ) or _too_many_unscored(holdout, N_("{count} of {total} holdout trials are unscored, more than {share}."))


def unmeasured_mentions(reason: str, results: Sequence[TrialResult]) -> list[Mention]:
    """The trials that a reason from `why_not_measured` names or counts."""
    if selfchecks := failed_selfchecks(results):
        return id_mentions(reason, "case", selfchecks)
    unscored = sum(result.rated and result.status == "unscored" for result in results)
    return figure_mention(reason, str(unscored), status="unscored") if unscored else []


def failed_selfchecks(results: Iterable[TrialResult]) -> list[str]:
    """The self-check cases that failed a round, or passed none."""
    statuses = defaultdict(set)
    for result in results:
        if result.set == "selfcheck":
            statuses[result.case_id].add(result.status)
    return [case_id for case_id, seen in statuses.items() if "failed" in seen or "passed" not in seen]


def _too_many_unscored(rated: Sequence[TrialResult], message: str) -> str | None:
    unscored = [result for result in rated if result.status == "unscored"]
    if len(unscored) <= MAX_UNSCORED_SHARE * len(rated):
        return None
    too_many = t(message, count=len(unscored), total=len(rated), share=percent(MAX_UNSCORED_SHARE))
    return sentences([too_many, _cause(unscored)])


def _cause(unscored: Iterable[TrialResult]) -> str:
    """The commonest reason why these trials are unscored, if they give one."""
    causes = Counter(each.message for result in unscored for each in result.findings if each.rule in _UNSCORED_RULES)
    return causes.most_common(1)[0][0] if causes else ""


def never_scored(results: Sequence[TrialResult]) -> list[TrialResult]:
    """The trials of the cases that have no scored round."""
    unscored = [result for result in results if result.rated and result.status == "unscored"]
    scored = {result.case_id for result in results if result.rated and result.status != "unscored"} if unscored else ()
    return [result for result in unscored if result.case_id not in scored]


def describe_gaps(unscored: Sequence[TrialResult], unread: int) -> str:
    gaps = (
        [
            plural(
                unread, "{count} record could not be read or checked.", "{count} records could not be read or checked."
            )
        ]
        if unread
        else []
    )
    if cases := list(dict.fromkeys(result.case_id for result in unscored)):
        gaps.append(
            plural(
                len(cases),
                "{count} case had no scored round: {ids}.",
                "{count} cases had no scored round: {ids}.",
                ids=listed(cases),
            )
        )
        gaps.append(_cause(unscored))
    return sentences(gaps)


def worst_case(results: Sequence[TrialResult], unscored: Sequence[TrialResult], unread: int) -> list[TrialResult]:
    """The results if the `unscored` trials had failed, and each unread record were a case that failed."""
    if not any(result.rated for result in results):
        # Transcripts that expect nothing have no rate, so there the share of sound ones stands for it.
        results = [replace(each, rated=True, status="passed") for each in results]
    failed = {result.id for result in unscored}
    kept = [result for result in results if result.id not in failed]
    lost = [_failed_trial(f"unread record {number}") for number in range(unread)]
    return kept + [replace(_failed_trial(each.case_id), set=each.set) for each in unscored] + lost


def _failed_trial(case_id: str) -> TrialResult:
    """A failure whose costs are unknown, so that it moves only the pass rate."""
    return TrialResult(
        id=case_id,
        case_id=case_id,
        round=1,
        status="failed",
        grade=1,
        scores=Scores(),
        findings=[],
        ending="completed",
        answer="",
        tokens=None,
        seconds=None,
        tool_calls=[],
        sees_tools=False,
    )
