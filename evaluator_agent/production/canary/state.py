"""A canary's side of the store: who serves each conversation, what happened, and the breaker."""

from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path
from threading import Lock
from typing import Any

from msgspec import json

from evaluator_agent._util.loop import start_thread
from evaluator_agent.production.background import BackgroundQueue, warn
from evaluator_agent.production.canary.measures import STABLE, Tally, Thresholds, Version
from evaluator_agent.store.traffic import LazyTrafficStream, RecordKind, read_breaker, reset_breaker, trip_breaker

WINDOW = 500
_QUEUED = 10_000
_TRIP_SECONDS = 1


class CanaryState:
    """Requests only read the store. One thread writes it, on a connection of its own, so a lock holds up no request."""

    def __init__(self, store: str | Path, name: str, thresholds: Thresholds) -> None:
        self.reader, self._writer = (
            LazyTrafficStream(store, f"canary/{name}"),
            LazyTrafficStream(store, f"canary/{name}"),
        )
        self.queue: BackgroundQueue[tuple[str, RecordKind, Callable[[], Any]]] = BackgroundQueue(self._write, _QUEUED)
        self.unsaved_trip: str | None = None
        self._thresholds = thresholds
        self._tally = Tally(0, WINDOW)
        self._unsaved: OrderedDict[str, Version] = OrderedDict()  # assignments on their way to the store
        self._assigning = Lock()

    def is_tripped(self) -> bool:
        return bool(self.unsaved_trip or read_breaker(self.reader()).reason)

    def assign(self, conversation: str, drawn: Version, *, keep: bool) -> Version:
        """The version that serves the conversation. Any doubt means stable, and a conversation that moves stays."""
        try:
            with self._assigning:
                known = self._unsaved.get(conversation) or self._stored(conversation)
                version = STABLE if self.queue.problem or self.is_tripped() else known or drawn
                if keep and version != known:
                    self._remember(conversation, version)
            return version
        except Exception as error:
            warn("The canary's store cannot be read, so the stable version answers", error)
            if keep:
                with self._assigning:
                    self._remember(conversation, STABLE)
            return STABLE

    def trip(self, reason: str) -> None:
        """This process obeys at once. The others must too, so this one write is waited for, briefly."""
        self.unsaved_trip = self.unsaved_trip or reason
        wait([start_thread(self._save_trip)], _TRIP_SECONDS)

    def reset(self) -> None:
        self.queue.flush()
        reset_breaker(self._writer())
        self.unsaved_trip = None

    def _stored(self, conversation: str) -> Version | None:
        record = self.reader().latest(conversation, "assignment")
        version: Version | None = json.decode(record.data) if record else None
        return version

    def _remember(self, conversation: str, version: Version) -> None:
        self._unsaved[conversation] = version
        if len(self._unsaved) > _QUEUED:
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
        if breaker.since != self._tally.since:
            self._tally = Tally(breaker.since, WINDOW)
        self._tally.update(stream)
        if reason := self._thresholds.breach(self._tally):
            self.trip(reason)
