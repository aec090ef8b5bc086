"""The result of `improve`: its `improvement.json`, and how it is saved, found and applied to the user's files."""

from pathlib import Path
from typing import Literal

from msgspec import DecodeError, Struct, json

from evaluator_agent._util.errors import EvaluatorError, did_you_mean, unreadable
from evaluator_agent._util.files import write_atomically
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.analysis.gate_report import Outcome
from evaluator_agent.analysis.intervals import Interval
from evaluator_agent.improving.edits import Edit, OriginalFile, apply_edits, read_tunable, text_digest

ImprovementEnding = Literal["improved", "nothing_failed", "nothing_kept", "vetoed", "unfinished"]


class Gain(Struct):
    """The pass rate before and after, over the cases that both versions scored."""

    cases: int
    before: float
    after: float
    interval: Interval | None  # of after minus before, for other cases like these
    beyond_noise: bool  # on these cases, the rise is larger than the variation between rounds


class Attempt(Struct, kw_only=True):
    kept: bool = False
    why: str = ""  # the proposer's own words
    edits: list[Edit] = []
    reasons: list[str] = []
    runs: list[str] = []  # empty if it was discarded without a retest
    unseen: Gain | None = None


class HoldoutResult(Struct, kw_only=True):
    passed: bool
    reasons: list[str]
    runs: list[str]  # the final version's; then, if a trial of that failed, the original's


class Improvement(Struct, kw_only=True):
    id: str
    name: str
    outcome: Outcome = "not_measured"
    ending: ImprovementEnding = "unfinished"
    reasons: list[str] = []
    notes: list[str] = []
    folder: str  # holds this document and the diff, and is the store of its runs
    files: dict[str, OriginalFile]
    first_runs: list[str] = []
    seen_cases: list[str] = []
    unseen_cases: list[str] = []
    attempts: list[Attempt] = []
    unseen: Gain | None = None  # of all the kept edits together
    holdout: HoldoutResult | None = None
    tokens: int = 0  # of proposer, agent and judge, as far as they report them
    diff: str = ""
    applied: bool = False


_RESULT_FILE = "improvement.json"
_DIFF_FILE = "edits.diff"


def improvement_folder(store: str | Path, improvement_id: str) -> Path:
    return Path(store, "improvements", improvement_id)


def save_improvement(improvement: Improvement) -> None:
    folder = Path(improvement.folder)
    write_atomically(
        {
            folder / _RESULT_FILE: [json.format(json.encode(improvement))],
            folder / _DIFF_FILE: [improvement.diff.encode()],
        }
    )


def find_improvement(store: str | Path, improvement_id: str) -> Improvement:
    folder = improvement_folder(store, improvement_id)
    try:
        improvement = json.decode((folder / _RESULT_FILE).read_bytes(), type=Improvement)
    except FileNotFoundError:
        known = (each.parent.name for each in improvement_folder(store, "").glob(f"*/{_RESULT_FILE}"))
        raise EvaluatorError(
            t("There is no improvement '{id}' in {store}.", id=improvement_id, store=store)
            + did_you_mean(improvement_id, known)
        ) from None
    except OSError as error:
        raise unreadable(folder / _RESULT_FILE, error) from None
    except (DecodeError, UnicodeError) as error:
        raise EvaluatorError(t("{path} cannot be read: {reason}.", path=folder / _RESULT_FILE, reason=error)) from None
    improvement.folder = str(folder)  # it may have been made from another working folder
    return improvement


def apply_improvement(improvement: Improvement) -> list[str]:
    """Write the kept edits to the user's files, and return their paths. Refused if a file has changed since."""
    if improvement.ending != "improved":
        message = t("Improvement {id} has no edit to apply.", id=improvement.id)
        raise EvaluatorError(sentences([message, *improvement.reasons]))
    edits = [edit for attempt in improvement.attempts if attempt.kept for edit in attempt.edits]
    paths = {edit.file: Path(improvement.files[edit.file].path) for edit in edits}
    texts = {name: read_tunable(path) for name, path in paths.items()}
    for name, text in texts.items():
        if text_digest(text) != improvement.files[name].digest:
            advice = (
                t("It was applied already.") if improvement.applied else t("Merge it by hand, or run `improve` again.")
            )
            message = t(
                "{path} has changed since the edits were tested, so nothing was written. The diff is in {diff}.",
                path=paths[name],
                diff=Path(improvement.folder, _DIFF_FILE),
            )
            raise EvaluatorError(sentences([message, advice]))
    write_atomically({paths[name]: [text.encode()] for name, text in apply_edits(texts, edits).items()})
    improvement.applied = True
    save_improvement(improvement)
    return [*map(str, paths.values())]
