"""`TrajectoryRecorder`: records the requests of any LangChain application, in memory and in a store."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import json

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import write_atomically
from evaluator_agent._util.masking import Masker
from evaluator_agent.production.background import BackgroundQueue
from evaluator_agent.production.exchange import (
    MAX_TURNS,
    Exchange,
    RecentConversations,
    append_exchange,
    as_messages,
    count_user_messages,
    is_sampled,
    validate_share,
)
from evaluator_agent.production.listener import RequestListener
from evaluator_agent.production.privacy import Redactor
from evaluator_agent.store.traffic import LazyTrafficStream, TrafficStream
from evaluator_agent.suite.options import as_names
from evaluator_agent.trajectory.events import Trajectory

_QUEUE_CAPACITY = 2000
_decode = json.Decoder(Trajectory).decode


class TrajectoryRecorder(RequestListener):
    """A callback handler that records any number of concurrent requests, and never raises into them.

    Args:
        store: The folder that a background thread writes conversations to. With None, nothing is written.
        sample: The share of conversations to write.
        name: Keeps recorders apart in one store.
        secrets: Values to mask in the store. API keys always are.
        redact: Whether to replace personal details in the store.
        keep: How many requests to hold in memory, unmasked.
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
    ) -> None:
        super().__init__(self._on_request_end)
        self._sample, self._name, self._redact = validate_share("sample", sample), name, redact
        self._masker = Masker(as_names(secrets))
        self._recent: deque[Trajectory] = deque(maxlen=keep)
        self._stream = None if store is None else LazyTrafficStream(store, f"recorder/{name}")
        self._conversations = RecentConversations()
        self._queue = BackgroundQueue(self._save, _QUEUE_CAPACITY)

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
        """How many sampled requests were not stored, as the store failed or could not keep up."""
        return self._queue.lost

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until every request is stored. Returns False if `timeout` seconds pass first."""
        return self._queue.flush(timeout)

    def export(self, path: str | Path) -> int:
        """Write the stored conversations as transcripts, for `score`, `mine` and `shadow`. Returns their number."""
        self.flush()
        return export_conversations(self._open_stream(), Path(path))

    def _open_stream(self) -> TrafficStream:
        if self._stream is None:
            raise EvaluatorError('This recorder has no store. Make it with TrajectoryRecorder(store=".evaluator").')
        return self._stream()

    def _on_request_end(self, exchange: Exchange) -> None:
        self._recent.append(exchange.trajectory)
        if self._stream and exchange.part != "tool" and is_sampled(exchange.conversation, self._name, self._sample):
            self._queue.put(exchange)

    def _save(self, exchanges: list[Exchange]) -> None:
        """Rewrite each conversation whole, so that a name first labelled in a later turn is replaced in all turns."""
        stream = self._open_stream()
        for exchange in exchanges:
            whole = self._conversations.extend(exchange)
            record = stream.latest(exchange.conversation, "conversation")
            if record is None:
                stream.add([(exchange.conversation, "conversation", self._sanitize(whole))])
            elif (turns := count_user_messages(stored := _decode(record.data))) < MAX_TURNS:
                # The stored conversation is the longer one if another process served some turns.
                stream.rewrite(
                    record,
                    self._sanitize(whole if count_user_messages(whole) > turns else append_exchange(stored, exchange)),
                )

    def _sanitize(self, trajectory: Trajectory) -> Trajectory:
        masked = self._masker.encode(trajectory)[0]
        return Redactor().trajectory(masked) if self._redact else masked


def export_conversations(stream: TrafficStream, path: Path) -> int:
    written = 0

    def lines() -> Iterator[bytes]:
        nonlocal written
        for record in stream.records():
            written += 1
            yield json.encode(_transcript(record.conversation, _decode(record.data))) + b"\n"

    write_atomically({path: lines()})
    return written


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
