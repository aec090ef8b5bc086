"""Reads the files that a trial made. They are untrusted, so each document is parsed in a process of its own."""

import subprocess
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from evaluator_agent.scoring.recorded_text import FILE_PROBLEMS
from evaluator_agent.skills.sandbox.files import open_file
from evaluator_agent.skills.workspace import WorkspaceError, error_message, read_text
from evaluator_agent.trajectory.outputs import FileKind

MAX_BYTES = 50_000_000
MAX_SECONDS = 20.0
_FORMATS = {".pdf": "pdf", ".docx": "word", ".xlsx": "excel", ".xlsm": "excel", ".pptx": "powerpoint"}
_FORMATS |= dict.fromkeys((".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff"), "image")


class FileContents(Struct):
    """What could be read of a file. With both `text` and a `problem`, that is only its beginning."""

    text: str = ""
    labelled: str = ""  # the text with the numbers of its pages and slides, and the addresses of its cells
    image: bytes = b""  # a small JPEG
    problem: str | None = None


def kind_of(name: str) -> FileKind:
    found = _FORMATS.get(Path(name).suffix.lower())
    return "other" if found is None else "image" if found == "image" else "document"


def read_document(file: Path, seconds: float = MAX_SECONDS) -> FileContents:
    """Read a PDF, Word, Excel, PowerPoint, image or UTF-8 text file, given by its resolved path."""
    try:
        if format_name := _FORMATS.get(file.suffix.lower()):
            return _parse_apart(file, format_name, seconds)
        text = read_text(file)
    except (WorkspaceError, OSError) as error:
        return FileContents(problem=error_message(error))
    return FileContents(problem=FILE_PROBLEMS["not_text"]) if "\0" in text else FileContents(text, text)


def _parse_apart(file: Path, format_name: str, seconds: float) -> FileContents:
    with open_file(file, "rb") as opened:
        data = opened.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        return FileContents(problem=FILE_PROBLEMS["too_big"].format(detail=f"{MAX_BYTES:,}"))
    # -P keeps the script's folder off the import path.
    command = [sys.executable, "-P", str(Path(__file__).with_name("extract.py")), format_name]
    try:
        done = subprocess.run(command, input=data, capture_output=True, timeout=seconds, check=True)
    except subprocess.TimeoutExpired:
        return FileContents(problem=FILE_PROBLEMS["too_slow"])
    except subprocess.CalledProcessError:
        return FileContents(problem=FILE_PROBLEMS["crashed"])
    result = msgspec.json.decode(done.stdout)
    if code := result.get("problem"):
        result["problem"] = FILE_PROBLEMS[code].format(detail=result.pop("detail", ""))
    return msgspec.convert(result, FileContents)
