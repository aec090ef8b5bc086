"""Locks runs as named baselines, finds them again, and exports and reads baseline files."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct, json
from msgspec.structs import replace

from evaluator_agent._util.errors import EvaluatorError, did_you_mean, os_reason
from evaluator_agent._util.files import write_atomically
from evaluator_agent._util.formatting import percent
from evaluator_agent._util.translation import N_, plural, sentences, t
from evaluator_agent.analysis.snapshot import SNAPSHOT_FORMAT, Snapshot
from evaluator_agent.store.database import Store
from evaluator_agent.store.runs import Run, find_run
from evaluator_agent.store.snapshots import measured_snapshot

_NAME = re.compile(r"\w[\w.@+/-]{0,99}")
_FILE_SUFFIX = ".json"
_EXPORT_HINT = N_("Write one with `baseline NAME --export FILE`.")


class BaselineRow(Struct):
    name: str
    run_id: str
    locked: str


class _FormatField(Struct):
    baseline_format: int


def lock_baseline(store: Store, baseline: Snapshot) -> None:
    """Store a baseline. It replaces one of the same name, whose run stays in the store."""
    row = [baseline.name, baseline.run_id, datetime.now(UTC).isoformat(timespec="seconds"), json.encode(baseline)]
    with store.transaction() as db:
        db.execute("INSERT OR REPLACE INTO baselines VALUES (?, ?, ?, ?)", row)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or name == "latest" or name.lower().endswith(_FILE_SUFFIX):
        raise EvaluatorError(
            t(
                "'{name}' cannot name a baseline. Use letters, digits and . _ - such as v1.2, but not 'latest' or a "
                "file's name. To write a file, add --export FILE.",
                name=name,
            )
        )


def list_baselines(store: Store) -> list[BaselineRow]:
    return [
        BaselineRow(*row) for row in store.query("SELECT name, run_id, locked FROM baselines ORDER BY locked, name")
    ]


def find_baseline(store: Store, reference: str) -> Snapshot:
    """The baseline that `reference` names: a locked name, an exported file or a run, tried in that order."""
    if rows := store.query("SELECT baseline FROM baselines WHERE name = ?", [reference]):
        return json.decode(rows[0][0], type=Snapshot)
    if reference.lower().endswith(_FILE_SUFFIX) or os.path.isfile(reference):
        return read_baseline(Path(reference))
    if reference == "latest" or (reference and store.query("SELECT 1 FROM runs WHERE instr(id, ?) = 1", [reference])):
        return measured_snapshot(find_run(store, reference))
    problem = t(
        "There is no baseline or run '{name}' in {folder}, and no such file.", name=reference, folder=store.folder
    )
    hint = did_you_mean(reference, (each.name for each in list_baselines(store)))
    raise EvaluatorError(sentences([problem + hint, t("Lock a run with `baseline NAME`.")]))


def stored_run(store: Store, snapshot: Snapshot) -> Run | None:
    """The run behind a snapshot, unless that came in a file from another store."""
    held = store.query("SELECT 1 FROM runs WHERE id = ? AND started = ?", [snapshot.run_id, snapshot.started])
    return find_run(store, snapshot.run_id) if held else None


def export_baseline(baseline: Snapshot, run: Run, path: Path, *, with_text: bool) -> None:
    if with_text:
        trajectories = {trial.id: trajectory for trial, trajectory in run.trajectories()}
        trials = [replace(trial, trace="") for trial in baseline.trials]
        exported = replace(baseline, trials=trials, trajectories=trajectories)
    else:
        exported = baseline.without_text()
    try:
        if path.is_file() and path.stat().st_size and b'"baseline_format"' not in path.read_bytes():
            raise EvaluatorError(
                t("{path} exists and is not a baseline, so it was left alone. Name another file.", path=path)
            )
    except OSError as error:
        raise EvaluatorError(t("{path} cannot be written: {reason}.", path=path, reason=os_reason(error))) from error
    write_atomically({path: [json.format(json.encode(exported), indent=1), b"\n"]})


def read_baseline(path: Path) -> Snapshot:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if json.decode(text, type=_FormatField).baseline_format > SNAPSHOT_FORMAT:
            raise EvaluatorError(
                t("{path} was written by a newer evaluator-agent. Upgrade, or export it again.", path=path)
            )
        return json.decode(text, type=Snapshot)
    except OSError as error:
        problem = t("The baseline file {path} cannot be read: {error}.", path=path, error=os_reason(error))
        raise EvaluatorError(sentences([problem, t(_EXPORT_HINT)])) from error
    except UnicodeDecodeError as error:
        raise EvaluatorError(t("{path} is not UTF-8. Save it as UTF-8, or export it again.", path=path)) from error
    except (msgspec.DecodeError, RecursionError) as error:
        problem = t("{path} is not a baseline file, or is damaged: {error}.", path=path, error=error)
        raise EvaluatorError(sentences([problem, t(_EXPORT_HINT)])) from error


class LockResult(Struct):
    name: str
    run_id: str
    cases: int
    pass_rate: float | None
    partial: bool
    replaced: str | None  # the run that had the name before
    file: str | None
    with_text: bool

    def describe(self) -> str:
        lines = [
            plural(
                self.cases,
                "Locked run {run} as '{name}': {count} case, pass rate {rate}.",
                "Locked run {run} as '{name}': {count} cases, pass rate {rate}.",
                run=self.run_id,
                name=self.name,
                rate=percent(self.pass_rate),
            )
        ]
        if self.replaced:
            lines.append(
                t("It replaces run {run}; `baseline {name} {run}` brings that back.", run=self.replaced, name=self.name)
            )
        if self.partial:
            lines.append(t("The run covers only part of its suite, and only that part can be compared."))
        if self.file and self.with_text:
            lines.append(t("Wrote {path}, with the conversations.", path=self.file))
        elif self.file:
            lines.append(t("Wrote {path}, without the conversations.", path=self.file))
        return "\n".join(lines)


def lock_run(
    store: Store, name: str, reference: str, export: Path | None = None, with_text: bool = False
) -> LockResult:
    """Lock the run that `reference` names as the baseline `name`, and export it too if a file is given."""
    check_name(name)
    run = find_run(store, reference)
    snapshot = measured_snapshot(run)
    snapshot.refuse_if_passed_early()
    snapshot.name = name
    replaced = next(
        (each.run_id for each in list_baselines(store) if each.name == name and each.run_id != run.id), None
    )
    if export:
        export_baseline(snapshot, run, export, with_text=with_text)
    lock_baseline(store, snapshot)
    return LockResult(
        name=name,
        run_id=run.id,
        cases=len(
            snapshot.conditions.cases.keys() - {each.case_id for each in snapshot.trials if each.set == "selfcheck"}
        ),
        pass_rate=run.report(trials=False).summary.pass_rate,
        partial=snapshot.partial or snapshot.stopped_early,
        replaced=replaced,
        file=str(export) if export else None,
        with_text=with_text,
    )
