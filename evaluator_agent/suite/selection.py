"""Selects the cases to run, by tag, scenario, difficulty, id and set."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.translation import N_, t
from evaluator_agent.suite.fields import lowercase
from evaluator_agent.suite.model import Case, Suite, difficulty_named
from evaluator_agent.suite.options import Options, as_names


class _Filter(NamedTuple):
    asked: str  # a message that says what was asked for
    unknown: str  # the message for a name that no case has
    values_of: Callable[[Case], Iterable[str]]
    normalize: Callable[[str], str] = str


_FILTERS = {
    "tags": _Filter(N_("the tag {names}"), N_("No case has the tag '{name}'."), lambda case: case.ability_tags),
    "scenarios": _Filter(
        N_("the scenario {names}"), N_("No case has the scenario '{name}'."), lambda case: as_names(case.scenario)
    ),
    "difficulties": _Filter(
        N_("the difficulty {names}"),
        N_("No case has the difficulty '{name}'."),
        lambda case: [case.difficulty or "none"],
        lambda name: difficulty_named(name) or "none",
    ),
    "case_ids": _Filter(N_("the id {names}"), N_("No case has the id '{name}'."), lambda case: [case.id]),
    "sets": _Filter(N_("the set {names}"), N_("No case has the set '{name}'."), lambda case: [case.set], lowercase),
}


def select(suite: Suite, options: Options) -> list[int]:
    """Indexes of cases, in the suite's order. The values of one option are alternatives, and options intersect.

    Self-check cases come with any selection. Holdout cases come only with `release`.
    """
    given: dict[str, Any] = dict(options)
    matched = set(range(len(suite.cases)))
    asked = []
    for option, by in _FILTERS.items():
        if names := [by.normalize(str(name)) for name in as_names(given.get(option))]:
            matched &= _matching(suite, by, names)
            either = reduce(lambda one, other: t("{one} or {other}", one=one, other=other), names)
            asked.append(t(by.asked, names=either))
    if not matched and not asked:
        raise EvaluatorError(t("There are no cases."))
    if not matched:
        conditions = reduce(lambda one, other: t("{condition} and {another}", condition=one, another=other), asked)
        raise EvaluatorError(t("No case has {conditions}. Drop an option.", conditions=conditions))
    if not options.get("release"):
        held_out = {index for index in matched if suite.cases[index].set == "holdout"}
        if held_out == matched:
            raise EvaluatorError(t("Only holdout cases are selected, and they run only with --release."))
        matched -= held_out
    return [index for index, case in enumerate(suite.cases) if index in matched or case.set == "selfcheck"]


def _matching(suite: Suite, by: _Filter, names: list[str]) -> set[int]:
    known = {value for case in suite.cases for value in by.values_of(case)}
    for name in names:
        if name not in known:
            raise EvaluatorError(t(by.unknown, name=name) + did_you_mean(name, known))
    wanted = set(names)
    return {index for index, case in enumerate(suite.cases) if not wanted.isdisjoint(by.values_of(case))}
