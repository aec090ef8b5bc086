"""Notes which runs make up one evaluation of a skill, so that a stopped one can be resumed."""

from pathlib import Path
from typing import Any, cast

from msgspec import Struct, json, to_builtins

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import write_atomically
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.fingerprints import digest
from evaluator_agent.skills.catalog import skill_digest
from evaluator_agent.skills.loading import read_skill
from evaluator_agent.skills.options import SkillOptions, validate_options
from evaluator_agent.skills.plan import SkillPlan
from evaluator_agent.store import Store
from evaluator_agent.store.runs import find_run, list_runs
from evaluator_agent.suite.options import DEFAULT_STORE

_FILE = "evaluation.json"
# A resumed evaluation keeps the options that it began with, but for these. What grants or runs code is given again.
_NOT_KEPT = ("store", "resume", "max_tokens", "accept_drafts", "host", "allow_env", "allow_hosts", "install")


class EvaluationRecord(Struct):
    """Each of an evaluation's runs has a copy in its folder."""

    folder: str  # the skill's, absolute
    options: dict[str, Any]
    digest: str = ""  # of the skills' files and the model's name
    runs: dict[str, str] = {}  # each run's name, and its id

    def require_same(self, plan: SkillPlan, model: str | None) -> None:
        """Note what is evaluated, and refuse to resume with anything else. Each run checks its own cases."""
        skills = [plan.skill, *plan.siblings, *filter(None, [plan.old])]
        missing = [need.name for need in plan.environment.missing] if plan.environment else []
        now = digest(
            [model, plan.base_arm, missing, *([each.name, skill_digest(each, plan.withheld)] for each in skills)]
        )
        if self.runs and now != self.digest:
            raise EvaluatorError(
                t(
                    "The evaluation cannot be resumed: the model, the host, the skill, its library or what it lacks "
                    "has changed since it began, and old trials would be mixed with new ones. Undo the change, or run "
                    "without --resume."
                )
            )
        self.digest = now

    def add(self, store: Store, name: str, run_id: str) -> None:
        if self.runs.get(name) != run_id:
            self.runs[name] = run_id
            copies = (store.folder / "runs" / each / _FILE for each in self.runs.values())
            write_atomically({copy: [json.encode(self)] for copy in copies})


def recall_options(folder: str | Path, options: SkillOptions) -> tuple[SkillOptions, EvaluationRecord]:
    """The options to go on with, and the record of the evaluation: a new one, or the one that `resume` names."""
    validate_options(options)
    real = str(read_skill(folder).folder.resolve())
    if not (reference := options.get("resume")):
        kept = {name: value for name, value in options.items() if name not in _NOT_KEPT}
        return options, EvaluationRecord(real, to_builtins(kept, enc_hook=str))
    store = Store(options.get("store", DEFAULT_STORE), create=False)
    for run in [find_run(store, reference)] if isinstance(reference, str) else list_runs(store):
        if (file := run.folder / _FILE).is_file():
            record = json.decode(file.read_bytes(), type=EvaluationRecord)
            if record.folder == real:
                return cast(SkillOptions, record.options | options), record
    raise EvaluatorError(
        t("The store at {folder} holds no such evaluation of this skill. Run without --resume.", folder=store.folder)
    )
