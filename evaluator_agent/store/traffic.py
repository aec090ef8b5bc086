"""Stores live traffic as named streams of small records, and each canary's circuit breaker."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from time import time
from typing import Any, Literal, NamedTuple

from msgspec import Struct, json

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.translation import N_, t
from evaluator_agent.store.database import Store

RecordKind = Literal["conversation", "comparison", "assignment", "turn", "feedback"]

_PAGE = 500
_NOTHING_FROM = {
    "recorder": N_("The store at {folder} holds nothing from a recorder named '{name}'."),
    "shadow": N_("The store at {folder} holds nothing from a shadow named '{name}'."),
    "canary": N_("The store at {folder} holds nothing from a canary named '{name}'."),
}


class TrafficRecord(NamedTuple):
    id: int  # rises with time
    conversation: str
    kind: RecordKind
    data: bytes


class TrafficStream:
    """The records of one recorder, shadow or canary, whose `name` is such as "canary/checkout"."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name

    def add(self, records: Iterable[tuple[str, RecordKind, Any]]) -> None:
        rows = [(self.name, conversation, time(), kind, json.encode(data)) for conversation, kind, data in records]
        with self.store.transaction() as db:
            db.executemany("INSERT INTO traffic (stream, conversation, time, kind, data) VALUES (?, ?, ?, ?, ?)", rows)

    def rewrite(self, record: TrafficRecord, data: Any) -> None:
        with self.store.transaction() as db:
            db.execute("UPDATE traffic SET data = ?, time = ? WHERE id = ?", [json.encode(data), time(), record.id])

    def latest(self, conversation: str, kind: RecordKind) -> TrafficRecord | None:
        rows = self.store.query(
            "SELECT id, conversation, kind, data FROM traffic WHERE stream = ? AND conversation = ? AND kind = ?"
            " ORDER BY id DESC LIMIT 1",
            [self.name, conversation, kind],
        )
        return TrafficRecord(*rows[0]) if rows else None

    def records(self, after: int = 0) -> Iterator[TrafficRecord]:
        sql = "SELECT id, conversation, kind, data FROM traffic WHERE stream = ? AND id > ? ORDER BY id LIMIT ?"
        while rows := self.store.query(sql, [self.name, after, _PAGE]):
            yield from (TrafficRecord(*row) for row in rows)
            after = rows[-1][0]

    def conversations(self) -> list[str]:
        """Their ids, the oldest first."""
        sql = "SELECT conversation FROM traffic WHERE stream = ? GROUP BY 1 ORDER BY min(id)"
        return [conversation for (conversation,) in self.store.query(sql, [self.name])]

    def records_of(self, conversation: str) -> list[TrafficRecord]:
        sql = "SELECT id, conversation, kind, data FROM traffic WHERE stream = ? AND conversation = ? ORDER BY id"
        return [TrafficRecord(*row) for row in self.store.query(sql, [self.name, conversation])]

    def last_id(self) -> int:
        return self.store.query("SELECT max(id) FROM traffic WHERE stream = ?", [self.name])[0][0] or 0


def conversations_by_stream(store: Store) -> dict[str, int]:
    return dict(store.query("SELECT stream, count(DISTINCT conversation) FROM traffic GROUP BY stream"))


def find_stream(store: Store, owner: str, name: str) -> TrafficStream:
    """The stream of the recorder, shadow or canary with this name, which must have recorded something."""
    stream = TrafficStream(store, f"{owner}/{name}")
    if not stream.last_id():
        known = [each.partition("/")[2] for each in conversations_by_stream(store) if each.startswith(f"{owner}/")]
        raise EvaluatorError(t(_NOTHING_FROM[owner], folder=store.folder, name=name) + did_you_mean(name, known))
    return stream


class LazyTrafficStream:
    """Opens a stream when it is first needed, and again in a forked child, which must not share a connection."""

    def __init__(self, folder: str | Path, name: str) -> None:
        self._folder, self.name = Path(folder).absolute(), name
        self._by_process: dict[int, TrafficStream] = {}

    def __call__(self) -> TrafficStream:
        if (process := os.getpid()) not in self._by_process:
            self._by_process[process] = TrafficStream(Store(self._folder), self.name)
        return self._by_process[process]


class Breaker(Struct, frozen=True):
    reason: str | None = None  # why it tripped; None while it is closed
    since: int = 0  # the stream's last record at the last reset: only later ones count


def read_breaker(stream: TrafficStream) -> Breaker:
    rows = stream.store.query("SELECT breaker FROM breakers WHERE name = ?", [stream.name])
    return json.decode(rows[0][0], type=Breaker) if rows else Breaker()


def trip_breaker(stream: TrafficStream, reason: str) -> None:
    """Trip the breaker for every process that shares the store. If it has tripped already, the first reason stays."""
    with stream.store.transaction():
        if (breaker := read_breaker(stream)).reason is None:
            _save(stream, Breaker(reason, breaker.since))


def reset_breaker(stream: TrafficStream) -> None:
    with stream.store.transaction():
        _save(stream, Breaker(since=stream.last_id()))


def _save(stream: TrafficStream, breaker: Breaker) -> None:
    with stream.store.transaction() as db:
        db.execute("INSERT OR REPLACE INTO breakers VALUES (?, ?)", [stream.name, json.encode(breaker)])
