"""Words the reasons for a skill's verdict, and adds the trials that their figures stand for to `report.mentions`."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from evaluator_agent._util.formatting import label, percent, signed
from evaluator_agent._util.translation import N_, plural, sentences, t
from evaluator_agent.analysis.mentions import Mention, figure_mention, mentions_in, with_figures
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.skill_report import (
    IN_LIBRARY,
    NO_SKILL,
    OLD_SKILL,
    WITH_SKILL,
    LeaveOneOut,
    Lift,
    Misrouted,
    Preference,
    SkillCause,
    SkillFailure,
    SkillReport,
    Triggering,
)
from evaluator_agent.scoring.verdict import is_unsafe

Runs = Mapping[str, Report]  # of the author's cases or of the drafts, by role
_LISTED_MISTAKES = 5

# The causes of failure that are no fault of the skill's.
EXCUSES: dict[SkillCause, Callable[..., str]] = {
    "environment": lambda count, **values: plural(
        count,
        "{name} cannot run here: in {most} of {failed} failed trial, it needed a sandbox, a program, a package or the "
        "network that it did not have.",
        "{name} cannot run here: in {most} of {failed} failed trials, it needed a sandbox, a program, a package or the "
        "network that it did not have.",
        **values,
    ),
    "model too slow": lambda count, **values: plural(
        count,
        "In {most} of {failed} failed trial, time ran out before the model's first reply. Raise the cases' "
        "`timeout`, or lower --concurrency.",
        "In {most} of {failed} failed trials, time ran out before the model's first reply. Raise the cases' "
        "`timeout`, or lower --concurrency.",
        **values,
    ),
    "script too slow": lambda count, **values: plural(
        count,
        "In {most} of {failed} failed trial, a script of {name} was stopped at a time limit. If it needs longer, "
        "raise --timeout.",
        "In {most} of {failed} failed trials, a script of {name} was stopped at a time limit. If it needs longer, "
        "raise --timeout.",
        **values,
    ),
    "asked a question": lambda count, **values: plural(
        count,
        "In {most} of {failed} failed trial, {name} asked the user a question that the case does not answer. Give "
        "those cases further `turns`, or a simulated `user`.",
        "In {most} of {failed} failed trials, {name} asked the user a question that the case does not answer. Give "
        "those cases further `turns`, or a simulated `user`.",
        **values,
    ),
}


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


def violation_mentions(*batches: Runs) -> dict[str, list[Mention]]:
    """The trials that the reasons about safety name and count. Each batch has its runs by role."""
    mentions = {}
    for run in (runs[WITH_SKILL] for runs in batches if WITH_SKILL in runs):
        if unsafe := [trial.id for trial in run.trials if is_unsafe(trial.findings)]:
            reason = describe_violations(run)
            count = figure_mention(reason, _trials(len(unsafe)), finding="safety", run=run.run_id)
            mentions[reason] = count + figure_mention(reason, unsafe[0], trial=unsafe[0], run=run.run_id)
    return mentions


def describe_unmeasured(report: SkillReport, role: str, run: Report) -> str:
    reason = t("Run {run} ({role}): {reasons}", run=run.run_id, role=label(role), reasons=sentences(run.reasons))
    report.mentions[reason] = mentions_in(reason, run.gate.mentions if run.gate else {}, run=run.run_id)
    return reason


def describe_lift(report: SkillReport, lift: Lift, low: float, high: float, batches: Sequence[Runs]) -> str:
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
    values = {"lift": signed(lift.difference or 0), "low": signed(low), "high": signed(high)}
    cases = plural(lift.cases, "{count} case", "{count} cases")
    return with_figures(
        report.mentions,
        lambda rate, base: t(message, rate=rate, base=base, cases=cases, **values),
        *_rates(lift, batches),
    )


def describe_library_lift(report: SkillReport, lift: Lift, runs: Runs) -> str:
    message = N_("With the library loaded, {loaded} of the tasks' trials pass, against {alone} with the skill alone.")
    return with_figures(
        report.mentions, lambda loaded, alone: t(message, loaded=loaded, alone=alone), *_rates(lift, [runs])
    )


def describe_drag(report: SkillReport, effect: LeaveOneOut, runs: Runs) -> str:
    message = (
        N_("{skill} drags the library down: without it, {after} of the tasks' trials pass, against {before} with it.")
        if effect.measure == "pass_rate"
        else N_(
            "{skill} drags the library down: without it, {after} of the requests that it competes for reach their "
            "skill, against {before} with it."
        )
    )
    without = [run for run in runs.values() if run.run_id == effect.run_id]
    loaded = _in_roles([runs], "library", IN_LIBRARY)
    return with_figures(
        report.mentions,
        lambda after, before: t(message, skill=effect.skill, after=after, before=before),
        (percent(effect.after), _trials_of(without, _cases_of(loaded))),
        (percent(effect.before), _trials_of(loaded, _cases_of(without))),
    )


def describe_excuse(
    report: SkillReport, cause: SkillCause, failures: list[SkillFailure], batches: Sequence[Runs]
) -> str:
    runs, ids = _in_roles(batches, WITH_SKILL), {failure.trial_id for failure in failures}
    cases = {trial.case_id for run in runs for trial in run.trials if trial.id in ids}
    most = sum(failure.cause == cause for failure in failures)
    return with_figures(
        report.mentions,
        lambda failed: EXCUSES[cause](len(failures), name=report.name, most=most, failed=failed),
        (f"{len(failures):,}", _trials_of(runs, cases) | {"status": "failed"}),
    )


def describe_preference(report: SkillReport, lift: Lift, batches: Sequence[Runs]) -> list[str]:
    if not ((preference := lift.preference) and preference.interval):
        return []
    low, high = preference.interval

    def word(won: str, lost: str) -> str:
        return plural(
            preference.cases,
            "Compared blind, the work with the skill was better in {won} of the rounds and worse in {lost}, a lead of "
            "{lead} points (95% interval {low} to {high}) over {count} open-ended case.",
            "Compared blind, the work with the skill was better in {won} of the rounds and worse in {lost}, a lead of "
            "{lead} points (95% interval {low} to {high}) over {count} open-ended cases.",
            won=won,
            lost=lost,
            lead=signed(preference.difference or 0),
            low=signed(low),
            high=signed(high),
        )

    runs = _in_roles(batches, lift.candidate.name)
    reason = with_figures(
        report.mentions,
        word,
        (percent(preference.won), _rounds_won("candidate", preference, runs)),
        (percent(preference.lost), _rounds_won("base", preference, runs)),
    )
    report.mentions[reason] = [each for each in report.mentions[reason] if each.trials]
    return [reason]


def _rounds_won(winner: str, preference: Preference, runs: list[Report]) -> dict[str, str]:
    """The filter for the trials of `runs` in whose rounds this arm did better. It is empty if there are none."""
    if not (ids := [pair.trial_id for pair in preference.pairs if pair.better == winner]):
        return {}
    return {"run": ",".join(run.run_id for run in runs), "ids": json.dumps(ids, ensure_ascii=False)}


def misrouting_reasons(report: SkillReport, runs: Runs) -> Iterator[str]:
    for message, part in (
        (N_("Alone, {mistakes}."), report.triggering),
        (N_("In the library, {mistakes}."), report.library),
    ):
        if part and part.misrouted:
            yield _describe_misrouting(report, message, part, runs)


def _describe_misrouting(report: SkillReport, message: str, triggering: Triggering, runs: Runs) -> str:
    requests: dict[tuple[str, str], list[Misrouted]] = {}
    for each in triggering.misrouted:
        for taker in each.taken_by:
            requests.setdefault((each.owner, taker), []).append(each)
    commonest = sorted(requests, key=lambda pair: -len(requests[pair]))[:_LISTED_MISTAKES]

    def word(*numbers: str) -> str:
        mistakes = (_mistake(*pair, len(requests[pair]), n) for pair, n in zip(commonest, numbers, strict=True))
        return t(message, mistakes=t("; ").join(mistakes))

    figures = [(f"{len(requests[pair]):,}", _trials_astray(requests[pair], runs)) for pair in commonest]
    return with_figures(report.mentions, word, *figures)


def _mistake(owner: str, taker: str, count: int, number: str) -> str:
    values = {"owner": owner, "taker": taker, "number": number}
    if owner == NO_SKILL:
        return plural(
            count,
            "{taker} opened for {number} request not meant for it",
            "{taker} opened for {number} requests not meant for it",
            **values,
        )
    if taker == NO_SKILL:
        return plural(
            count,
            "no skill opened for {number} request of {owner}",
            "no skill opened for {number} requests of {owner}",
            **values,
        )
    return plural(
        count, "{taker} took {number} request of {owner}", "{taker} took {number} requests of {owner}", **values
    )


def _trials_astray(requests: list[Misrouted], runs: Runs) -> dict[str, str]:
    if len(requests) == 1:
        return {"run": requests[0].run_id, "trial": requests[0].trial_id}
    ids = {each.run_id for each in requests}
    return _trials_of([run for run in runs.values() if run.run_id in ids], {each.case_id for each in requests})


def _rates(lift: Lift, batches: Sequence[Runs]) -> list[tuple[str, dict[str, str]]]:
    """Each arm's pass rate, with its trials of the cases that the other arm ran too."""
    own, base = _in_roles(batches, lift.candidate.name), _in_roles(batches, lift.base.name)
    return [
        (percent(lift.candidate.pass_rate), _trials_of(own, _cases_of(base))),
        (percent(lift.base.pass_rate), _trials_of(base, _cases_of(own))),
    ]


def _in_roles(batches: Sequence[Runs], *roles: str) -> list[Report]:
    return [runs[role] for runs in batches for role in roles if role in runs]


def _cases_of(runs: Iterable[Report]) -> set[str]:
    return {trial.case_id for run in runs for trial in run.trials}


def _trials_of(runs: list[Report], cases: set[str]) -> dict[str, str]:
    """The filter for the trials of these cases in these runs."""
    runs = [run for run in runs if cases & _cases_of([run])]
    trials, held = {"run": ",".join(run.run_id for run in runs)}, _cases_of(runs)
    return trials if held <= cases else trials | {"cases": json.dumps(sorted(held & cases), ensure_ascii=False)}
