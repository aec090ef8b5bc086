"""Reads and writes runs in the store: their trajectories, results, reports and people's ratings."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from msgspec import Struct, json
from msgspec.structs import astuple, replace

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.translation import joined, t
from evaluator_agent.analysis.calibration import Rating
from evaluator_agent.analysis.gate_report import UnevenRounds
from evaluator_agent.analysis.report import Files, Report
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.scoring.verdict import JudgeResult
from evaluator_agent.store.database import Store
from evaluator_agent.store.locks import process_lock
from evaluator_agent.suite.model import Suite, Trial
from evaluator_agent.trajectory.events import ModelUse, Trajectory
from evaluator_agent.trajectory.outputs import IMAGES

TRACES = "traces"
_PAGE = 500
_trajectory = json.Decoder(Trajectory).decode
_trial = json.Decoder(Trial).decode
_result = json.Decoder(TrialResult).decode
_judge_result = json.Decoder(JudgeResult).decode
_rating = json.Decoder(Rating).decode


class RunBusy(EvaluatorError):
    """Another process or thread holds the run's lock."""


class AgentCode(Struct):
    """Digests of what the agent was made of when a run began."""

    files: dict[str, str]  # by path
    functions: str  # of an agent that was passed as an object


class RunGroup(Struct):
    """The runs of candidates that were interleaved."""

    id: str
    candidates: list[str]  # the first is the reference


class RunHeader(Struct, kw_only=True):
    """How a run was started, and what it has spent on the judge."""

    kind: Literal["run", "score", "shadow"] = "run"
    options: dict[str, Any] = {}
    suite_path: str | None = None
    suite_digest: str = ""  # of the suite as it was run, options included
    references_in_columns: bool = False  # some reference answers came from a data set, so --column applies
    agent: str | None = None  # as listings name it
    candidate: str | None = None
    group: RunGroup | None = None
    agent_code: AgentCode | None = None
    resumed: str | None = None  # when trials were last added after a stop or a pause
    judge: str | None = None  # as a report names it
    judge_fingerprint: str | None = None  # covers models, endpoints, prompt and rubric
    provenance: dict[str, Any] = {}  # what a baseline needs to know of the files as they were, such as the git commit
    notes: list[str] = []
    transcripts: bool = False  # its trajectories were recorded elsewhere
    unread: int = 0  # records in those files that could not be read
    uneven: UnevenRounds | None = None
    extra_trials: list[Trial] = []  # added to the schedule after an inconclusive result
    judge_calls: int = 0  # so far, resumed runs included
    judge_usage: list[ModelUse] = []


class Run(Struct, dict=True):
    """A stored run. Its suite holds every case, selected or not, with options applied and secrets masked."""

    store: Store
    id: str
    started: str
    suite_name: str
    header: RunHeader
    finished: bool

    @property
    def folder(self) -> Path:
        return self.store.folder / "runs" / self.id

    @cached_property
    def _outputs_root(self) -> Path:
        """Absolute, as a trial may change the working folder."""
        return self.store.path.parent / "runs" / self.id / "outputs"

    def outputs_folder(self, position: int) -> Path:
        return self._outputs_root / str(position)

    @property
    def images_folder(self) -> Path:
        """Holds the previews of the images among the trials' outputs."""
        return self._outputs_root / IMAGES

    def outputs(self, position: int) -> tuple[str, ...]:
        """The paths of the files that the trial at this position produced."""
        found = (self.folder / "outputs" / str(position)).rglob("*")
        return tuple(sorted(str(path) for path in found if path.is_file()))

    @cached_property
    def suite(self) -> Suite:
        return Suite.model_validate_json(self.suite_json())

    @cached_property
    def _lock(self) -> FileLock:
        return process_lock(self.store.path.parent / "runs" / self.id / ".lock")

    def lock(self, wait_seconds: float = 0) -> None:
        """Keep every other process and thread from working on this run, until `unlock` or the end of this process."""
        with self.store.translate_errors():
            try:
                self._lock.acquire(wait_seconds)
            except Timeout:
                raise RunBusy(
                    t(
                        "Run {run} is still running, in another process or thread. Wait for it, or stop it first.",
                        run=self.id,
                    )
                ) from None

    def unlock(self) -> None:
        self._lock.release()

    def refresh(self) -> None:
        """Read again what another process may have changed."""
        stored = find_run(self.store, self.id)
        self.header, self.finished = stored.header, stored.finished

    def suite_json(self) -> bytes:
        return bytes(self.store.query("SELECT suite FROM runs WHERE id = ?", [self.id])[0][0])

    def trials(self) -> list[Trial]:
        """The trials whose trajectories are stored."""
        return [_trial(trial) for (trial,) in self._rows("trajectories", "trial")]

    def trajectories(self) -> Iterator[tuple[Trial, Trajectory]]:
        return ((_trial(trial), _trajectory(json)) for trial, json in self._rows("trajectories", "trial, trajectory"))

    def trajectory_json(self) -> Iterator[tuple[str, bytes]]:
        """Each trial's id and its trajectory as stored, for readers that need not decode it."""
        return self._rows("trajectories", "trial_id, trajectory")

    def trajectory_json_by_start(self) -> Iterator[tuple[str, str, bytes]]:
        """As `trajectory_json`, each after the time at which the run had last been started or resumed."""
        rows = self._rows("trajectories", "resumed, trial_id, trajectory")
        return ((resumed or self.started, trial_id, trajectory) for resumed, trial_id, trajectory in rows)

    def trials_by_start(self) -> dict[str | None, int]:
        """How many trials ran after each `header.resumed`, and under None, how many ran before the first."""
        return dict(
            self.store.query("SELECT resumed, count(*) FROM trajectories WHERE run_id = ? GROUP BY 1", [self.id])
        )

    def trajectories_at(self, positions: Sequence[int]) -> list[tuple[Trial, Trajectory]]:
        rows = self._rows_at("trajectories", "trial, trajectory", positions)
        return [(_trial(trial), _trajectory(trajectory)) for trial, trajectory in rows]

    def judge_results_at(self, positions: Sequence[int]) -> dict[int, JudgeResult]:
        rows = self._rows_at("judge_results", "position, result", positions)
        return {position: _judge_result(result) for position, result in rows}

    def trajectory(self, trial_id: str) -> Trajectory:
        sql = "SELECT trajectory FROM trajectories WHERE run_id = ? AND trial_id = ?"
        if rows := self.store.query(sql, [self.id, trial_id]):
            return _trajectory(rows[0][0])
        known = (trial.id for trial in self.trials())
        raise EvaluatorError(
            t("Run {run} has no trial '{trial}'.", run=self.id, trial=trial_id) + did_you_mean(trial_id, known)
        )

    def results(self) -> dict[int, TrialResult]:
        """The stored results, by position and in order."""
        results = {position: _result(result) for position, result in self._rows("results", "position, result")}
        traces = os.path.join(self.folder, TRACES, "")
        for position, result in results.items():  # the run may have been made from another working folder
            result.trace = traces + os.path.basename(result.trace)
            result.outputs = result.outputs and self.outputs(position)
        return results

    def find_result(self, reference: str) -> TrialResult:
        """The trial with this id, or the first failed round of the case with it, or else its first round."""
        results = self.results().values()
        found = [each for each in results if each.id == reference] or [e for e in results if e.case_id == reference]
        if not found:
            known = (result.id for result in results)
            raise EvaluatorError(
                t("Run {run} has no scored trial '{name}'.", run=self.id, name=reference)
                + did_you_mean(reference, known)
            )
        return min(found, key=lambda result: result.status != "failed")

    def report(self, *, trials: bool = True) -> Report:
        (stored,) = self.store.query("SELECT report FROM runs WHERE id = ?", [self.id])[0]
        if stored is None and self.header.kind == "shadow":
            raise EvaluatorError(
                t("Run {run} has no report. Write it with `shadow --live NAME`, or shadow again.", run=self.id)
            )
        if stored is None:
            raise EvaluatorError(t("Run {run} has not finished. Carry on with: run SUITE --resume {run}", run=self.id))
        report = json.decode(stored, type=Report)
        report.files = Files(*(path and str(self.folder / Path(path).name) for path in astuple(report.files)))
        if trials:
            report.trials = list(self.results().values())
        return report

    def save_suite(self, suite_json: bytes) -> None:
        with self.store.transaction() as db:
            db.execute("UPDATE runs SET suite = ? WHERE id = ?", [suite_json, self.id])

    def save_header(self) -> None:
        with self.store.transaction() as db:
            db.execute("UPDATE runs SET header = ? WHERE id = ?", [json.encode(self.header), self.id])

    def make_latest(self) -> None:
        """Put the run after all others, so that `latest` means it."""
        with self.store.transaction() as db:
            db.execute("UPDATE runs SET rowid = (SELECT max(rowid) + 1 FROM runs) WHERE id = ?", [self.id])

    def reopen(self) -> None:
        """Make the run unfinished again, and give its unscored trials another chance."""
        with self.store.transaction() as db:
            db.execute(
                "DELETE FROM results WHERE run_id = ? AND json_extract(CAST(result AS TEXT), '$.status') = 'unscored'",
                [self.id],
            )
            db.execute("UPDATE runs SET report = NULL WHERE id = ?", [self.id])
        self.finished = False

    def discard(self) -> None:
        """Forget a run that was refused, or that will have no report."""
        self.delete_rows()
        self.unlock()
        shutil.rmtree(self.folder, ignore_errors=True)

    def delete_rows(self) -> None:
        with self.store.transaction() as db:
            for table in ("trajectories", "judge_results", "results"):
                db.execute(f"DELETE FROM {table} WHERE run_id = ?", [self.id])
            db.execute("DELETE FROM runs WHERE id = ?", [self.id])

    def save_trajectories(self, rows: Iterable[tuple[Trial, bytes]]) -> None:
        resumed = self.header.resumed
        self.store.replace_rows(
            "trajectories",
            ((self.id, trial.position, trial.id, json.encode(trial), data, resumed) for trial, data in rows),
        )

    def save_results(self, results: Iterable[tuple[int, TrialResult]]) -> None:
        self.store.replace_rows("results", ((self.id, position, json.encode(result)) for position, result in results))

    def save_judge_results(self, rows: Iterable[tuple[int, bytes]]) -> None:
        self.store.replace_rows("judge_results", ((self.id, *row) for row in rows))

    def finish(self, report: Report) -> None:
        """Store the report. Its trials are in the store already, each with what the judge said."""
        with self.store.transaction() as db:
            db.execute("DELETE FROM judge_results WHERE run_id = ?", [self.id])
            without_trials = json.encode(replace(report, trials=[]))
            db.execute("UPDATE runs SET report = ? WHERE id = ?", [without_trials, self.id])
        self.finished = True

    def _rows_at(self, table: str, columns: str, positions: Sequence[int]) -> list[Any]:
        sql = f"SELECT {columns} FROM {table} WHERE run_id = ? AND position IN (SELECT value FROM json_each(?))"
        return self.store.query(f"{sql} ORDER BY position", [self.id, json.encode(positions).decode()])

    def _rows(self, table: str, columns: str) -> Iterator[Any]:
        """Read this run's rows page by page, so that a large run is never all in memory."""
        sql = f"SELECT position, {columns} FROM {table} WHERE run_id = ? AND position > ? ORDER BY position LIMIT ?"
        after = -1
        while rows := self.store.query(sql, [self.id, after, _PAGE]):
            yield from (row[1:] for row in rows)
            after = rows[-1][0]


def create_run(store: Store, suite_name: str, suite_json: bytes, header: RunHeader, *, lock: bool = False) -> Run:
    """Store a new run. With `lock`, it is locked before any rival can see it."""
    now = datetime.now(UTC)
    run = Run(store, secrets.token_hex(4), now.isoformat(timespec="seconds"), suite_name, header, finished=False)
    with store.transaction() as db:
        row = [run.id, run.started, suite_name, json.encode(header), suite_json]
        db.execute("INSERT INTO runs (id, started, suite_name, header, suite) VALUES (?, ?, ?, ?, ?)", row)
        if lock:
            run.lock()
    return run


def list_runs(store: Store, suite_name: str | None = None, limit: int = -1) -> list[Run]:
    """The stored runs, of one suite or of all, the newest first."""
    return _select(store, "?1 IS NULL OR suite_name = ?1", suite_name, limit)


def runs_of_group(store: Store, group: RunGroup) -> dict[str, Run]:
    """The group's stored runs, by candidate."""
    found = _select(store, "json_extract(CAST(header AS TEXT), '$.group.id') = ?1", group.id)
    return {run.header.candidate or run.id: run for run in found}


def has_run(store: Store, run_id: str) -> bool:
    return bool(store.query("SELECT 1 FROM runs WHERE id = ?", [run_id]))


def find_run(store: Store, reference: str = "latest", *, shadows: bool = False) -> Run:
    """The run with this id or unique prefix, or the latest.

    A shadow's run measures agreement and no suite, so it is the latest only with `shadows`, and once it has a report.
    """
    if reference == "latest":
        eligible = "json_extract(CAST(header AS TEXT), '$.kind') != 'shadow' OR (?1 AND report IS NOT NULL)"
        found = _select(store, eligible, shadows, limit=1)
    else:
        found = _select(store, "instr(id, ?1) = 1", reference)
    if len(found) == 1:
        return found[0]
    if found:
        raise EvaluatorError(
            t(
                "'{name}' could be any of {names}. Type more of it.",
                name=reference,
                names=joined(run.id for run in found[:5]),
            )
        )
    known = [run.id for run in list_runs(store, limit=50)]
    if not known:
        raise EvaluatorError(t("The store at {folder} holds no run yet. Start with `run`.", folder=store.folder))
    if reference == "latest":
        raise EvaluatorError(
            t("The store at {folder} holds only shadows' runs. Start with `run`, or give an id.", folder=store.folder)
        )
    raise EvaluatorError(
        t("There is no run '{name}' in {folder}.", name=reference, folder=store.folder) + did_you_mean(reference, known)
    )


def _select(store: Store, where: str, value: str | bool | None, limit: int = -1) -> list[Run]:
    columns = "id, started, suite_name, header, report IS NOT NULL"
    rows = store.query(f"SELECT {columns} FROM runs WHERE {where} ORDER BY rowid DESC LIMIT ?2", [value, limit])
    return [
        Run(store, run_id, started, name, json.decode(header, type=RunHeader), bool(finished))
        for run_id, started, name, header, finished in rows
    ]


def save_ratings(run: Run, ratings: Iterable[Rating]) -> None:
    """All or none. A rater's new score for a trial replaces their old one."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    with run.store.transaction() as db:
        db.executemany(
            "INSERT OR REPLACE INTO reviews VALUES (?, ?, ?, ?, ?)",
            ((run.id, rating.trial, rating.rater.casefold(), now, json.encode(rating)) for rating in ratings),
        )


def load_ratings(run: Run) -> list[Rating]:
    rows = run.store.query("SELECT rating FROM reviews WHERE run_id = ? ORDER BY rowid", [run.id])
    return [_rating(rating) for (rating,) in rows]
