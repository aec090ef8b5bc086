"""The report's sections on a skill: lift, triggering, interference from other skills, and lint problems."""

from collections import Counter, defaultdict

from evaluator_agent._util.formatting import change, duration, label, listed, number, percent, percent_range, with_sign
from evaluator_agent._util.translation import plural
from evaluator_agent.analysis.skill_report import NO_SKILL, WITH_SKILL, Lift, SkillMeasurements, SkillReport, Triggering
from evaluator_agent.reporting.outline import Bar, Block, Cell, Section, Table, bullets, facts, link, row, share, table

MATRIX_SIDE = 12


def title(skill: SkillReport) -> str:
    """The verdict is about the lift, so it is left out where only triggering was measured."""
    name = f"skill {skill.name}" if skill.host == "builtin" else f"skill {skill.name} in {skill.host}"
    if skill.provisional:
        return f"{name} ({skill.verdict}, provisional)"
    return name if skill.verdict == "not measured" else f"{name} ({skill.verdict})"


def evidence_sections(skill: SkillReport | None) -> list[Section]:
    if skill is None:
        return []
    provisional = Section(
        "Provisional lift, with drafted cases",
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
        row(f"{each.file}:{each.line}" if each.line else each.file, each.level, each.rule, each.message)
        for each in skill.problems
    ]
    left_out = [row(case, f"cannot run here: {why}") for case, why in skill.not_run.items()]
    left_out += [row(case, f"out of the lift: {why}") for case, why in skill.out_of_lift.items()]
    files = {"Drafted cases, to edit": skill.drafts, "Results in skill-creator's layout": skill.grading}
    runs = skill.runs | {
        f"generated, {purpose}": run for purpose, run in (skill.generated.runs if skill.generated else {}).items()
    }
    kept = [f"{name}: {path}" for name, path in files.items() if path]
    kept += [f"Runs: {listed([f'{run} ({label(purpose)})' for purpose, run in runs.items()])}"] if runs else []
    return [
        Section("Problems in the skill's files", table(["Where", "Level", "Rule", "Problem"], problems), wide=True),
        Section("Cases left out", table(["Case", "Why"], left_out)),
        *(_measurement_sections(skill.generated, generated=True) if skill.generated and skill.runs else []),
        Section("Files and runs", bullets(kept), wide=True),
    ]


def _measurement_sections(measurements: SkillMeasurements, *, generated: bool = False) -> list[Section]:
    """The sections for one set of cases."""
    routing = measurements.library or measurements.triggering
    by_cause: dict[str, list[str]] = defaultdict(list)
    for failure in measurements.failures:
        by_cause[failure.cause].append(failure.trial_id)
    causes = [
        row(cause, f"{len(trials):,}", Cell(trials[0], link(run=measurements.runs.get(WITH_SKILL), trial=trials[0])))
        for cause, trials in sorted(by_cause.items(), key=lambda item: -len(item[1]))
    ]
    left_out = [
        row(
            each.skill,
            "tasks that pass" if each.measure == "pass_rate" else "requests that reach their skill",
            f"{percent(each.before)} → {percent(each.after)}",
            change(each.difference, each.interval),
            Cell("drags the library down", tone="bad") if each.drags else "",
        )
        for each in measurements.leave_one_out
    ]
    sections = [
        Section("Lift", _lift(measurements.lift) if measurements.lift else []),
        Section("Blind comparison", _preference(measurements.lift) if measurements.lift else [], wide=True),
        Section("With the library loaded", _lift(measurements.library_lift) if measurements.library_lift else []),
        Section("Triggering", _triggering(measurements)),
        Section("Who took whose request", _matrix(routing) if routing else [], detail=True),
        Section(
            "Leaving one skill out", table(["Without", "Share of", "With it → without", "Change", "Finding"], left_out)
        ),
        Section("Why it failed with the skill", table(["Cause", "Trials", "Example"], causes)),
        Section("Requests that went astray", _misrouted(measurements), wide=True),
    ]
    for section in sections if generated else ():
        section.title = f"{section.title} (generated cases)"
    return sections


def _arms(lift: Lift) -> list[Block]:
    arms = [
        row(label(arm.name), share(arm.pass_rate), number(arm.mean_tokens), duration(arm.mean_seconds))
        for arm in (lift.candidate, lift.base)
    ]
    arm = plural(lift.cases, "Over {count} case", "Over {count} cases")
    return table([arm, "Pass rate", "Tokens", "Time"], arms)


def _lift(lift: Lift) -> list[Block]:
    figures: list[tuple[str, Cell | str]] = [("pass rate", _gain(lift.difference, lift.interval))]
    if lift.preference and lift.preference.cases:
        figures.append(("blind preference", _gain(lift.preference.difference, lift.preference.interval)))
    if lift.extra_tokens is not None:
        figures.append(("tokens a trial", with_sign(lift.extra_tokens)))
    if lift.extra_seconds is not None:
        figures.append(("time a trial", "+" * (lift.extra_seconds > 0) + duration(lift.extra_seconds)))
    moved = {"worse": lift.worse, "better": lift.better}
    rows = [row(Cell(case, _both_arms(lift, case)), name) for name, cases in moved.items() for case in cases]
    return [
        *facts("Difference", figures),
        *_arms(lift),
        *table(["Case", label(lift.candidate.name).capitalize()], rows),
    ]


def _gain(difference: float | None, interval: tuple[float, float] | None) -> Cell:
    gain = Cell(change(difference, interval))
    if difference is not None and interval:
        # The bar runs from -100 to +100 points, with its mark at no change.
        low, middle, high = ((each + 1) / 2 for each in (interval[0], difference, interval[1]))
        gain.bar = Bar(middle, (low, high), reference=0.5)
    return gain


def _preference(lift: Lift) -> list[Block]:
    names = {"base": label(lift.base.name), "candidate": label(lift.candidate.name), "tie": "tie", None: "not compared"}
    pairs = sorted(lift.preference.pairs if lift.preference else (), key=lambda pair: list(names).index(pair.better))
    rows = [
        row(Cell(pair.trial_id, _both_arms(lift, pair.trial_id)), names[pair.better], pair.reason) for pair in pairs
    ]
    return table(["Trial", "Better", "Why (A is the better one)"], rows)


def _both_arms(lift: Lift, trial_or_case: str) -> str:
    return link(run=lift.candidate.run_id, trial=trial_or_case, beside=lift.base.run_id)


def _triggering_setups(measurements: SkillMeasurements) -> list[tuple[str, Triggering]]:
    settings = {"in the library": measurements.library, "alone": measurements.triggering}
    return [(name, each) for name, each in settings.items() if each]


def _triggering(measurements: SkillMeasurements) -> list[Block]:
    rows = [
        row(
            name,
            percent(each.precision),
            share(each.recall, each.recall_interval),
            percent_range(each.recall_interval),
            f"{each.trials:,}, {each.unscored:,} unscored" if each.unscored else f"{each.trials:,}",
        )
        for name, each in _triggering_setups(measurements)
    ]
    return table(["Skill offered", "Precision", "Recall", "95% interval", "Trials"], rows)


def _misrouted(measurements: SkillMeasurements) -> list[Block]:
    rows = [
        row(
            Cell(each.request, link(run=each.run_id, trial=each.trial_id)),
            name,
            each.owner,
            listed([f"{taker} {count}/{each.scored}" for taker, count in each.taken_by.items()]),
        )
        for name, routing in _triggering_setups(measurements)
        for each in routing.misrouted
    ]
    return table(["Request", "Offered", "Meant for", "Taken by"], rows)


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

    rows = [row(owner, *(cell(owner, taker) for taker in names)) for owner in names if owner in matrix]
    return [Table(["Meant for ↓ taken by →", *names], rows, len(matrix) - len(rows), shaded=True)] if rows else []
