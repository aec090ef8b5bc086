"""The blind comparison of a skill's two arms: what the judge is given, and what its choices add up to."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.paired import compare_rates
from evaluator_agent.analysis.report import Report
from evaluator_agent.analysis.results import TrialResult
from evaluator_agent.analysis.skill_report import ComparedPair, Preference
from evaluator_agent.scoring.judge.comparison import Rivals
from evaluator_agent.scoring.judge.view import Part, indented
from evaluator_agent.skills.case_set import request_text
from evaluator_agent.skills.documents import read_document
from evaluator_agent.skills.results import FinishedRun
from evaluator_agent.suite.model import Case

_CLAUSE = re.compile(r"(?:[^.!?:;,\n。！？：；，]|[.:,](?=\S))+[.!?:;,。！？：；，]* *")
_SKILL_FILES = r"SKILL\.md|/skills/|activate_skill"
_A_SKILL = r"\b(?:the|this|that|a|an|no|any|my|your)\s+(?:\S+\s+)?skill\b|(?:该|此|这个|用了?|按照?|根据)技能"


def rivals_of(finished: FinishedRun, open_ended: Collection[str], skill_names: Sequence[str], masker: Masker) -> Rivals:
    """The trials with the skill that the other arm's are to be compared with."""
    judged = [trial.id for trial in finished.report.trials if trial.case_id in open_ended and trial.opinion]
    inputs = {case.id: list(_inputs(case, masker)) for case in finished.run.suite.cases if case.id in open_ended}
    trials = {trial_id: finished.trajectories[trial_id] for trial_id in judged}
    return Rivals(trials, finished.run.images_folder, inputs, partial(_redact, skill_names))


def _inputs(case: Case, masker: Masker) -> Iterator[Part]:
    for file in case.files:
        text = read_document(Path(file.source).resolve()).labelled if file.source else file.content
        yield Part(f"[{indented(file.target)}]", masker.text(text or "[not shown]"))


def _redact(skill_names: Sequence[str], case: Case, text: str) -> str:
    """Drop each clause that speaks of a skill. It leaves no mark, as that would tell the arms apart just as well."""
    telling = [_SKILL_FILES]
    for name in skill_names:
        # Ordinary words, such as `pdf` or `meeting notes`, tell nothing unless they are called a skill.
        words = "[-_ ]".join(map(re.escape, re.split("[-_]", name)))
        telling.append(rf"{words}\W{{0,3}}(?:skill|技能)|(?:skill|技能)\W{{0,3}}{words}")
        telling += [re.escape(name)] if re.search("[-_]", name) else []
    if not re.search("skill|技能", request_text(case), re.IGNORECASE):
        telling.append(_A_SKILL)
    pattern = re.compile("|".join(telling), re.IGNORECASE)
    return _CLAUSE.sub(lambda clause: "" if pattern.search(clause[0]) else clause[0], text).strip()


def measure_preference(candidate: Report, base: Report, open_ended: Collection[str]) -> Preference | None:
    """Sum up the comparisons that the run `base` holds. Each pair is one round of one case."""
    others = {trial.id: trial for trial in base.trials}
    own = [trial for trial in candidate.trials if trial.case_id in open_ended and trial.id in others]
    if not (base.judge and own):
        return None
    pairs = [_pair(trial, others[trial.id]) for trial in own]
    winners = defaultdict(list)
    for trial, pair in zip(own, pairs, strict=True):
        if pair.better:
            winners[trial.case_id].append(pair.better)
    wins = [([each == "base" for each in won], [each == "candidate" for each in won]) for won in winners.values()]
    rates = compare_rates(wins, fmean)
    # If the judge failed on most pairs, those that are left are no fair sample.
    is_fair = 2 * sum(map(len, winners.values())) > len(pairs)
    return Preference(
        cases=len(winners),
        won=rates.after if rates else None,
        lost=rates.before if rates else None,
        difference=rates.difference if rates else None,
        interval=rates.interval if rates and is_fair else None,
        pairs=pairs,
    )


def _pair(candidate: TrialResult, base: TrialResult) -> ComparedPair:
    if comparison := base.opinion and base.opinion.comparison:
        pair = ComparedPair(base.id, None, comparison.reason, comparison.order_mattered)
        if comparison.better:
            pair.better = (
                "base" if comparison.better == "own" else "candidate" if comparison.better == "rival" else "tie"
            )
        return pair
    # The judge is not asked about a trial that crashed, ran out of time or was unsafe. Leaving it out would flatter it.
    broke = [trial.status == "failed" and trial.opinion is None for trial in (candidate, base)]
    if all(broke):
        return ComparedPair(base.id, "tie", t("Neither trial ended well."))
    if any(broke) and (candidate.opinion or base.opinion):
        return ComparedPair(base.id, "base" if broke[0] else "candidate", t("The other trial did not end well."))
    return ComparedPair(base.id, None, t("One of the two trials has no result to compare."))
