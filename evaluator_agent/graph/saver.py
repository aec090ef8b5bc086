"""Checkpoints in the store's own SQLite file, for synchronous and asynchronous callers alike."""

import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver

from evaluator_agent._util.loop import in_thread
from evaluator_agent.store import Store


def _in_thread(name: str) -> Any:
    async def method(self: SqliteSaver, *args: Any, **kwargs: Any) -> Any:
        return await in_thread(getattr(self, name), *args, **kwargs)

    return method


class StoreSaver(SqliteSaver):
    """Opens the store at its first use, so that building a graph touches no file."""

    def __init__(self, store: Callable[[], Store]) -> None:
        super().__init__(None)  # type: ignore[arg-type]
        self._store = store

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        store = self._store()
        self.conn = store.connection
        with store.lock, store.translate_errors(), super().cursor(transaction) as cursor:
            yield cursor

    aget_tuple = _in_thread("get_tuple")
    aput = _in_thread("put")
    aput_writes = _in_thread("put_writes")
    adelete_thread = _in_thread("delete_thread")

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for checkpoint in await in_thread(lambda: list(self.list(*args, **kwargs))):
            yield checkpoint
