"""`Canary`: splits live traffic between a stable version and a candidate."""

from collections.abc import Mapping
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Any

from langchain_core.runnables.base import coerce_to_runnable

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.language import resolve_language, use_language
from evaluator_agent._util.translation import t
from evaluator_agent.production.canary.measures import (
    BUILT_IN_MEASURES,
    CANDIDATE,
    STABLE,
    Thresholds,
    TurnRecord,
    Version,
)
from evaluator_agent.production.canary.report import CanaryReport, canary_report
from evaluator_agent.production.canary.state import CanaryState
from evaluator_agent.production.exchange import (
    Exchange,
    RecentConversations,
    conversation_id,
    is_sampled,
    validate_share,
)
from evaluator_agent.production.privacy import Redactor
from evaluator_agent.production.routing import LiveRequest, Route, RoutingRunnable
from evaluator_agent.production.turn_checks import TurnChecker
from evaluator_agent.suite.loading import SuiteSource
from evaluator_agent.suite.options import DEFAULT_STORE
from evaluator_agent.trajectory.events import Trajectory


class Canary(RoutingRunnable):
    """Sends a `share` of conversations to the candidate, whose tools really run, until the breaker trips.

    Each request goes to one version, once: an error reaches the caller, and the other version is never tried.

    Args:
        stable: The agent in use.
        candidate: The new version.
        share: The share of new conversations that the candidate gets.
        suite: Gives the safety rules. The candidate's first violation trips the breaker.
        store: The folder of the store. Processes that share it and `name` share one canary.
        name: Keeps canaries apart in one store.
        limits: The highest allowed mean of a measure or of feedback, by name.
        floors: The lowest allowed mean, likewise.
        language: Of its errors, notes and reasons to trip, as for `evaluate`.
    """

    def __init__(
        self,
        stable: Any,
        candidate: Any,
        *,
        share: float = 0.05,
        suite: SuiteSource | None = None,
        store: str | Path = DEFAULT_STORE,
        name: str = "canary",
        limits: Mapping[str, float] | None = None,
        floors: Mapping[str, float] | None = None,
        language: str | None = None,
    ) -> None:
        self._language = resolve_language(language)
        with use_language(self._language):
            self.name, self.share = name, validate_share("share", share)
            self.versions = {STABLE: coerce_to_runnable(stable), CANDIDATE: coerce_to_runnable(candidate)}
            self._checker = TurnChecker(suite)
            self._thresholds = Thresholds(limits, floors)
            self._state = CanaryState(store, name, self._thresholds)
            self._conversations = RecentConversations()
            self.version_for(None)  # opens the store, so that no request has to

    @property
    def tripped(self) -> bool:
        """Whether the breaker has tripped. Waits until the requests that have ended are counted."""
        self.flush()
        return self._state.is_tripped()

    def version_for(self, thread_id: Any) -> Version:
        """The version that would serve this conversation's next request."""
        with use_language(self._language):
            return self._assign(conversation_id(thread_id), save=False)

    def feedback(self, thread_id: Any, **measures: bool | float) -> None:
        """Note what the application saw: `thumbs_up`, `follow_up`, `handoff`, or a flag or number of your own.

        A flag replaces the conversation's earlier one, and numbers add up.
        """
        with use_language(self._language):
            for name, value in measures.items():
                if name in BUILT_IN_MEASURES:
                    raise EvaluatorError(
                        t("The canary measures '{name}' itself. Give the feedback another name.", name=name)
                    )
                if not isinstance(value, int | float) or not isfinite(value):
                    raise EvaluatorError(
                        t(
                            "The feedback '{name}' is {value}; it must be True, False or a number.",
                            name=name,
                            value=repr(value),
                        )
                    )
        plain = {name: value if isinstance(value, bool) else float(value) for name, value in measures.items()}
        self._state.queue.put((conversation_id(thread_id), "feedback", lambda: plain))

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until every request and feedback is stored and counted. Returns False if `timeout` passes first."""
        return self._state.queue.flush(timeout)

    def report(self) -> CanaryReport:
        """Compare the two versions, over every process's traffic since the last reset."""
        self.flush()
        state = self._state
        with use_language(self._language):
            report = canary_report(state.reader())
            if state.unsaved_trip and not report.tripped:
                report.tripped, report.reason = True, state.unsaved_trip
            unused = (name for name in self._thresholds.names if name not in report.measures)
            report.notes += [
                t("The threshold on '{name}' has no effect: nothing has that name yet.", name=name) for name in unused
            ]
            if state.queue.lost:
                report.notes.append(
                    t(
                        "Records that this process lost to a full queue or a failure: {count}.",
                        count=f"{state.queue.lost:,}",
                    )
                )
        return report

    def reset(self) -> None:
        """Close the breaker in every process, and count afresh."""
        with use_language(self._language):
            self._state.reset()

    def _assign(self, conversation: str, *, save: bool) -> Version:
        sampled = CANDIDATE if is_sampled(conversation, self._state.reader.name, self.share) else STABLE
        return self._state.assign(conversation, sampled, save=save)

    def _route(self, conversation: str, request: LiveRequest) -> Route:
        version = self._assign(conversation, save=True)
        return self.versions[version], partial(self._on_request_end, version)

    def _on_request_end(self, version: Version, exchange: Exchange) -> None:
        """Check safety before the request returns, so that the next one obeys the breaker. Queue the rest."""
        exchange.trajectory, exchange.earlier_messages = self._checker.masker.encode(
            (exchange.trajectory, exchange.earlier_messages)
        )[0]
        whole = self._conversations.extend(exchange)
        start = len(whole.events) - len(exchange.trajectory.events)
        if version == CANDIDATE and (safety_violations := self._checker.safety_violations(whole, start)):
            redactor = Redactor()
            redactor.trajectory(whole)  # teaches it the names that the message may quote
            self._state.trip(
                t(
                    "Safety violation ({rule}): {message}",
                    rule=safety_violations[0].rule,
                    message=redactor.text(safety_violations[0].message),
                )
            )
        self._state.queue.put((exchange.conversation, "turn", partial(self._measure, version, whole, start)))

    def _measure(self, version: Version, whole: Trajectory, start: int) -> TurnRecord:
        kinds = {finding.kind for finding in self._checker.violations_and_bluffs(whole, start)}
        failed = whole.ending in ("crashed", "step_limit", "timeout")
        return TurnRecord(version, whole.seconds or 0, whole.tokens, failed, "bluff" in kinds, "safety" in kinds)
