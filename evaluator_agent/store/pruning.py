"""Finds what a store no longer needs, and deletes it."""

import shutil
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from math import inf
from time import time

from msgspec import Struct

from evaluator_agent._util.formatting import short_timestamp, suite_title
from evaluator_agent._util.translation import joined, plural, t
from evaluator_agent.store.checkpoints import StoreSaver
from evaluator_agent.store.database import Store
from evaluator_agent.store.runs import Run, RunBusy, has_run, list_runs
from evaluator_agent.store.trends import RUNS_IN_REPORT

_DAY_SECONDS = 86_400
# A canary's and a live shadow's records stay: their running processes count on all of them.
_OLD_CONVERSATIONS = (
    "SELECT stream, conversation FROM traffic WHERE kind = 'conversation' GROUP BY 1, 2 HAVING max(time) < ?"
)


class PrunedRun(Struct):
    run_id: str
    started: str
    suite: str


class Pruning(Struct):
    """What `prune` deleted, or would delete."""

    deleted: bool
    runs: list[PrunedRun]
    spared: dict[str, str]  # the runs that would have gone, by id, and why each stays
    threads: list[str]  # of the chat
    conversations: int  # of recorded traffic
    freed_bytes: int = 0

    def describe(self) -> str:
        lines = [f"{run.run_id}  {short_timestamp(run.started)}  {suite_title(run.suite)}" for run in self.runs]
        lines += [t("Chat thread {thread}", thread=thread) for thread in self.threads]
        lines += self.spared.values()
        amounts = [
            (len(self.runs), plural(len(self.runs), "{count} run", "{count} runs")),
            (len(self.threads), plural(len(self.threads), "{count} chat thread", "{count} chat threads")),
            (
                self.conversations,
                plural(self.conversations, "{count} recorded conversation", "{count} recorded conversations"),
            ),
        ]
        if not (what := joined(amount for count, amount in amounts if count)):
            lines.append(t("There is nothing to delete."))
        elif self.deleted:
            lines.append(t("Deleted {what}, which freed {size} MB.", what=what, size=f"{self.freed_bytes / 1e6:,.1f}"))
        else:
            lines.append(t("This would delete {what}. Add --yes to do so.", what=what))
        return "\n".join(lines)


def prune_store(store: Store, keep: int | None, older_than: float | None, *, delete: bool) -> Pruning:
    """Find the runs beyond each suite's newest `keep` that are over `older_than` days old, and maybe delete them.

    With `older_than`, idle chat threads and recorded conversations go too.
    """
    cutoff = None if older_than is None else time() - older_than * _DAY_SECONDS
    if keep is None:
        keep = RUNS_IN_REPORT if cutoff is None else 0
    size = _size(store) if delete else 0
    # In one transaction, so that no run becomes a baseline or is reviewed between the choice and the deletion.
    with store.transaction() as db:
        runs = list_runs(store)
        old = list(_old_runs(runs, keep, inf if cutoff is None else cutoff))
        spared = _reasons_to_stay(store, runs, {run.id for run in old})
        doomed = [run for run in old if run.id not in spared]
        conversations = [] if cutoff is None else store.query(_OLD_CONVERSATIONS, [cutoff])
        if delete:
            for run in doomed:
                run.delete_rows()
            db.executemany("DELETE FROM traffic WHERE stream = ? AND conversation = ?", conversations)

    saver, gone = StoreSaver(lambda: store), {run.id for run in doomed}
    threads = [
        thread
        for thread in saver.threads()
        if (not has_run(store, thread.run_id) if thread.run_id else _timestamp(thread.updated) < (cutoff or 0))
    ]
    chats = [thread.id for thread in threads if thread.is_chat]
    rows = [PrunedRun(run.id, run.started, run.suite_name) for run in doomed]
    pruning = Pruning(delete, rows, spared, chats, len(conversations))
    if delete:
        comparisons = [each for each in store.folder.glob("comparisons/*") if gone & set(each.name.split("-"))]
        for folder in (*(run.folder for run in doomed), *comparisons):
            shutil.rmtree(folder, ignore_errors=True)
        for thread in threads:
            saver.delete_thread(thread.id)
        store.compact()
        pruning.freed_bytes = max(size - _size(store), 0)
    return pruning


def _old_runs(newest_first: list[Run], keep: int, cutoff: float) -> Iterator[Run]:
    seen: Counter[tuple[str, str]] = Counter()
    for run in newest_first:
        seen[group := (run.suite_name, run.header.kind)] += 1
        if seen[group] > keep and _timestamp(run.started) < cutoff:
            yield run


def _reasons_to_stay(store: Store, runs: list[Run], old: set[str]) -> dict[str, str]:
    """Why each of the `old` runs that is still needed stays."""
    reviewed = store.query("SELECT DISTINCT run_id FROM reviews")
    reasons = {run_id: t("Run {run} stays, as it has been reviewed.", run=run_id) for (run_id,) in reviewed}
    for name, run_id in store.query("SELECT name, run_id FROM baselines"):
        reasons[run_id] = t("Run {run} stays, as it is the baseline '{name}'.", run=run_id, name=name)
    for run in runs:
        if run.header.kind == "shadow" and run.suite_name.startswith("shadow/"):
            reasons[run.id] = t("Run {run} stays, as a live shadow adds to it.", run=run.id)
        elif run.id in old and _is_running(run):
            reasons[run.id] = t("Run {run} stays, as it is running.", run=run.id)
    # One step only, or a series of runs that were each gated on the last could never be pruned.
    for run in [run for run in runs if run.id not in old or run.id in reasons]:
        used = tuple(_runs_used_by(run))
        for each in old:
            if each.startswith(used) and each not in reasons:
                reasons[each] = t("Run {run} stays, as run {other} is compared with it.", run=each, other=run.id)
    return {run.id: reasons[run.id] for run in runs if run.id in old and run.id in reasons}


def _is_running(run: Run) -> bool:
    try:
        run.lock()
    except RunBusy:
        return True
    run.unlock()
    return False


def _runs_used_by(run: Run) -> list[str]:
    """The ids, or their prefixes, of the run's baseline, its other candidates and a skill's other runs."""
    used = [run.header.options.get("baseline")]
    if run.finished:
        report = run.report(trials=False)
        used = [report.gate and report.gate.baseline_run_id]
        used += [candidate.run_id for candidate in report.candidates if candidate.run_id != run.id]
        for measured in filter(None, [report.skill, report.skill and report.skill.generated]):
            used += measured.runs.values()
    return [str(each) for each in used if each]


def _timestamp(written: str) -> float:
    return datetime.fromisoformat(written).timestamp()


def _size(store: Store) -> int:
    """The bytes in the store's own files. Its folder may hold the user's too."""
    folder = store.path.parent
    files = (*folder.glob(f"{store.path.name}*"), *folder.glob("runs/**/*"), *folder.glob("comparisons/**/*"))
    return sum(path.stat().st_size for path in files if path.is_file())
