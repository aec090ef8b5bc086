"""Opens a store's SQLite file, and runs queries, transactions and batched writes on it."""

import asyncio
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, Generic, TypeVar

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import in_thread
from evaluator_agent._util.translation import t
from evaluator_agent.store.migrations import MIGRATIONS, applied_migrations, apply_migrations
from evaluator_agent.suite.options import DEFAULT_STORE

DATABASE_NAME = "evaluator.db"
BUSY_SECONDS = 60
_FORK_WAIT_SECONDS = 2
_ROWS_AT_ONCE = 64  # an old SQLite takes 999 values in a statement


def _close_when_idle(connection: sqlite3.Connection, lock: "threading.RLock") -> None:
    """At exit, as after Ctrl-C, another thread may be in a query. Closing the connection under it would crash."""
    if lock.acquire(timeout=1):
        try:
            connection.close()
        finally:
            lock.release()


class Store:
    """A store folder and its SQLite file. Threads and processes may share it. Its methods block."""

    def __init__(self, folder: str | Path = DEFAULT_STORE, *, create: bool = True, log_pages: int = 8000) -> None:
        """`log_pages` is how large the write-ahead log may grow. Emptying it waits for the disk."""
        self._named, self._log_pages = Path(folder), log_pages
        self.path = (self._named / DATABASE_NAME).absolute()
        self.lock = threading.RLock()
        if not create and not self.path.exists():
            raise EvaluatorError(
                t("There is no store at {folder}. Start with `run`, or name one with --store.", folder=self.folder)
            )
        _stores.add(weakref.ref(self, _stores.discard))
        with self.lock, self.translate_errors():
            self._make_folder()
            self._migrate()

    @cached_property
    def connection(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, check_same_thread=False)
        self._close = weakref.finalize(self, _close_when_idle, connection, self.lock)
        # A commit survives the death of the process without waiting for the disk.
        connection.execute("PRAGMA synchronous=NORMAL")
        connection.execute(f"PRAGMA wal_autocheckpoint={self._log_pages}")
        return connection

    def disconnect(self) -> None:
        """Close the connection, unless a transaction is open. The next use opens another."""
        with self.lock:
            if "connection" in vars(self) and not self.connection.in_transaction:
                self._close()
                del self.connection

    @property
    def folder(self) -> Path:
        """As it was named, for as long as that opens from the working folder."""
        return self._named if self._named.absolute() == self.path.parent else self.path.parent

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. It takes the write lock at once, so that a rival process waits instead of failing."""
        with self.lock, self.translate_errors():
            if self.connection.in_transaction:
                yield self.connection
                return
            with self.connection:
                self.connection.execute("BEGIN IMMEDIATE")
                yield self.connection

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self.lock, self.translate_errors():
            return self.connection.execute(sql, parameters).fetchall()

    def replace_rows(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        """Write many rows in each statement, as `executemany` hands the interpreter to other threads at every row."""
        rows = iter(rows)
        with self.transaction() as db:
            while batch := list(islice(rows, _ROWS_AT_ONCE)):
                marks = ",".join([f"({','.join('?' * len(batch[0]))})"] * len(batch))
                db.execute(f"INSERT OR REPLACE INTO {table} VALUES {marks}", [*chain.from_iterable(batch)])

    def compact(self) -> None:
        """Give the space of deleted rows back to the file system."""
        if self.query("PRAGMA freelist_count")[0][0]:
            self.query("VACUUM")
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Turn a disk or database failure into an EvaluatorError that names the fix."""
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise EvaluatorError(
                t(
                    "The store at {folder} cannot be used: {error}. Free some space or check its permissions; what it "
                    "holds is safe, and --resume carries on.",
                    folder=self.folder,
                    error=error,
                )
            ) from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise EvaluatorError(
                t("{path} is damaged: {error}. Name another folder with --store.", path=self.path, error=error)
            ) from error

    def _make_folder(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        # A folder that already holds the user's files must not vanish from their git.
        if not any(self.folder.iterdir()):
            (self.folder / ".gitignore").write_text("*\n", encoding="utf-8")

    def _migrate(self) -> None:
        applied = applied_migrations(self.connection)
        if applied - MIGRATIONS.keys():
            raise EvaluatorError(
                t(
                    "The store at {folder} was written by a newer evaluator-agent. Upgrade, or name another folder "
                    "with --store.",
                    folder=self.folder,
                )
            )
        if applied != MIGRATIONS.keys():
            from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

            # SQLite does not wait for a rival when it changes the journal mode.
            locked = retry_if_exception(
                lambda error: getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
            )
            Retrying(retry=locked, wait=wait_random(0, 0.05), stop=stop_after_delay(BUSY_SECONDS), reraise=True)(
                lambda: self.connection.execute("PRAGMA journal_mode=WAL").fetchall()
            )
            with self.transaction() as connection:
                apply_migrations(connection)


_stores: set[weakref.ref[Store]] = set()
_held_for_fork: dict[int, list[Store]] = {}  # by thread


def _disconnect_all() -> None:
    """A child that inherits a connection believes that it has SQLite's file locks, and its writes can vanish."""
    stores = filter(None, (each() for each in _stores.copy()))
    held = _held_for_fork[threading.get_ident()] = [s for s in stores if s.lock.acquire(timeout=_FORK_WAIT_SECONDS)]
    for store in held:
        store.disconnect()


def _release_all() -> None:
    for store in _held_for_fork.pop(threading.get_ident(), ()):
        store.lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_disconnect_all, after_in_parent=_release_all, after_in_child=_release_all)

T = TypeVar("T")


class GroupCommit(Generic[T]):
    """Batches writes from many coroutines: rows that arrive during a write go together in the next one."""

    def __init__(self, write: Callable[[list[T]], None]) -> None:
        self._write = write
        self._rows: list[T] = []
        self._waiting: list[asyncio.Future[None]] = []
        self._writer: asyncio.Task[None] | None = None

    def save(self, *rows: T) -> asyncio.Future[None]:
        """Done once the rows are committed."""
        self._rows += rows
        self._waiting.append(asyncio.get_running_loop().create_future())
        self._writer = self._writer or asyncio.create_task(self._drain())
        return self._waiting[-1]

    async def _drain(self) -> None:
        while self._waiting:
            rows, waiting, self._rows, self._waiting = self._rows, self._waiting, [], []
            (error,) = await asyncio.gather(in_thread(self._write, rows), return_exceptions=True)
            for waiter in waiting:
                if waiter.cancelled():
                    continue
                if error:
                    waiter.set_exception(error)
                else:
                    waiter.set_result(None)
        self._writer = None
