"""Reads and merges `params`, the settings that a user gives to a model which the evaluator builds."""

import json
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Union

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import t
from evaluator_agent.suite.model_specs import JudgeSpec, ModelSpec

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

Model: TypeAlias = Union[str, ModelSpec, "BaseChatModel"]
Params = Mapping[str, Any]
Spec = TypeVar("Spec", ModelSpec, JudgeSpec)


def parse_params(pairs: Iterable[str]) -> dict[str, Any]:
    """Reads KEY=VALUE pairs. Dots in a key nest it, and a value that is not JSON is text."""
    params: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or not all(path := key.strip().split(".")):
            raise EvaluatorError(
                t("--model-param takes KEY=VALUE, as in reasoning_effort=low, not '{pair}'.", pair=pair)
            )
        try:
            # Python's spelling of a constant would otherwise be sent as text, and "False" is true.
            value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
        except ValueError:
            if text.lstrip().startswith(("{", "[")):
                raise EvaluatorError(
                    t(
                        "The value of --model-param {key} is not JSON. Put its keys in double quotes, and all of it "
                        "in single quotes; or write {key}.NAME=VALUE.",
                        key=key,
                    )
                ) from None
            value = text
        for name in reversed(path):
            value = {name: value}
        params = merge_params(params, value)
    return params


def merge_params(base: Params, changes: Params) -> dict[str, Any]:
    """`base` with `changes` made, at any depth."""
    merged = dict(base)
    for name, value in changes.items():
        both_nest = isinstance(value, Mapping) and isinstance(merged.get(name), Mapping)
        merged[name] = merge_params(merged[name], value) if both_nest else value
    return merged


def add_params(spec: Spec, params: Params) -> Spec:
    """A copy of the spec, in which `params` win over its own."""
    if Masker().mask(dict(params)) != params:
        raise EvaluatorError(t("A model's params are stored with the run, so they may hold no key. Use api_key_env."))
    return spec.model_copy(update={"params": merge_params(spec.params, params)})


def with_params(model: Any, params: Params | None) -> Any:
    """A model's name or spec, or a list of them, with `params` added."""
    if not params:
        return model
    if isinstance(model, list | tuple):
        return [with_params(each, params) for each in model]
    if not isinstance(model, str | ModelSpec):
        raise EvaluatorError(
            t(
                "--model-param and `params` are for a model that the evaluator builds from its name, and none is "
                "named. Set a model object's fields yourself, and those of the agent's models with the suite's "
                "`model_params`."
            )
        )
    return add_params(ModelSpec(model=model) if isinstance(model, str) else model, params)
