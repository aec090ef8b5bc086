"""Splits live traffic between a stable version and a candidate."""

from collections.abc import Mapping
from functools import partial
from math import isfinite
from pathlib import Path
from typing import Any

from langchain_core.runnables.base import coerce_to_runnable

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.production.canary.measures import CANDIDATE, RECORDED, STABLE, Thresholds, TurnRecord, Version
from evaluator_agent.production.canary.report import CanaryReport, canary_report
from evaluator_agent.production.canary.state import CanaryState
from evaluator_agent.production.exchange import Conversations, Exchange, checked_share, conversation_id, is_drawn
from evaluator_agent.production.privacy import Redactor
from evaluator_agent.production.routing import LiveRequest, Route, RoutingRunnable
from evaluator_agent.production.turn_checks import TurnChecker
from evaluator_agent.suite.loading import SuiteSource
from evaluator_agent.suite.options import DEFAULT_STORE
from evaluator_agent.trajectory.events import Trajectory


class Canary(RoutingRunnable):
    """Sends a `share` of conversations to the candidate, whose tools really run, until the breaker trips.

    The suite gives the safety rules. `limits` and `floors` bound the candidate's measures and feedback, by name.
    Each request goes to one version, once: an error reaches the caller, and the other version is never tried.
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
    ) -> None:
        self.name, self.share = name, checked_share("share", share)
        self.versions = {STABLE: coerce_to_runnable(stable), CANDIDATE: coerce_to_runnable(candidate)}
        self._rules = TurnChecker(suite)
        self._thresholds = Thresholds(limits, floors)
        self._ledger = CanaryState(store, name, self._thresholds)
        self._conversations = Conversations()
        self.version_for(None)  # opens the store, so that no request has to

    @property
    def tripped(self) -> bool:
        """It waits for the requests that have ended to be counted."""
        self.flush()
        return self._ledger.is_tripped()

    def version_for(self, thread_id: Any) -> Version:
        """The version that would serve this conversation's next request."""
        return self._assign(conversation_id(thread_id), keep=False)

    def feedback(self, thread_id: Any, **figures: bool | float) -> None:
        """Note what the application saw: `thumbs_up`, `follow_up`, `handoff`, or a flag or number of your own.

        A flag replaces the conversation's earlier one, and numbers add up.
        """
        for name, value in figures.items():
            if name in RECORDED:
                raise EvaluatorError(f"The canary measures '{name}' itself. Give the feedback another name.")
            if not isinstance(value, int | float) or not isfinite(value):
                raise EvaluatorError(f"The feedback '{name}' is {value!r}; it must be True, False or a number.")
        plain = {name: value if isinstance(value, bool) else float(value) for name, value in figures.items()}
        self._ledger.queue.put((conversation_id(thread_id), "feedback", lambda: plain))

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until all that has happened is stored and counted, and say whether it was in time."""
        return self._ledger.queue.flush(timeout)

    def report(self) -> CanaryReport:
        self.flush()
        ledger = self._ledger
        report = canary_report(ledger.reader())
        if ledger.unsaved_trip and not report.tripped:
            report.tripped, report.reason = True, ledger.unsaved_trip
        idle = (name for name in self._thresholds.names if name not in report.measures)
        report.notes += [f"The threshold on '{name}' has no effect: nothing has that name yet." for name in idle]
        if ledger.queue.lost:
            report.notes.append(f"Records that this process lost to a full queue or a failure: {ledger.queue.lost:,}.")
        return report

    def reset(self) -> None:
        """Close the breaker in every process, and count afresh."""
        self._ledger.reset()

    def _assign(self, conversation: str, *, keep: bool) -> Version:
        drawn = CANDIDATE if is_drawn(conversation, self._ledger.reader.name, self.share) else STABLE
        return self._ledger.assign(conversation, drawn, keep=keep)

    def _route(self, conversation: str, request: LiveRequest) -> Route:
        version = self._assign(conversation, keep=True)
        return self.versions[version], partial(self._take, version)

    def _take(self, version: Version, exchange: Exchange) -> None:
        """Only safety is checked before the request returns, so that the very next one obeys the breaker."""
        exchange.trajectory, exchange.earlier = self._rules.masker.encode((exchange.trajectory, exchange.earlier))[0]
        whole = self._conversations.extend(exchange)
        start = len(whole.events) - len(exchange.trajectory.events)
        if version == CANDIDATE and (violations := self._rules.violations(whole, start)):
            redactor = Redactor()
            redactor.trajectory(whole)  # teaches it the names that the message may quote
            self._ledger.trip(f"Safety violation ({violations[0].rule}): {redactor.text(violations[0].message)}")
        self._ledger.queue.put((exchange.conversation, "turn", partial(self._measure, version, whole, start)))

    def _measure(self, version: Version, whole: Trajectory, start: int) -> TurnRecord:
        kinds = {finding.kind for finding in self._rules.faults(whole, start)}
        failed = whole.ending in ("crashed", "step_limit", "timeout")
        return TurnRecord(version, whole.seconds or 0, whole.tokens, failed, "bluff" in kinds, "safety" in kinds)
