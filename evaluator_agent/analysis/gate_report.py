"""The structure of a report's `gate` and `trend` fields."""

from typing import Literal

from msgspec import Struct

from evaluator_agent._util.translation import N_
from evaluator_agent.analysis.intervals import Interval
from evaluator_agent.analysis.mentions import Mention

Outcome = Literal["passed", "failed", "not_measured", "inconclusive"]
# Past this share of unscored trials, the outcome is `not_measured`.
MAX_UNSCORED_SHARE = 0.1
ACCEPT_ADVICE = N_("If that is meant, give --waive REASON or lock a new baseline.")
Dimension = Literal["correctness", "stability", "efficiency", "safety", "recovery"]
# `shown` is a measure that no rule applies to.
Standing = Literal["passed", "failed", "inconclusive", "not_compared", "shown"]


class Breach(Struct):
    """A rule of the gate that the run broke, or may have broken."""

    outcome: Literal["failed", "inconclusive"]
    message: str
    waivable: bool = False
    advice: str = ""  # what data would settle it; shown only if the outcome is inconclusive
    mentions: list[Mention] = []


class Change(Struct, kw_only=True):
    """One measure against the baseline, over the cases in which both runs know it."""

    dimension: Dimension
    measure: str  # pass_rate, result_consistency, path_consistency, tool_calls, tokens, seconds, ...
    baseline: float | None = None
    candidate: float | None = None
    change: float | None = None  # candidate minus baseline; where `relative`, as a share of the baseline
    interval: Interval | None = None
    relative: bool = False
    cases: int = 0
    standing: Standing = "not_compared"
    note: str | None = None  # why it was not compared


class MetricChange(Struct, kw_only=True):
    """One of the suite's metrics against the baseline, over the cases in which both runs know it."""

    name: str
    baseline: float | None = None
    candidate: float | None = None
    change: float | None = None
    interval: Interval | None = None
    cases: int = 0
    beyond_noise: bool = False
    note: str | None = None  # why it was not compared


class CaseChange(Struct, kw_only=True):
    """A case whose result changed, with a trial from each run that shows it."""

    case_id: str
    baseline: tuple[int, int]  # passed, scored
    candidate: tuple[int, int]
    baseline_trial: str
    candidate_trial: str
    # The first calls that differ. A step is None where that path has already ended; both are if the paths are the same.
    baseline_step: int | None = None
    candidate_step: int | None = None
    parting: str  # the same, in a sentence


class ExcludedCases(Struct):
    """Cases that were not compared with the baseline, and why."""

    reason: str
    case_ids: list[str]


class UnevenRounds(Struct):
    """How a run that passed early, or was given extra trials, departs from its planned rounds."""

    planned: int
    shared: int  # the rounds that every case ran
    trials_not_run: int = 0
    extra_trials: int = 0
    retested: dict[str, float] = {}  # by case id, the corrected pass rate of those that ran more than `shared`


class Gate(Struct, kw_only=True):
    """The gate's outcome and its grounds. With no baseline, only the fields down to `waived` are filled."""

    outcome: Outcome
    reasons: list[str] = []
    mentions: dict[str, list[Mention]] = {}  # by message; a reason holds one or more of them
    flags: list[str] = []  # worth a look, though they block nothing
    stopped_early: bool = False
    contention: float | None = None  # the share of the run spent waiting for a processor
    waiver: str | None = None  # the reason given with --waive
    waived: list[str] = []  # the breaches that it let through
    baseline: str | None = None  # its name, run id or file
    baseline_run_id: str | None = None  # set if that run is in the store
    baseline_commit: str | None = None
    uneven_rounds: UnevenRounds | None = None
    cases: int = 0  # how many were compared
    difference: float | None = None  # of the pass rate: candidate minus baseline
    difference_interval: Interval | None = None
    changes: list[Change] = []
    metrics: list[MetricChange] = []
    broken: list[CaseChange] = []
    fixed: list[CaseChange] = []
    flaky: list[CaseChange] = []  # always passed in the baseline, and now only sometimes
    left_out: list[ExcludedCases] = []


class TrendPoint(Struct, kw_only=True):
    run_id: str
    started: str
    outcome: Outcome
    suite_version: int
    commit: str | None
    partial: bool  # only some of the suite's cases ran
    trials: int
    pass_rate: float | None
    pass_rate_interval: Interval | None
    safety_violations: int
    mean_tool_calls: float | None
    mean_tokens: float | None
    mean_seconds: float | None
    tags: dict[str, float] = {}  # pass rate by ability tag
    metrics: dict[str, float | None] = {}  # the means
    candidate: str | None = None
    agent: str | None = None
    models: list[str] = []

    @property
    def series(self) -> tuple[str | None, str | None, tuple[str, ...]]:
        """What was measured. Only points that share it belong on one line."""
        return self.candidate, self.agent, tuple(self.models)


class SuiteVersion(Struct, kw_only=True):
    """What changed since the version before. Lists hold case ids."""

    version: int
    run_id: str  # the first run of it
    started: str
    added: list[str] = []
    removed: list[str] = []
    edited: list[str] = []
    edited_core: list[str] = []  # core cases that were edited, removed or moved to another set
    settings: list[str] = []


class Trend(Struct, kw_only=True):
    """A suite's runs and versions, the oldest first."""

    suite: str
    points: list[TrendPoint]
    versions: list[SuiteVersion] = []
