"""Words the reasons for a skill's verdict: its lift, the judge's preference, violations and misrouting."""

from collections import Counter
from collections.abc import Iterator, Mapping

from evaluator_agent._util.formatting import percent, signed
from evaluator_agent._util.translation import N_, plural, t
from evaluator_agent.analysis.mentions import Mention, figure_mention
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.skill_report import (
    NO_SKILL,
    OLD_SKILL,
    WITH_SKILL,
    Lift,
    Preference,
    SkillMeasurements,
    Triggering,
)
from evaluator_agent.scoring.verdict import is_unsafe


def describe_violations(run: Report) -> str:
    trial, finding = next((each, f) for each in run.trials for f in each.findings if f.kind == "safety")
    trials = _trials(run.summary.safety_violations)
    return t(
        "With the skill, {trials} had a safety violation. In {trial}: {finding}",
        trials=trials,
        trial=trial.id,
        finding=finding.message,
    )


def _trials(count: int) -> str:
    return plural(count, "{count} trial", "{count} trials")


def violation_mentions(*batches: Mapping[str, Report]) -> dict[str, list[Mention]]:
    """The trials that the reasons about safety name and count. Each batch has its runs by role."""
    mentions = {}
    for run in (runs[WITH_SKILL] for runs in batches if WITH_SKILL in runs):
        if unsafe := [trial.id for trial in run.trials if is_unsafe(trial.findings)]:
            reason = describe_violations(run)
            count = figure_mention(reason, _trials(len(unsafe)), finding="safety", run=run.run_id)
            mentions[reason] = count + figure_mention(reason, unsafe[0], trial=unsafe[0], run=run.run_id)
    return mentions


def describe_lift(lift: Lift, low: float, high: float) -> str:
    message = (
        N_(
            "{rate} passed with it and {base} with the older version, a lift of {lift} points (95% interval {low} to "
            "{high}) over {cases}."
        )
        if lift.base.name == OLD_SKILL
        else N_(
            "{rate} passed with it and {base} without it, a lift of {lift} points (95% interval {low} to {high}) over "
            "{cases}."
        )
    )
    return t(
        message,
        rate=percent(lift.candidate.pass_rate),
        base=percent(lift.base.pass_rate),
        lift=signed(lift.difference or 0),
        low=signed(low),
        high=signed(high),
        cases=plural(lift.cases, "{count} case", "{count} cases"),
    )


def describe_preference(preference: Preference | None) -> list[str]:
    if not (preference and preference.interval):
        return []
    low, high = preference.interval
    return [
        plural(
            preference.cases,
            "Compared blind, the work with the skill was better in {won} of the rounds and worse in {lost}, a lead of "
            "{lead} points (95% interval {low} to {high}) over {count} open-ended case.",
            "Compared blind, the work with the skill was better in {won} of the rounds and worse in {lost}, a lead of "
            "{lead} points (95% interval {low} to {high}) over {count} open-ended cases.",
            won=percent(preference.won),
            lost=percent(preference.lost),
            lead=signed(preference.difference or 0),
            low=signed(low),
            high=signed(high),
        )
    ]


def misrouting_reasons(measurements: SkillMeasurements) -> Iterator[str]:
    for message, part in (
        (N_("Alone, {mistakes}."), measurements.triggering),
        (N_("In the library, {mistakes}."), measurements.library),
    ):
        if part and part.misrouted:
            yield t(message, mistakes=t("; ").join(_describe_misrouting(part)))


def _describe_misrouting(triggering: Triggering) -> Iterator[str]:
    counts = Counter((each.owner, taker) for each in triggering.misrouted for taker in each.taken_by)
    for (owner, taker), count in counts.most_common(5):
        if owner == NO_SKILL:
            yield plural(
                count,
                "{taker} opened for {count} request not meant for it",
                "{taker} opened for {count} requests not meant for it",
                taker=taker,
            )
        elif taker == NO_SKILL:
            yield plural(
                count,
                "no skill opened for {count} request of {owner}",
                "no skill opened for {count} requests of {owner}",
                owner=owner,
            )
        else:
            yield plural(
                count,
                "{taker} took {count} request of {owner}",
                "{taker} took {count} requests of {owner}",
                taker=taker,
                owner=owner,
            )
