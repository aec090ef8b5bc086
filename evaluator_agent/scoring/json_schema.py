"""Validates a document against a user's JSON Schema, with its patterns under the usual time limit."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from jsonschema import ValidationError, exceptions, validators
from referencing import Registry
from referencing.exceptions import Unresolvable

from evaluator_agent._util.translation import t
from evaluator_agent.scoring.context import NotMeasured
from evaluator_agent.suite.text_search import search


def schema_error(schema: dict[str, Any], document: Any) -> ValidationError | None:
    """The error that best shows why the document does not fit, if it does not."""
    # jsonschema goes back to its own class wherever it meets `$schema`, as it would after a `$ref` to the root.
    unnamed = {key: value for key, value in schema.items() if key != "$schema"}
    # With a registry of its own, the validator fetches no address that a `$ref` names.
    validator = _with_timed_patterns(validators.validator_for(schema))(unnamed, registry=Registry())
    try:
        error: ValidationError | None = exceptions.best_match(validator.iter_errors(document))
    except (Unresolvable, RecursionError) as problem:
        raise NotMeasured(t("a $ref in the schema cannot be followed ({problem})", problem=problem)) from None
    return error


@cache
def _with_timed_patterns(draft: Any) -> Any:
    keywords: dict[str, Any] = {"pattern": _pattern, "patternProperties": _pattern_properties}
    for name in draft.VALIDATORS.keys() & {"additionalProperties", "unevaluatedProperties"}:
        keywords[name] = partial(_other_properties, draft.VALIDATORS[name])
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not search(pattern, instance):
        yield ValidationError(t("{value} does not match {pattern}", value=repr(instance), pattern=repr(pattern)))


def _pattern_properties(validator: Any, patterns: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    for key, pattern in _matching_keys(patterns, instance):
        yield from validator.descend(instance[key], patterns[pattern], path=key, schema_path=pattern)


def _other_properties(keyword: Any, validator: Any, value: Any, instance: Any, schema: Any) -> Any:
    """Runs jsonschema's own keyword, with the keys that `patternProperties` covers listed by name."""
    schema = dict(schema)
    covered = {key: True for key, _ in _matching_keys(schema.pop("patternProperties", {}), instance)}
    return keyword(validator, value, instance, schema | {"properties": covered | schema.get("properties", {})})


def _matching_keys(patterns: Any, instance: Any) -> list[tuple[str, str]]:
    keys = instance if isinstance(instance, dict) else ()
    return [(key, pattern) for pattern in patterns for key in keys if search(pattern, key)]
