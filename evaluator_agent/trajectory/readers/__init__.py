"""Reads transcripts from files, and recognises each record's format by its content.

To add a format, write a module with `recognises(record)` and `read(record)`, and list it in `FORMATS`. `read` yields
a `Transcript` for a conversation (see `atif`), or a `Span` for each part of a trace (see `langsmith`).
A log with one event to a line is an `EventLog` instead (see `codex`), listed in `EVENT_LOGS`.
The modules `records`, `dialects`, `assembly`, `sessions`, `spans` and `span_walk` are shared by the readers.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import counted
from evaluator_agent.trajectory.events import Transcript
from evaluator_agent.trajectory.readers import atif, chat, claude_code, codex, langfuse, langsmith, otel, tau
from evaluator_agent.trajectory.readers.records import OnProblem, read_records
from evaluator_agent.trajectory.readers.sessions import EventLog, Session
from evaluator_agent.trajectory.readers.span_walk import trajectory_of
from evaluator_agent.trajectory.readers.spans import Span, SpanCollector


class Format(NamedTuple):
    name: str
    recognises: Callable[[dict[str, Any]], bool]
    read: Callable[[dict[str, Any]], Iterable[Transcript | Session | Span]]
    cases_per_file: bool = False  # its case ids mean nothing outside their file


FORMATS = (
    Format('JSON Lines of {"id", "messages"}', chat.recognises, chat.read),
    Format("tau-bench results", tau.recognises_result, tau.read_result, cases_per_file=True),
    Format("tau2 results", tau.recognises_simulation, tau.read_simulation),
    Format("OpenTelemetry GenAI spans", otel.recognises, otel.read),
    Format("LangSmith runs", langsmith.recognises, langsmith.read),
    Format("Langfuse traces", langfuse.recognises, langfuse.read),
    Format("ATIF", atif.recognises, atif.read),
)
EVENT_LOGS: dict[str, type[EventLog]] = {
    "Claude Code logs and stream-json": claude_code.ClaudeCodeLog,
    "Codex rollouts": codex.CodexRollout,
    "codex exec --json": codex.CodexExec,
}
# A file that has given only problems so far is refused after this many.
MAX_LEADING_PROBLEMS = 1000
# APIs and exporters wrap their list of records in an object, under one of these.
_WRAPPERS = ("data", "runs", "spans", "traces")
_UNKNOWN = "an object with no 'messages', and in no other known format"
# What a reader raises on a record of the wrong shape.
_MALFORMED_ERRORS = (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError, RecursionError)


def read_transcripts(
    path: str | PathLike[str], on_problem: OnProblem, on_note: OnProblem | None = None
) -> Iterator[Transcript]:
    """The transcripts in a file. A broken record goes to `on_problem`, with its line, and the rest are read.

    `on_note` is told how many sound traces were left out because they show no agent.
    Raises EvaluatorError if the file cannot be opened or holds no transcript at all.
    """
    reader = _FileReader(Path(path), on_problem)
    for transcript in reader.transcripts():
        reader.accept()
        yield transcript
    if not reader.accepted:
        raise reader.unreadable_error()
    if on_note and reader.without_agent:
        on_note(f"{path}: {counted(reader.without_agent, 'trace')} left out, with no model or tool")
    if on_note and reader.unread:
        kinds = ", ".join(f"{kind} ({count})" for kind, count in reader.unread.most_common(10))
        on_note(f"{path}: parts of these unknown kinds were left out: {kinds}")


class _FileReader:
    """One pass over a file. Problems are held back until it proves readable, so that a wrong file gets one message."""

    def __init__(self, path: Path, on_problem: OnProblem) -> None:
        self.path = path
        self.on_problem = on_problem
        self.accepted = False
        self.pending: list[str] = []
        self.traces = SpanCollector()
        self.without_agent = 0
        self.unread: Counter[str] = Counter()
        self.logs: dict[str, tuple[EventLog, str, str]] = {}  # by session id, each with its origin and default id
        self.log: EventLog | None = None  # that of the latest event

    def transcripts(self) -> Iterator[Transcript]:
        for line, value in read_records(self.path, self.problem):
            yield from self._read(value, f"{self.path}, line {line}", f"{self.path.name}:{line}")
        for log, origin, default_id in self.logs.values():
            with self._catching_problems(origin):
                if (transcript := self._transcript(log, origin, default_id)).trajectory.events:
                    yield transcript
        for trace, origin, roots in self.traces.trees():
            with self._catching_problems(f"{origin}, trace {trace}"):
                if trajectory := trajectory_of(roots):
                    yield Transcript(trace or self.path.name, trajectory, origin=origin)
                else:
                    self.without_agent += 1

    def accept(self) -> None:
        self.accepted = True
        while self.pending:
            self.on_problem(self.pending.pop(0))

    def problem(self, message: str) -> None:
        if self.accepted:
            self.on_problem(message)
            return
        self.pending.append(message)
        if len(self.pending) >= MAX_LEADING_PROBLEMS:
            raise self.unreadable_error()

    def unreadable_error(self) -> EvaluatorError:
        cause = self.pending[0] if self.pending else "Its spans show no model or tool" if self.traces else "It is empty"
        known = "; ".join([*(known.name for known in FORMATS), *EVENT_LOGS])
        return EvaluatorError(f"No transcript could be read from {self.path}. {cause}. Known formats: {known}.")

    def _read(self, value: Any, origin: str, default_id: str) -> Iterator[Transcript]:
        with self._catching_problems(origin):
            known = _format_of(value)
            if not known and isinstance(value, dict) and self._add_event(value, origin, default_id):
                return
            if not known:
                for number, item in enumerate(_items(value), 1):
                    yield from self._read(item, f"{origin}, item {number}", f"{default_id}:{number}")
                return
            for found in known.read(value):
                if isinstance(found, Span):
                    self.traces.add(found, origin)
                    continue
                transcript = self._transcript(found, origin, default_id)
                if known.cases_per_file:
                    transcript.case_id = f"{self.path.stem}/{transcript.case_id}"
                    transcript.id = f"{transcript.case_id}#{transcript.round}"
                yield transcript

    def _transcript(self, found: Transcript | Session, origin: str, default_id: str) -> Transcript:
        if isinstance(found, Session):
            self.unread += found.unread
            found = Transcript(found.id, found.trajectory())
        found.origin, found.id = origin, found.id or default_id
        return found

    def _add_event(self, event: dict[str, Any], origin: str, default_id: str) -> bool:
        """Gives the record to the log of its session. False if it belongs to no log."""
        log = self.log
        if not (log and log.recognises(event)):
            if kind := next((kind for kind in EVENT_LOGS.values() if kind.recognises(event)), None):
                log = kind()
            elif not log:
                return False
        if not self.log and not self.accepted:
            # Logs open with bookkeeping, of kinds that change with every version.
            self.pending = [problem for problem in self.pending if not problem.endswith(_UNKNOWN)]
        assert log
        session_id = (log.session_of(event) if log.recognises(event) else None) or log.id
        if log is not self.log or session_id != log.id:
            log, _, _ = self.logs.setdefault(str(session_id or origin), (type(log)(session_id), origin, default_id))
        self.log = log
        log.add(event)
        return True

    @contextmanager
    def _catching_problems(self, origin: str) -> Iterator[None]:
        try:
            yield
        except EvaluatorError:
            raise
        except _MALFORMED_ERRORS as error:
            self.problem(f"{origin}: {_explain(error)}")


def _format_of(value: Any) -> Format | None:
    if not isinstance(value, dict):
        return None
    return next((known for known in FORMATS if known.recognises(value)), None)


def _items(value: Any) -> Iterable[Any]:
    if isinstance(value, list | Iterator):
        return value
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    if "simulations" in value:
        return tau.simulations(value)
    for key in _WRAPPERS:
        if isinstance(items := value.get(key), list | Iterator):
            return items
    raise ValueError(_UNKNOWN)


def _explain(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"the field {error} is missing"
    if isinstance(error, RecursionError):
        return "nested too deeply"
    return str(error) if isinstance(error, ValueError) else f"a field has the wrong type ({error})"
