"""Finds what a skill declares, plainly uses or only mentions, from its files alone."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import get_args

import yaml

from evaluator_agent.analysis.skill_report import Need, NeedKind, NeedLevel
from evaluator_agent.skills.environment.manual import Manual
from evaluator_agent.skills.environment.names import PROGRAMS_OF_PACKAGES, SERVICES
from evaluator_agent.skills.environment.scripts import Use, package_name
from evaluator_agent.skills.environment.uses import skill_uses
from evaluator_agent.skills.front_matter import LoadError, read_front_matter
from evaluator_agent.skills.loading import Skill, read_text
from evaluator_agent.suite.environment import PROGRAM, VARIABLE, Environment

_SKIPPED = re.compile(r"\..*|node_modules|__pycache__|venv|evals?|.*-workspace")
_OTHER_SERVER = re.compile(r"base_?url|Azure|Bedrock|Vertex", re.IGNORECASE)
_OWN_KEY = re.compile(r"api_key ?=|apiKey ?:")
_MAX_FILES = 2000
_MAX_CHARS = 300_000  # more is a bundled library, or data


def find_needs(skill: Skill, declared: Environment | None = None) -> list[Need]:
    """List the skill's needs, the surest first. Whether they are met is not checked."""
    files = skill_files(skill)
    manual = Manual(files.get(skill.file.name, ""))
    needs: dict[tuple[NeedKind, str], Need] = {}
    for use in _declared_uses(declared) if declared else ():
        _add(needs, use, "declared", "environment")
    for use in _front_matter_uses(files.get(skill.file.name, "")):
        _add(needs, use, "declared", skill.file.name)
    for path, use in skill_uses(skill, files, manual):
        _add(needs, use, "mentioned" if use.optional else "used", path)
    for need in list(needs.values()):
        for use, path in product(_implied_uses(need, files), need.files):
            optional = need.level == "mentioned" or use.optional or manual.can_do_without(use.name)
            _add(needs, use, "mentioned" if optional else "used", path)
    return sorted(needs.values(), key=lambda need: (_rank(need.level), get_args(NeedKind).index(need.kind), need.name))


def skill_files(skill: Skill) -> dict[str, str]:
    """The text of each of the skill's files, by relative path. It is empty for one that cannot be read."""
    texts = {}
    for file in islice(_walk(skill.folder), _MAX_FILES):
        texts[path := file.relative_to(skill.folder).as_posix()] = ""
        with suppress(LoadError):
            if (file == skill.file or not file.is_symlink()) and len(text := read_text(file)) <= _MAX_CHARS:
                texts[path] = text.removeprefix("\ufeff")
    return texts


def _walk(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not _SKIPPED.fullmatch(name))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _rank(level: NeedLevel) -> int:
    return get_args(NeedLevel).index(level)


def _add(needs: dict[tuple[NeedKind, str], Need], use: Use, level: NeedLevel, path: str) -> None:
    is_package = use.kind in ("pip", "npm")
    name = package_name(use.kind, use.name) if is_package else use.name
    need = needs.setdefault((use.kind, name), Need(use.kind, name, level))
    surer, as_sure = _rank(level) < _rank(need.level), level == need.level
    if is_package and (surer or (as_sure and len(use.name) > len(need.requirement or ""))):
        need.requirement = use.name
    if surer:
        need.level, need.files = level, list(dict.fromkeys([path, *need.files]))
    elif path not in need.files:
        need.files.append(path)
    need.module = need.module or use.module


def _implied_uses(need: Need, files: dict[str, str]) -> Iterator[Use]:
    """What a package or a program needs in its turn."""
    if need.kind == "npm":
        yield Use("program", "node")
    if need.kind in ("pip", "npm") and need.name in PROGRAMS_OF_PACKAGES:
        yield Use("program", PROGRAMS_OF_PACKAGES[need.name])
    if need.name in SERVICES:
        host, variable = SERVICES[need.name]
        elsewhere = any(_OTHER_SERVER.search(files.get(path, "")) for path in need.files)
        has_key = any(_OWN_KEY.search(files.get(path, "")) for path in need.files)
        yield from (Use("host", host, elsewhere), Use("env", variable, elsewhere or has_key))


def _declared_uses(environment: Environment) -> Iterator[Use]:
    hosts = [re.sub(r"^\w+://|/$", "", host).lower() for host in environment.hosts]
    lists = (environment.pip, environment.npm, environment.programs, environment.env, hosts)
    return (Use(kind, name) for kind, names in zip(get_args(NeedKind), lists, strict=True) for name in names)


def _front_matter_uses(text: str) -> Iterator[Use]:
    """Reads `metadata: {HOST: {requires: {bins: [...], env: [...]}}}`, by which some hosts choose skills to load."""
    with suppress(LoadError, KeyError):
        for _, settings in _entries(read_front_matter(text, "").fields["metadata"].node):
            for key, listed in _entries(dict(_entries(settings)).get("requires")):
                for item in listed.value if isinstance(listed, yaml.SequenceNode) else ():
                    name = item.value if isinstance(item, yaml.ScalarNode) else ""
                    if key == "bins" and PROGRAM.fullmatch(name):
                        yield Use("program", name)
                    elif key == "env" and VARIABLE.fullmatch(name):
                        yield Use("env", name)


def _entries(node: yaml.Node | None) -> list[tuple[str, yaml.Node]]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return [(key.value, value) for key, value in pairs if isinstance(key, yaml.ScalarNode)]
