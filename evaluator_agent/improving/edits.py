"""A proposal is data: replacements of text, in the tunable files and nowhere else."""

import re
from collections.abc import Iterable, Mapping
from difflib import unified_diff
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.formatting import listed, one_line
from evaluator_agent.improving.guards import EDITABLE_SUFFIXES, Refused, check_wording_only

MAX_TUNABLE_BYTES = 200_000
_LINE_END = r"[ \t]*\r?\n"

Texts = Mapping[str, str]  # each tunable file by its name, with its byte-order mark and line ends as they are


class Edit(Struct, kw_only=True):
    file: str
    old: str = ""  # when empty, `new` is added at the end
    new: str


class Original(Struct):
    path: str  # absolute
    digest: str


def read_tunable(path: Path) -> str:
    if path.suffix.lower() not in EDITABLE_SUFFIXES:
        kinds = " ".join(sorted(EDITABLE_SUFFIXES))
        raise EvaluatorError(f"{path} cannot be tunable, as it may hold code. Move its text to one of: {kinds}")
    try:
        if not path.is_file():
            raise EvaluatorError(f"The tunable file {path} does not exist. `tunable` lists files, not folders.")
        if path.stat().st_size > MAX_TUNABLE_BYTES:
            raise EvaluatorError(f"{path} is over {MAX_TUNABLE_BYTES // 1000} kB, the limit for a tunable file.")
        return path.read_bytes().decode("utf-8")
    except UnicodeDecodeError:
        raise EvaluatorError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise EvaluatorError(f"{path} cannot be read: {error.strerror}.") from None


def digest_of(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def as_shown(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def edited(texts: Texts, edits: Iterable[Edit]) -> dict[str, str]:
    """The files after all of the edits. Raises Refused if any one of them is not allowed, or does not apply."""
    result = dict(texts)
    for edit in edits:
        if edit.file not in result:
            raise Refused(f"'{one_line(edit.file, 80)}' is not tunable. Only these are: {listed([*texts])}.")
        result[edit.file] = _replaced(result[edit.file], edit)
    for name, text in result.items():
        if text != texts[name]:
            check_wording_only(name, texts[name], text)
    return result


def diff_of(before: Texts, after: Texts) -> str:
    def lines(text: str) -> list[str]:
        return as_shown(text).removesuffix("\n").split("\n")

    return "".join(
        f"{line}\n"
        for name in before
        for line in unified_diff(lines(before[name]), lines(after[name]), f"a/{name}", f"b/{name}", lineterm="")
    )


def _replaced(text: str, edit: Edit) -> str:
    line_end = "\r\n" if "\r\n" in text else "\n"
    new = as_shown(edit.new).replace("\n", line_end)
    if not edit.old:
        gap = line_end if text and not text.endswith("\n") else ""
        return text + gap + new.strip("\r\n") + line_end
    # A model that quotes several lines drops the spaces at their ends.
    lines = re.split(_LINE_END, edit.old)
    places = list(re.finditer(_LINE_END.join(map(re.escape, lines)), text))
    if len(places) != 1:
        found = f"is in {edit.file} {len(places)} times" if places else f"is not in {edit.file}"
        raise Refused(f'The text to replace {found}: "{one_line(edit.old, 80)}".')
    return text[: places[0].start()] + new + text[places[0].end() :]
