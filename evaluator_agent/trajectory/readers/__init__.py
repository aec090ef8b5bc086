"""Reads transcripts from files, and recognises each record's format by its content.

To add a format, write a module with `recognises(record)` and `read(record)`, and list it in `FORMATS`. `read` yields
a `Transcript` for a conversation (see `atif`), or a `Span` for each part of a trace (see `langsmith`).
A log with one event to a line is a `SessionLog` instead (see `codex`), listed in `EVENT_LOGS`.
The modules `records`, `dialects`, `assembly`, `sessions`, `spans` and `span_walk` are shared by the readers.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import listed
from evaluator_agent._util.tables import TABLE_SUFFIXES
from evaluator_agent._util.translation import N_, joined, plural, t
from evaluator_agent.trajectory.events import Transcript
from evaluator_agent.trajectory.parser_errors import json_problem, msgspec_problem
from evaluator_agent.trajectory.readers import (
    atif,
    chat,
    claude_code,
    codex,
    exchanges,
    gemini_cli,
    inspect_ai,
    langfuse,
    langsmith,
    mlflow,
    opencode,
    openhands,
    otel,
    sharegpt,
    sheets,
    swe_agent,
    tau,
)
from evaluator_agent.trajectory.readers.dialects import first
from evaluator_agent.trajectory.readers.records import OnProblem, line_place, read_records
from evaluator_agent.trajectory.readers.sessions import SessionLog
from evaluator_agent.trajectory.readers.spans import Span, SpanCollector
from evaluator_agent.trajectory.readers.traces import read_traces, trace_place
from evaluator_agent.trajectory.text import as_text


class Format(NamedTuple):
    name: str
    recognises: Callable[[dict[str, Any]], bool]
    read: Callable[[dict[str, Any]], Iterable[Transcript | Span]]
    cases_per_file: bool = False  # its case ids mean nothing outside their file


# The first that recognises a record reads it. Several have `messages`, so they come before the plain format.
FORMATS = (
    Format(N_("Inspect logs"), inspect_ai.recognises, inspect_ai.read),
    Format(N_("Gemini CLI sessions"), gemini_cli.recognises, gemini_cli.read),
    Format(N_("OpenCode exports"), opencode.recognises, opencode.read),
    Format("ShareGPT", sharegpt.recognises, sharegpt.read),
    Format(N_('JSON Lines of {{"id", "messages"}}'), chat.recognises, chat.read),
    Format(N_("tau-bench results"), tau.recognises_result, tau.read_result, cases_per_file=True),
    Format(N_("tau2 results"), tau.recognises_simulation, tau.read_simulation),
    Format(N_("OpenTelemetry GenAI spans"), otel.recognises, otel.read),
    Format(N_("LangSmith runs"), langsmith.recognises, langsmith.read),
    Format(N_("Langfuse traces"), langfuse.recognises, langfuse.read),
    Format("ATIF", atif.recognises, atif.read),
    Format(N_("MLflow traces"), mlflow.recognises, mlflow.read),
    Format(N_("SWE-agent trajectories"), swe_agent.recognises, swe_agent.read),
    Format(N_("API requests and responses"), exchanges.recognises, exchanges.read),
)
EVENT_LOGS: dict[str, type[SessionLog]] = {
    N_("Claude Code logs and stream-json"): claude_code.ClaudeCodeLog,
    N_("Codex rollouts"): codex.CodexRollout,
    "codex exec --json": codex.CodexExec,
    N_("Gemini CLI logs"): gemini_cli.GeminiLog,
    "Gemini CLI stream-json": gemini_cli.GeminiStream,
    N_("OpenCode events"): opencode.OpenCodeLog,
    N_("OpenHands events"): openhands.OpenHandsLog,
    N_("lists of messages"): chat.MessageLog,
}
# A file that has given only problems so far is refused after this many.
MAX_LEADING_PROBLEMS = 1000
# APIs and exporters wrap their list of records in an object, under one of these.
_WRAPPERS = ("data", "runs", "spans", "traces", "items", "events", "history", "trajectory", "conversations")
# What a reader raises on a record of the wrong shape.
_MALFORMED_ERRORS = (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError, RecursionError)


class _UnknownFormat(ValueError):
    """A record that no reader recognises."""


def read_transcripts(
    path: str | PathLike[str], on_problem: OnProblem, on_note: OnProblem | None = None
) -> Iterator[Transcript]:
    """The transcripts in a file. A broken record goes to `on_problem`, with its line, and the rest are read.

    `on_note` is told what sound parts were left out, such as traces that show no agent.
    Raises EvaluatorError if the file cannot be opened or holds no transcript at all.
    """
    return read_files([path], on_problem, on_note)


def read_files(
    paths: Iterable[str | PathLike[str]], on_problem: OnProblem, on_note: OnProblem | None = None
) -> Iterator[Transcript]:
    """The transcripts in several files. Coding agents leave logs with no conversation, which are passed over."""
    note = on_note or (lambda _: None)
    blank: list[_FileReader] = []
    has_sessions = False
    for path in dict.fromkeys(map(Path, paths)):
        reader = _FileReader(path, on_problem, note)
        for transcript in reader.transcripts():
            reader.accept()
            yield transcript
        if not reader.accepted:
            if reader.pending or reader.traces:
                raise reader.unreadable_error()
            blank.append(reader)
        has_sessions |= reader.has_sessions
        if reader.without_agent:
            note(
                plural(
                    reader.without_agent,
                    "{path}: {count} trace left out, with no model or tool",
                    "{path}: {count} traces left out, with no model or tool",
                    path=path,
                )
            )
        if reader.unread:
            kinds = joined(f"{kind} ({count})" for kind, count in reader.unread.most_common(10))
            note(t("{path}: parts of these unknown kinds were left out: {kinds}", path=path, kinds=kinds))
    if blank and not has_sessions:
        raise blank[0].unreadable_error()
    if blank:
        names = listed([each.path.name for each in blank])
        note(
            plural(
                len(blank),
                "{count} file with no conversation: {names}",
                "{count} files with no conversation: {names}",
                names=names,
            )
        )


class _Record(NamedTuple):
    value: Any
    origin: str
    id: str  # for a transcript that has none of its own


class _Logs:
    """Sorts events into their sessions, which may be interleaved."""

    def __init__(self) -> None:
        self.found: dict[tuple[type, str], tuple[SessionLog, _Record]] = {}  # each with its first record
        self._latest: SessionLog | None = None

    def add(self, record: _Record) -> bool:
        """Gives the record to the log of its session. False if it belongs to none."""
        if not isinstance(event := record.value, dict):
            return False
        log = self._latest
        if log and log.recognises(event):
            kind: type[SessionLog] | None = type(log)
        else:
            # Other logs have lines that would pass for bare messages.
            kinds = (kind for kind in EVENT_LOGS.values() if not (log and kind is chat.MessageLog))
            kind = next((kind for kind in kinds if kind.recognises(event)), None)
        if kind:
            log = log if type(log) is kind else None
            session_id = as_text((log or kind()).session_of(event)) or (log.id if log else "")
            if (kind, session_id) not in self.found:
                self.found[kind, session_id] = kind(session_id), record
            log = self._latest = self.found[kind, session_id][0]
        if log:
            log.add(event)
        return log is not None


class _FileReader:
    """One pass over a file. Problems are held back until it proves readable, so that a wrong file gets one message."""

    def __init__(self, path: Path, on_problem: OnProblem, on_note: OnProblem) -> None:
        self.path = path
        self.on_problem, self.on_note = on_problem, on_note
        self.accepted = False
        self.pending: list[tuple[str, Exception | None]] = []  # each problem, with the error behind it
        self.traces = SpanCollector()
        self.without_agent = 0
        self.has_sessions = False
        self.unread: Counter[str] = Counter()

    def transcripts(self) -> Iterator[Transcript]:
        yield from self._read_all(self._records())
        for trace in read_traces(self.traces.trees(), self._catching_problems):
            with self._catching_problems(trace_place(trace.origin, trace.id)):
                if transcript := trace.transcript():
                    yield self._placed(transcript, trace.origin, self.path.name)
                else:
                    self.without_agent += 1

    def _records(self) -> Iterator[_Record]:
        path = self.path
        if path.suffix.lower() in TABLE_SUFFIXES:
            for place, row, value in sheets.conversations(path, self.on_note):
                yield _Record(value, place, f"{path.name}:{row}")
        elif path.suffix.lower() == ".eval":
            for name, value in inspect_ai.archived_samples(path, self.problem):
                yield _Record(value, f"{path}, {name}", name)
        else:
            for line, value in read_records(path, self.problem):
                yield _Record(value, line_place(path, line), f"{path.name}:{line}")

    def accept(self) -> None:
        self.accepted = True
        while self.pending:
            self.on_problem(self.pending.pop(0)[0])

    def problem(self, message: str, error: Exception | None = None) -> None:
        if self.accepted:
            self.on_problem(message)
            return
        self.pending.append((message, error))
        if len(self.pending) >= MAX_LEADING_PROBLEMS:
            raise self.unreadable_error()

    def unreadable_error(self) -> EvaluatorError:
        empty = t("Its spans show no model or tool") if self.traces else t("It is empty, or holds no conversation")
        known = joined(map(t, [*(known.name for known in FORMATS), *EVENT_LOGS, N_("CSV and XLSX")]))
        cause = self.pending[0][0] if self.pending else empty
        return EvaluatorError(
            t(
                "No transcript could be read from {path}. {cause}. Known formats: {known}.",
                path=self.path,
                cause=cause,
                known=known,
            )
        )

    def _read_all(self, records: Iterable[_Record], default_id: str = "") -> Iterator[Transcript]:
        """Reads the records of a file or of one list in it. A session's events are all in the same one."""
        logs = _Logs()
        leading: Counter[str] = Counter()  # the types of the lines before a log's first known one
        for record in records:
            with self._catching_problems(record.origin):
                if known := _format_of(record.value):
                    yield from self._read(known, record)
                elif logs.add(record):
                    if len(logs.found) == 1 and not self.accepted:
                        # Logs open with bookkeeping, of kinds that change with every version.
                        self.pending = [each for each in self.pending if not isinstance(each[1], _UnknownFormat)]
                        self.unread.update(leading)
                        leading.clear()
                else:
                    if not self.accepted and isinstance(record.value, dict) and "type" in record.value:
                        leading[as_text(record.value["type"])] += 1
                    items = enumerate(_items(record.value), 1)
                    inner = (_Record(item, _item_place(record.origin, n), f"{record.id}:{n}") for n, item in items)
                    named = isinstance(record.value, dict) and first(
                        record.value, "instance_id", "conversation_id", "id"
                    )
                    yield from self._read_all(inner, as_text(named or record.id))
        for log, opening in logs.found.values():
            with self._catching_problems(opening.origin):
                if (transcript := log.transcript()).trajectory.events:
                    self.has_sessions = True
                    yield self._placed(transcript, opening.origin, default_id or opening.id)

    def _read(self, known: Format, record: _Record) -> Iterator[Transcript]:
        for found in known.read(record.value):
            if isinstance(found, Span):
                self.traces.add(found, record.origin)
                continue
            if known.cases_per_file:
                found.case_id = f"{self.path.stem}/{found.case_id}"
                found.id = f"{found.case_id}#{found.round}"
            yield self._placed(found, record.origin, record.id)

    def _placed(self, transcript: Transcript, origin: str, default_id: str) -> Transcript:
        self.unread.update(transcript.unread)
        transcript.origin, transcript.id = origin, transcript.id or default_id
        return transcript

    @contextmanager
    def _catching_problems(self, origin: str) -> Iterator[None]:
        try:
            yield
        except EvaluatorError:
            raise
        except _MALFORMED_ERRORS as error:
            self.problem(t("{place}: {problem}", place=origin, problem=_explain(error)), error)


def _item_place(origin: str, number: int) -> str:
    return t("{origin}, item {number}", origin=origin, number=number)


def _format_of(value: Any) -> Format | None:
    if not isinstance(value, dict):
        return None
    return next((known for known in FORMATS if known.recognises(value)), None)


def _items(value: Any) -> Iterable[Any]:
    if isinstance(value, list | Iterator):
        return value
    if not isinstance(value, dict):
        raise ValueError(t("not a JSON object"))
    if "simulations" in value:
        return tau.simulations(value)
    if "eval" in value and "status" in value:
        return inspect_ai.samples(value)
    for key in _WRAPPERS:
        if isinstance(items := value.get(key), list | Iterator):
            # OpenHands once wrote its history as pairs of an action and an observation.
            pairs = (item if key == "history" and isinstance(item, list) else [item] for item in items)
            return chain.from_iterable(pairs)
    raise _UnknownFormat(t("an object with no 'messages', and in no other known format"))


def _explain(error: Exception) -> str:
    if isinstance(error, KeyError):
        return t("the field {field} is missing", field=error)
    if isinstance(error, RecursionError):
        return t("nested too deeply")
    if isinstance(error, msgspec.ValidationError):
        return msgspec_problem(error)
    if isinstance(error, json.JSONDecodeError):
        return t("not valid JSON ({problem} at column {column})", problem=json_problem(error), column=error.colno)
    return str(error) if isinstance(error, ValueError) else t("a field has the wrong type ({error})", error=error)
