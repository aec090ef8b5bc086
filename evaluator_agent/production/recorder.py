"""Records the requests of any LangChain stack, in memory and into a store."""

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
    Conversations,
    Exchange,
    as_messages,
    checked_share,
    is_drawn,
    joined,
    user_messages,
)
from evaluator_agent.production.listener import RequestListener
from evaluator_agent.production.privacy import Redactor
from evaluator_agent.store.traffic import LazyTrafficStream, TrafficStream
from evaluator_agent.suite.options import as_names
from evaluator_agent.trajectory.events import Trajectory

_QUEUED = 2000
_decode = json.Decoder(Trajectory).decode


class TrajectoryRecorder(RequestListener):
    """A callback handler. One serves any number of concurrent requests, and never raises into them.

    It holds the last `keep` requests in memory, as they were. Given a `store`, it also writes a `sample` of the
    conversations there, from a thread of its own, with keys and `secrets` masked and personal details replaced.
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
        super().__init__(self._take)
        self._sample, self._name, self._redact = checked_share("sample", sample), name, redact
        self._masker = Masker(as_names(secrets))
        self._kept: deque[Trajectory] = deque(maxlen=keep)
        self._stream = None if store is None else LazyTrafficStream(store, f"recorder/{name}")
        self._conversations = Conversations()
        self._queue = BackgroundQueue(self._save, _QUEUED)

    @property
    def trajectories(self) -> list[Trajectory]:
        """One for each request that has ended, the oldest first."""
        return list(self._kept)

    @property
    def trajectory(self) -> Trajectory | None:
        """Of the request that ended last."""
        return self._kept[-1] if self._kept else None

    @property
    def lost(self) -> int:
        """How many sampled requests were not stored, as the store failed or could not keep up."""
        return self._queue.lost

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until no request is queued for the store, and say whether that happened in time."""
        return self._queue.flush(timeout)

    def export(self, path: str | Path) -> int:
        """Write the stored conversations as transcripts, for `score`, `mine` and `shadow`, and give their number."""
        self.flush()
        return export_conversations(self._opened(), Path(path))

    def _opened(self) -> TrafficStream:
        if self._stream is None:
            raise EvaluatorError('This recorder has no store. Make it with TrajectoryRecorder(store=".evaluator").')
        return self._stream()

    def _take(self, exchange: Exchange) -> None:
        self._kept.append(exchange.trajectory)
        if self._stream and exchange.part != "tool" and is_drawn(exchange.conversation, self._name, self._sample):
            self._queue.put(exchange)

    def _save(self, exchanges: list[Exchange]) -> None:
        """A conversation is rewritten at each turn, so a name that a later turn gives away goes from earlier ones."""
        stream = self._opened()
        for exchange in exchanges:
            whole = self._conversations.extend(exchange)
            record = stream.latest(exchange.conversation, "conversation")
            if record is None:
                stream.add([(exchange.conversation, "conversation", self._cleaned(whole))])
            elif (turns := user_messages(stored := _decode(record.data))) < MAX_TURNS:
                # The store knows more where another process served some turns.
                stream.rewrite(
                    record, self._cleaned(whole if user_messages(whole) > turns else joined(stored, exchange))
                )

    def _cleaned(self, trajectory: Trajectory) -> Trajectory:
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
