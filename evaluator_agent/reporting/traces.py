"""Writes each trial's trajectory as a JSON Lines file."""

import os
import re
from pathlib import Path

from msgspec import json

from evaluator_agent.suite.model import Trial
from evaluator_agent.trajectory.events import Trajectory

# Only ASCII names can be written under every locale.
_UNSAFE = re.compile(r"[^A-Za-z0-9]+")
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
        with open(self._prefix + name, "wb", buffering=0) as file:  # a buffer would double the system calls
            written = 1
            while written < len(lines):
                written += file.write(lines[written:])
        return name
