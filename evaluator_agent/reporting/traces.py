"""Writes each trial's trajectory as a JSON Lines file."""

import os
import re
from pathlib import Path

from msgspec import json

from evaluator_agent.suite.model import Trial
from evaluator_agent.trajectory.events import Trajectory

# Only ASCII names can be written under every locale.
_UNSAFE = re.compile(r"[^A-Za-z0-9]+")
_OVERWRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)
_encoder = json.Encoder()


class TraceWriter:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._prefix = os.path.join(folder, "")

    def write(self, trial: Trial, case_id: str, trajectory: Trajectory) -> str:
        """Returns the file's name."""
        name = f"{trial.position}-{_UNSAFE.sub('-', trial.id)[-80:].strip('-')}.jsonl"
        # JSON holds no raw line break, so a brace after one opens an event.
        lines = (b"\n" + _encoder.encode_lines(trajectory.events)).replace(
            b"\n{", b'\n{"task_id":%b,' % json.encode(case_id)
        )
        file = os.open(self._prefix + name, _OVERWRITE, 0o666)  # `open` makes twice the system calls
        try:
            written = 1
            while written < len(lines):
                written += os.write(file, lines[written:])
        finally:
            os.close(file)
        return name
