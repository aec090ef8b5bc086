"""Candidate versions of the tunable files, and the project copies that they are run in, away from the user's files."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError, os_reason
from evaluator_agent._util.references import file_of
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.improving.edits import FileTexts
from evaluator_agent.reporting.outline import with_colon
from evaluator_agent.skills.results import FinishedRun
from evaluator_agent.store.database import DATABASE_NAME


class Revision(Struct):
    """One version of the tunable files, with the runs that measured it."""

    texts: FileTexts
    runs: list[FinishedRun]  # one run; for a skill, one of trigger requests and one of tasks
    unread: list[str] = []  # tunable files that nothing opened

    @property
    def run_ids(self) -> list[str]:
        return [each.run.id for each in self.runs]

    @property
    def trials(self) -> list[TrialResult]:
        return [trial for each in self.runs for trial in each.report.trials]

    @property
    def tokens(self) -> int:
        judged = sum(each.report.summary.judge_tokens or 0 for each in self.runs)
        return judged + sum(trial.tokens or 0 for trial in self.trials)

    @property
    def unmeasured_reasons(self) -> list[str]:
        """With no baseline, a run is inconclusive only if its unscored cases decide the outcome."""
        reports = (each.report for each in self.runs if each.report.outcome in ("not_measured", "inconclusive"))
        return [reason for report in reports for reason in report.reasons]


class CandidateRunner(Protocol):
    def measure(self, texts: FileTexts, *, max_tokens: int | None = None, holdout: bool = False) -> Revision:
        """Run the cases, or the holdout cases, on a copy that holds `texts`. Raises EvaluatorError if it cannot."""


MAX_FILES = 20_000
MAX_BYTES = 500_000_000
_SKIPPED_FOLDERS = {".git", ".hg", ".svn", ".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__", "node_modules"}
# A folder that holds one of these is a Python environment or a store, and is not copied.
_MARKER_FILES = ("pyvenv.cfg", "conda-meta", DATABASE_NAME)


def project_folder(files: Iterable[Path]) -> Path:
    """The folder that holds these files and their packages, or the working folder if they are below it."""
    folder = Path(os.path.commonpath([file.parent for file in files]))
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        folder = folder.parent
    return Path.cwd() if folder.is_relative_to(Path.cwd()) else folder


def copy_folder(source: Path, destination: Path) -> None:
    """Copy a folder. Links to its own files point into the copy, and other links keep their targets."""
    try:
        entries = _entries_to_copy(source, destination.parent)
        destination.mkdir(parents=True)
        for entry in entries:
            copy = destination / entry.relative_to(source)
            if entry.is_symlink():
                target = Path(os.path.realpath(entry))
                copy.symlink_to(destination / target.relative_to(source) if target.is_relative_to(source) else target)
            elif entry.is_dir():
                copy.mkdir()
            elif entry.is_file():
                shutil.copy(entry, copy)
    except OSError as error:
        reason = with_colon(error.filename, os_reason(error)) if error.filename else os_reason(error)
        raise EvaluatorError(
            t("{source} cannot be copied for the retests: {reason}", source=source, reason=reason)
        ) from error


def relocate_paths(value: Any, source: Path, copy: Path) -> Any:
    """Rewrite each path or `file.py:name` below `source` in a JSON value, if `copy` has that file."""
    if isinstance(value, dict):
        return {key: relocate_paths(item, source, copy) for key, item in value.items()}
    if isinstance(value, list):
        return [relocate_paths(item, source, copy) for item in value]
    if isinstance(value, str) and f"{value}{os.sep}".startswith(f"{source}{os.sep}"):
        moved = f"{copy}{value.removeprefix(str(source))}"
        return moved if os.path.exists(file_of(moved) or moved) else value
    return value


def _entries_to_copy(source: Path, scratch: Path) -> list[Path]:
    """List what to copy, each folder before its contents. `scratch` is skipped, as it holds the copies."""
    entries, size = list[Path](), 0
    for folder, subfolders, files in os.walk(source):
        subfolders[:] = [name for name in subfolders if Path(folder, name) != scratch and _is_copied(folder, name)]
        entries += [Path(folder, name) for name in (*subfolders, *files)]
        size += sum(os.lstat(Path(folder, name)).st_size for name in files)
        if len(entries) > MAX_FILES or size > MAX_BYTES:
            raise EvaluatorError(
                t(
                    "Edits are retested on a copy of {source}, which holds over {files} files or {size} MB. Run "
                    "`improve` from the agent's own folder, or move large data out of it.",
                    source=source,
                    files=f"{MAX_FILES:,}",
                    size=MAX_BYTES // 10**6,
                )
            )
    return entries


def _is_copied(folder: str, name: str) -> bool:
    return name not in _SKIPPED_FOLDERS and not any(
        os.path.exists(Path(folder, name, marker)) for marker in _MARKER_FILES
    )
