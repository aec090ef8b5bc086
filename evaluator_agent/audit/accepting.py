"""Marks drafted cases as accepted, changing nothing else in their file."""

from collections.abc import Collection
from pathlib import Path

from evaluator_agent._util.errors import EvaluatorError, did_you_mean
from evaluator_agent._util.files import write_atomically
from evaluator_agent._util.translation import t
from evaluator_agent.suite.documents import Location, read_document
from evaluator_agent.suite.yaml_text import span_of

_DRAFTED = "generated"
_KINDS_THAT_ARE_SOURCES = ("boundary", "adversarial")


def accept_drafts(path: Path, case_ids: Collection[str] = ()) -> list[str]:
    """Gives the file's drafts, or those named, the `source` of their kind, or else `expert`. Returns their ids."""
    document = read_document(path)
    one_to_a_line = bool(document.line_places())
    location = ["cases"] if isinstance(document.data, dict) else []
    listed = document.data.get("cases") if location else document.data
    cases = list(listed) if one_to_a_line or isinstance(listed, list) else []
    drafts = {
        str(case.get("id")): index
        for index, case in enumerate(cases)
        if isinstance(case, dict) and case.get("source") == _DRAFTED
    }
    if not drafts:
        raise EvaluatorError(
            t("{path} holds no case with `source: generated`. Name the file that `draft` wrote.", path=path)
        )
    for case_id in case_ids:
        if case_id not in drafts:
            raise EvaluatorError(
                t("{path} has no draft '{case}'.", path=path, case=case_id) + did_you_mean(case_id, drafts)
            )
    accepted = [case_id for case_id in drafts if case_id in case_ids or not case_ids]
    parts = document.text.split("\n") if one_to_a_line else [document.text]
    filled = [number for number, part in enumerate(parts) if part.strip()]
    for index in map(drafts.__getitem__, accepted):
        number = filled[index] if one_to_a_line else 0
        place: Location = ["source"] if one_to_a_line else [*location, index, "source"]
        text, span = parts[number], span_of(parts[number], place)
        if span is None or _DRAFTED not in text[span]:
            raise EvaluatorError(
                t("The `source` of '{case}' is shared with other cases. Edit it by hand.", case=cases[index]["id"])
            )
        tags = cases[index].get("ability_tags") or ()
        source = next((kind for kind in _KINDS_THAT_ARE_SOURCES if kind in tags), "expert")
        parts[number] = text[: span.start] + text[span].replace(_DRAFTED, source) + text[span.stop :]
    write_atomically({path: ["\n".join(parts).encode()]})
    return accepted
