"""What a suite holds too little of, or twice."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct

from evaluator_agent._util.masking import Masker
from evaluator_agent.store.database import DATABASE_NAME, Store
from evaluator_agent.store.runs import Run, list_runs
from evaluator_agent.suite.assertions import ExpectedCall, HasAssertions
from evaluator_agent.suite.model import Case, Suite

# The advised share, and the range within which a suite follows the advice.
_ADVICE = {
    ("source", "log"): ("about a third", 0.25, 0.45),
    ("source", "boundary"): ("at least 15%", 0.15, 1),
    ("source", "adversarial"): ("at least 15%", 0.15, 1),
    ("set", "core"): ("about 70%", 0.6, 0.8),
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
        counts = Counter({value: 0 for field, value in _ADVICE if field == by})
        counts.update(getattr(case, by) or "not stated" for case in suite.cases)
        for value, count in counts.items():
            share = CaseShare(by, value, count, count / len(suite.cases))
            if (by, value) in _ADVICE:
                share.advised, low, high = _ADVICE[by, value]
                share.as_advised = low <= share.share <= high
            shares.append(share)
    return shares


def duplicates(suite: Suite) -> list[list[str]]:
    """Cases in which the user says the same, but for letter case, spaces and punctuation, to the same tools."""
    groups = defaultdict(list)
    for case in suite.cases:
        said = [case.task_description] if case.task_description else [turn.user or turn.resume for turn in case.turns]
        groups[*map(_letters, said), case.model_dump_json(include={"tools", "faults", "user"})].append(case.id)
    return [ids for ids in groups.values() if len(ids) > 1]


def uncovered_tools(suite: Suite, seen: Iterable[str]) -> list[str]:
    """Of the tools that the suite names or the agent was seen to have, those that no case needs."""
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


def _letters(said: object) -> str:
    # A sign or a decimal point is part of its number.
    return "".join(re.findall(r"\w|[-.](?=\d)", unicodedata.normalize("NFKC", str(said)).casefold()))


RECENT_RUNS = 20
FEWEST_TRIALS = 3
_TRAJECTORIES_READ = 200


class AlwaysPassed(Struct):
    case_id: str
    runs: int = 0
    trials: int = 0


def recent_runs(store: str | Path, suite: Suite) -> list[Run]:
    """The newest first."""
    if not Path(store, DATABASE_NAME).exists():
        return []
    played = (run for run in list_runs(Store(store), suite.name) if run.finished and run.header.kind == "run")
    return list(islice(played, RECENT_RUNS))


def tools_seen(runs: Sequence[Run]) -> set[str]:
    """The tools that the agent had in the latest run."""
    trajectories = islice(runs[0].trajectories(), _TRAJECTORIES_READ) if runs else ()
    return {name for _, trajectory in trajectories for name in trajectory.tools}


def retirable(suite: Suite, runs: Sequence[Run]) -> list[AlwaysPassed]:
    """Dynamic cases that passed every scored trial. Runs in which a case was written otherwise do not count."""
    masker = Masker(suite.secrets)  # as the stored suites were
    written = {case.id: _content(masker.mask(case)) for case in suite.cases if case.set == "dynamic"}
    records = {case_id: AlwaysPassed(case_id) for case_id in written}
    for run in runs if records else ():
        unchanged = {case.id for case in run.suite.cases if case.id in records and _content(case) == written[case.id]}
        results = [result for result in run.results().values() if result.case_id in unchanged]
        passes = [result.case_id for result in results if result.status == "passed"]
        for case_id in passes:
            records[case_id].trials += 1
        for case_id in set(passes):
            records[case_id].runs += 1
        for result in results:
            if result.status == "failed":
                records.pop(result.case_id, None)
    return [record for record in records.values() if record.trials >= FEWEST_TRIALS]


def _content(case: Case) -> str:
    return case.model_dump_json(exclude_unset=True, exclude={"name", "scenario", "ability_tags", "set", "source"})
