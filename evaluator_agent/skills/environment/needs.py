"""Finds what a skill declares, plainly uses or only mentions, from its files alone."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import get_args

import yaml
from packaging.utils import canonicalize_name

from evaluator_agent.analysis.skill_report import Need, NeedKind, NeedLevel
from evaluator_agent.skills.environment.names import PROGRAMS_OF_PACKAGES, SERVICES
from evaluator_agent.skills.environment.scripts import (
    Use,
    install_uses,
    javascript_uses,
    programs_tested_for,
    programs_to_install,
    python_uses,
    requirement_uses,
    shell_functions,
    shell_uses,
)
from evaluator_agent.skills.front_matter import LoadError, read_front_matter
from evaluator_agent.skills.loading import Skill, read_text
from evaluator_agent.suite.environment import NPM_PACKAGE, PIP_PACKAGE, PROGRAM, VARIABLE, Environment

_READERS: dict[str, Callable[[str], Iterator[Use]]] = {
    **dict.fromkeys(("py", "python", "python3"), python_uses),
    **dict.fromkeys(("js", "mjs", "cjs", "ts", "javascript", "typescript", "node"), javascript_uses),
    **dict.fromkeys(("sh", "bash", "shell", "zsh"), shell_uses),
}
_SKIPPED = re.compile(r"\..*|node_modules|__pycache__|venv|evals?|.*-workspace")
# The agent reads or copies these, or a person runs them once. They are not what the skill itself runs.
_SIDE_FILE = re.compile(
    r"(^|/)((examples?|tests?|templates?|assets|references?|docs)/|test_|(setup|install)\.sh)|[._]test\.|-dev\.txt"
)
_OPTIONAL = re.compile(
    r"\boptional(ly)?\b|\bif (it is |it's )?(available|installed|present)|\bif you (have|prefer|want)|\balternative"
    r"|\bfall(s |ing )?back|可选|如果(已)?安装|备选",
    re.IGNORECASE,
)
_FENCE = re.compile(r"[ \t>]*(`{3,}|~{3,}) ?([\w+-]*)[^`]*")
_INLINE_CODE = re.compile(r"`([^`\n]+)`")
_SHEBANG = re.compile(r"#!.*?\b(python|node|bash|sh)")
_OTHER_SERVER = re.compile(r"base_?url|Azure|Bedrock|Vertex", re.IGNORECASE)
_OWN_KEY = re.compile(r"api_key ?=|apiKey ?:")
_MAX_FILES = 2000
_MAX_CHARS = 300_000  # more is a bundled library, or data


def find_needs(skill: Skill, declared: Environment | None = None) -> list[Need]:
    """List the skill's needs, the surest first. Whether they are met is not checked."""
    files = skill_files(skill)
    own_names = {part for path in files for part in Path(path).parts}
    own_modules = {name.removesuffix(".py") for name in own_names} | {skill.folder.name.replace("-", "_")}
    own_names |= {name for path, text in files.items() if path.endswith(".sh") for name in shell_functions(text)}
    needs: dict[tuple[NeedKind, str], Need] = {}
    for use in _declared_uses(declared) if declared else ():
        _add(needs, use, "declared", "environment")
    for path, text in files.items():
        is_manual = path == skill.file.name
        for use in _front_matter_uses(text) if is_manual else ():
            _add(needs, use, "declared", path)
        aside = not is_manual and (path.endswith(".md") or bool(_SIDE_FILE.search(path)))
        for use in _file_uses(path, text):
            if use.module not in own_modules and not (use.kind == "program" and use.name in own_names):
                _add(needs, use, "mentioned" if use.optional or aside else "used", path)
    for path, program in _insisted_programs(files):
        _add(needs, Use("program", program), "used", path)
    for need in list(needs.values()):
        for use, path in product(_implied_uses(need, files), need.files):
            _add(needs, use, "mentioned" if need.level == "mentioned" or use.optional else "used", path)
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


def package_name(kind: NeedKind, requirement: str) -> str:
    """The name without its version, in the one spelling that its registry knows."""
    found = (PIP_PACKAGE if kind == "pip" else NPM_PACKAGE).fullmatch(requirement)
    name = found["name"] if found else requirement
    return canonicalize_name(name) if kind == "pip" else name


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


def _insisted_programs(files: dict[str, str]) -> Iterator[tuple[str, str]]:
    """A program that a script looks for may be optional, but not if the skill also says to install it."""
    texts = {path: text for path, text in files.items() if not _SIDE_FILE.search(path)}
    firm = (each for text in texts.values() for each in text.split("\n\n") if not _OPTIONAL.search(each))
    advised = {program for paragraph in firm for program in programs_to_install(paragraph)}
    for path, text in texts.items():
        if not path.endswith(".md"):
            yield from ((path, program) for program in sorted(advised & programs_tested_for(text)))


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


def _file_uses(path: str, text: str) -> Iterable[Use]:
    name = path.rpartition("/")[2]
    if name.lower().endswith(".md"):
        return _manual_uses(text)
    if re.fullmatch(r"requirements.*\.txt", name):
        return requirement_uses(text.splitlines())
    with suppress(ValueError, AttributeError, TypeError, RecursionError):  # a manifest of some other shape
        if name == "pyproject.toml":
            return requirement_uses(list(map(str, tomllib.loads(text).get("project", {}).get("dependencies", ()))))
        if name == "package.json":
            packages = (f"{package}@{version}" for package, version in json.loads(text).get("dependencies", {}).items())
            return [Use("npm", package) for package in packages if NPM_PACKAGE.fullmatch(package)]
    shebang = _SHEBANG.match(text)
    reader = _READERS.get(name.rpartition(".")[2] if "." in name or not shebang else shebang[1])
    return reader(text) if reader else ()


def _manual_uses(text: str) -> Iterator[Use]:
    """Read a Markdown file's code. It is optional if its heading, its introduction or its own comment says so."""
    heading = introduction = ""
    lines = iter(text.splitlines())
    for line in lines:
        if fence := _FENCE.fullmatch(line):
            code = "\n".join(_until_fence(lines, fence[1]))
            optional = bool(_OPTIONAL.search(f"{heading}\n{introduction}"))
            for use in _block_uses(fence[2].lower(), code):
                # The tools and hosts with which a person installs something are not needed afterwards.
                installs = use.kind in ("program", "host") and "install" in f"{heading}{introduction}".lower()
                yield use._replace(optional=use.optional or optional or installs)
        elif line.strip():
            heading, introduction = line if line.startswith("#") else heading, line
            optional = bool(_OPTIONAL.search(f"{heading}\n{line}"))
            for code in _INLINE_CODE.findall(line) or [line.strip()]:
                yield from (use._replace(optional=optional) for use in install_uses(code))


def _until_fence(lines: Iterator[str], fence: str) -> Iterator[str]:
    for line in lines:
        if line.strip(" \t>").startswith(fence):
            return
        yield line


def _block_uses(language: str, code: str) -> Iterator[Use]:
    reader = _READERS.get(language)
    if reader is shell_uses:
        for paragraph in code.split("\n\n") if _OPTIONAL.search(code) else [code]:
            optional = bool(_OPTIONAL.search(paragraph))
            yield from (use._replace(optional=use.optional or optional) for use in reader(paragraph))
    elif reader:
        yield from reader(code)
    else:
        yield from (use for line in code.splitlines() for use in install_uses(line.strip(" $")))
