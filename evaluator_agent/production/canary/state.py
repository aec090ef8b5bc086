"""A canary's stored state: which version serves each conversation, the records of its turns, and the breaker."""

from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path
from threading import Lock
from typing import Any

from msgspec import json

from evaluator_agent._util.loop import start_thread
from evaluator_agent._util.translation import t
from evaluator_agent.production.background import BackgroundQueue, log_failure
from evaluator_agent.production.canary.measures import STABLE, ConversationMeasures, Thresholds, Version
from evaluator_agent.store.traffic import LazyTrafficStream, RecordKind, read_breaker, reset_breaker, trip_breaker

_RECENT_CONVERSATIONS = 500
_QUEUE_CAPACITY = 10_000
_TRIP_WAIT_SECONDS = 1


class CanaryState:
    """Requests only read the store. A background thread writes on its own connection, so no request waits on a lock."""

    def __init__(self, store: str | Path, name: str, thresholds: Thresholds) -> None:
        self.reader, self._writer = (
            LazyTrafficStream(store, f"canary/{name}"),
            LazyTrafficStream(store, f"canary/{name}"),
        )
        self.queue: BackgroundQueue[tuple[str, RecordKind, Callable[[], Any]]] = BackgroundQueue(
            self._write, _QUEUE_CAPACITY
        )
        self.unsaved_trip: str | None = None
        self._thresholds = thresholds
        self._measured = ConversationMeasures(0, _RECENT_CONVERSATIONS)
        self._unsaved: OrderedDict[str, Version] = OrderedDict()  # assignments on their way to the store
        self._assigning = Lock()

    def is_tripped(self) -> bool:
        return bool(self.unsaved_trip or read_breaker(self.reader()).reason)

    def assign(self, conversation: str, sampled: Version, *, save: bool) -> Version:
        """The version that serves a conversation: the one that it had, else the `sampled` one.

        It is the stable one while the breaker is tripped or the store fails. With `save`, the conversation keeps it.
        """
        try:
            with self._assigning:
                known = self._unsaved.get(conversation) or self._stored_version(conversation)
                version = STABLE if self.queue.last_error or self.is_tripped() else known or sampled
                if save and version != known:
                    self._save_assignment(conversation, version)
            return version
        except Exception as error:
            log_failure(t("The canary's store cannot be read, so the stable version answers"), error)
            if save:
                with self._assigning:
                    self._save_assignment(conversation, STABLE)
            return STABLE

    def trip(self, reason: str) -> None:
        """Trip the breaker here at once, and wait briefly for the write that tells the other processes."""
        self.unsaved_trip = self.unsaved_trip or reason
        wait([start_thread(self._save_trip)], _TRIP_WAIT_SECONDS)

    def reset(self) -> None:
        self.queue.flush()
        reset_breaker(self._writer())
        self.unsaved_trip = None

    def _stored_version(self, conversation: str) -> Version | None:
        record = self.reader().latest(conversation, "assignment")
        version: Version | None = json.decode(record.data) if record else None
        return version

    def _save_assignment(self, conversation: str, version: Version) -> None:
        self._unsaved[conversation] = version
        if len(self._unsaved) > _QUEUE_CAPACITY:
            self._unsaved.popitem(last=False)
        self.queue.put((conversation, "assignment", lambda: version))

    def _save_trip(self) -> None:
        if reason := self.unsaved_trip:
            trip_breaker(self._writer(), reason)
            self.unsaved_trip = None

    def _write(self, entries: list[tuple[str, RecordKind, Callable[[], Any]]]) -> None:
        self._save_trip()
        stream = self._writer()
        records = [(conversation, kind, make()) for conversation, kind, make in entries]
        stream.add(records)
        with self._assigning:
            for conversation, kind, data in records:
                if kind == "assignment" and self._unsaved.get(conversation) == data:
                    del self._unsaved[conversation]
        breaker = read_breaker(stream)
        if breaker.reason or all(kind == "assignment" for _, kind, _ in records):
            return
        if breaker.since != self._measured.since:
            self._measured = ConversationMeasures(breaker.since, _RECENT_CONVERSATIONS)
        self._measured.update(stream)
        if reason := self._thresholds.breach(self._measured):
            self.trip(reason)
