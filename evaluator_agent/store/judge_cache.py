"""Caches the judge's replies in the store, so that the same question is never paid for twice."""

from evaluator_agent.store.database import Store


class SqliteJudgeCache:
    """JSON by key, across runs. Its methods block."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, key: str) -> bytes | None:
        rows = self._store.query("SELECT opinion FROM opinions WHERE key = ?", [key])
        return rows[0][0] if rows else None

    def put(self, key: str, opinion: bytes) -> None:
        with self._store.transaction() as db:
            db.execute("INSERT OR REPLACE INTO opinions VALUES (?, ?)", [key, opinion])
