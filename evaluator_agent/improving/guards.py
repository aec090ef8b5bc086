"""An edited file is run on the user's machine, so a model may change its wording and never its code."""

import ast
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import yaml

from evaluator_agent._util.formatting import one_line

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
# Names, paths and addresses have neither.
_PROSE = re.compile(r"\s|[^\x00-\x7f]")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


class Refused(Exception):
    """Why a proposal is discarded without a retest."""


def check_wording_only(name: str, before: str, after: str) -> None:
    suffix = Path(name).suffix.lower()
    try:
        if suffix in _PARSERS:
            old, new = (_settings(_PARSERS[suffix](text.removeprefix("\ufeff"))) for text in (before, after))
            if old != new:
                raise Refused(f"It changes a key or a setting in {name}. Only strings of prose may change.")
        elif suffix == ".py" and _code(before) != _code(after):
            raise Refused(f"It changes code in {name}. Only docstrings, and strings of prose, may change.")
    except (SyntaxError, ValueError, RecursionError, MemoryError, yaml.YAMLError) as error:
        raise Refused(f"It leaves {name} unreadable: {one_line(str(error), 200)}") from None
    if suffix in _TEMPLATES and _TEMPLATE_CODE.findall(before) != _TEMPLATE_CODE.findall(after):
        raise Refused(f"It changes the template code in {name}. Only the text between the tags may change.")


def _settings(data: object) -> object:
    """The data without its wording."""
    if isinstance(data, dict):
        return {key: _settings(value) for key, value in data.items()}
    if isinstance(data, list):
        return [*map(_settings, data)]
    return " " if isinstance(data, str) and _PROSE.search(data) else data


def _code(source: str) -> str:
    """The syntax tree without its wording."""
    # As bytes, so that a `coding:` comment has the effect that it has on an import.
    tree = ast.parse(source.encode())
    executed = {part for root in _executed(tree) for part in ast.walk(root)}
    for node in ast.walk(tree):
        if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.JoinedStr) and node not in executed and any(map(_is_prose, node.values)):
            node.values = [part for part in node.values if not isinstance(part, ast.Constant)]
        elif isinstance(node, ast.Constant) and node not in executed and _is_prose(node):
            node.value = " "
    return ast.dump(tree)


def _is_prose(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and bool(_PROSE.search(node.value))


def _executed(tree: ast.Module) -> Iterator[ast.AST]:
    """Where a string is code: in a type, or on its way to an interpreter, a shell or a database."""
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and _RUNS_ITS_ARGUMENT.fullmatch(ast.unparse(node.func))
    ]
    passed = {part.id for call in calls for part in ast.walk(call) if isinstance(part, ast.Name)}
    yield from calls
    for node in ast.walk(tree):
        # A string that is compared or looked up steers the program, in whatever language it is.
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
