"""Reads a trial's output files into its end state, from which the judge and the page take them."""

import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import to_builtins

from evaluator_agent._util.files import write_atomically
from evaluator_agent.scoring.recorded_text import FILE_PROBLEMS
from evaluator_agent.skills.documents import MAX_SECONDS, FileContents, kind_of, read_document
from evaluator_agent.skills.workspace import Workspace, WorkspaceError
from evaluator_agent.trajectory.outputs import DETAILS, TEXTS, OutputFile
from evaluator_agent.trajectory.text import shorten

_MAX_FILES = 20
_MAX_CHARS = 40_000  # of all files together
_MAX_TRIAL_SECONDS = 45.0  # a trial has at least 60 to give its end state


class OutputReader:
    """Reads each file of a finished trial once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._deadline = workspace, time.monotonic() + _MAX_TRIAL_SECONDS
        self._documents: dict[Path, FileContents] = {}

    def read(self, file: Path) -> FileContents:
        if file not in self._documents:
            self._documents[file] = read_document(file, min(MAX_SECONDS, self._deadline - time.monotonic()))
        return self._documents[file]

    def record(self, paths: list[str], images: Path) -> dict[str, Any]:
        """The end state's entries for these files. Previews of images are written to the folder `images`."""
        # A document or an image is more likely to be the work than the scripts and scraps around it.
        first = sorted(paths, key=lambda path: ("document", "image", "other").index(kind_of(path)))[:_MAX_FILES]
        details = {path: OutputFile(kind_of(path), 0) for path in paths}
        documents = dict.fromkeys(paths, FileContents(problem=FILE_PROBLEMS["too_many"]))
        for path in paths:
            try:
                file = self._workspace.real_path(path)
            except WorkspaceError as error:
                documents[path] = FileContents(problem=str(error))
                continue
            with suppress(OSError):
                details[path].size = file.stat().st_size
            if path in first:
                documents[path] = self.read(file)
        texts, room = dict.fromkeys(paths, ""), _MAX_CHARS
        # The room that a short file leaves goes to the longer ones.
        for done, path in enumerate(sorted(paths, key=lambda path: len(documents[path].labelled))):
            document, share = documents[path], room // (len(paths) - done)
            room -= min(share, len(document.labelled))
            remark = document.problem and f"[{document.problem}]"
            texts[path] = "\n".join(filter(None, [remark, shorten(document.labelled, share)]))
            details[path].problem = None if document.labelled else document.problem
            if document.image:
                name = details[path].image = f"{sha256(document.image).hexdigest()[:24]}.jpg"
                write_atomically({images / name: [document.image]})
        return {TEXTS: texts, DETAILS: to_builtins(details)} if paths else {TEXTS: {}}
