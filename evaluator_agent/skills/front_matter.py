"""Reads the YAML at the top of a SKILL.md as leniently as real hosts do, keeping each value's line."""

import json
import re
from typing import NamedTuple

import yaml

from evaluator_agent._util.translation import sentences, t
from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.suite.yaml_text import YAML_PROBLEMS, pasted_character_hint
from evaluator_agent.trajectory.parser_errors import reworded

MAX_FRONT_MATTER_CHARS = 20_000
FIRST_LINE = 2  # of the YAML, in its file

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FENCE = re.compile(r"^---[ \t]*$", re.MULTILINE)
# A top-level key with its value on the same line, and any indented lines that continue it.
_ENTRY = re.compile(r"^([\w-]+):[ \t]+(\S.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_QUOTED_OR_BLOCK = re.compile(r"""(["']).*\1\s*|[|>].*""", re.DOTALL)


class LoadError(Exception):
    """A skill's file cannot be loaded. `rule` names the lint rule."""

    def __init__(self, rule: str, message: str, line: int | None = 1) -> None:
        super().__init__(message)
        self.rule, self.line = rule, line


class FrontMatterField(NamedTuple):
    node: yaml.Node
    line: int

    @property
    def text(self) -> str | None:
        """The value as it was written (`1.10` stays so), or None for a list or a mapping."""
        if not isinstance(self.node, yaml.ScalarNode):
            return None
        is_null = not self.node.style and self.node.value in ("null", "~")
        return "" if is_null else str(self.node.value).strip()


class FrontMatter(NamedTuple):
    fields: dict[str, FrontMatterField]
    lines: list[str]
    body: str
    body_line: int
    problems: list[LintProblem]


def read_front_matter(text: str, file: str) -> FrontMatter:
    """Split and parse a SKILL.md's `text`. `file` names it in lint problems. Raises LoadError."""
    source, body = _split(text)
    problems: list[LintProblem] = []
    try:
        root = yaml.compose(source, _Loader)
    except yaml.YAMLError:
        source = _quote_broken_values(source, file, problems)
        root = _parse_yaml(source)
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise LoadError("yaml-invalid", t("The front matter is not `key: value` lines."), FIRST_LINE)
    fields: dict[str, FrontMatterField] = {}
    for key, node in root.value if root else ():
        name, line = key.value if isinstance(key, yaml.ScalarNode) else "?", key.start_mark.line + FIRST_LINE
        if name in fields:
            message = t(
                "'{name}' also stands on line {line}. The last one is used; some hosts refuse both.",
                name=name,
                line=fields[name].line,
            )
            problems.append(LintProblem("duplicate-key", message, file, line, "spec"))
        fields[name] = FrontMatterField(node, line)
    return FrontMatter(fields, source.split("\n"), body, source.count("\n") + FIRST_LINE + 1, problems)


def _split(text: str) -> tuple[str, str]:
    opening = _FENCE.search(text)
    closing = opening and _FENCE.search(text, opening.end())
    if opening and opening.start() == 0:
        if not closing:
            raise LoadError("frontmatter-unclosed", t("The front matter never ends. Add a line `---` after it."))
        if closing.start() > MAX_FRONT_MATTER_CHARS:
            raise LoadError(
                "too-large", t("The front matter is over {limit} characters.", limit=f"{MAX_FRONT_MATTER_CHARS:,}")
            )
        return text[opening.end() + 1 : closing.start()], text[closing.end() + 1 :]
    if opening and closing and "description:" in text[opening.end() : closing.start()]:
        line = text.count("\n", 0, opening.start()) + 1
        raise LoadError("frontmatter-not-first", t("Front matter must open the file. Remove what is above it."), line)
    raise LoadError("frontmatter-missing", t("Start the file with `name` and `description` between two lines `---`."))


def _quote_broken_values(source: str, file: str, problems: list[LintProblem]) -> str:
    """Quote the bare text that YAML refuses and hosts forgive, such as a description with a colon in it."""

    def repair(entry: re.Match[str]) -> str:
        key, value = entry.groups()
        if _QUOTED_OR_BLOCK.fullmatch(value):
            return entry[0]
        try:
            yaml.compose(entry[0], _Loader)
        except yaml.YAMLError:
            message = t(
                "The value of '{key}' is not valid YAML and was read as text. Quote it, or some hosts skip the skill.",
                key=key,
            )
            line = source.count("\n", 0, entry.start()) + FIRST_LINE
            problems.append(LintProblem("yaml-repaired", message, file, line, "spec"))
            folded = " ".join(part.strip() for part in value.split("\n"))
            return f"{key}: {json.dumps(folded, ensure_ascii=False)}" + "\n" * value.count("\n")
        return entry[0]

    return _ENTRY.sub(repair, source)


def _parse_yaml(source: str) -> yaml.Node | None:
    try:
        root: yaml.Node | None = yaml.compose(source, _Loader)
    except yaml.MarkedYAMLError as error:
        line = FIRST_LINE + (error.problem_mark.line if error.problem_mark else 0)
        usual = t("Indent the line if it continues the value above; otherwise quote its whole value.")
        fix = pasted_character_hint(source, line - FIRST_LINE) or usual
        cause = t("The front matter is not YAML: {problem}.", problem=reworded(error.problem or "", YAML_PROBLEMS))
        raise LoadError("yaml-invalid", sentences([cause, fix]), line) from None
    except yaml.YAMLError:
        raise LoadError("yaml-invalid", t("The front matter holds a control character. Remove it.")) from None
    return root
