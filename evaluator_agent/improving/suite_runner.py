"""Runs a suite on each candidate, in a fresh copy of the agent's project and a child process of its own.

`--workers` would not do: Python checks run in the parent, which would still import them from the original project.
"""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from traceback import walk_stack
from typing import Any, BinaryIO

from msgspec import DecodeError, Struct, json

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import one_line
from evaluator_agent._util.langgraph_project import code_reference
from evaluator_agent._util.language import use_language
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.process import send_traces
from evaluator_agent._util.references import file_of
from evaluator_agent._util.translation import current_language, sentences, t
from evaluator_agent.api import evaluate
from evaluator_agent.execution.child_process import ChildProcess
from evaluator_agent.execution.runner import TrialRunner
from evaluator_agent.execution.tool_guard import block_stray_calls
from evaluator_agent.improving.candidates import Revision, copy_folder, project_folder, relocate_paths
from evaluator_agent.improving.edits import FileTexts
from evaluator_agent.improving.plan import ImprovementPlan, ImproveOptions
from evaluator_agent.skills.results import load_finished_run
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.suite.model import Suite
from evaluator_agent.suite.model_specs import ModelSpec
from evaluator_agent.suite.options import Options


class _RunRequest(Struct):
    """What the child process is asked to run."""

    suite: dict[str, Any]
    judge: str | None
    store: str
    options: dict[str, Any]
    folder: str
    import_path: list[str]
    watched: list[str]  # the edited files; an edit to one that is never opened cannot have had an effect
    language: str  # the user's


class _RunReply(Struct):
    run_id: str = ""
    opened: list[str] = []  # of the watched files
    error: str | None = None


class SuiteCandidateRunner:
    def __init__(
        self,
        plan: ImprovementPlan,
        suite: Suite,
        judge: str | ModelSpec | None,
        store: Store,
        scratch: Path,
        options: ImproveOptions,
    ) -> None:
        self._options: Options = {"seed": options.get("seed", 0)}
        if isinstance(judge, ModelSpec):
            self._options["params"], judge = judge.params, judge.model
        self._plan, self._suite, self._judge, self._store = plan, suite, judge, store
        if "concurrency" in options:
            self._options["concurrency"] = options["concurrency"]
        code = [Path(file) for file in map(file_of, (code_reference(suite.agent), suite.setup)) if file]
        self._project = project_folder([plan.target, *plan.files.values(), *code])
        # Every copy is made from this one, so that edits which the user saves meanwhile affect no comparison.
        self._snapshot, self._copy = scratch / "frozen", scratch / "copy" / self._project.name
        self._log = scratch / "candidate.log"
        copy_folder(self._project, self._snapshot)

    def measure(self, texts: FileTexts, *, max_tokens: int | None = None, holdout: bool = False) -> Revision:
        """Run the suite, or only its `holdout` cases, with `texts` in place of the editable files."""
        shutil.rmtree(self._copy, ignore_errors=True)
        copy_folder(self._snapshot, self._copy)
        copies = {name: self._copy / path.relative_to(self._project) for name, path in self._plan.files.items()}
        for name, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)  # it may be read-only
            copy.write_bytes(texts[name].encode())
        selection = {"sets": "holdout", "release": True} if holdout else {}
        import_path = [str(self._plan.target.parent), *map(os.path.realpath, sys.path)]
        reply = self._run(
            _RunRequest(
                suite=self._in_copy(self._suite.model_dump(mode="json", exclude_unset=True)),
                judge=self._judge,
                store=str(self._store.path.parent),
                options={**self._options, **selection, "max_tokens": max_tokens},
                folder=self._in_copy(os.getcwd()),
                import_path=self._in_copy(import_path),
                watched=[*map(str, copies.values())],
                language=current_language(),
            )
        )
        run = load_finished_run(self._store, find_run(self._store, reply.run_id).report())
        return Revision(texts, [run], [name for name, copy in copies.items() if str(copy) not in reply.opened])

    def _in_copy(self, value: Any) -> Any:
        return relocate_paths(value, self._project, self._copy)

    def _run(self, request: _RunRequest) -> _RunReply:
        child = ChildProcess(_run_in_child, log=self._log)
        try:
            with suppress(BrokenPipeError), child.requests:
                child.requests.write(json.encode(request))
            with child.replies:
                output = child.replies.read()
        finally:
            exit_code = child.close()
        try:
            reply = json.decode(output, type=_RunReply)
        except DecodeError:
            printed = one_line(self._log.read_text(encoding="utf-8", errors="replace")[-300:])
            ended = t("The agent's process ended with exit code {code}.", code=exit_code)
            reply = _RunReply(error=sentences([ended, printed]))
        if reply.error:
            raise EvaluatorError(reply.error.replace(str(self._copy), str(self._project)))
        return reply


def _run_in_child(requests: BinaryIO, replies: BinaryIO) -> None:
    block_stray_calls()
    request = json.decode(requests.read(), type=_RunRequest)
    os.chdir(request.folder)
    sys.path[:] = request.import_path
    opened = _watch_files(request.watched)
    try:
        # In English, since the proposer reads the findings.
        report = evaluate(
            None, request.suite, judge=request.judge, store=request.store, language="en", **request.options
        )
        reply = _RunReply(report.run_id, sorted(opened))
    except EvaluatorError as error:
        reply = _RunReply(error=Masker().text(_in_users_language(error, request)))
    replies.write(json.encode(reply))
    send_traces()


def _in_users_language(error: EvaluatorError, request: _RunRequest) -> str:
    """Most errors come from loading the suite or its agent, which costs nothing to do again."""
    if request.language != "en":
        try:
            with use_language(request.language):
                TrialRunner(load_suite(request.suite))
        except EvaluatorError as translated:
            return str(translated)
    return str(error)


def _watch_files(files: list[str]) -> set[str]:
    """A set to which each of the files is added once the agent's side opens or imports it."""
    opened: set[str] = set()

    def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and len(opened) < len(files) and not isinstance(arguments[0], int):
            path = os.path.realpath(os.fsdecode(arguments[0]))
            if path in files and not _opened_by_evaluator():
                opened.add(path)

    sys.addaudithook(on_audit_event)
    return opened


def _opened_by_evaluator() -> bool:
    """Called from the audit hook. The evaluator reads the files too, to notice edits before a run is resumed."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe(2)))
    return next((name for name in modules if not name.startswith("pathlib")), "").startswith("evaluator_agent.")
