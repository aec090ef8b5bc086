"""Applies a model's proposed edits to the tunable files, and rejects any that changes code or settings.

An edited file runs on the user's machine, so only its wording may change.
"""

import ast
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import unified_diff
from hashlib import sha256
from pathlib import Path

import msgspec
import yaml
from msgspec import Struct

from evaluator_agent._util.errors import EvaluatorError, unreadable
from evaluator_agent._util.formatting import listed, one_line
from evaluator_agent._util.language import use_language
from evaluator_agent._util.translation import N_, sentences, t

MAX_TUNABLE_BYTES = 200_000
_LINE_END = r"[ \t]*\r?\n"

FileTexts = Mapping[str, str]  # each tunable file by its name, with its byte-order mark and line ends as they are


class Edit(Struct, kw_only=True):
    file: str
    old: str = ""  # when empty, `new` is added at the end
    new: str


class OriginalFile(Struct):
    path: str  # absolute
    digest: str


def read_tunable(path: Path) -> str:
    if path.suffix.lower() not in EDITABLE_SUFFIXES:
        kinds = " ".join(sorted(EDITABLE_SUFFIXES))
        raise EvaluatorError(
            t("{path} cannot be tunable, as it may hold code. Move its text to one of: {kinds}", path=path, kinds=kinds)
        )
    try:
        if not path.is_file():
            raise EvaluatorError(
                t("The tunable file {path} does not exist. `tunable` lists files, not folders.", path=path)
            )
        if path.stat().st_size > MAX_TUNABLE_BYTES:
            raise EvaluatorError(
                t("{path} is over {size} kB, the limit for a tunable file.", path=path, size=MAX_TUNABLE_BYTES // 1000)
            )
        return path.read_bytes().decode("utf-8")
    except UnicodeDecodeError:
        raise EvaluatorError(t("{path} is not UTF-8 text. Save it as UTF-8.", path=path)) from None
    except OSError as error:
        raise unreadable(path, error) from None


def text_digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def normalize_text(text: str) -> str:
    """Drop the byte-order mark, and use Unix line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def apply_edits(texts: FileTexts, edits: Iterable[Edit]) -> dict[str, str]:
    """Return the files after all of the edits. Raises ProposalRejected if one is not allowed or does not apply."""
    result = dict(texts)
    for edit in edits:
        if edit.file not in result:
            file = one_line(edit.file, 80)
            raise ProposalRejected(
                N_("'{file}' is not tunable. Only these are: {names}."), file=file, names=lambda: listed([*texts])
            )
        result[edit.file] = _apply_edit(result[edit.file], edit)
    for name, text in result.items():
        if text != texts[name]:
            _check_wording_only(name, texts[name], text)
    return result


def diff_texts(before: FileTexts, after: FileTexts) -> str:
    def lines(text: str) -> list[str]:
        return normalize_text(text).removesuffix("\n").split("\n")

    return "".join(
        f"{line}\n"
        for name in before
        for line in unified_diff(lines(before[name]), lines(after[name]), f"a/{name}", f"b/{name}", lineterm="")
    )


def _apply_edit(text: str, edit: Edit) -> str:
    line_end = "\r\n" if "\r\n" in text else "\n"
    new = normalize_text(edit.new).replace("\n", line_end)
    if not edit.old:
        gap = line_end if text and not text.endswith("\n") else ""
        return text + gap + new.strip("\r\n") + line_end
    # A model that quotes several lines drops the spaces at their ends.
    lines = re.split(_LINE_END, edit.old)
    matches = list(re.finditer(_LINE_END.join(map(re.escape, lines)), text))
    values = {"file": edit.file, "text": one_line(edit.old, 80)}
    if not matches:
        raise ProposalRejected(N_('The text to replace is not in {file}: "{text}".'), **values)
    if len(matches) > 1:
        message = N_('The text to replace is in {file} {count} times: "{text}".')
        raise ProposalRejected(message, count=len(matches), **values)
    return text[: matches[0].start()] + new + text[matches[0].end() :]


_TEMPLATES = {".j2", ".jinja", ".jinja2"}
_PARSERS: dict[str, Callable[[str], object]] = {
    ".json": msgspec.json.decode,
    ".toml": tomllib.loads,
    ".yaml": yaml.safe_load,
    ".yml": yaml.safe_load,
}
EDITABLE_SUFFIXES = {".md", ".markdown", ".txt", ".prompt", ".rst", ".xml", ".py", *_TEMPLATES, *_PARSERS}

_TEMPLATE_CODE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_RUNS_ITS_ARGUMENT = re.compile(r"exec|eval|compile|open|(subprocess|os)\..*|(.*\.)?(execute\w*|system|popen)", re.I)
# Prose has whitespace or non-ASCII characters. Names, paths and addresses have neither.
_PROSE = re.compile(r"\s|[^\x00-\x7f]")
_HAS_DOCSTRING = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


class ProposalRejected(EvaluatorError):
    """A proposal is discarded. The message is for the person, and `for_proposer` is the same in every language.

    A value that depends on the language is given as a function. `detail`, translated already, is for the person alone.
    """

    def __init__(self, message: str, /, detail: str = "", **values: object) -> None:
        def worded() -> str:
            return t(message, **{key: each() if callable(each) else each for key, each in values.items()})

        super().__init__(sentences([worded(), detail]))
        with use_language("en"):
            self.for_proposer = worded()


def _check_wording_only(name: str, before: str, after: str) -> None:
    suffix = Path(name).suffix.lower()
    try:
        if suffix in _PARSERS:
            old, new = (_without_prose(_PARSERS[suffix](text.removeprefix("\ufeff"))) for text in (before, after))
            if old != new:
                raise ProposalRejected(
                    N_("It changes a key or a setting in {name}. Only strings of prose may change."), name=name
                )
        elif suffix == ".py" and _code_without_prose(before) != _code_without_prose(after):
            raise ProposalRejected(
                N_("It changes code in {name}. Only docstrings, and strings of prose, may change."), name=name
            )
    except ProposalRejected:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError, yaml.YAMLError) as error:
        raise ProposalRejected(
            N_("It leaves {name} unreadable: {error}"), name=name, error=one_line(str(error), 200)
        ) from None
    if suffix in _TEMPLATES and _TEMPLATE_CODE.findall(before) != _TEMPLATE_CODE.findall(after):
        raise ProposalRejected(
            N_("It changes the template code in {name}. Only the text between the tags may change."), name=name
        )


def _without_prose(data: object) -> object:
    """Blank out each string of prose in parsed data."""
    if isinstance(data, dict):
        return {key: _without_prose(value) for key, value in data.items()}
    if isinstance(data, list):
        return [*map(_without_prose, data)]
    return " " if isinstance(data, str) and _PROSE.search(data) else data


def _code_without_prose(source: str) -> str:
    """Dump the syntax tree, without docstrings and strings of prose."""
    # As bytes, so that a `coding:` comment has the effect that it has on an import.
    tree = ast.parse(source.encode())
    executed = {part for root in _executed_nodes(tree) for part in ast.walk(root)}
    for node in ast.walk(tree):
        if isinstance(node, _HAS_DOCSTRING) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.JoinedStr) and node not in executed and any(map(_is_prose, node.values)):
            node.values = [part for part in node.values if not isinstance(part, ast.Constant)]
        elif isinstance(node, ast.Constant) and node not in executed and _is_prose(node):
            node.value = " "
    return ast.dump(tree)


def _is_prose(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and bool(_PROSE.search(node.value))


def _executed_nodes(tree: ast.Module) -> Iterator[ast.AST]:
    """Yield the nodes whose strings act as code: in a type, or passed to an interpreter, a shell or a database."""
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and _RUNS_ITS_ARGUMENT.fullmatch(ast.unparse(node.func))
    ]
    passed = {part.id for call in calls for part in ast.walk(call) if isinstance(part, ast.Name)}
    yield from calls
    for node in ast.walk(tree):
        # A string that is compared or looked up controls the program, even if it reads as prose.
        if isinstance(node, ast.Compare | ast.MatchValue):
            yield node
        elif isinstance(node, ast.Dict):
            yield from filter(None, node.keys)
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            # What follows the type in `Annotated[str, "..."]` describes a tool's parameter.
            match annotation:
                case ast.Subscript(ast.Name("Annotated"), ast.Tuple([kind, *_])):
                    yield kind
                case _:
                    yield annotation
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(isinstance(target, ast.Name) and target.id in passed for target in targets):
                yield node
