"""The store's tables. A released migration is never edited: add the next one."""

from sqlite_utils import Database, Migrations

migrations = Migrations("evaluator_agent")


@migrations()
def m001_tables(db: Database) -> None:
    # Columns of type bytes hold JSON.
    db.table("runs").create(
        {"id": str, "started": str, "suite_name": str, "header": bytes, "report": bytes, "suite": bytes}, pk="id"
    )
    db.table("trajectories").create(
        {"run_id": str, "position": int, "trial_id": str, "trial": bytes, "trajectory": bytes},
        pk=("run_id", "position"),
    )
    db.table("results").create({"run_id": str, "position": int, "result": bytes}, pk=("run_id", "position"))
    db.table("opinions").create({"key": str, "opinion": bytes}, pk="key")
    db.table("reviews").create(
        {"run_id": str, "trial_id": str, "rater": str, "rated": str, "rating": bytes},
        pk=("run_id", "trial_id", "rater"),
    )
    db.table("baselines").create({"name": str, "run_id": str, "locked": str, "baseline": bytes}, pk="name")
    db.table("traffic").create(
        {"id": int, "stream": str, "conversation": str, "time": float, "kind": str, "data": bytes}, pk="id"
    ).create_index(["stream", "id"]).create_index(["stream", "conversation"])
    db.table("breakers").create({"name": str, "breaker": bytes}, pk="name")


@migrations()
def m002_judge_results(db: Database) -> None:
    # What the `judge` node hands to `verify`. A run's rows go when its report is stored.
    db.table("judge_results").create({"run_id": str, "position": int, "result": bytes}, pk=("run_id", "position"))


@migrations()
def m003_resuming_and_messages(db: Database) -> None:
    db.table("trajectories").add_column("resumed", str)  # when the run was last resumed before the trial, if ever
    db.table("messages").create(
        {"thread_id": str, "digest": bytes, "parent": bytes, "type": str, "message": bytes}, pk=("thread_id", "digest")
    )
