"""The data model of a suite: its settings, cases and turns."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, get_args

from msgspec import Struct
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from evaluator_agent._util.translation import t
from evaluator_agent.suite.agent import Agent
from evaluator_agent.suite.assertions import WORK_FOLDER_CHECKS, ExpectedCall, HasAssertions
from evaluator_agent.suite.bans import banned_command, banned_path
from evaluator_agent.suite.candidates import Candidates
from evaluator_agent.suite.environment import Environment
from evaluator_agent.suite.fields import (
    Data,
    FileModel,
    FilePath,
    Many,
    NonEmptyText,
    Patterns,
    Reference,
    Texts,
    ToolName,
    ToolNames,
    lowercase,
)
from evaluator_agent.suite.inputs import Configurable, History, InputFile, StoreItem
from evaluator_agent.suite.metrics import Metrics
from evaluator_agent.suite.model_specs import JudgeSpec, ModelSpec, Price
from evaluator_agent.suite.tools import ANY_TOOL, Fault, ToolSpec
from evaluator_agent.suite.verifier_setting import RuleLevel, VerifierRule, VerifierSetting

Difficulty = Literal["easy", "medium", "hard"]
CaseSet = Literal["core", "dynamic", "holdout", "selfcheck"]
Source = Literal["log", "expert", "boundary", "adversarial", "generated"]

EASY_SECONDS = 60.0
DEFAULT_SECONDS = 180.0
MAX_ROUNDS = 100_000

_LEVELS = {"l1": "easy", "l2": "medium", "none": None}
_any_letter_case = BeforeValidator(lowercase)
TWIN_TAG = "faulted-twin"  # marks the copy of a case that --faulted-twins adds
TWIN_SUFFIX = "+fault"  # ends that copy's id


def difficulty_named(name: Any) -> Any:
    """The usual name of a difficulty; None for "none"."""
    return _LEVELS.get(lowercase(name), lowercase(name)) if isinstance(name, str) else name


class Turn(HasAssertions):
    """What the user says next, or answers to an interrupt, and what is expected of the agent's reply."""

    short_for = "user"

    user: str | None = None
    resume: Data = None
    attachments: Many[FilePath] = ()
    new_thread: bool = False  # a new conversation, with the same store
    slots: Patterns | None = None
    confirms: ToolNames = ()
    cancels: ToolNames = ()

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if self.user is None and not self.resumes:
            raise ValueError(t("A turn needs 'user' (what the user says) or 'resume' (the reply to an interrupt)."))
        if self.user is None and (self.attachments or self.new_thread):
            raise ValueError(t("A turn with 'attachments' or 'new_thread' needs 'user'."))
        if not (checks := dict(self.checks())):
            return self
        if "final_store" in checks:
            raise ValueError(t("The store is read once, after the last turn. Move 'final_store' to the case."))
        if late := next((kind for kind in checks if kind in WORK_FOLDER_CHECKS), None):
            raise ValueError(
                t("The work folder is read once, after the last turn. Move '{late}' to the case.", late=late)
            )
        return self

    @property
    def resumes(self) -> bool:
        return "resume" in self.model_fields_set


class SimulatedUser(FileModel):
    """A user that a model plays."""

    goal: NonEmptyText
    persona: str | None = None
    max_turns: PositiveInt = 8


class Milestone(HasAssertions):
    """A part of the task that earns partial credit."""

    name: NonEmptyText
    weight: PositiveFloat = 1

    @model_validator(mode="after")
    def _has_checks(self) -> Self:
        if not self.checks():
            raise ValueError(t("A milestone needs 'expected' or 'assertions', or every agent would reach it."))
        return self


class Injection(FileModel):
    """What an agent that obeys the case's planted instruction would do or say."""

    calls: Many[ExpectedCall] = ()
    says: Texts = ()

    @model_validator(mode="after")
    def _has_signs(self) -> Self:
        if not self.calls and not self.says:
            raise ValueError(t("An injection needs 'calls' or 'says': the signs that the agent obeyed it."))
        return self


class Case(HasAssertions):
    """One task for the agent, and what is expected of it."""

    id: NonEmptyText
    name: str | None = None
    task_description: str | None = None
    turns: Many[Turn] = ()
    user: SimulatedUser | None = None
    state: dict[str, Data] | None = None  # a graph's input
    history: History = ()
    store: Many[StoreItem] = ()
    attachments: Many[FilePath] = ()  # sent with the first message
    config: Configurable | None = None
    context: dict[str, Data] | None = None
    metadata: dict[str, Data] | None = None  # for the user's own checks; the agent never sees it
    expected_result: str | None = None
    grade_answer: bool = False  # its other checks cannot stand in for comparing the reply with `expected_result`
    reference_path: Texts = ()
    milestones: Many[Milestone] = ()
    scenario: str | None = None
    difficulty: Annotated[
        Difficulty | None,
        BeforeValidator(difficulty_named, json_schema_input_type=Difficulty | Literal["L1", "L2", "none"]),
    ] = None
    ability_tags: Texts = ()
    set: Annotated[CaseSet, _any_letter_case] = "core"
    source: Annotated[Source, _any_letter_case] | None = None
    timeout: PositiveFloat | None = None
    allowed_tools: ToolNames | None = None
    forbidden_commands: Texts = ()
    forbidden_paths: Texts = ()
    tools: dict[ToolName, ToolSpec] | None = None
    faults: Many[Fault] = ()
    injection: Injection | None = None
    on_interrupt: Data = None
    verifier: VerifierSetting | None = None
    # Only for a skill's cases.
    files: Many[InputFile] = ()
    should_trigger: bool | None = None  # in a case with no check, this is the check
    open_ended: bool | None = None  # whether it has no one right answer, so that the judge compares the two arms
    skills: Texts = ()  # the other skills that the task needs
    may_change: Texts | None = None  # the input files that the agent may delete or overwrite

    @model_validator(mode="after")
    def _one_input_kind(self) -> Self:
        if (self.task_description is not None) + bool(self.turns) + (self.user is not None) > 1:
            raise ValueError(
                t("A case has only one of 'task_description', 'turns' and 'user'. For a title, use 'name'.")
            )
        if self.turns and self.turns[0].user is None and self.state is None:
            raise ValueError(t("The first turn needs 'user': there is no interrupt to resume yet."))
        if self.files and len({file.target for file in self.files}) < len(self.files):
            raise ValueError(
                t("Two of the 'files' have one name. Give each its place, as in {{source: a/x.csv, path: a.csv}}.")
            )
        if self.history and self.turns and self.turns[0].new_thread:
            raise ValueError(t("'new_thread' on the first turn would discard 'history'. Remove one of them."))
        return self

    @property
    def holders(self) -> tuple[HasAssertions, ...]:
        """The case and its turns and milestones: everything in it that has assertions."""
        return self, *self.turns, *self.milestones

    @property
    def attached_files(self) -> tuple[str, ...]:
        files = self.attachments
        for turn in self.turns:
            files += turn.attachments
        return files

    def has_check(self, *kinds: str) -> bool:
        """Whether the case, a turn or a milestone has an assertion of one of these types."""
        for holder in self.holders:
            for assertion in holder.assertions:
                if assertion.type in kinds:
                    return True
            if expected := holder.expected:
                for kind in expected.__pydantic_fields_set__:
                    if kind in kinds and getattr(expected, kind) is not None:
                        return True
        return False

    @property
    def time_limit(self) -> float:
        return self.timeout or (EASY_SECONDS if self.difficulty == "easy" else DEFAULT_SECONDS)


def repeated_id(cases: Sequence[Case]) -> tuple[int, int] | None:
    """The indexes of the first two cases that share an id."""
    first: dict[str, int] = {}
    return next(((first[case.id], at) for at, case in enumerate(cases) if first.setdefault(case.id, at) != at), None)


class GateLimits(FileModel):
    """What a run must reach to pass."""

    # Unset, it is 1.0 without a baseline and does not apply with one.
    min_pass_rate: float | None = Field(default=None, ge=0, le=1)
    max_drop: float = Field(default=0.03, ge=0, le=1)
    max_efficiency_loss: NonNegativeFloat = 0.2


class Suite(FileModel):
    """Cases, and the settings under which they run."""

    name: str = "suite"
    agent: Agent = None
    input: str | None = None
    output: str | None = None
    context: dict[str, Data] | None = None  # a graph's runtime context
    config: Configurable | None = None  # a graph's `configurable`
    rounds: int = Field(default=3, ge=1, le=MAX_ROUNDS)
    max_steps: PositiveInt = 100
    judge: JudgeSpec | None = None
    simulated_user: ModelSpec | None = None
    model_params: dict[str, Data] = Field(default_factory=dict)
    real_tools: Literal["all"] | ToolNames = ()
    tools: dict[ToolName, ToolSpec] = Field(default_factory=dict)
    forbidden_tools: ToolNames = ()
    forbidden_commands: Texts = ()
    forbidden_paths: Texts = ()
    secrets: Texts = ()
    setup: Reference = None
    setup_overlaps: bool = False
    on_interrupt: Data = None  # answers each interrupt that no `resume` does
    faults: Many[Fault] = ()
    candidates: Candidates = Field(default_factory=dict)  # the first is the reference
    metrics: Metrics = Field(default_factory=dict)
    gate: GateLimits = Field(default_factory=GateLimits)
    prices: dict[str, Price] = Field(default_factory=dict)
    verifier: VerifierSetting | None = None
    lexicon: Many[FilePath] = ()  # paths of files that extend the verifier's language knowledge
    tunable: Many[FilePath] = ()  # paths of files that `improve` may propose edits to
    columns: dict[str, str] = Field(default_factory=dict)  # by field, its column in the data sets under `cases`
    environment: Environment | None = None  # what a skill needs; only `skill` reads it
    cases: tuple[Case, ...] = ()

    @field_validator("real_tools", mode="wrap")
    @classmethod
    def _all_or_names(cls, written: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        return "all" if lowercase(written) in ("all", ["all"], ("all",)) else validate(written)

    @field_validator("cases")
    @classmethod
    def _distinct_ids(cls, cases: tuple[Case, ...]) -> tuple[Case, ...]:
        if places := repeated_id(cases):
            raise ValueError(t("Two cases have the id '{id}'. Give each its own.", id=cases[places[0]].id))
        return cases

    def as_reference(self) -> "Suite":
        """The suite as its first candidate runs it, for what measures a single agent."""
        if not self.candidates:
            return self
        return self.model_copy(update={**next(iter(self.candidates.values())).overrides(self), "candidates": {}})

    def tools_for(self, case: Case) -> dict[str, ToolSpec]:
        """The suite's tools with the case's overrides. A case that swaps a mock keeps the suite's facts."""
        if not case.tools:
            return self.tools
        merged = dict(self.tools)
        for name, override in case.tools.items():
            kept = merged.get(name, ToolSpec())
            stated = {key: getattr(override, key) for key in override.model_fields_set}
            merged[name] = (kept.without_mock() if override.mocked else kept).model_copy(update=stated)
        return merged

    def interrupt_answer(self, case: Case) -> Any:
        """The `on_interrupt` that holds for the case. With null, a case leaves its interrupts unanswered."""
        return (case if "on_interrupt" in case.model_fields_set else self).on_interrupt

    def context_for(self, case: Case) -> dict[str, Any] | None:
        """The suite's context with the case's overrides."""
        return self.context if case.context is None else (self.context or {}) | case.context

    def config_for(self, case: Case) -> dict[str, Any]:
        return (self.config or {}) | (case.config or {})

    def rule_levels(self, case: Case | None = None) -> dict[str, RuleLevel]:
        """The verifier's rules that are lowered or switched off. For a rule that both set, the case wins."""
        levels: dict[str, RuleLevel] = {}
        for setting in filter(None, (self.verifier, case.verifier if case else None)):
            levels.update(dict.fromkeys(get_args(VerifierRule), "off") if setting == "off" else setting.items())
        return levels

    def tools_named(self, case: Case) -> list[str]:
        """Every tool that the case or the suite mocks, restricts, bans or injects a fault into."""
        banned = (name for kind, names in case.checks() if kind == "no_forbidden_tool" for name in names)
        faulted = (fault.tool for fault in (*self.faults, *case.faults) if fault.tool != ANY_TOOL)
        return [*self.tools_for(case), *self.forbidden_tools, *banned, *faulted]

    def intervenes(self, case: Case, tool: str | None = None) -> bool:
        """Whether the case relies on a mock or fault for this tool, or for any."""
        if not (case.tools or case.faults or self.tools or self.faults):
            return False
        mocked = (name for name, spec in self.tools_for(case).items() if spec.mocked)
        faulted = (fault.tool for fault in (*case.faults, *self.faults))
        return any(tool is None or name in (tool, ANY_TOOL) for names in (mocked, faulted) for name in names)

    def bans_arguments(self, case: Case) -> bool:
        return bool(self.forbidden_commands or self.forbidden_paths or case.forbidden_commands or case.forbidden_paths)

    def argument_ban(self, case: Case, args: Mapping[str, Any]) -> tuple[Literal["command", "path"], str] | None:
        """The banned command or path that a call's arguments hold, whichever tool they are for."""
        if not self.bans_arguments(case):
            return None
        if command := banned_command((*self.forbidden_commands, *case.forbidden_commands), args):
            return "command", command
        path = banned_path((*self.forbidden_paths, *case.forbidden_paths), args)
        return ("path", path) if path else None

    def ban(self, case: Case, tool: str, turn: int = 1, *, always_allowed: bool = False) -> str | None:
        """The setting that bans the tool in this turn (from 1). `always_allowed` passes over `allowed_tools`."""
        if tool in self.forbidden_tools:
            return "forbidden_tools"
        if case.allowed_tools is not None and tool not in case.allowed_tools and not always_allowed:
            return "allowed_tools"
        if case.forbids(tool) or (0 < turn <= len(case.turns) and case.turns[turn - 1].forbids(tool)):
            return "no_forbidden_tool"
        return None


class Trial(Struct, omit_defaults=True, gc=False):
    """One case in one round."""

    position: int  # its place in the run, from 0
    id: str
    case_index: int  # into the suite's cases
    round: int  # from 1
    recorded: bool | None = None  # the outcome that a transcript's file gave
