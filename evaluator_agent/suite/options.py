"""The options of a run. The command line, `evaluate()` and the graph's input share these names."""

from collections.abc import Sequence
from typing import Any, Literal

from typing_extensions import TypedDict

DEFAULT_STORE = ".evaluator"
DEFAULT_CONCURRENCY = 8

Names = str | Sequence[str]


class Options(TypedDict, total=False):
    rounds: int
    tags: Names
    scenarios: Names
    difficulties: Names
    case_ids: Names
    sets: Names
    candidates: Names  # of the suite's, those to run; the first is the reference
    seed: int
    concurrency: int | Literal["auto"]
    real_tools: Names  # or "all"
    faulted_twins: bool
    resume: str | bool  # a run, or True for the suite's latest unfinished one
    baseline: str
    early_stop: bool
    extra_trials: int  # the most trials to add if the pass rate against the baseline is inconclusive
    release: bool
    waive: str
    review: bool  # pause before the report, for people to check the judge
    workers: int
    scheduler: str
    max_tokens: int
    params: dict[str, Any]  # for the judge and the simulated user, over those that the suite gives them
    columns: dict[str, str]  # by field of a case, the data set's column that fills it
    notes: Names  # sentences to add to the report's notes
    language: str  # of the messages and the report: "en" or "zh"


class ScoreOptions(Options, total=False):
    batch_out: str  # a file for the judge's requests, in place of calls
    batch_in: Names  # files with the replies to them


def as_names(names: Names | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
