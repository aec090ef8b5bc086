"""The lint rules for SKILL.md: departures from the specification, and from what every host accepts."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

import yaml

from evaluator_agent._util.errors import did_you_mean
from evaluator_agent._util.translation import t
from evaluator_agent.analysis.skill_report import LintProblem
from evaluator_agent.skills.front_matter import FIRST_LINE, FrontMatter

SKILL_FILE = "SKILL.md"
_SPEC_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_MAX_CHARACTERS = {"name": 64, "description": 1024, "compatibility": 500}
MAX_BODY_LINES = 500
PLACEHOLDER = re.compile(r"\{baseDir\}|\$\{CLAUDE_SKILL_DIR\}|\$CLAUDE_SKILL_DIR\b")

_NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")
_CODE = re.compile(r"^[ \t]*(```|~~~).*?^[ \t]*\1|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_LINK = re.compile(r"\]\(<?([^\s()<>#?]+)[^()\n]*\)")
_NOT_A_FILE = re.compile(r"[A-Za-z][\w+.-]*:|//|.*[{$*]")

_Violations = Iterator[tuple[str, str, int | None]]  # rule, message, line


def apply_lint_rules(front: FrontMatter, file: Path) -> list[LintProblem]:
    levels: dict[Literal["spec", "advice"], list[tuple[str, str, int | None]]] = {
        "spec": [*_name_rules(front, file), *_field_rules(front)],
        "advice": [*_portability_rules(front), *_body_rules(front, file.parent)],
    }
    return [
        LintProblem(rule, message, file.name, line, level)
        for level, found in levels.items()
        for rule, message, line in found
    ]


def _name_rules(front: FrontMatter, file: Path) -> _Violations:
    if file.name != SKILL_FILE:
        yield (
            "filename-case",
            t(
                "Rename {file} to {expected}: most hosts look for that spelling alone.",
                file=file.name,
                expected=SKILL_FILE,
            ),
            None,
        )
    field, folder = front.fields.get("name"), file.parent.name
    if not field or not field.text:
        yield (
            "name-missing",
            t("There is no name, so the folder's is used. Add `name: {folder}`.", folder=folder),
            FIRST_LINE,
        )
        return
    if not _NAME.fullmatch(field.text) or field.text != field.text.lower():
        yield "name-characters", t("A name has only lowercase letters, digits and single inner hyphens."), field.line
    if field.text != folder:
        yield (
            "name-not-directory",
            t("The name '{name}' differs from the folder's, '{folder}'.", name=field.text, folder=folder),
            field.line,
        )


def _field_rules(front: FrontMatter) -> _Violations:
    for key, field in front.fields.items():
        length, limit = len(field.text or ""), _MAX_CHARACTERS.get(key)
        if key not in _SPEC_KEYS:
            yield (
                "extra-keys",
                t("'{key}' is not in the specification; `metadata` can hold it.", key=key)
                + did_you_mean(key, _SPEC_KEYS),
                field.line,
            )
        elif key == "metadata":
            if field.text != "" and not _maps_text_to_text(field.node):
                yield "metadata-not-strings", t("`metadata` should map each key to a single text."), field.line
        elif key == "allowed-tools":
            if field.text is None or "," in re.sub(r"\([^()]*\)", "", field.text):
                yield "allowed-tools-form", t("`allowed-tools` should be one text, separated by spaces."), field.line
        elif field.text is None:
            yield f"{key}-not-string", t("`{key}` should be text, not a list or a mapping.", key=key), field.line
        elif limit and length > limit:
            yield (
                f"{key}-too-long",
                t(
                    "`{key}` has {length} characters; the limit is {limit}.",
                    key=key,
                    length=f"{length:,}",
                    limit=f"{limit:,}",
                ),
                field.line,
            )


def _maps_text_to_text(node: yaml.Node) -> bool:
    return isinstance(node, yaml.MappingNode) and all(isinstance(item, yaml.ScalarNode) for _, item in node.value)


def _portability_rules(front: FrontMatter) -> _Violations:
    name, description = front.fields.get("name"), front.fields["description"]
    if name and name.text and not name.text.isascii():
        yield "host-portability", t("Some hosts accept only a to z, digits and hyphens in a name."), name.line
    if re.search("[<>]", description.text or ""):
        yield "host-portability", t("Some hosts refuse angle brackets in a description."), description.line
    node = description.node
    if isinstance(node, yaml.ScalarNode) and not node.style and node.end_mark:
        rest = "".join(front.lines[node.end_mark.line : node.end_mark.line + 1])[node.end_mark.column :].strip()
        if rest.startswith("#"):
            message = t("YAML takes '{rest}' for a comment, so no host sees it. Quote the description.", rest=rest)
            yield "description-cut-by-comment", message, node.end_mark.line + FIRST_LINE


def _body_rules(front: FrontMatter, folder: Path) -> _Violations:
    body = front.body
    if not body.strip():
        yield "body-empty", t("There are no instructions below the front matter."), front.body_line
    if (count := len(body.splitlines())) > MAX_BODY_LINES:
        message = t(
            "The body has {count} lines. Keep it under {limit}, with details in other files.",
            count=f"{count:,}",
            limit=MAX_BODY_LINES,
        )
        yield "body-over-500-lines", message, front.body_line + MAX_BODY_LINES
    if found := PLACEHOLDER.search(body):
        message = t(
            "Only some hosts fill in {placeholder}. A path relative to the skill works in all.", placeholder=found[0]
        )
        yield "host-placeholder", message, front.body_line + body.count("\n", 0, found.start())
    prose = _CODE.sub(lambda code: "\n" * code[0].count("\n"), body)
    for line, text in enumerate(prose.split("\n"), front.body_line):
        for target in map(unquote, _LINK.findall(text)):
            if _NOT_A_FILE.match(target):
                continue
            if not Path(os.path.normpath(folder / target)).is_relative_to(folder):
                yield (
                    "resource-outside-skill",
                    t("'{target}' lies outside the skill and will not travel with it.", target=target),
                    line,
                )
            elif not os.path.exists(folder / target):
                yield "missing-resource", t("The link to '{target}' leads to no file.", target=target), line
