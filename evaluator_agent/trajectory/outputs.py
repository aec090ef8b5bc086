"""The files that a trial made, as its end state records them."""

from base64 import b64encode
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from evaluator_agent.trajectory.events import Trajectory

FileKind = Literal["document", "image", "other"]
TEXTS, DETAILS = "files", "output_files"  # keys of the end state, each with an entry for every file
IMAGES = "images"  # the folder of previews, beside each trial's folder of outputs


class OutputFile(Struct, omit_defaults=True):
    kind: FileKind
    size: int
    problem: str | None = None  # why none of it could be read
    image: str | None = None  # the name of its preview, which is a digest of the pixels
    path: str = ""  # this and the text are filled in by `outputs_of`
    text: str = ""


class _EndState(Struct):
    files: dict[str, str]
    output_files: dict[str, OutputFile]


def outputs_of(trajectory: Trajectory) -> list[OutputFile]:
    """The files, with those that could not be read last."""
    if not (isinstance(trajectory.end_state, dict) and DETAILS in trajectory.end_state):
        return []
    try:
        state = msgspec.convert(trajectory.end_state, _EndState)
    except msgspec.ValidationError:  # a suite's own `setup` may yield anything
        return []
    for path, file in state.output_files.items():
        file.path, file.text = path, state.files.get(path, "")
    return sorted(state.output_files.values(), key=lambda file: file.problem is not None)


def image_url(preview: Path) -> str:
    return f"data:image/jpeg;base64,{b64encode(preview.read_bytes()).decode()}"
