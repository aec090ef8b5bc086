"""Plans an improvement: the files to edit and the most trials it can take. It calls no model and writes nothing."""

import os
from pathlib import Path
from typing import Unpack

from msgspec import Struct
from typing_extensions import TypedDict

from evaluator_agent._util.errors import EvaluatorError, refuse_unknown_options
from evaluator_agent._util.formatting import listed
from evaluator_agent._util.language import use_language
from evaluator_agent._util.translation import plural, sentences, t
from evaluator_agent.graph.request import validate_request
from evaluator_agent.improving.edits import read_tunable
from evaluator_agent.skills.lint_rules import SKILL_FILE
from evaluator_agent.skills.plan import SkillPlan as SkillPlan
from evaluator_agent.skills.plan import plan_skill
from evaluator_agent.suite.agent import Endpoint
from evaluator_agent.suite.loading import load_suite
from evaluator_agent.suite.model import Suite
from evaluator_agent.suite.options import DEFAULT_STORE

DEFAULT_ATTEMPTS = 3
MIN_CASES = 4
# With fewer, a gain cannot be told from the noise between rounds.
MIN_ROUNDS = 3


class ImproveOptions(TypedDict, total=False):
    store: str | Path
    attempts: int  # the most proposals to ask for
    max_tokens: int  # of proposer, agent and judge together
    seed: int  # for the split of the cases, and for faults
    agent: str  # a reference, in place of the suite's
    concurrency: int


class ImprovementPlan(Struct, kw_only=True):
    name: str
    target: Path  # the suite's file, or the skill's folder
    subject: Suite | SkillPlan
    files: dict[str, Path]  # the tunable ones, by the names that the proposer is shown
    texts: dict[str, str]
    cases: int
    holdout_cases: int
    rounds: int
    attempts: int

    @property
    def trials(self) -> int:
        """The most trials that the improvement can run."""
        return self.rounds * (self.cases * (1 + self.attempts) + 2 * self.holdout_cases)

    def describe(self) -> str:
        return t(
            "{name}: up to {proposals} for {files}, and up to {trials} on copies.",
            name=self.name,
            proposals=plural(self.attempts, "{count} proposal", "{count} proposals"),
            files=listed([*self.files]),
            trials=plural(self.trials, "{count} trial", "{count} trials"),
        )


def plan_improvement(
    target: str | Path, *, language: str | None = None, **options: Unpack[ImproveOptions]
) -> ImprovementPlan:
    """Work out what `improve` would do with the same `target` and options, without importing the agent."""
    with use_language(language):
        _validate_options(options)
        path = Path(target)
        is_skill = path.is_dir() or path.name.lower() == SKILL_FILE.lower()
        plan = _plan_for_skill(path, options) if is_skill else _plan_for_suite(path, options)
        if plan.cases < MIN_CASES:
            message = plural(
                plan.cases,
                "{name} has {count} case to tune on.",
                "{name} has {count} cases to tune on.",
                name=plan.name,
            )
            advice = t(
                "Half are hidden from the proposer to test its edits, so at least {least} are needed, and 20 or more "
                "are better. Add cases.",
                least=MIN_CASES,
            )
            raise EvaluatorError(sentences([message, advice]))
        return plan


def _validate_options(options: ImproveOptions) -> None:
    refuse_unknown_options(options, ImproveOptions.__annotations__)
    validate_request({name: value for name, value in options.items() if name not in ("store", "attempts")})
    if type(attempts := options.get("attempts", DEFAULT_ATTEMPTS)) is not int or attempts < 1:
        raise EvaluatorError(
            t("{name} is {value}; it must be a whole number, 1 or more.", name="attempts", value=repr(attempts))
        )


def _plan_for_suite(path: Path, options: ImproveOptions) -> ImprovementPlan:
    suite, path = load_suite(path).as_reference(), path.absolute()
    if not suite.tunable:
        raise EvaluatorError(
            t(
                "{name} marks no file as tunable. List those that a model may edit, as in `tunable: [prompt.md]`.",
                name=path.name,
            )
        )
    agent = options.get("agent", suite.agent)
    if isinstance(agent, Endpoint):
        raise EvaluatorError(
            t("The agent is an endpoint, so it would not read an edited copy. Name it as file.py:name.")
        )
    if isinstance(agent, str) and ".py:" in agent:
        agent = os.path.realpath(agent)
    # An edit is compared with the version before it, so the suite's minimum pass rate does not apply.
    gate = suite.gate.model_copy(update={"min_pass_rate": None})
    rounds = max(suite.rounds, MIN_ROUNDS)
    common_folder = os.path.commonpath([path.parent.resolve(), *map(os.path.dirname, suite.tunable)])
    files = {os.path.relpath(file, common_folder): Path(file) for file in suite.tunable}
    sets = [case.set for case in suite.cases]
    return ImprovementPlan(
        name=suite.name,
        target=path.parent.resolve() / path.name,
        subject=suite.model_copy(update={"agent": agent, "gate": gate, "rounds": rounds}),
        files=files,
        texts={name: read_tunable(file) for name, file in files.items()},
        cases=sets.count("core") + sets.count("dynamic"),
        holdout_cases=sets.count("holdout"),
        rounds=rounds,
        attempts=options.get("attempts", DEFAULT_ATTEMPTS),
    )


def _plan_for_skill(path: Path, options: ImproveOptions) -> ImprovementPlan:
    if "agent" in options:
        raise EvaluatorError(t("A skill is tried on --model, so it takes no --agent."))
    skill_plan = plan_skill(path, store=options.get("store", DEFAULT_STORE), draft=False)
    skill = skill_plan.skill
    if not skill.loads:
        raise EvaluatorError(t("{path} does not load: {message}", path=path, message=skill.problems[-1].message))
    return ImprovementPlan(
        name=skill.name,
        target=skill.folder.resolve(),
        subject=skill_plan,
        files={skill.file.name: skill.file.resolve()},
        texts={skill.file.name: read_tunable(skill.file)},
        cases=len(skill_plan.authored.tasks) + len(skill_plan.authored.triggers),
        holdout_cases=0,
        rounds=skill_plan.rounds,
        attempts=options.get("attempts", DEFAULT_ATTEMPTS),
    )
