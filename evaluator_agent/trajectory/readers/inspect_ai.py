"""Reads Inspect's logs, `.json` and `.eval`. Each sample in each epoch is a conversation."""

import json
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evaluator_agent._util.errors import EvaluatorError, os_reason
from evaluator_agent._util.translation import t
from evaluator_agent.trajectory.events import Transcript
from evaluator_agent.trajectory.readers.assembly import model_use
from evaluator_agent.trajectory.readers.records import OnProblem
from evaluator_agent.trajectory.readers.sessions import Record, Session
from evaluator_agent.trajectory.stop_reasons import STOP_REASONS
from evaluator_agent.trajectory.text import as_text, message_text

_OUTCOMES: dict[Any, bool] = {"C": True, 1: True, "I": False, "P": False, "N": False, 0: False}


def samples(log: Record) -> Iterator[Any]:
    """The samples of a `.json` log, each with what the log says of them all."""
    if not log.get("samples"):
        raise ValueError(t("an Inspect log without its samples; run the task without --no-log-samples"))
    return (sample | {"eval": log["eval"]} for sample in log["samples"])


def archived_samples(path: Path, on_problem: OnProblem) -> Iterator[tuple[str, Any]]:
    """The samples of an `.eval` log, each with its name there. It is a ZIP file, lately compressed with Zstandard."""
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    damaged = (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, KeyError, ValueError, TypeError)
    try:
        with zipfile.ZipFile(path) as archive:
            names = dict.fromkeys(archive.namelist())  # a sample that was logged twice counts once
            header = json.loads(archive.read("header.json" if "header.json" in names else "_journal/start.json"))
            for name in (name for name in names if name.startswith("samples/") and name.endswith(".json")):
                try:
                    yield name, json.loads(archive.read(name)) | {"eval": header["eval"]}
                except damaged as error:
                    on_problem(t("{path}, {name}: the sample is damaged ({error})", path=path, name=name, error=error))
    except damaged:
        raise EvaluatorError(
            t("{path} is not an Inspect log, or is cut off. Copy it again once its run ends.", path=path)
        ) from None
    except OSError as error:
        raise EvaluatorError(t("Cannot read {path}: {reason}.", path=path, reason=os_reason(error))) from None


def recognises(record: Record) -> bool:
    return {"epoch", "target", "messages"} <= record.keys() or {"epoch", "eval"} <= record.keys()


def read(sample: Record) -> Iterator[Transcript]:
    case_id = "/".join(filter(None, map(as_text, ((sample.get("eval") or {}).get("task"), sample["id"]))))
    session = Session(f"{case_id}#{sample['epoch']}")
    for message in sample.get("messages") or ():
        _add_message(session, message)
    # An agent that ends by calling `submit` has its answer only in the output.
    answer = (sample.get("output") or {}).get("completion")
    said = [message["content"] for message in session.messages if message["role"] == "assistant"]
    if session.messages and session.messages[-1]["role"] == "tool" and answer not in said:
        session.add_text("assistant", answer)
    for name, usage in (sample.get("model_usage") or {}).items():
        # Versions differ in whether `input_tokens` includes the cached ones.
        counts = {"input": usage["total_tokens"] - usage["output_tokens"], "output": usage["output_tokens"]}
        session.uses[name] = model_use(name, counts | {"cached": usage.get("input_tokens_cache_read")})
    if error := sample.get("error"):
        session.stop = "crashed", error["message"]
    elif limit := sample.get("limit"):
        timed = limit["type"] in ("time", "working")
        session.stop = "timeout" if timed else "step_limit", STOP_REASONS["sample_limit"].format(kind=limit["type"])
    transcript = session.transcript()
    transcript.trajectory.seconds = sample.get("total_time")
    score = next(iter((sample.get("scores") or {}).values()), sample.get("score") or {}).get("value")
    transcript.success = None if isinstance(score, dict | list) else _OUTCOMES.get(score)
    transcript.case_id, transcript.round = case_id, sample["epoch"]
    yield transcript


def _add_message(session: Session, message: Record) -> None:
    content = message.get("content")
    if message["role"] == "tool":
        error = message.get("error") or message.get("tool_error")
        cause = error["message"] if isinstance(error, dict) else error
        parts = content if isinstance(content, list) else [content]
        shown = [f"[{part['type']}]" if isinstance(part, dict) and "text" not in part else part for part in parts]
        session.add_result(message.get("tool_call_id"), cause or message_text(shown), bool(error))
        return
    if isinstance(content, list):
        content = [block for part in content for block in _blocks(part)]
    calls = [call | {"name": call["function"], "function": None} for call in message.get("tool_calls") or ()]
    session.add_item({"role": message["role"], "content": content, "tool_calls": calls}, model=message.get("model"))


def _blocks(part: Record) -> list[Record]:
    """Here `tool_use` is a call that the provider ran, with its result."""
    if part.get("type") != "tool_use":
        return [part]
    call = {"type": "server_tool_call", "name": part.get("name") or part["tool_type"], "args": part.get("arguments")}
    return [call, {"type": "server_tool_result", "output": part.get("result") or None, "error": part.get("error")}]
