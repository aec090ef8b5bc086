"""Validates the graph's input, and applies its options to the suite."""

from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any, cast, get_type_hints

import msgspec
from msgspec import convert
from pydantic import ValidationError

from evaluator_agent._util.errors import EvaluatorError, refuse_unknown_options
from evaluator_agent._util.language import use_language
from evaluator_agent._util.translation import t
from evaluator_agent.graph.state import EvaluatorInput
from evaluator_agent.models.params import add_params, with_params
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.candidates import Candidate
from evaluator_agent.suite.model import MAX_ROUNDS, TWIN_SUFFIX, TWIN_TAG, Case, Suite
from evaluator_agent.suite.model_specs import JudgeSpec
from evaluator_agent.suite.options import as_names
from evaluator_agent.suite.tools import Fault
from evaluator_agent.trajectory.parser_errors import msgspec_problem

_TYPES = get_type_hints(EvaluatorInput)
_SELECTIONS = ("tags", "scenarios", "difficulties", "case_ids", "sets")
_COUNTS = ("rounds", "concurrency", "workers", "max_tokens", "extra_trials")


def validate_request(request: Mapping[str, Any]) -> EvaluatorInput:
    """Refuse unknown options and bad values, and drop the options that are None."""
    with use_language(request.get("language")):
        return _validated({name: value for name, value in request.items() if value is not None})


def _validated(given: dict[str, Any]) -> EvaluatorInput:
    refuse_unknown_options(given, _TYPES)
    for name, value in given.items():
        try:
            value = given[name] = convert(_paths_as_text(value), _TYPES[name])
        except msgspec.ValidationError as error:
            raise EvaluatorError(
                t(
                    "The option {name} cannot be {value}: {error}.",
                    name=name,
                    value=repr(value),
                    error=msgspec_problem(error),
                )
            ) from None
        if name in _COUNTS and value != "auto" and value < 1:
            raise EvaluatorError(
                t("{name} is {value}; it must be a whole number, 1 or more.", name=name, value=repr(value))
            )
        if name == "rounds":
            check_rounds(value)
        if name == "recordings" and not as_names(value):
            raise EvaluatorError(t("There is nothing to score. Name transcript files or a stored run."))
        if name in _SELECTIONS and not value:
            raise EvaluatorError(t("{name} is empty, so no case is selected. Leave it out to run them all.", name=name))
    return cast(EvaluatorInput, given)


def check_rounds(rounds: int) -> None:
    if rounds > MAX_ROUNDS:
        raise EvaluatorError(
            t("rounds is {rounds}; the limit is {limit}.", rounds=f"{rounds:,}", limit=f"{MAX_ROUNDS:,}")
        )


def _paths_as_text(value: Any) -> Any:
    if isinstance(value, list | tuple) and any(isinstance(each, PathLike) for each in value):
        return [*map(_paths_as_text, value)]
    return fspath(value) if isinstance(value, PathLike) else value


def apply_options(suite: Suite, request: EvaluatorInput, agent: Any, judge: Any) -> Suite:
    """A copy of the suite with the agent, candidate, judge, rounds and real tools that the caller asked for."""
    changes: dict[str, Any] = {}
    if agent is not None:
        changes["agent"] = _endpoint(agent) if isinstance(agent, Mapping) else agent
    if (name := request.get("candidates")) and isinstance(name, str):
        changes |= suite.candidates[name].overrides(suite)
        changes["candidates"] = {name: Candidate()}  # a stored suite is then its run's, whatever the others are
    if isinstance(judge, str):
        changes["judge"] = (suite.judge or JudgeSpec(model=judge)).model_copy(update={"model": judge, "panel": ()})
    if "rounds" in request:
        changes["rounds"] = request["rounds"]
    if "real_tools" in request:
        names = tuple(name.strip() for each in as_names(request["real_tools"]) for name in each.split(","))
        changes["real_tools"] = "all" if names == ("all",) else tuple(filter(None, names))
    suite = suite.model_copy(update=changes)
    return _with_model_params(suite, judge, params) if (params := request.get("params")) else suite


def _with_model_params(suite: Suite, judge: Any, params: dict[str, Any]) -> Suite:
    """A copy in which the judge, its panel and the simulated user have `params` over their own."""
    spec, user = suite.judge or JudgeSpec(), suite.simulated_user
    with_params(judge or user or spec.model or spec.panel or None, params)  # refuses them if no model can take them
    spec = add_params(spec, params).model_copy(update={"panel": tuple(with_params(spec.panel, params))})
    return suite.model_copy(update={"judge": spec, "simulated_user": user and add_params(user, params)})


def with_faulted_twins(suite: Suite, selected: list[int]) -> tuple[Suite, list[int]]:
    """Adds a copy of each selected case in which the first call to every tool fails."""
    twins = [
        _twin(case) for case in map(suite.cases.__getitem__, selected) if not case.faults and case.set != "selfcheck"
    ]
    added = range(len(suite.cases), len(suite.cases) + len(twins))
    return suite.model_copy(update={"cases": (*suite.cases, *twins)}), [*selected, *added]


def _twin(case: Case) -> Case:
    changes = {
        "id": case.id + TWIN_SUFFIX,
        "faults": (Fault(first_calls=1),),
        "ability_tags": (*case.ability_tags, TWIN_TAG),
    }
    return case.model_copy(update=changes)


def _endpoint(agent: Mapping[str, Any]) -> Endpoint:
    try:
        return Endpoint.model_validate(agent)
    except ValidationError:
        raise EvaluatorError(
            t("An agent that is a mapping is an endpoint: give url, and model or graph, and maybe api_key_env.")
        ) from None
