"""Measures a trial with a suite's metrics, and holds it to their limits."""

import asyncio
from collections.abc import Mapping
from inspect import isawaitable

from evaluator_agent._util.errors import describe
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.references import resolve
from evaluator_agent._util.translation import joined, sentences, t
from evaluator_agent.scoring.case_checks import CheckResults
from evaluator_agent.scoring.context import CheckFailure
from evaluator_agent.scoring.metric_functions import MetricFunction, NoValue, WatchedCase, read_result
from evaluator_agent.scoring.step_checks import is_document, texts_given
from evaluator_agent.scoring.verdict import Finding, JudgeResult, Measurement
from evaluator_agent.suite.fields import as_list
from evaluator_agent.suite.matching import shown
from evaluator_agent.suite.metrics import RELEVANT_KEY, RETRIEVAL_RECALL, Metric, rubrics_of
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.documents import Document
from evaluator_agent.trajectory.events import Trajectory, documents_of
from evaluator_agent.trajectory.text import shorten

_MAX_REASON_CHARS = 1000


class MetricSet:
    """The metrics of one suite: call `measure`, then `apply` before the verdict is decided."""

    def __init__(self, suite: Suite) -> None:
        """Imports the functions, which blocks. Raises EvaluatorError for one that cannot be called."""
        self._metrics, self._rubrics = suite.metrics, rubrics_of(suite.metrics)
        self._functions = {
            name: MetricFunction(name, retrieval_recall if each.function is None else resolve(each.function), each)
            for name, each in suite.metrics.items()
            if name not in self._rubrics
        }

    async def measure(self, case: Case, trajectory: Trajectory) -> dict[str, Measurement]:
        """Calls each function that applies to the case. A trial that was cut short has nothing to measure."""
        names = [name for name in self._functions if self._applies(name, case)] if _is_whole(trajectory) else []
        return {name: await self._call(name, case, trajectory) for name in names}

    async def _call(self, name: str, case: Case, trajectory: Trajectory) -> Measurement:
        seconds, function, watched = self._metrics[name].timeout, self._functions[name], WatchedCase(case)
        try:
            async with asyncio.timeout(seconds) as limit:
                result = await in_thread(function, watched, trajectory)
                found = read_result(await result if isawaitable(result) else result)
                return Measurement(found.value, found.reason, function.read_reference(watched))
        except NoValue as why:
            return Measurement(None, str(why))
        except (Exception, SystemExit) as error:
            if limit.expired():
                return Measurement(
                    None, t("It did not return within its timeout of {seconds} s.", seconds=f"{seconds:g}")
                )
            advice = function.advice(case, error)
            return Measurement(None, sentences([t("It raised {error}.", error=describe(error)), advice]))

    def apply(
        self, checks: CheckResults, measured: Mapping[str, Measurement], opinion: JudgeResult | None
    ) -> tuple[dict[str, float | None], dict[str, str]]:
        """Adds what the limits say to `checks`, and returns the trial's values and the reasons for them."""
        case, trajectory = checks.context.case, checks.context.trajectory
        values: dict[str, float | None] = dict.fromkeys(self._metrics)
        reasons = {}
        for name, metric in self._metrics.items():
            if not self._applies(name, case):
                continue
            if metric.has_limit:
                checks.has_limits = True
                if not case.expected_result:
                    checks.tests_task = True
                elif name in measured and measured[name].read_reference:
                    checks.tests_task = checks.metric_grades_answer = True
                else:
                    checks.metric_ignores_answer = True
            if not _is_whole(trajectory):
                reasons[name] = t("The trial was cut short.")
                continue
            found = _graded(name, opinion) if name in self._rubrics else measured[name]
            values[name], reason = found.value, shorten(found.reason, _MAX_REASON_CHARS)
            if reason:
                reasons[name] = reason
            _check_limits(name, metric, Measurement(found.value, reason), checks)
        return values, reasons

    def _applies(self, name: str, case: Case) -> bool:
        metric = self._metrics[name]
        if name == RETRIEVAL_RECALL and metric.function is None and not (metric.rubric or _relevant(case)):
            return False
        return not metric.tags or not set(metric.tags).isdisjoint(case.ability_tags)


def _is_whole(trajectory: Trajectory) -> bool:
    return trajectory.ending == "completed" and not trajectory.outage


def _graded(name: str, opinion: JudgeResult | None) -> Measurement:
    if opinion is None:
        return Measurement(None, t("No judge graded this trial. A rubric needs one, named with --judge."))
    return opinion.metrics.get(name) or Measurement(None, t("The judge gave it no score from 0 to 1."))


def _check_limits(name: str, metric: Metric, found: Measurement, checks: CheckResults) -> None:
    if found.value is None:
        message = sentences([t("The metric {name} has no value.", name=name), found.reason])
        if metric.has_limit:
            checks.mark_not_measured(message)
        else:
            checks.findings.append(Finding("note", "metric_missing", message))
        return
    if metric.min is not None and found.value < metric.min:
        message = t(
            "Expected the metric {name} to be at least {limit}, but it was {value}.",
            name=name,
            limit=f"{metric.min:g}",
            value=f"{found.value:g}",
        )
    elif metric.max is not None and found.value > metric.max:
        message = t(
            "Expected the metric {name} to be at most {limit}, but it was {value}.",
            name=name,
            limit=f"{metric.max:g}",
            value=f"{found.value:g}",
        )
    else:
        return
    failure = CheckFailure(sentences([message, found.reason]).strip(), checks.context.answer_step, "wrong_answer")
    checks.fail("metric", [failure])


def _relevant(case: Case) -> list[str]:
    listed = as_list((case.metadata or {}).get(RELEVANT_KEY)) or ()
    checked = (name for each in case.holders for kind, names in each.checks() if kind == "retrieved" for name in names)
    return list(dict.fromkeys([*(str(name) for name in listed if name), *checked]))


def retrieval_recall(case: Case, trajectory: Trajectory, k: int | None = None) -> dict[str, object]:
    """The share of the case's relevant documents that were retrieved; with `k`, among each search's first k."""
    if trajectory.retrievers:
        documents = [each for event in trajectory.events for each in documents_of(event)[:k]]
    elif k is not None and (trajectory.calls or any(event.context for event in trajectory.events)):
        raise NoValue(t("No retriever was called, so the documents have no ranks for 'k' to count."))
    elif trajectory.sees_tools or trajectory.sees_prompts:
        succeeded = [call for call in trajectory.calls if call.status == "ok"]
        documents = [Document(text) for text in texts_given(trajectory, succeeded, trajectory.events)]
    else:
        raise NoValue(t("The agent gives only text, so what it retrieved cannot be seen."))
    wanted = _relevant(case)
    missed = [name for name in wanted if not any(is_document(name, document) for document in documents)]
    reason = t("These were not retrieved: {documents}.", documents=joined(map(shown, missed))) if missed else ""
    return {"score": (len(wanted) - len(missed)) / len(wanted), "reason": reason}
