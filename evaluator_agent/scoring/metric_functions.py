"""Calls a metric's function with the arguments that it asks for, and reads the number that it returns."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from inspect import Parameter, signature
from statistics import fmean
from typing import Any, SupportsFloat

import msgspec
import wrapt

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.scoring.verdict import Measurement
from evaluator_agent.suite.matching import shown
from evaluator_agent.suite.metrics import REFERENCE_KEY, Metric, OutputForm, is_messages
from evaluator_agent.suite.model import Case
from evaluator_agent.trajectory.events import Trajectory
from evaluator_agent.trajectory.text import as_text, unfenced

_EVALUATOR_PARAMETERS = {"inputs", "outputs", "reference_outputs"}
_REASON_KEYS = ("reason", "comment", "reasoning")
_MAX_SIZE = 1e100  # the squares of larger values would overflow in a variance


class NoValue(Exception):
    """The trial gives the function nothing to work on. The message is a sentence that says why."""


class WatchedCase(wrapt.ObjectProxy):  # type: ignore[type-arg]  # not generic before wrapt 2
    """A case that notes whether its reference answer was read. A metric that never reads it cannot grade by it."""

    _self_read = False  # wrapt keeps names with this prefix on the proxy

    @property
    def reference_was_read(self) -> bool:
        return self._self_read

    def __getattr__(self, name: str) -> Any:
        holds_it = name == "metadata" and REFERENCE_KEY in (self.__wrapped__.metadata or ())
        if holds_it or name in ("expected_result", "model_dump", "model_dump_json"):
            self._self_read = True
        return getattr(self.__wrapped__, name)


class MetricFunction:
    """Takes `(case, trajectory)`, or keywords as the evaluators of openevals and agentevals do."""

    def __init__(self, name: str, function: Callable[..., Any], metric: Metric) -> None:
        """Raises EvaluatorError if the function cannot be called in either way."""
        self._function, self._metric = function, metric
        try:
            takes = signature(function)
            self._parameters = takes.parameters
            self._keywords = self._keywords_taken()
            given = () if self._keywords else ("case", "trajectory")
            takes.bind(*given, **dict.fromkeys(self._keywords), **metric.args)
        except (TypeError, ValueError) as error:
            raise EvaluatorError(
                t(
                    "The metric '{name}' cannot be called: {error}. Its function takes (case, trajectory), or any of "
                    "inputs, outputs and reference_outputs. Give its other arguments under 'args'.",
                    name=name,
                    error=error,
                )
            ) from None
        outputs_type = str(self._parameters["outputs"].annotation) if "outputs" in self._parameters else ""
        if "GraphTrajectory" in outputs_type:
            raise EvaluatorError(
                t(
                    "The metric '{name}' takes the names of a graph's nodes, which a trajectory does not hold. Use an "
                    "evaluator of messages, such as one from agentevals.trajectory.",
                    name=name,
                )
            )
        self._wants_messages = "Message" in outputs_type

    def _keywords_taken(self) -> list[str]:
        if not _EVALUATOR_PARAMETERS & self._parameters.keys():
            return []
        names = set(self._parameters)
        if any(each.kind is Parameter.VAR_KEYWORD for each in self._parameters.values()):
            # Not `inputs`: an evaluator that does not name it may forward its keywords beside an `inputs` of its own.
            names |= {"outputs", "reference_outputs", "context"}
        offered = (*_EVALUATOR_PARAMETERS, "context", "case", "trajectory")
        return [name for name in offered if name in names and name not in self._metric.args]

    def __call__(self, case: WatchedCase, trajectory: Trajectory) -> Any:
        """What the function returns, which may be awaitable."""
        if not self._keywords:
            return self._function(case, trajectory, **self._metric.args)
        outputs, reference = self._outputs_and_reference(case.__wrapped__, trajectory)
        asked = [event.content for event in trajectory.events if event.event_type == "user_input"]
        offered = {
            "inputs": "\n\n".join(asked),
            "outputs": outputs,
            "reference_outputs": reference,
            "context": "\n\n".join(_passages(trajectory)),
            "case": case,
            "trajectory": trajectory,
        }
        return self._function(**{name: offered[name] for name in self._keywords}, **self._metric.args)

    def read_reference(self, case: WatchedCase) -> bool:
        """Whether the call that was given this case saw its reference answer."""
        if case.reference_was_read:
            return True
        is_named = REFERENCE_KEY in self._keywords and REFERENCE_KEY in self._parameters
        return is_named and self._form_and_reference(case.__wrapped__)[0] != "messages"

    def advice(self, case: Case, error: BaseException) -> str:
        """What may have made the function raise, if that is in what it was given."""
        if not self._keywords or not isinstance(error, LookupError | TypeError | AttributeError | ValueError):
            return ""
        form, reference = self._form_and_reference(case)
        if reference is None and REFERENCE_KEY in str(error):
            return t("The case has no reference answer. Give it one, or limit the metric to other cases with 'tags'.")
        if form == "answer" and isinstance(error, TypeError | AttributeError) and "'str'" in str(error):
            return t("It was given text. For data, set the metric's 'outputs' to json, messages or state.")
        return ""

    def _form_and_reference(self, case: Case) -> tuple[OutputForm, Any]:
        reference = (case.metadata or {}).get(REFERENCE_KEY)
        form = self._metric.outputs or ("messages" if self._wants_messages else None)
        if form == "messages":
            return form, reference
        # With both, the messages are for the evaluators of trajectories, and the answer is for the others.
        if reference is None or (is_messages(reference) and case.expected_result):
            return form or "answer", case.expected_result
        if is_messages(reference):
            return form or "messages", reference
        return form or ("json" if isinstance(reference, dict | list) else "answer"), reference

    def _outputs_and_reference(self, case: Case, trajectory: Trajectory) -> tuple[Any, Any]:
        form, reference = deepcopy(self._form_and_reference(case))
        if form == "answer":
            return trajectory.answer, reference
        if form == "messages":
            needed = self._parameters.get("reference_outputs")
            # Such an evaluator takes a missing reference for an empty one, which every trajectory may match.
            if reference is None and needed and needed.default is needed.empty and REFERENCE_KEY in self._keywords:
                raise NoValue(t("The case has no reference messages. Give them as metadata.{key}.", key=REFERENCE_KEY))
            return trajectory.messages, _decoded(reference)
        reference = _decoded(reference)
        if form == "json":
            return _decoded(trajectory.answer), reference
        if trajectory.final_state is None:
            raise NoValue(t("The agent returned no state."))
        return deepcopy(trajectory.final_state), reference


def takes_case(function: Callable[..., Any]) -> bool:
    """Whether a metric's function is given the whole case, as an evaluator is only if it asks."""
    with suppress(TypeError, ValueError):  # `MetricFunction` refuses what has no signature
        names = signature(function).parameters.keys()
        return "case" in names or not _EVALUATOR_PARAMETERS & names
    return True


def _decoded(value: Any) -> Any:
    """Text that is JSON, as data. Anything else stays as it is."""
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(unfenced(value))
    except (msgspec.DecodeError, RecursionError):
        return value


def _passages(trajectory: Trajectory) -> list[str]:
    """The retrieved documents. Without a retriever, the tools' results and the text that was put in prompts."""
    if trajectory.retrievers:
        return [document.text for document in trajectory.documents]
    results = [call.result.content for call in trajectory.calls if call.result and call.status == "ok"]
    return results + [event.context for event in trajectory.events if event.context]


def read_result(result: Any) -> Measurement:
    """Reads a number, a bool, something with a `score`, or a list of those with scores, which gives their mean."""
    if isinstance(result, list) and result and all(_field(each, "score") is not None for each in result):
        parts = [read_result(each) for each in result]
        if unread := next((part for part in parts if part.value is None), None):
            return unread
        return Measurement(fmean(part.value or 0 for part in parts), sentences(p.reason for p in parts))
    score = result if (inner := _field(result, "score")) is None else inner
    if (value := _number(score)) is not None:
        return Measurement(value, as_text(next(filter(None, (_field(result, key) for key in _REASON_KEYS)), "")))
    return Measurement(
        None, t("It returned {value}. Return a finite number, a bool, or {{score, reason}}.", value=shown(result))
    )


def _number(score: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):  # an array, say, or an integer too large for a float
        if isinstance(score, SupportsFloat) and abs(float(score)) < _MAX_SIZE:
            return float(score)
    return None


def _field(result: Any, name: str) -> Any:
    return result.get(name) if isinstance(result, Mapping) else getattr(result, name, None)
