"""Measures a candidate version of a skill, on a copy of its folder."""

import shutil
from pathlib import Path

from msgspec.structs import replace

from evaluator_agent._util.language import use_language
from evaluator_agent._util.loop import run_sync
from evaluator_agent._util.translation import N_
from evaluator_agent.improving.candidates import Revision, copy_folder
from evaluator_agent.improving.edits import FileTexts, ProposalRejected, normalize_text
from evaluator_agent.improving.plan import ImproveOptions
from evaluator_agent.models.params import Model
from evaluator_agent.skills.front_matter import read_front_matter
from evaluator_agent.skills.hosts.builtin import Builtin
from evaluator_agent.skills.loading import Skill, read_skill, read_text
from evaluator_agent.skills.options import SkillOptions
from evaluator_agent.skills.plan import CaseBatch, SkillPlan
from evaluator_agent.skills.runs import BatchRunner, SkillRunSettings
from evaluator_agent.store import Store
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY


class SkillCandidateRunner:
    def __init__(
        self, plan: SkillPlan, model: Model, judge: Model | None, store: Store, scratch: Path, options: ImproveOptions
    ) -> None:
        self._plan, self._host, self._judge, self._store = plan, Builtin(), judge, store
        self._model = self._host.connect(model)
        self._options: SkillOptions = {"concurrency": options.get("concurrency", DEFAULT_CONCURRENCY)}
        self._batch = CaseBatch(tasks=plan.authored.tasks, triggers=plan.authored.triggers)
        self._fixed_fields = _fixed_fields(plan.skill)
        self._snapshot, self._copy = scratch / "frozen", scratch / "copy" / plan.skill.folder.name
        copy_folder(plan.skill.folder.resolve(), self._snapshot)

    def measure(self, texts: FileTexts, *, max_tokens: int | None = None, holdout: bool = False) -> Revision:
        """Ignores `max_tokens` and `holdout`: a skill has no holdout, and its runs cannot stop at a budget."""
        shutil.rmtree(self._copy, ignore_errors=True)
        copy_folder(self._snapshot, self._copy)
        for name, text in texts.items():
            (self._copy / name).unlink()  # it may be a link to the user's file
            (self._copy / name).write_bytes(text.encode())
        skill = read_skill(self._copy)
        if not skill.loads:
            raise ProposalRejected(
                N_("The skill no longer loads: {problem}"), problem=lambda: read_skill(self._copy).problems[-1].message
            )
        if _fixed_fields(skill) != self._fixed_fields:
            raise ProposalRejected(N_("It changes the skill's front matter, of which only the description may change."))
        plan = replace(self._plan, skill=skill)
        settings = SkillRunSettings(
            plan, self._store, self._host, self._model, self._judge, self._options, None, lambda stage: None
        )
        with use_language("en"):  # the proposer reads the findings
            runner = BatchRunner(settings, self._batch)
            run_sync(runner.measure())
        return Revision(texts, list(runner.finished.values()))


def _fixed_fields(skill: Skill) -> dict[str, str]:
    """The front matter that must not change: all but the description, as it can grant tools and set hooks."""
    fields = read_front_matter(normalize_text(read_text(skill.file)), skill.file.name).fields
    return {key: repr(field.node) for key, field in fields.items() if key != "description"}
