"""The report's sections on a skill: lift, triggering, interference from other skills, and lint problems."""

from collections import Counter, defaultdict

from evaluator_agent._util.formatting import change, duration, label, listed, number, percent, percent_range, with_sign
from evaluator_agent._util.translation import plural, t
from evaluator_agent.analysis.skill_report import NO_SKILL, WITH_SKILL, Lift, SkillMeasurements, SkillReport, Triggering
from evaluator_agent.reporting.outline import (
    Bar,
    Block,
    Cell,
    Paragraph,
    Section,
    Table,
    bullets,
    facts,
    link,
    row,
    share,
    table,
    with_colon,
    with_commas,
    with_remark,
)

MATRIX_SIDE = 12


def title(skill: SkillReport) -> str:
    """The verdict is about the lift, so it is left out where only triggering was measured."""
    name = t("skill {name}", name=skill.name)
    if skill.host != "builtin":
        name = t("skill {name} in {host}", name=skill.name, host=skill.host)
    if skill.provisional:
        return t("{name} ({verdict}, provisional)", name=name, verdict=label(skill.verdict))
    return name if skill.verdict == "not measured" else with_remark(name, label(skill.verdict))


def evidence_sections(skill: SkillReport | None) -> list[Section]:
    if skill is None:
        return []
    provisional = Section(
        t("Provisional lift, with drafted cases"),
        _lift(skill.provisional_lift) if skill.provisional_lift and skill.lift else [],
    )
    if skill.generated and not skill.runs:  # the drafts are all the evidence there is
        return _measurement_sections(skill.generated, generated=True)
    return [provisional, *_measurement_sections(skill)]


def brief_sections(skill: SkillReport | None) -> list[Section]:
    """For the first screen: the two arms, and triggering. The reasons give the lift itself."""
    if skill is None:
        return []
    own = skill.generated if skill.generated and not skill.runs else skill
    lift = skill.provisional_lift or own.lift
    return [Section("", _arms(lift) if lift else []), Section("", _triggering(own))]


def further_sections(skill: SkillReport | None) -> list[Section]:
    if skill is None:
        return []
    problems = [
        row(f"{each.file}:{each.line}" if each.line else each.file, label(each.level), each.rule, each.message)
        for each in skill.problems
    ]
    left_out = [row(case, with_colon(label("cannot run here"), why)) for case, why in skill.not_run.items()]
    left_out += [row(case, t("out of the lift: {why}", why=why)) for case, why in skill.out_of_lift.items()]
    files = {t("Drafted cases, to edit"): skill.drafts, t("Results in skill-creator's layout"): skill.grading}
    runs = [with_remark(run, label(role)) for role, run in skill.runs.items()]
    for role, run in skill.generated.runs.items() if skill.generated else ():
        runs.append(with_remark(run, t("generated, {role}", role=label(role))))
    kept = [with_colon(name, path) for name, path in files.items() if path]
    kept += [t("Runs: {runs}", runs=listed(runs))] if runs else []
    return [
        Section(
            t("Problems in the skill's files"),
            table([t("Where"), t("Level"), t("Rule"), t("Problem")], problems),
            wide=True,
        ),
        Section(t("Cases left out"), table([t("Case"), t("Why")], left_out)),
        *(_measurement_sections(skill.generated, generated=True) if skill.generated and skill.runs else []),
        Section(t("Files and runs"), bullets(kept), wide=True),
    ]


def _measurement_sections(measurements: SkillMeasurements, *, generated: bool = False) -> list[Section]:
    """The sections for one set of cases."""
    routing = measurements.library or measurements.triggering
    by_cause: dict[str, list[str]] = defaultdict(list)
    for failure in measurements.failures:
        by_cause[failure.cause].append(failure.trial_id)
    causes = [
        row(
            label(cause),
            f"{len(trials):,}",
            Cell(trials[0], link(run=measurements.runs.get(WITH_SKILL), trial=trials[0])),
        )
        for cause, trials in sorted(by_cause.items(), key=lambda item: -len(item[1]))
    ]
    left_out = [
        row(
            each.skill,
            t("tasks that pass") if each.measure == "pass_rate" else t("requests that reach their skill"),
            f"{percent(each.before)} → {percent(each.after)}",
            change(each.difference, each.interval),
            Cell(t("drags the library down"), tone="bad") if each.drags else "",
        )
        for each in measurements.leave_one_out
    ]
    sections = [
        Section(t("Lift"), _lift(measurements.lift) if measurements.lift else []),
        Section(t("Blind comparison"), _preference(measurements.lift) if measurements.lift else [], wide=True),
        Section(t("With the library loaded"), _lift(measurements.library_lift) if measurements.library_lift else []),
        Section(t("Triggering"), _triggering(measurements)),
        Section(t("Who took whose request"), _matrix(routing) if routing else [], detail=True),
        Section(
            t("Leaving one skill out"),
            table([t("Without"), t("Share of"), t("With it → without"), t("Change"), t("Finding")], left_out),
        ),
        Section(t("Why it failed with the skill"), table([t("Cause"), t("Trials"), t("Example")], causes)),
        Section(t("Requests that went astray"), _misrouted(measurements), wide=True),
    ]
    for section in sections if generated else ():
        section.title = t("{title} (generated cases)", title=section.title)
    return sections


def _arms(lift: Lift) -> list[Block]:
    arms = [
        row(label(arm.name), share(arm.pass_rate), number(arm.mean_tokens), duration(arm.mean_seconds))
        for arm in (lift.candidate, lift.base)
    ]
    arm = plural(lift.cases, "Over {count} case", "Over {count} cases")
    return table([arm, t("Pass rate"), t("Tokens"), t("Time")], arms)


def _lift(lift: Lift) -> list[Block]:
    figures: list[tuple[str, Cell | str]] = [(t("pass rate"), _gain(lift.difference, lift.interval))]
    if lift.preference and lift.preference.cases:
        figures.append((t("blind preference"), _gain(lift.preference.difference, lift.preference.interval)))
    if lift.extra_tokens is not None:
        figures.append((t("tokens a trial"), with_sign(lift.extra_tokens)))
    if lift.extra_seconds is not None:
        figures.append((t("time a trial"), "+" * (lift.extra_seconds > 0) + duration(lift.extra_seconds)))
    moved = {t("worse"): lift.worse, t("better"): lift.better}
    rows = [row(Cell(case, _both_arms(lift, case)), name) for name, cases in moved.items() for case in cases]
    return [
        *facts(t("Difference"), figures),
        *_arms(lift),
        *table([t("Case"), label(lift.candidate.name).capitalize()], rows),
    ]


def _gain(difference: float | None, interval: tuple[float, float] | None) -> Cell:
    gain = Cell(change(difference, interval))
    if difference is not None and interval:
        # The bar runs from -100 to +100 points, with its mark at no change.
        low, middle, high = ((each + 1) / 2 for each in (interval[0], difference, interval[1]))
        gain.bar = Bar(middle, (low, high), reference=0.5)
    return gain


def _preference(lift: Lift) -> list[Block]:
    names = {
        "base": label(lift.base.name),
        "candidate": label(lift.candidate.name),
        "tie": label("tie"),
        None: label("not_compared"),
    }
    pairs = sorted(lift.preference.pairs if lift.preference else (), key=lambda pair: list(names).index(pair.better))
    rows = [
        row(Cell(pair.trial_id, _both_arms(lift, pair.trial_id)), names[pair.better], pair.reason) for pair in pairs
    ]
    return table([t("Trial"), t("Better"), t("Why (A is the better one)")], rows)


def _both_arms(lift: Lift, trial_or_case: str) -> str:
    return link(run=lift.candidate.run_id, trial=trial_or_case, beside=lift.base.run_id)


def _triggering_setups(measurements: SkillMeasurements) -> list[tuple[str, Triggering]]:
    settings = {t("in the library"): measurements.library, t("alone"): measurements.triggering}
    return [(name, each) for name, each in settings.items() if each]


def _triggering(measurements: SkillMeasurements) -> list[Block]:
    rows = [
        row(
            name,
            percent(each.precision),
            share(each.recall, each.recall_interval),
            percent_range(each.recall_interval),
            with_commas(
                [
                    f"{each.trials:,}",
                    plural(each.unscored, "{count} unscored", "{count} unscored") if each.unscored else "",
                ]
            ),
        )
        for name, each in _triggering_setups(measurements)
    ]
    return table([t("Skill offered"), t("Precision"), t("Recall"), t("95% interval"), t("Trials")], rows)


def _skill_name(name: str) -> str:
    return t("(none)") if name == NO_SKILL else name


def _misrouted(measurements: SkillMeasurements) -> list[Block]:
    rows = [
        row(
            Cell(each.request, link(run=each.run_id, trial=each.trial_id)),
            name,
            _skill_name(each.owner),
            listed([f"{_skill_name(taker)} {count}/{each.scored}" for taker, count in each.taken_by.items()]),
        )
        for name, routing in _triggering_setups(measurements)
        for each in routing.misrouted
    ]
    return table([t("Request"), t("Offered"), t("Meant for"), t("Taken by")], rows)


def _matrix(routing: Triggering) -> list[Block]:
    """Which skill took whose requests. A large library is cut to the skills that lose or take the most."""
    matrix = routing.matrix
    misrouted = Counter(dict.fromkeys(matrix, 0))
    for owner, takers in matrix.items():
        for taker, count in takers.items():
            for name in (owner, taker):
                misrouted[name] += count * (owner != taker)
    names = sorted(dict(misrouted.most_common(MATRIX_SIDE)), key=lambda name: (name == NO_SKILL, name))

    def cell(owner: str, taker: str) -> Cell:
        count = matrix[owner].get(taker, 0)
        if not count:
            return Cell("·", bar=Bar(0))
        return Cell(
            f"{count:,}", tone="good" if owner == taker else "bad", bar=Bar(count / sum(matrix[owner].values()))
        )

    rows = [row(_skill_name(owner), *(cell(owner, taker) for taker in names)) for owner in names if owner in matrix]
    grid = Table([t("Meant for ↓ taken by →"), *map(_skill_name, names)], rows, len(matrix) - len(rows), shaded=True)
    return [grid, Paragraph(t("The figures are trials, so a request counts once for each round."))] if rows else []
