"""The files of one trial: it puts the inputs in the work folder, and at the end checks and keeps what is there."""

import os
import shutil
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any
from uuid import uuid4

from rapidfuzz import fuzz

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.translation import t
from evaluator_agent.execution.environment import outputs_folder
from evaluator_agent.scoring.input_files import Fate
from evaluator_agent.scoring.recorded_text import CHECK_FAILURES, FILE_PROBLEMS
from evaluator_agent.scoring.work_checks import PASSED, FolderCheck, folder_checks
from evaluator_agent.skills.catalog import copy_skill, mask_credentials
from evaluator_agent.skills.documents import FileContents
from evaluator_agent.skills.loading import EVALS_FOLDER, PRIVATE_FILES
from evaluator_agent.skills.output_records import OutputReader
from evaluator_agent.skills.sandbox import SKILLS_MOUNT, CommandResult
from evaluator_agent.skills.sandbox.files import open_file
from evaluator_agent.skills.workspace import MAX_LISTED, Workspace, WorkspaceError, error_message
from evaluator_agent.suite.assertions import WORK_FOLDER_CHECKS
from evaluator_agent.suite.inputs import InputFile
from evaluator_agent.suite.matching import shown
from evaluator_agent.suite.text_search import contains, search
from evaluator_agent.trajectory.outputs import IMAGES
from evaluator_agent.trajectory.text import shorten, whole_text

MAX_OUTPUT_BYTES = 100_000_000  # of one trial
_IGNORED_FOLDERS = (".git", ".venv", "node_modules", "__pycache__")
_BYTES_COMPARED = 5_000


class WorkFiles:
    """Puts the case's input files in `workspace`. `skill_folder` holds the checkers that its commands may name."""

    def __init__(self, workspace: Workspace, skill_folder: Path) -> None:
        self._workspace, self._folder, self._skill_folder = workspace, workspace.folder, skill_folder
        # Commands go last, so that no copy is written through a link that one of them made.
        for file in sorted(workspace.case.files, key=lambda file: file.command is not None):
            self._add_input(file)
        self._inputs = self._file_versions()
        self._beginnings = {path: self._beginning(path) for path in self._inputs}

    def end_state(self) -> dict[str, Any]:
        """The skills that were opened, the files that the agent made or changed, and each check of the folder.

        It also copies those files into the store.
        """
        workspace = self._workspace
        workspace.close()
        with workspace.lock:
            now = self._file_versions()
            changed = [path for path, version in now.items() if self._inputs.get(path) != version]
            fates = {path: fate for path in self._inputs if (fate := self._fate(path, now))}
            self._keep(changed, outputs_folder.get())
            reader = OutputReader(workspace)
            files = reader.record(changed, outputs_folder.get().with_name(IMAGES))
            asked = (check for holder in workspace.case.holders for check in holder.checks())
            checks = [each for kind, v in asked if kind in WORK_FOLDER_CHECKS for each in folder_checks(kind, v)]
            # Commands go last, as they may change the files.
            checks.sort(key=lambda check: check.kind == "command_succeeds")
            results = {check.key: self._failure(check, changed, reader) or PASSED for check in checks}
            optional = {"inputs": fates, "checks": results, "refused_hosts": workspace.refused_hosts}
            return {"opened": list(workspace.opened), **files, **{key: part for key, part in optional.items() if part}}

    def _fate(self, path: str, now: dict[str, str]) -> Fate | None:
        """What became of an input file, unless it is as it was."""
        # The listing is cut short in a crowded folder, so the file itself is looked at.
        if self._version(path) == self._inputs[path]:
            return None
        if self._was_moved(path, now):
            return "moved"
        if not os.path.lexists(self._folder / path):
            return "deleted"
        before, after = self._beginnings[path], self._beginning(path)
        is_binary = b"\0" in before or before.startswith(b"%PDF")
        is_alike = before[:4] == after[:4] if is_binary else after.startswith(before) or fuzz.ratio(before, after) >= 60
        return "edited" if is_alike else "overwritten"

    def _was_moved(self, path: str, now: dict[str, str]) -> bool:
        """Whether a new file has its bytes. One that bears the name of an equal input is that input."""
        was = self._inputs[path]
        copies = {PurePosixPath(new).name for new, version in now.items() if version == was and new not in self._inputs}
        gone = {PurePosixPath(old).name for old, version in self._inputs.items() if version == was != now.get(old)}
        return PurePosixPath(path).name in copies or bool(copies - gone)

    def _beginning(self, path: str) -> bytes:
        if _is_regular(self._folder / path):
            with suppress(OSError), open_file(self._folder / path, "rb") as file:
                return file.read(_BYTES_COMPARED)
        return b""

    def _version(self, path: str) -> str:
        """A digest of the file. Links, special files and missing ones have an empty one."""
        if _is_regular(self._folder / path):
            with suppress(OSError), open_file(self._folder / path, "rb") as file:
                return sha256(file.read()).hexdigest()
        return ""

    def _add_input(self, file: InputFile) -> None:
        target = self._folder / file.target
        if file.command:
            with scratch_folder() as no_skills:
                code, output = self._workspace.run_apart(file.command, no_skills)
            if code != 0 or not os.path.lexists(target):
                raise EvaluatorError(
                    t(
                        "The command for the input file {path} did not make it: {output}",
                        path=file.target,
                        output=output[-300:],
                    )
                )
        elif file.source is None:
            self._workspace.write(file.target, file.content or "")
        elif os.path.isdir(file.source):
            shutil.copytree(file.source, target, ignore=_left_out, copy_function=shutil.copy, dirs_exist_ok=True)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.source, target)

    def _file_versions(self) -> dict[str, str]:
        versions = {}
        for folder, subfolders, names in islice(os.walk(self._folder), MAX_LISTED):
            subfolders[:] = sorted(set(subfolders).difference(_IGNORED_FOLDERS))
            for file in (Path(folder, name) for name in sorted(names)[:MAX_LISTED]):
                path = file.relative_to(self._folder).as_posix()
                versions[path] = self._version(path)
        return versions

    def _keep(self, paths: list[str], destination: Path) -> None:
        shutil.rmtree(destination, ignore_errors=True)  # the trial may have been begun before
        room = MAX_OUTPUT_BYTES
        for path in paths:
            if _is_regular(file := self._folder / path) and (size := file.stat().st_size) <= room:
                room -= size
                with suppress(PermissionError):  # the agent may have made it unreadable
                    copy = destination / whole_text(path)  # no report can hold a name that is not UTF-8
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
        mask_credentials(destination)

    def _failure(self, check: FolderCheck, changed: list[str], reader: OutputReader) -> str | None:
        """What is wrong, if the check does not hold."""
        try:
            if check.kind != "command_succeeds":
                return self._file_failure(check, changed, reader)
            code, output = self._run_checker(check.target)
        except (WorkspaceError, OSError, ValueError) as error:
            return CHECK_FAILURES["not_checked"].format(target=check.target, problem=error_message(error))
        said = shorten(output.strip(), 300)
        if code == 0:
            return None
        return CHECK_FAILURES["command_said" if said else "command"].format(
            command=check.target, code=code, output=said
        )

    def _file_failure(self, check: FolderCheck, changed: list[str], reader: OutputReader) -> str | None:
        kind, path, text = check
        matching = [each for each in changed if "*" in path and PurePosixPath(each).match(path)]
        files = [file for each in matching or [path] if (file := self._workspace.real_path(each)).exists()]
        if kind == "file_not_exists":
            return CHECK_FAILURES["exists"].format(path=path) if files else None
        if not files:
            return CHECK_FAILURES["made_others" if changed else "not_made"].format(path=path, made=shown(changed))
        if kind == "file_exists":
            return None
        documents = [reader.read(file) for file in files]
        if kind.endswith("matches"):
            found = any(search(f"(?m){text}", each.text) for each in documents if each.text or not each.problem)
        else:
            found = any(contains(each.text, text) for each in documents)
        if not found and (problem := next(filter(None, map(_why_not_searched, documents)), None)):
            raise WorkspaceError(problem)
        if kind.startswith("file_not"):
            return CHECK_FAILURES["holds"].format(path=path, text=shown(text)) if found else None
        return None if found else CHECK_FAILURES["lacks"].format(path=path, text=shown(text))

    def _run_checker(self, command: str) -> CommandResult:
        """Run a check's command, with links to the skill's folders that it names, so that it works in both arms."""
        name = self._skill_folder.resolve().name
        with scratch_folder() as skills:
            copy_skill(self._skill_folder, skills / name)
            for entry in (skills / name).iterdir():
                link = self._folder / entry.name
                if entry.is_dir() and f"{entry.name}/" in command:
                    holds_inputs = any(path.startswith(f"{entry.name}/") for path in self._inputs)
                    if entry.name == EVALS_FOLDER and os.path.lexists(link) and not holds_inputs:
                        link.rename(link.with_name(f"{entry.name}-{uuid4().hex}"))  # the agent made this one
                    if not os.path.lexists(link):
                        link.symlink_to(f"{SKILLS_MOUNT}/{name}/{entry.name}")
            return self._workspace.run_apart(command, skills)


def _why_not_searched(document: FileContents) -> str | None:
    return FILE_PROBLEMS["image"] if document.image else document.problem


def _is_regular(file: Path) -> bool:
    return not os.path.islink(file) and os.path.isfile(file)


def _left_out(folder: str, names: list[str]) -> list[str]:
    """Links may lead out of the skill. Outside evals/, a file such as .env may be the user's own."""
    private = [] if EVALS_FOLDER in Path(folder).parts else filter(PRIVATE_FILES.fullmatch, names)
    return [*private, *(name for name in names if Path(folder, name).is_symlink())]
