"""Which trials a run has, in which waves, and when to stop."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import to_builtins

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent.analysis.early_stopping import shuffled, sure_to_fail, trials_between_checks
from evaluator_agent.analysis.fingerprints import read_provenance
from evaluator_agent.analysis.gate import check_waiver, failed_selfchecks
from evaluator_agent.analysis.results import Rounds, TrialResult
from evaluator_agent.analysis.snapshot import Snapshot, refuse_unless_comparable, same_cases
from evaluator_agent.execution.contention import CpuContention
from evaluator_agent.store import Store
from evaluator_agent.store.baselines import find_baseline
from evaluator_agent.store.runs import RunHeader
from evaluator_agent.store.snapshots import conditions_of
from evaluator_agent.suite.model import Suite, Trial
from evaluator_agent.suite.options import Options

WAVE_SIZE = 1000


class Wave(NamedTuple):
    trials: Sequence[Trial]
    awaited: bool  # each of its trials is scored before the next wave is picked


def trials_of(suite: Suite, selected: Sequence[int]) -> list[Trial]:
    """Round by round, so that a stopped run is still balanced."""
    pairs = ((index, number) for number in range(1, suite.rounds + 1) for index in selected)
    return [
        Trial(position, f"{suite.cases[index].id}#{number}", index, number)
        for position, (index, number) in enumerate(pairs)
    ]


class Schedule:
    """Self-checks first, then the rest. A resumed run meets the same looks again, and stops at the same one."""

    def __init__(self, store: Store, suite: Suite, header: RunHeader, options: Options, trials: list[Trial]) -> None:
        """Made on a worker thread before a new run is stored, and again when one is resumed. The suite is masked."""
        check_waiver(options.get("waive"))
        self.trials = trials
        self.stopped_early = False
        self.baseline: Snapshot | None = None
        self._comparable: dict[str, Rounds] | None = None
        self._limits, self._waived = suite.gate, "waive" in options
        plays = header.kind == "run"
        if plays:
            _note_provenance(suite, header)
        if "baseline" in options:
            self.baseline = find_baseline(store, str(options["baseline"]))
            if options["baseline"] == "latest":
                # By the time it is resumed, the latest run is this one.
                header.options["baseline"] = self.baseline.run_id
            selected = (suite.cases[index] for index in dict.fromkeys(trial.case_index for trial in trials))
            conditions = conditions_of(suite, header, selected)
            refuse_unless_comparable(self.baseline, conditions)
            self._comparable = same_cases(self.baseline, conditions)

        selfchecks = {index for index, case in enumerate(suite.cases) if plays and case.set == "selfcheck"}
        self._first = [trial for trial in trials if trial.case_index in selfchecks]
        rest = [trial for trial in trials if trial.case_index not in selfchecks]
        self.stops_early = plays and bool(options.get("early_stop"))
        if self.stops_early:
            rest = sorted(shuffled(rest, options.get("seed", 0)), key=lambda trial: trial.round)
        self._order = self._first + rest
        self._wave_size = trials_between_checks(len(rest)) if self.stops_early else WAVE_SIZE
        self._cursor = 0
        self.contention: CpuContention | None = None

    def next_wave(self, results: Mapping[int, TrialResult]) -> Wave:
        """`results` is by position, and holds those of earlier sittings too; the session skips what is done."""
        self.contention = self.contention or CpuContention()
        checking = self._cursor < len(self._first)
        wave = self._first if checking else self._order[self._cursor : self._cursor + self._wave_size]
        self._cursor += len(wave)
        return Wave(wave, awaited=checking or self.stops_early or self._cursor == len(self._order))

    def has_more(self, results: Mapping[int, TrialResult]) -> bool:
        """Asked on a worker thread after each wave."""
        if self._cursor == len(self._first) and failed_selfchecks(_results_of(self._first, results)):
            return False
        if self.stops_early:
            seen, planned = _results_of(self._order[: self._cursor], results), len(self._order)
            self.stopped_early = len(seen) < planned and sure_to_fail(
                seen, planned, self._limits, self._comparable, waived=self._waived
            )
        return self._cursor < len(self._order) and not self.stopped_early


def _results_of(trials: Sequence[Trial], results: Mapping[int, TrialResult]) -> list[TrialResult]:
    """A safety violation drops the rest of its wave from a run that stops early, so some may have none."""
    return [results[trial.position] for trial in trials if trial.position in results]


def _note_provenance(suite: Suite, header: RunHeader) -> None:
    """A resumed run already has its own, and keeps the commit that it began at."""
    folder = Path(header.suite_path).parent if header.suite_path else Path.cwd()
    provenance = to_builtins(read_provenance(suite, folder))
    if header.provenance and header.provenance | {"commit": None} != provenance | {"commit": None}:
        raise EvaluatorError(
            "The run cannot be resumed: the code of a mock, a python check or the setup has changed since it began. "
            "Undo the change, or run without --resume."
        )
    header.provenance = header.provenance or provenance
