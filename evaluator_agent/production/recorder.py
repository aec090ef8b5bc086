"""`TrajectoryRecorder`: records the requests of any LangChain application, in memory and in a store."""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

from msgspec import json

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import write_atomically
from evaluator_agent._util.language import use_language
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import t
from evaluator_agent.production.background import BackgroundQueue, log_failure
from evaluator_agent.production.conversation import ConversationWriter, read_conversation
from evaluator_agent.production.exchange import (
    MAX_CONVERSATIONS,
    Exchange,
    as_messages,
    is_sampled,
    validate_share,
)
from evaluator_agent.production.listener import RequestListener
from evaluator_agent.production.privacy import Redactor, load_dictionaries
from evaluator_agent.store.traffic import LazyTrafficStream, TrafficStream
from evaluator_agent.suite.options import as_names
from evaluator_agent.trajectory.events import Trajectory

_QUEUE_CAPACITY = 2000


class TrajectoryRecorder(RequestListener):
    """A callback handler that records any number of concurrent requests, and never raises into them.

    Args:
        store: The folder that a background thread writes conversations to. With None, nothing is written.
        sample: The share of conversations to write.
        name: Keeps recorders apart in one store.
        secrets: Values to mask in the store. API keys always are.
        redact: Whether to replace personal details in the store.
        keep: How many requests to hold in memory, unmasked.
        language: Of its errors and warnings, as for `evaluate`.
    """

    def __init__(
        self,
        store: str | Path | None = None,
        *,
        sample: float = 1.0,
        name: str = "live",
        secrets: Sequence[str] = (),
        redact: bool = True,
        keep: int = 100,
        language: str | None = None,
    ) -> None:
        super().__init__(self._on_request_end, language=language)
        with use_language(self._language):
            self._sample, self._name = validate_share("sample", sample), name
            self._recent: deque[Trajectory] = deque(maxlen=keep)
            self._stream = None if store is None else LazyTrafficStream(store, f"recorder/{name}")
            self._writer = lru_cache(MAX_CONVERSATIONS)(partial(_new_writer, Masker(as_names(secrets)), redact))
            self._queue = BackgroundQueue(self._save, _QUEUE_CAPACITY)
            if self._stream and redact:
                load_dictionaries()  # before the server forks or takes requests, and not while it exits

    @property
    def trajectories(self) -> list[Trajectory]:
        """One for each request that has ended, the oldest first."""
        return list(self._recent)

    @property
    def trajectory(self) -> Trajectory | None:
        """The trajectory of the request that ended last."""
        return self._recent[-1] if self._recent else None

    @property
    def lost(self) -> int:
        """How many of this process's requests were not stored: the store failed or lagged, or they were unreadable."""
        return self._queue.lost

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until every request is stored. Returns False if `timeout` seconds pass first."""
        return self._queue.flush(timeout)

    def export(self, path: str | Path) -> int:
        """Write the stored conversations as transcripts, for `score`, `mine` and `shadow`. Returns their number."""
        self.flush()
        with use_language(self._language):
            return export_conversations(self._open_stream(), Path(path))

    def _open_stream(self) -> TrafficStream:
        if self._stream is None:
            raise EvaluatorError(t('This recorder has no store. Make it with TrajectoryRecorder(store=".evaluator").'))
        return self._stream()

    def _on_request_end(self, exchange: Exchange) -> None:
        self._recent.append(exchange.trajectory)
        if self._stream and exchange.part != "tool" and is_sampled(exchange.conversation, self._name, self._sample):
            self._queue.put(exchange)

    def _on_request_lost(self) -> None:
        if self._stream:
            self._queue.count_lost(1)

    def _save(self, exchanges: list[Exchange]) -> None:
        stream, by_conversation = self._open_stream(), defaultdict(list)
        for exchange in exchanges:
            by_conversation[exchange.conversation].append(exchange)
        for conversation, requests in by_conversation.items():
            try:
                self._writer(conversation).add(stream, requests)
            except Exception as error:  # one that cannot be stored must not take the others with it
                log_failure(t("Live traffic was not recorded"), error)
                self._queue.count_lost(len(requests))


def _new_writer(masker: Masker, redact: bool, conversation: str) -> ConversationWriter:
    redactor = Redactor() if redact else None

    def sanitize(trajectory: Trajectory) -> Trajectory:
        masked = masker.encode(trajectory)[0]
        return redactor.trajectory(masked) if redactor else masked

    return ConversationWriter(conversation, sanitize)


def export_conversations(stream: TrafficStream, path: Path) -> int:
    conversations = stream.conversations()
    lines = (json.encode(_transcript(each, read_conversation(stream, each))) + b"\n" for each in conversations)
    write_atomically({path: lines})
    return len(conversations)


def _transcript(conversation: str, trajectory: Trajectory) -> dict[str, object]:
    prompt = [{"role": "system", "content": trajectory.system_prompt}] if trajectory.system_prompt else []
    tools = [{"name": name, "description": description} for name, description in trajectory.tools.items()]
    line: dict[str, object] = {"id": conversation, "messages": [*prompt, *as_messages(trajectory.events)]}
    if tools:
        line["tools"] = [{"type": "function", "function": tool} for tool in tools]
    if trajectory.models:
        line["model"] = trajectory.models[0].name
    if trajectory.ending in ("crashed", "step_limit"):
        line["success"] = False
    return line
