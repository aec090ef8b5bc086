"""Asks a model through OpenAI's batch files, which vLLM reads too, in place of calls."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import write_atomically
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import N_, plural, t
from evaluator_agent.models.calls import CallFailed, Prompt, read_reply
from evaluator_agent.models.reply_checks import withheld
from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.parser_errors import msgspec_problem
from evaluator_agent.trajectory.readers.assembly import model_use
from evaluator_agent.trajectory.readers.records import line_place, read_records
from evaluator_agent.trajectory.text import as_text, reply_text, shorten, strip_thinking
from evaluator_agent.trajectory.usage import add_usage

T = TypeVar("T")

_ID_CHARS = 48  # some providers take at most 64
_MAX_ERROR_CHARS = 500
_PROBLEMS_LISTED = 5
_NO_REPLY = N_(
    "The batch holds no reply for this trial. A reply fits only the input, suite and judge that --batch-out was given."
)


class KeptReplies(Protocol):
    """Keeps replies across runs, without blocking."""

    async def get(self, key: str) -> bytes | None: ...
    def put(self, key: str, answer: bytes, /) -> None: ...


class _Message(Struct):
    content: Any = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Body(Struct):
    choices: list[_Choice] = []
    usage: Any = None
    error: Any = None


class _Response(Struct):
    status_code: int = 200
    body: _Body | None = None


class _OutputLine(Struct):
    """A line of a batch's output file or error file."""

    custom_id: str
    id: Any = None  # tells two like replies from one that was read twice
    response: _Response | None = None
    error: Any = None


class Batch:
    """The replies in the files at `paths`, and the requests that still have none."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.replies: dict[str, list[_OutputLine]] = defaultdict(list)
        self.requests: dict[str, bytes] = {}
        self.notes: list[str] = []  # lines that could not be read
        self.written = False
        for path in paths:
            self._read(Path(path))

    def write_requests(self, path: Path) -> None:
        write_atomically({path: self.requests.values()})
        self.written = True

    def _read(self, path: Path) -> None:
        problems: list[str] = []
        found = 0
        for number, record in read_records(path, problems.append):
            if isinstance(record, dict) and "body" in record and "response" not in record:
                raise EvaluatorError(
                    t("{path} holds requests. Give --batch-in the output file of the finished batch.", path=path)
                )
            try:
                line = msgspec.convert(record, _OutputLine, strict=False)
            except msgspec.ValidationError as error:
                problem = t("not a line of a batch's output ({problem})", problem=msgspec_problem(error))
                problems.append(t("{place}: {problem}", place=line_place(path, number), problem=problem))
                continue
            if line not in self.replies[line.custom_id]:
                self.replies[line.custom_id].append(line)
            found += 1
        listed = [Masker().text(problem) for problem in problems[:_PROBLEMS_LISTED]]
        if problems and not found:
            advice = t(
                "{path} holds no reply. Give --batch-in a batch's output file: JSON Lines in OpenAI's format.",
                path=path,
            )
            raise EvaluatorError("\n".join([advice, *listed]))
        self.notes += listed
        if unlisted := len(problems) - len(listed):
            self.notes.append(
                plural(
                    unlisted,
                    "{count} more line of {path} could not be read.",
                    "{count} more lines of {path} could not be read.",
                    path=path,
                )
            )


class BatchCaller:
    """Stands in for a StructuredCaller. It answers from the batch's replies, and adds a request where it cannot.

    Readable replies are kept in `cache`, so that the answer to a follow-up question may come in a later file.
    `usage` goes by `name`, and counts the replies to what was asked. The requests name `model`.
    """

    calls = 0

    def __init__(self, batch: Batch, name: str, model: str, params: dict[str, Any], cache: KeptReplies) -> None:
        self.has_answered = False
        self.usage = ModelUse(name, {key: value for key, value in params.items() if key == "temperature"})
        self._batch, self._model, self._params, self._cache, self._masker = batch, model, params, cache, Masker()
        self._counted: set[str] = set()

    async def ask(self, prompt: Prompt, read: Callable[[str, str], T], *, retry_unreadable: bool = True) -> T:
        """Returns `read(reply, prompt.question)`. Raises CallFailed if there is no reply that can be read."""
        messages = [{"role": "system", "content": prompt.instructions}, {"role": "user", "content": prompt.content}]
        body = {"model": self._model, "messages": messages, **self._params}
        custom_id = sha256(msgspec.json.encode(body)).hexdigest()[:_ID_CHARS]
        self._count(custom_id)
        failure = CallFailed("empty", t(_NO_REPLY))
        for line in reversed(self._batch.replies.get(custom_id, ())):
            try:
                text, finish_reason = self._text(line)
                answer = read_reply(text, finish_reason, read, prompt.question)
            except CallFailed as error:
                failure = error
                continue
            self._cache.put(custom_id, text.encode())
            return answer
        if kept := await self._cache.get(custom_id):
            return read_reply(kept.decode(), "", read, prompt.question)
        request = {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions", "body": body}
        self._batch.requests[custom_id] = msgspec.json.encode(request) + b"\n"
        raise failure

    def _count(self, custom_id: str) -> None:
        """Adds the tokens of a request's replies once. One that cannot be read was paid for too."""
        if custom_id in self._counted:
            return
        self._counted.add(custom_id)
        for line in self._batch.replies.get(custom_id, ()):
            if line.response and (body := line.response.body) and body.choices:
                self.has_answered = True
                used = msgspec.structs.replace(model_use(self.usage.name, body.usage), params=self.usage.params)
                if used.input_tokens is not None:
                    self.usage = used if self.usage.input_tokens is None else add_usage([self.usage], [used])[0]

    def _text(self, line: _OutputLine) -> tuple[str, str]:
        """The reply's text and its finish reason. Raises CallFailed for a request that failed."""
        response = line.response or _Response()
        body = response.body or _Body()
        choice = body.choices[0] if body.choices else None
        error = line.error or body.error or (choice and choice.message.refusal)
        if error or response.status_code != 200 or choice is None:
            detail = as_text(error.get("message", error) if isinstance(error, dict) else error)
            detail = detail or t("It has status {status} and no usable reply.", status=response.status_code)
            message = t(
                "The request failed in the batch. {detail}", detail=shorten(self._masker.text(detail), _MAX_ERROR_CHARS)
            )
            raise CallFailed("rejected", message)
        text, finish = self._masker.text(reply_text(choice.message.content)), (choice.finish_reason or "").lower()
        if failure := withheld(finish, has_answer=bool(strip_thinking(text).strip())):
            raise CallFailed("refused", failure.message)
        return text, finish
