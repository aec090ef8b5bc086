"""Selects the cases to run, by tag, scenario, difficulty, id and set."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent.suite.fields import lowercase
from evaluator_agent.suite.model import Case, Suite, difficulty_named
from evaluator_agent.suite.options import Options, as_names


class _Filter(NamedTuple):
    noun: str
    values_of: Callable[[Case], Iterable[str]]
    normalize: Callable[[str], str] = str


_FILTERS = {
    "tags": _Filter("tag", lambda case: case.ability_tags),
    "scenarios": _Filter("scenario", lambda case: as_names(case.scenario)),
    "difficulties": _Filter(
        "difficulty", lambda case: [case.difficulty or "none"], lambda name: difficulty_named(name) or "none"
    ),
    "case_ids": _Filter("id", lambda case: [case.id]),
    "sets": _Filter("set", lambda case: [case.set], lowercase),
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
            asked.append(f"the {by.noun} {' or '.join(names)}")
    if not matched:
        raise EvaluatorError(f"No case has {' and '.join(asked)}. Drop an option." if asked else "There are no cases.")
    if not options.get("release"):
        held_out = {index for index in matched if suite.cases[index].set == "holdout"}
        if held_out == matched:
            raise EvaluatorError("Only holdout cases are selected, and they run only with --release.")
        matched -= held_out
    return [index for index, case in enumerate(suite.cases) if index in matched or case.set == "selfcheck"]


def _matching(suite: Suite, by: _Filter, names: list[str]) -> set[int]:
    known = {value for case in suite.cases for value in by.values_of(case)}
    for name in names:
        if name not in known:
            raise EvaluatorError(f"No case has the {by.noun} '{name}'.{did_you_mean(name, known)}")
    wanted = set(names)
    return {index for index, case in enumerate(suite.cases) if not wanted.isdisjoint(by.values_of(case))}
