"""The LangGraph checkpointer of the evaluator and the chat, in the store's SQLite file."""

import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver

from evaluator_agent._util.loop import in_thread
from evaluator_agent.store.database import Store

RUN_CHECKPOINTS = 20  # how many an evaluator's thread keeps
_LAST_MESSAGE = "__last_message__"  # stands in a stored checkpoint for the `messages` channel
_CONVERSATION = """
WITH RECURSIVE chain(parent, type, message, depth) AS (
    SELECT parent, type, message, 0 FROM messages WHERE thread_id = ?1 AND digest = ?2
    UNION ALL
    SELECT m.parent, m.type, m.message, depth + 1 FROM chain
    JOIN messages m ON m.thread_id = ?1 AND m.digest = chain.parent
) SELECT type, message FROM chain ORDER BY depth DESC"""
_TRIM = """
DELETE FROM {table} WHERE thread_id = ?1 AND checkpoint_ns = ?2 AND checkpoint_id <= (
    SELECT checkpoint_id FROM checkpoints WHERE thread_id = ?1 AND checkpoint_ns = ?2
    ORDER BY checkpoint_id DESC LIMIT 1 OFFSET ?3
)"""


class StoredThread(NamedTuple):
    id: str
    updated: str
    run_id: str | None  # None for a chat, or a call that was refused
    is_chat: bool


def _in_thread(name: str) -> Any:
    async def method(self: SqliteSaver, *args: Any, **kwargs: Any) -> Any:
        return await in_thread(getattr(self, name), *args, **kwargs)

    return method


class StoreSaver(SqliteSaver):
    """A sync and async checkpointer, which opens the store only at its first use.

    Each message is stored once, linked to the one before it, and a checkpoint names only its last message. LangGraph's
    DeltaChannel would not do: it is in beta, needs a recent LangGraph, and still stores the whole list now and then.
    """

    def __init__(self, store: Callable[[], Store]) -> None:
        super().__init__(None)  # type: ignore[arg-type]
        self._store = store

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        store = self._store()
        with store.lock, store.translate_errors():
            self.conn = store.connection
            with super().cursor(transaction) as cursor:
                yield cursor

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread, values = str(config["configurable"]["thread_id"]), dict(checkpoint["channel_values"])
        if isinstance(values.get("messages"), list):
            values[_LAST_MESSAGE] = self._save_messages(thread, values.pop("messages"))
        saved = super().put(config, {**checkpoint, "channel_values": values}, metadata, new_versions)
        if "run_id" in values:  # the trials are in the store, so a run's early checkpoints lead nowhere else
            place = [thread, saved["configurable"]["checkpoint_ns"], RUN_CHECKPOINTS]
            with self.cursor() as cursor:
                for table in ("writes", "checkpoints"):
                    cursor.execute(_TRIM.format(table=table), place)
        return saved

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return (found := super().get_tuple(config)) and self._with_messages(found)

    def list(self, *args: Any, **kwargs: Any) -> Iterator[CheckpointTuple]:
        # Read at once, or a caller that stops half way would hold the store's lock.
        return map(self._with_messages, tuple(super().list(*args, **kwargs)))

    def delete_thread(self, thread_id: str) -> None:
        super().delete_thread(thread_id)
        with self.cursor() as cursor:
            cursor.execute("DELETE FROM messages WHERE thread_id = ?", [str(thread_id)])

    def threads(self) -> Iterator[StoredThread]:
        """What each thread's newest checkpoint tells of it."""
        with self.cursor(transaction=False) as cursor:
            newest = "max((checkpoint_ns = '') || checkpoint_id)"  # a subgraph's only if there is no other
            sql = f"SELECT thread_id, type, checkpoint, {newest} FROM checkpoints GROUP BY thread_id"
            rows = cursor.execute(sql).fetchall()
        for thread, kind, data, _ in rows:
            checkpoint = self.serde.loads_typed((kind, data))
            values = checkpoint["channel_values"]
            is_chat = _LAST_MESSAGE in values or "messages" in values
            yield StoredThread(thread, checkpoint["ts"], values.get("run_id"), is_chat)

    aget_tuple = _in_thread("get_tuple")
    aput = _in_thread("put")
    aput_writes = _in_thread("put_writes")
    adelete_thread = _in_thread("delete_thread")

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for checkpoint in await in_thread(lambda: tuple(self.list(*args, **kwargs))):
            yield checkpoint

    def _save_messages(self, thread: str, messages: Sequence[Any]) -> bytes:
        """Store the messages that are new, and return the last one's digest, which covers all those before it."""
        rows, digest = [], b""
        for kind, data in map(self.serde.dumps_typed, messages):
            parent, digest = digest, sha256(digest + data).digest()[:16]
            rows.append((thread, digest, parent, kind, data))
        with self.cursor() as cursor:
            cursor.executemany("INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?)", rows)
        return digest

    def _with_messages(self, stored: CheckpointTuple) -> CheckpointTuple:
        values = stored.checkpoint["channel_values"]
        if _LAST_MESSAGE in values:
            last = [str(stored.config["configurable"]["thread_id"]), values.pop(_LAST_MESSAGE)]
            values["messages"] = [*map(self.serde.loads_typed, self._store().query(_CONVERSATION, last))]
        return stored
