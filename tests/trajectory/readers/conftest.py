import json
from pathlib import Path

import pytest

from evaluator_agent.trajectory.readers import read_transcripts


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read_log(notes):
    """Writes the records one to a line, and reads them back. A broken one fails the test."""

    def read(*records):
        Path("log").write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
        return list(read_transcripts("log", pytest.fail, notes.append))

    return read


@pytest.fixture
def steps(read_log):
    """The content of each step of the one conversation in the records. A failed result starts with "!"."""

    def read(*records):
        [transcript] = read_log(*records)
        marks = {"user_input": "> ", "system_error": "# "}
        events = transcript.trajectory.events
        assert all(event.call_step is not None for event in events if event.event_type == "tool_result")
        return [marks.get(e.event_type, "!" * (e.status == "error")) + e.content for e in events]

    return read
