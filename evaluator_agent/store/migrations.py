"""The store's tables. A released migration is never edited: add the next one."""

import sqlite3

# Columns of type BLOB hold JSON, but for a message and its digests.
MIGRATIONS = {
    "m001_tables": [
        "CREATE TABLE _sqlite_migrations (id INTEGER PRIMARY KEY, migration_set TEXT, name TEXT, applied_at TEXT)",
        "CREATE TABLE runs (id TEXT PRIMARY KEY, started TEXT, suite_name TEXT, header BLOB, report BLOB, suite BLOB)",
        """CREATE TABLE trajectories (
            run_id TEXT, position INTEGER, trial_id TEXT, trial BLOB, trajectory BLOB, PRIMARY KEY (run_id, position)
        )""",
        "CREATE TABLE results (run_id TEXT, position INTEGER, result BLOB, PRIMARY KEY (run_id, position))",
        "CREATE TABLE opinions (key TEXT PRIMARY KEY, opinion BLOB)",
        """CREATE TABLE reviews (
            run_id TEXT, trial_id TEXT, rater TEXT, rated TEXT, rating BLOB, PRIMARY KEY (run_id, trial_id, rater)
        )""",
        "CREATE TABLE baselines (name TEXT PRIMARY KEY, run_id TEXT, locked TEXT, baseline BLOB)",
        """CREATE TABLE traffic (
            id INTEGER PRIMARY KEY, stream TEXT, conversation TEXT, time REAL, kind TEXT, data BLOB
        )""",
        "CREATE INDEX idx_traffic_stream_id ON traffic (stream, id)",
        "CREATE INDEX idx_traffic_stream_conversation ON traffic (stream, conversation)",
        "CREATE TABLE breakers (name TEXT PRIMARY KEY, breaker BLOB)",
    ],
    "m002_judge_results": [
        # What the `judge` node hands to `verify`. A run's rows go when its report is stored.
        "CREATE TABLE judge_results (run_id TEXT, position INTEGER, result BLOB, PRIMARY KEY (run_id, position))",
    ],
    "m003_resuming_and_messages": [
        "ALTER TABLE trajectories ADD COLUMN resumed TEXT",  # when the run was last resumed before the trial, if ever
        """CREATE TABLE messages (
            thread_id TEXT, digest BLOB, parent BLOB, type TEXT, message BLOB, PRIMARY KEY (thread_id, digest)
        )""",
    ],
}


def applied_migrations(connection: sqlite3.Connection) -> set[str]:
    is_new = not connection.execute("SELECT 1 FROM sqlite_master WHERE name = '_sqlite_migrations'").fetchall()
    return set() if is_new else {name for (name,) in connection.execute("SELECT name FROM _sqlite_migrations")}


def apply_migrations(connection: sqlite3.Connection) -> None:
    """Call it with the write lock held, so that two processes do not apply the same one."""
    applied = applied_migrations(connection)
    for name, statements in MIGRATIONS.items():
        if name not in applied:
            for statement in statements:
                connection.execute(statement)
            connection.execute(
                "INSERT INTO _sqlite_migrations VALUES (NULL, 'evaluator_agent', ?, datetime('now'))", [name]
            )
