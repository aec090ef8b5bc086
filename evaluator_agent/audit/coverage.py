"""Finds gaps and waste in a suite: its mix of cases, duplicates, uncovered tools and cases that always pass."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import N_
from evaluator_agent.store.database import DATABASE_NAME, Store
from evaluator_agent.store.runs import Run, list_runs
from evaluator_agent.suite.assertions import ExpectedCall, HasAssertions
from evaluator_agent.suite.model import Case, Suite

RECENT_RUNS = 20
MIN_TRIALS_TO_RETIRE = 3
NOT_STATED = N_("not stated")
_MAX_TRAJECTORIES_READ = 200
# The advised share, and the range within which a suite follows the advice.
_ADVISED_MIX = {
    ("source", "log"): (N_("about a third"), 0.25, 0.45),
    ("source", "boundary"): (N_("at least 15%"), 0.15, 1),
    ("source", "adversarial"): (N_("at least 15%"), 0.15, 1),
    ("set", "core"): (N_("about 70%"), 0.6, 0.8),
}


class CaseShare(Struct):
    by: str  # source, set or difficulty
    value: str
    cases: int
    share: float
    advised: str | None = None
    as_advised: bool | None = None


def mix(suite: Suite) -> list[CaseShare]:
    shares = []
    for by in ("source", "set", "difficulty"):
        counts = Counter({value: 0 for field, value in _ADVISED_MIX if field == by})
        counts.update(getattr(case, by) or NOT_STATED for case in suite.cases)
        for value, count in counts.items():
            share = CaseShare(by, value, count, count / len(suite.cases))
            if (by, value) in _ADVISED_MIX:
                share.advised, low, high = _ADVISED_MIX[by, value]
                share.as_advised = low <= share.share <= high
            shares.append(share)
    return shares


def duplicates(suite: Suite) -> list[list[str]]:
    """Group the cases with the same tools and user messages, ignoring letter case, spaces and punctuation."""
    groups = defaultdict(list)
    for case in suite.cases:
        groups[input_key(case), case.model_dump_json(include={"tools", "faults", "user"})].append(case.id)
    return [ids for ids in groups.values() if len(ids) > 1]


def input_key(case: Case) -> tuple[str, ...]:
    """What the user says, and a graph's input, without letter case, spaces and punctuation."""
    said = [case.task_description] if case.task_description else [turn.user or turn.resume for turn in case.turns]
    return tuple(map(_normalize, [*said, case.state or ""]))


def uncovered_tools(suite: Suite, seen: Iterable[str]) -> list[str]:
    """List the tools that no case expects, of those that the suite names or that were `seen` in a run."""
    known = {*seen, *suite.tools, *(() if suite.real_tools == "all" else suite.real_tools)}
    known.update(name for case in suite.cases for name in case.tools or ())
    return sorted(known - expected_tools(suite) - set(suite.forbidden_tools))


def expected_tools(suite: Suite) -> set[str]:
    return {call.tool for case in suite.cases for holder in case.holders for call in expected_calls(holder)}


def expected_calls(holder: HasAssertions) -> Iterator[ExpectedCall]:
    names = list(holder.reference_path) if isinstance(holder, Case) else []
    for kind, value in holder.checks():
        if kind == "calls":
            yield from value
        elif kind in ("tools_called", "tool_sequence"):
            names += value
    yield from (ExpectedCall(tool=name) for name in names)


def _normalize(user_input: object) -> str:
    # A sign or a decimal point is part of its number.
    return "".join(re.findall(r"\w|[-.](?=\d)", unicodedata.normalize("NFKC", str(user_input)).casefold()))


class AlwaysPassed(Struct):
    case_id: str
    runs: int = 0
    trials: int = 0


def recent_runs(store: str | Path, suite: Suite) -> list[Run]:
    """The suite's latest finished runs, newest first."""
    if not Path(store, DATABASE_NAME).exists():
        return []
    finished = (run for run in list_runs(Store(store), suite.name) if run.finished and run.header.kind == "run")
    return list(islice(finished, RECENT_RUNS))


def tools_seen(runs: Sequence[Run]) -> set[str]:
    """The tools that the agent had in the latest run."""
    trajectories = islice(runs[0].trajectories(), _MAX_TRAJECTORIES_READ) if runs else ()
    return {name for _, trajectory in trajectories for name in trajectory.tools}


def retirable(suite: Suite, runs: Sequence[Run]) -> list[AlwaysPassed]:
    """Find the dynamic cases that passed every scored trial. Runs of an earlier version of a case do not count."""
    masker = Masker(suite.secrets)  # as the stored suites were
    current = {case.id: _comparable_json(masker.mask(case)) for case in suite.cases if case.set == "dynamic"}
    records = {case_id: AlwaysPassed(case_id) for case_id in current}
    for run in runs if records else ():
        unchanged = {
            case.id for case in run.suite.cases if case.id in records and _comparable_json(case) == current[case.id]
        }
        results = [result for result in run.results().values() if result.case_id in unchanged]
        passes = [result.case_id for result in results if result.status == "passed"]
        for case_id in passes:
            records[case_id].trials += 1
        for case_id in set(passes):
            records[case_id].runs += 1
        for result in results:
            if result.status == "failed":
                records.pop(result.case_id, None)
    return [record for record in records.values() if record.trials >= MIN_TRIALS_TO_RETIRE]


def _comparable_json(case: Case) -> str:
    return case.model_dump_json(exclude_unset=True, exclude={"name", "scenario", "ability_tags", "set", "source"})
