"""The order in which a run's trials are dispatched, the size of each wave, and where the run may stop early."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

from evaluator_agent.analysis.coverage import failed_selfchecks
from evaluator_agent.analysis.early_stopping import runs_every_round, shuffled, sure_to_fail, trials_between_checks
from evaluator_agent.analysis.gate_report import UnevenRounds
from evaluator_agent.analysis.results import Rounds, TrialResult
from evaluator_agent.analysis.settling import early_looks
from evaluator_agent.scoring.verdict import is_unsafe
from evaluator_agent.suite.model import Suite, Trial
from evaluator_agent.suite.options import DEFAULT_CONCURRENCY, Options

WAVE_SIZE = 1000
LONG_WAVE_SIZE = 4000


def trials_of(suite: Suite, selected: Sequence[int]) -> list[Trial]:
    """A trial for each selected case and round. They go round by round, so that a stopped run is still balanced."""
    pairs = ((index, number) for number in range(1, suite.rounds + 1) for index in selected)
    return [
        Trial(position, f"{suite.cases[index].id}#{number}", index, number)
        for position, (index, number) in enumerate(pairs)
    ]


class Schedule:
    """Self-checks first, then the rest. It holds no cursor, so a resumed run gets the same waves."""

    def __init__(
        self,
        suite: Suite,
        trials: list[Trial],
        options: Options,
        baseline: dict[str, Rounds] | None,
        *,
        live: bool,
        judged: bool = False,
        extra: Sequence[Trial] = (),
    ) -> None:
        """`baseline` holds the baseline's rounds of the comparable cases. `live` is false for recorded trials.

        `extra` holds the trials that were added after an inconclusive result.
        """
        self._cases, self._rounds, self._planned = suite.cases, suite.rounds, len(trials)
        self._limits, self._waived, self._baseline = suite.gate, "waive" in options, baseline
        self._stops_early = live and bool(options.get("early_stop"))
        selfchecks = {index for index, case in enumerate(suite.cases) if live and case.set == "selfcheck"}
        self._selfchecks = [trial for trial in trials if trial.case_index in selfchecks]
        rest = [trial for trial in trials if trial.case_index not in selfchecks]
        self._looks: dict[int, int] = {}  # by cursor, the rounds that every case has had there
        if self._stops_early:
            rest = self._order_for_stopping(shuffled(rest, options.get("seed", 0)))
        self.order = [*self._selfchecks, *rest, *extra]
        at_once = concurrency if isinstance(concurrency := options.get("concurrency"), int) else 0
        usual = max(WAVE_SIZE, at_once)
        if judged and "max_tokens" in options:  # an agent far ahead of the judge would leave no budget for it
            usual = at_once or DEFAULT_CONCURRENCY
        self._wave_size = trials_between_checks(len(rest)) if self._stops_early else usual

    def lengthen_waves(self) -> None:
        """For a run that two processes score: at the end of each wave, one of them waits for the other."""
        if not self._stops_early:
            self._wave_size = max(self._wave_size, LONG_WAVE_SIZE)

    def _order_for_stopping(self, trials: list[Trial]) -> list[Trial]:
        """Round 1, then the other rounds of the cases that need them all, then the rest. It also places the looks."""
        if (baseline := self._baseline) is None:
            return sorted(trials, key=lambda trial: trial.round)
        # A case with no pair has only its own rounds to go by.
        whole = {index for index, case in enumerate(self._cases) if case.id not in baseline or runs_every_round(case)}

        def stage(trial: Trial) -> int:
            return 1 if trial.case_index in whole else trial.round

        trials = sorted(trials, key=lambda trial: (stage(trial), trial.round))
        for rounds in early_looks(self._rounds):
            if (end := bisect_right(trials, rounds, key=stage)) < len(trials):
                self._looks[len(self._selfchecks) + end] = rounds
        return trials

    def next_cursor(self, cursor: int) -> int:
        """Where the wave that begins at `cursor` ends."""
        if cursor < len(self._selfchecks):
            return len(self._selfchecks)
        ends = (cursor + self._wave_size - self._into_wave(cursor), *self._looks, self._planned, len(self.order))
        return min((end for end in ends if cursor < end <= len(self.order)), default=cursor)

    def _into_wave(self, cursor: int) -> int:
        """A look may fall inside a wave, which then ends where it would have."""
        return (cursor - len(self._selfchecks)) % self._wave_size if self._looks else 0

    def look_at(self, cursor: int) -> UnevenRounds | None:
        """If the run may pass at `cursor`, the rounds that it would have had."""
        shared = self._looks.get(cursor)
        return UnevenRounds(self._rounds, shared, trials_not_run=self._planned - cursor) if shared else None

    def new_trials(self, rounds: Sequence[tuple[str, int]]) -> list[Trial]:
        """The trials to put after the planned ones, from each one's case id and round."""
        indexes = {case.id: index for index, case in enumerate(self._cases)}
        return [
            Trial(position, f"{case_id}#{number}", indexes[case_id], number)
            for position, (case_id, number) in enumerate(rounds, self._planned)
        ]

    def lookahead(self, cursor: int) -> int:
        """How many trials may be pending when the next wave is dispatched: none if their results decide on it."""
        must_wait = cursor <= len(self._selfchecks) or self._stops_early or cursor == len(self.order)
        return 0 if must_wait else self._wave_size

    def selfchecks_pass(self, results: Mapping[int, TrialResult]) -> bool:
        return not failed_selfchecks(_results_of(self._selfchecks, results))

    def is_sure_to_fail(self, cursor: int, results: Mapping[int, TrialResult]) -> bool:
        """With `early_stop`: whether the trials up to `cursor` settle the gate, while others are left."""
        if not self._stops_early:
            return False
        seen, planned = _results_of(self.order[:cursor], results), self._planned
        if cursor > planned:
            return len(seen) < len(self.order) and any(is_unsafe(result.findings) for result in seen)
        compare = not (self._waived or self._into_wave(cursor))  # the boundary allows for one check in each wave
        return len(seen) < planned and sure_to_fail(seen, planned, self._limits, self._baseline, compare=compare)


def _results_of(trials: Sequence[Trial], results: Mapping[int, TrialResult]) -> list[TrialResult]:
    """Some may have none: with `early_stop`, a safety violation drops the rest of its wave."""
    return [results[trial.position] for trial in trials if trial.position in results]
