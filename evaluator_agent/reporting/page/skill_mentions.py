"""Finds the figures of a skill's measurements in its reasons, so that the page can link them to their trials."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from evaluator_agent._util.formatting import percent, signed
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.coverage import unmeasured_mentions
from evaluator_agent.analysis.mentions import Mention, figure_mention
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.skill_report import NO_SKILL, WITH_SKILL, Lift, Misrouted, SkillReport, Triggering

_Figure = tuple[str, dict[str, str]]  # as it is written, and its trials; with none, it only identifies the reason


def skill_mentions(report: Report) -> dict[str, list[Mention]]:
    """By reason. One gets links only if it holds all the figures of a measurement."""
    skill, reasons = report.skill, report.reasons
    if skill is None or not reasons:
        return {}
    found = [
        *((reason, _in_order(reason, figures)) for figures in _rates(skill) for reason in reasons),
        *((reason, _unscored(reason, report)) for reason in reasons),
        *_misrouted(skill, reasons),
    ]
    mentions = {reason: own for reason, own in found if own}
    if reasons[0] not in mentions and (failed := _failed(skill, reasons[0])):
        mentions[reasons[0]] = failed
    return mentions


def _in_order(text: str, figures: Sequence[_Figure]) -> list[Mention]:
    mentions, start = [], 0
    for figure, trials in figures:
        if not (found := figure_mention(text[start:], figure)):
            return []
        mentions += [Mention(start + found[0].start, start + found[0].end, trials)] if trials else []
        start += found[0].end
    return mentions


def _without(text: str, *names: str) -> str:
    """A name may hold a number. Blanks keep the places of the rest."""
    for name in sorted(names, key=len, reverse=True):
        text = text.replace(name, " " * len(name))
    return text


def _arms(lift: Lift) -> list[_Figure]:
    return [(percent(arm.pass_rate), {"run": arm.run_id}) for arm in (lift.candidate, lift.base)]


def _rates(skill: SkillReport) -> Iterator[list[_Figure]]:
    for own in filter(None, [skill, skill.generated]):
        if (loaded := own.library_lift) and loaded.interval and loaded.interval[1] < 0:
            yield _arms(loaded)
    # A provisional lift over both the author's cases and the drafts is that of no one run.
    lift = skill.lift if WITH_SKILL in skill.runs else skill.provisional_lift
    if lift and lift.interval:
        yield [*_arms(lift), *((signed(each), {}) for each in (lift.difference or 0, *lift.interval))]


def _unscored(reason: str, report: Report) -> list[Mention]:
    """A run that was not measured has a reason that opens with its id."""
    if report.outcome != "not_measured" or not figure_mention(reason, report.run_id) or not report.trials:
        return []
    return unmeasured_mentions(_without(reason, report.run_id), report.trials)


def _failed(skill: SkillReport, reason: str) -> list[Mention]:
    """Where most failures have a cause outside the skill, the verdict counts them in place of giving the lift."""
    if skill.provisional or skill.verdict not in ("cannot run here", "inconclusive") or not skill.failures:
        return []
    ((_, most),) = Counter(failure.cause for failure in skill.failures).most_common(1)
    text = _without(reason, skill.name)
    if 2 * most <= len(skill.failures) or not figure_mention(text, str(most)):
        return []
    return figure_mention(text, str(len(skill.failures)), run=skill.runs[WITH_SKILL], status="failed")


def _misrouted(skill: SkillReport, reasons: Sequence[str]) -> Iterator[tuple[str, list[Mention]]]:
    """The last reasons are about requests that went astray: one for the skill alone, and one for the library."""
    setups = [each for each in (skill.triggering, skill.library) if each and each.misrouted]
    for routing, reason in zip(reversed(setups), reversed(reasons), strict=False):
        yield reason, list(_mistakes(routing, reason))


def _mistakes(routing: Triggering, reason: str) -> Iterator[Mention]:
    """Each clause counts the requests of one owner that one skill took, the commonest first."""
    requests: dict[tuple[str, str], list[Misrouted]] = {}
    for each in routing.misrouted:
        for taker in each.taken_by:
            requests.setdefault((each.owner, taker), []).append(each)
    commonest, start = sorted(requests.items(), key=lambda item: -len(item[1])), 0
    for (pair, own), clause in zip(commonest, reason.split(t("; ")), strict=False):
        names = [name for name in pair if name != NO_SKILL]
        if all(name in clause for name in names):
            yield from _in_order(" " * start + _without(clause, *names), [(str(len(own)), _trials_of(own))])
        start += len(clause) + len(t("; "))


def _trials_of(requests: Sequence[Misrouted]) -> dict[str, str]:
    """A list shows one run, so requests from several are shown by the first."""
    first = requests[0]
    if len(requests) == 1 or any(each.run_id != first.run_id for each in requests):
        return {"run": first.run_id, "trial": first.trial_id}
    return {"run": first.run_id, "cases": json.dumps([each.case_id for each in requests], ensure_ascii=False)}
