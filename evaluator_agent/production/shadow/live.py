"""`Shadow`: replays each live request to a candidate in the background, into one growing run."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

from langchain_core.runnables.base import coerce_to_runnable
from langsmith import get_tracing_context, tracing_context
from msgspec import json
from msgspec.structs import replace
from pydantic import BaseModel

from evaluator_agent._util.language import resolve_language, use_language
from evaluator_agent._util.translation import t
from evaluator_agent.models.params import Params, with_params
from evaluator_agent.production.background import BackgroundQueue
from evaluator_agent.production.exchange import Exchange, RecentConversations, RequestData, is_sampled, validate_share
from evaluator_agent.production.routing import LiveRequest, Route, RoutingRunnable
from evaluator_agent.production.shadow.evaluation import ShadowEvaluator, write_report
from evaluator_agent.production.shadow.interceptability import CandidateStopped
from evaluator_agent.production.shadow.report import MIN_AGREEMENT, ShadowReport, TurnComparison, summarize_turns
from evaluator_agent.production.shadow.turns import RecordedTurn, recorded_turns
from evaluator_agent.scoring.judge import JudgeChoice
from evaluator_agent.store.runs import Run, list_runs
from evaluator_agent.store.traffic import LazyTrafficStream, TrafficStream
from evaluator_agent.suite.loading import SuiteSource
from evaluator_agent.suite.model import Case
from evaluator_agent.suite.options import DEFAULT_STORE
from evaluator_agent.trajectory.langchain import as_message
from evaluator_agent.trajectory.text import MAX_DEPTH, as_json

_QUEUE_CAPACITY = 1000
_NOT_PASSED_ON = ("messages", "thread_id", "checkpoint_", "__")


class Shadow(RoutingRunnable):
    """Answers as `live` does. Afterwards, on other threads, the candidate gets the same turn with recorded results.

    Args:
        live: The agent that answers.
        candidate: The new version. One whose calls cannot be intercepted is refused here, with EvaluatorError.
        suite: Gives safety rules and facts about tools.
        judge: A model that compares the meaning of replies. With None, no judge is called, not even the suite's.
        params: Settings for the judge.
        store: The folder of the store. Processes that share it and `name` add to one run.
        name: Keeps shadows apart in one store.
        sample: The share of conversations to replay.
        concurrency: How many turns are replayed at once.
        language: Of its errors, differences and reports, as for `evaluate`.
    """

    def __init__(
        self,
        live: Any,
        candidate: Any,
        *,
        suite: SuiteSource | None = None,
        judge: JudgeChoice = None,
        params: Params | None = None,
        store: str | Path = DEFAULT_STORE,
        name: str = "shadow",
        sample: float = 1.0,
        concurrency: int = 4,
        language: str | None = None,
    ) -> None:
        self._language = resolve_language(language)
        with use_language(self._language):
            self.name, self.live = name, coerce_to_runnable(live)
            self._sample = validate_share("sample", sample)
            self._evaluator = ShadowEvaluator(candidate, suite, with_params(judge, params), concurrency)
            self._stream = LazyTrafficStream(store, f"shadow/{name}")
            self._conversations = RecentConversations()
            self._queue = BackgroundQueue(self._replay, _QUEUE_CAPACITY, flush_at_exit=False)
            self._stopped: str | None = None
            self._last_record = self._stored_cases = 0

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until the candidate has caught up. Returns False if `timeout` seconds pass first."""
        return self._queue.flush(timeout)

    def report(self, min_agreement: float = MIN_AGREEMENT) -> ShadowReport:
        """Wait for the candidate, then report on every process's turns under this name, and write the run's files."""
        self.flush()
        with use_language(self._language):
            lost = t(
                "Requests that this process lost to a full queue or a failure: {count}.", count=f"{self._queue.lost:,}"
            )
            notes = [note for note in (self._queue.lost and lost, self._queue.last_error) if note]
            return live_report(self._stream(), validate_share("min_agreement", min_agreement), notes, self._stopped)

    def _route(self, conversation: str, request: LiveRequest) -> Route:
        is_shadowed = not self._stopped and is_sampled(conversation, self._stream.name, self._sample)
        return self.live, partial(self._on_request_end, request) if is_shadowed else None

    def _on_request_end(self, request: LiveRequest, exchange: Exchange) -> None:
        exchange.request_data = _request_data(request)
        # Of the request's context variables, the candidate inherits only a refusal to be traced.
        self._queue.put((exchange, get_tracing_context()["enabled"] is False))

    def _replay(self, requests: list[tuple[Exchange, bool]]) -> None:
        turns = [turn for exchange, _ in requests for turn in self._last_turn(exchange)]
        if self._stopped or not turns:
            return
        stream = self._stream()
        with stream.store.transaction():
            run = _find_live_run(stream) or self._evaluator.new_run(stream.store, stream.name)
        try:
            with tracing_context(enabled=False if any(untraced for _, untraced in requests) else None):
                self._evaluator.add_turns(run, turns, partial(self._save_cases, turns), self._save_comparison)
        except CandidateStopped as error:
            self._stopped = str(error)

    def _last_turn(self, exchange: Exchange) -> list[RecordedTurn]:
        """The exchange as a turn of its conversation, unless it crashed or involves an interrupt."""
        whole = self._conversations.extend(exchange)
        if exchange.resumes_interrupt or whole.ending != "completed":
            return []
        turns = recorded_turns(exchange.conversation, whole)
        return [replace(t, request_data=exchange.request_data) for t in turns if t.number == whole.events[-1].turn]

    def _save_cases(self, turns: Sequence[RecordedTurn], cases: list[Case]) -> int:
        """Store the cases after those of every process, and return how many came before them."""
        stream = self._stream()
        rows = zip(turns, cases, strict=True)
        with stream.store.transaction():
            for record in stream.records(self._last_record):
                self._last_record = record.id
                self._stored_cases += record.kind == "turn"
            stream.add((turn.conversation, "turn", case.model_dump(exclude_unset=True)) for turn, case in rows)
        return self._stored_cases

    def _save_comparison(self, comparison: TurnComparison) -> None:
        self._stream().add([(comparison.conversation, "comparison", comparison)])


def live_report(
    stream: TrafficStream, min_agreement: float, notes: Sequence[str] = (), stop: str | None = None
) -> ShadowReport:
    """Report on all that a live shadow has stored, and write its run's files.

    The background thread never writes them, as that work grows with the run and would slow the live process.
    """
    cases, comparisons = [], []
    for record in stream.records():
        if record.kind == "turn":
            cases.append(Case.model_validate_json(record.data))
        else:
            comparisons.append(json.decode(record.data, type=TurnComparison))
    summary = summarize_turns(comparisons, min_agreement, notes, stop)
    if run := _find_live_run(stream):
        name = stream.name.removeprefix("shadow/")
        run_notes = [
            t("This run grows with live traffic. `shadow --live {name}` brings its report up to date.", name=name)
        ]
        if without_trial := sum(each.trial is None for each in comparisons):
            run_notes.append(
                t("Turns that count in the outcome but have no trial here: {count}.", count=f"{without_trial:,}")
            )
        write_report(run, cases, summary, run_notes)
    return summary


def _find_live_run(stream: TrafficStream) -> Run | None:
    return next((run for run in list_runs(stream.store, stream.name) if run.header.kind == "shadow"), None)


def _request_data(request: LiveRequest) -> RequestData:
    """Only plain data goes to the candidate: a client or a connection could act."""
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
