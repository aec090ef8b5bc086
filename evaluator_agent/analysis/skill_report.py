"""The structure of a report's `skill` field."""

import os
from typing import Literal

from msgspec import Struct

from evaluator_agent.analysis.mentions import Mention

SkillVerdict = Literal["helps", "hurts", "unsafe", "inconclusive", "cannot run here", "does not load", "not measured"]
SkillCause = Literal[
    "not opened",
    "opened but not followed",
    "followed but wrong",
    "script error",
    "environment",
    "asked a question",
    "model too slow",
    "script too slow",
]
NeedKind = Literal["pip", "npm", "program", "env", "host"]
NeedLevel = Literal["declared", "used", "mentioned"]
NO_SKILL = "(none)"
# The arms of a lift, as skill-creator names them.
WITH_SKILL, WITHOUT_SKILL, OLD_SKILL = "with_skill", "without_skill", "old_skill"
IN_LIBRARY = "in_library"  # the tasks, with the skill and all its siblings


class LintProblem(Struct):
    """A deviation that lint found. A `spec` problem breaks the specification; an `error` also stops the reading."""

    rule: str
    message: str
    file: str  # relative to the skill's folder
    line: int | None = None
    level: Literal["error", "spec", "advice"] = "advice"

    def place(self, folder: str = "") -> str:
        return os.path.normpath(os.path.join(folder, self.file)) + (f":{self.line}" if self.line else "")


class Need(Struct):
    """A package, program, variable or host that a skill needs. One that it only mentions may well be optional."""

    kind: NeedKind
    name: str
    level: NeedLevel
    files: list[str] = []  # those that show it, relative to the skill's folder
    requirement: str | None = None  # a package's name with its version, as the skill writes it
    module: str | None = None  # what is imported from a pip package
    missing: bool = False
    fix: str | None = None  # what to do, if it is missing


class Arm(Struct):
    """One side of a comparison, over the cases that both sides scored."""

    name: str
    run_id: str
    pass_rate: float | None
    mean_tokens: float | None
    mean_seconds: float | None


class ComparedPair(Struct):
    """One round of a case in the two arms."""

    trial_id: str
    better: Literal["candidate", "base", "tie"] | None  # None: they were not compared, and `reason` says why
    reason: str
    order_mattered: bool = False  # the judge's choice changed with the order, so it is a tie


class Preference(Struct, kw_only=True):
    """The blind comparison of the arms on open-ended tasks. The shares of rounds are means over cases."""

    cases: int
    won: float | None  # by the candidate; the rest of `won` and `lost` is ties
    lost: float | None
    difference: float | None
    interval: tuple[float, float] | None
    pairs: list[ComparedPair]


class Lift(Struct, kw_only=True):
    """The paired difference in pass rate over cases, and what it costs a trial."""

    cases: int
    difference: float | None
    interval: tuple[float, float] | None
    extra_tokens: float | None
    extra_seconds: float | None
    candidate: Arm
    base: Arm
    better: list[str]  # case ids
    worse: list[str]
    preference: Preference | None = None


class Misrouted(Struct):
    """A request that opened the wrong skill, or none, in at least one round."""

    case_id: str
    request: str
    owner: str  # the skill that should have opened, or NO_SKILL for a near miss
    taken_by: dict[str, int]  # what opened instead (or NO_SKILL), with the number of trials
    scored: int
    run_id: str  # with the trial, a round in which it did
    trial_id: str


class Triggering(Struct, kw_only=True):
    """How often a skill opens when it should, over trials. One that ended before the model chose is unscored."""

    requests: int
    trials: int
    unscored: int
    precision: float | None
    recall: float | None
    recall_interval: tuple[float, float] | None
    misrouted: list[Misrouted]
    matrix: dict[str, dict[str, int]]  # whose request -> the skill that took it -> trials


class LeaveOneOut(Struct, kw_only=True):
    """A rate with one skill in the library and without it."""

    skill: str
    run_id: str
    requests: int
    before: float | None
    after: float | None
    difference: float | None
    interval: tuple[float, float] | None
    drags: bool  # the whole interval is above zero
    # The share of other skills' requests that reach their owner, or the pass rate of the tasks.
    measure: Literal["routing", "pass_rate"] = "routing"


class SkillFailure(Struct):
    trial_id: str
    cause: SkillCause
    unmocked_tools: list[str] = []  # what the skill counts on, and the trial did not have
    missing: Need | None = None  # what the trial lacked, if the cause is the environment
    missing_skill: str | None = None  # another skill, whose files it tried to run


class SkillMeasurements(Struct, kw_only=True):
    """What one set of cases showed. A part that is None was not measured."""

    lift: Lift | None = None
    triggering: Triggering | None = None  # with this skill alone
    library: Triggering | None = None
    library_lift: Lift | None = None  # the tasks in the library, against the skill alone
    leave_one_out: list[LeaveOneOut] = []  # the largest gain first
    failures: list[SkillFailure] = []  # of the run with the skill
    runs: dict[str, str] = {}  # what each run was for, and its id


class SkillReport(SkillMeasurements, kw_only=True):
    """The inherited figures come from the author's cases alone."""

    name: str
    folder: str
    verdict: SkillVerdict
    provisional: bool = False  # the verdict rests on drafted cases that nobody has accepted
    provisional_lift: Lift | None = None  # over the author's cases and the drafted ones together
    mentions: dict[str, list[Mention]] = {}  # as `gate.mentions`, for the figures in the verdict's reasons
    problems: list[LintProblem]
    host: str = "builtin"  # the agent that the skill was tried in
    sandbox: str | None = None  # None: there is none here, so no script ran
    needs: list[Need] = []
    not_run: dict[str, str] = {}  # case id -> why it cannot run here
    out_of_lift: dict[str, str] = {}  # case id -> why it would bias the lift
    generated: SkillMeasurements | None = None  # from drafted cases
    drafts: str | None = None  # the file that holds them
    grading: str | None = None  # the folder of results in skill-creator's layout
