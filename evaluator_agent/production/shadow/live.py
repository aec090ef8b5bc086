"""Shadows a candidate beside the live agent."""

import threading
from collections.abc import Mapping
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.runnables.base import coerce_to_runnable
from langsmith import get_tracing_context, tracing_context
from msgspec.structs import replace
from pydantic import BaseModel

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import run_sync
from evaluator_agent.production.background import BackgroundQueue
from evaluator_agent.production.exchange import Exchange, RecentConversations, RequestData, is_sampled, validate_share
from evaluator_agent.production.routing import LiveRequest, Route, RoutingRunnable
from evaluator_agent.production.shadow.interceptability import Halt
from evaluator_agent.production.shadow.replay import Replay
from evaluator_agent.production.shadow.report import MIN_AGREEMENT, Comparison, ShadowReport, stored_report
from evaluator_agent.production.shadow.turns import recorded_turns
from evaluator_agent.production.turn_checks import TurnChecker
from evaluator_agent.store.traffic import LazyTrafficStream
from evaluator_agent.suite.loading import SuiteSource
from evaluator_agent.suite.options import DEFAULT_STORE
from evaluator_agent.trajectory.langchain import as_message
from evaluator_agent.trajectory.text import MAX_DEPTH, as_json

_QUEUED = 1000


class Shadow(RoutingRunnable):
    """Answers as `live` does. Afterwards, on other threads, the candidate gets the same turn with recorded results.

    A candidate whose calls cannot be intercepted is refused here, with EvaluatorError.
    """

    def __init__(
        self,
        live: Any,
        candidate: Any,
        *,
        suite: SuiteSource | None = None,
        store: str | Path = DEFAULT_STORE,
        name: str = "shadow",
        sample: float = 1.0,
        concurrency: int = 4,
    ) -> None:
        if concurrency < 1:
            raise EvaluatorError(f"concurrency is {concurrency}; it must be 1 or more.")
        self.name, self.live = name, coerce_to_runnable(live)
        self._sample, self._concurrency = validate_share("sample", sample), concurrency
        self._replay = Replay(candidate, TurnChecker(suite))
        self._stream = LazyTrafficStream(store, f"shadow/{name}")
        self._conversations = RecentConversations()
        self._queue = BackgroundQueue(self._compare, _QUEUED, flush_at_exit=False)
        self._stopped: str | None = None

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until the candidate has caught up, and say whether it did in time."""
        return self._queue.flush(timeout)

    def report(self, min_agreement: float = MIN_AGREEMENT) -> ShadowReport:
        """Of all that is stored under this name, from any process. It waits for the candidate to catch up."""
        self.flush()
        lost = f"Requests that this process lost to a full queue or a failure: {self._queue.lost:,}."
        notes = [note for note in (self._queue.lost and lost, self._queue.last_error) if note]
        report = stored_report(self._stream(), validate_share("min_agreement", min_agreement), notes)
        if self._stopped:
            report.outcome = "failed" if report.safety_violations else "not_measured"
            report.reasons.insert(0, self._stopped)
        return report

    def _route(self, conversation: str, request: LiveRequest) -> Route:
        watched = not self._stopped and is_sampled(conversation, self._stream.name, self._sample)
        return self.live, partial(self._take, request) if watched else None

    def _take(self, request: LiveRequest, exchange: Exchange) -> None:
        exchange.request_data = request_data(request)
        # Of the request's context variables, the candidate inherits only a refusal to be traced.
        self._queue.put((exchange, get_tracing_context()["enabled"] is False))

    def _compare(self, requests: list[tuple[Exchange, bool]]) -> None:
        self._stream()  # no model call is spent while nothing can be stored
        turns = []
        for exchange, _ in requests:
            whole = self._conversations.extend(exchange)
            if not self._stopped and not exchange.resumes_interrupt and whole.ending == "completed":
                every = recorded_turns(exchange.conversation, whole)
                turns += [
                    replace(turn, setting=exchange.request_data)
                    for turn in every
                    if turn.number == whole.events[-1].turn
                ]
        try:
            with tracing_context(enabled=False if any(untraced for _, untraced in requests) else None):
                run_sync(self._replay.compare_all(turns, self._concurrency, self._save))
        except Halt as error:
            self._stopped = str(error)

    def _save(self, comparison: Comparison) -> None:
        # While Python exits it starts no more threads, and the candidate would be blamed for that.
        if threading.main_thread().is_alive():
            self._stream().add([(comparison.conversation, "comparison", comparison)])


_NOT_PASSED_ON = ("messages", "thread_id", "checkpoint_", "__")


def request_data(request: LiveRequest) -> RequestData:
    state = _fields(request.input)
    messages = state.get("messages")
    opening = (
        [as_message(each) for each in messages[:4] if not isinstance(each, str)] if isinstance(messages, list) else []
    )
    system = [message for message in opening if message.get("role") == "system"]
    return RequestData(system, _plain(state), _plain(request.configurable), _plain(_fields(request.context)))


def _fields(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return value
    return getattr(value, "__dict__", {}) if is_dataclass(value) or isinstance(value, BaseModel) else {}


def _plain(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: as_json(value)
        for name, value in fields.items()
        if not name.startswith(_NOT_PASSED_ON) and _is_plain(value)
    }


def _is_plain(value: Any, depth: int = 0) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth < MAX_DEPTH and all(_is_plain(item, depth + 1) for item in items)
    return value is None or isinstance(value, str | int | float)
