"""Tries versions of an agent, each on a fresh copy of its project and in a process of its own.

A worker would not do: it shares the working folder and import path of a parent that runs the checks.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct, json

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import one_line
from evaluator_agent._util.references import file_of
from evaluator_agent.improving.candidates import Candidate, copy_folder, project_folder, relocate_paths
from evaluator_agent.improving.edits import FileTexts
from evaluator_agent.improving.plan import ImprovementPlan, ImproveOptions
from evaluator_agent.skills.results import load_finished_run
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run
from evaluator_agent.suite.model import Suite
from evaluator_agent.suite.options import Options


class Retest(Struct):
    """What the process is asked for."""

    suite: dict[str, Any]
    judge: str | None
    store: str
    options: dict[str, Any]
    import_path: list[str]
    watched: list[str]


class Retested(Struct):
    run_id: str = ""
    opened: list[str] = []  # of the watched files
    refusal: str | None = None


class SuiteCandidateRunner:
    def __init__(
        self,
        plan: ImprovementPlan,
        suite: Suite,
        judge: str | None,
        store: Store,
        scratch: Path,
        options: ImproveOptions,
    ) -> None:
        self._plan, self._suite, self._judge, self._store = plan, suite, judge, store
        self._options: Options = {"seed": options.get("seed", 0)}
        if "concurrency" in options:
            self._options["concurrency"] = options["concurrency"]
        code = [Path(file) for file in map(file_of, (suite.agent, suite.setup)) if file]
        self._project = project_folder([plan.target, *plan.files.values(), *code])
        # Every copy is made from this one, so that what the user saves meanwhile reaches no comparison.
        self._frozen, self._copy = scratch / "frozen", scratch / "copy" / self._project.name
        copy_folder(self._project, self._frozen)

    def measure(self, texts: FileTexts, *, max_tokens: int | None = None, holdout: bool = False) -> Candidate:
        shutil.rmtree(self._copy, ignore_errors=True)
        copy_folder(self._frozen, self._copy)
        copies = {name: self._copy / path.relative_to(self._project) for name, path in self._plan.files.items()}
        for name, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)  # it may be read-only
            copy.write_bytes(texts[name].encode())
        selection = {"sets": "holdout", "release": True} if holdout else {}
        import_path = [str(self._plan.target.parent), *map(os.path.realpath, sys.path)]
        done = self._run(
            Retest(
                suite=self._in_copy(self._suite.model_dump(mode="json", exclude_unset=True)),
                judge=self._judge,
                store=str(self._store.path.parent),
                options={**self._options, **selection, "max_tokens": max_tokens},
                import_path=self._in_copy(import_path),
                watched=[*map(str, copies.values())],
            )
        )
        played = load_finished_run(self._store, find_run(self._store, done.run_id).report())
        return Candidate(texts, [played], [name for name, copy in copies.items() if str(copy) not in done.opened])

    def _in_copy(self, value: Any) -> Any:
        return relocate_paths(value, self._project, self._copy)

    def _run(self, retest: Retest) -> Retested:
        process = subprocess.run(
            [sys.executable, "-P", "-m", "evaluator_agent.improving.candidate_main"],
            input=json.encode(retest),
            capture_output=True,
            cwd=self._in_copy(os.getcwd()),
        )
        try:
            done = json.decode(process.stdout, type=Retested)
        except DecodeError:
            said = one_line(process.stderr.decode(errors="replace")[-300:])
            done = Retested(refusal=f"The agent's process ended with exit code {process.returncode}. {said}".strip())
        if done.refusal:
            raise EvaluatorError(done.refusal.replace(str(self._copy), str(self._project)))
        return done
