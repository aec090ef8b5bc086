"""Finds what a skill declares, plainly uses or only mentions, from its files alone."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, product
from pathlib import Path, PurePosixPath
from typing import get_args

import yaml
from packaging.utils import canonicalize_name

from evaluator_agent.analysis.skill_report import Need, NeedKind, NeedLevel
from evaluator_agent.skills.environment.manual import Manual
from evaluator_agent.skills.environment.names import PROGRAMS_OF_PACKAGES, SERVICES
from evaluator_agent.skills.environment.passages import OPTIONAL
from evaluator_agent.skills.environment.scripts import (
    READERS,
    Use,
    programs_tested_for,
    programs_to_install,
    requirement_uses,
    shell_functions,
)
from evaluator_agent.skills.front_matter import LoadError, read_front_matter
from evaluator_agent.skills.loading import Skill, read_text
from evaluator_agent.suite.environment import NPM_PACKAGE, PIP_PACKAGE, PROGRAM, VARIABLE, Environment

_SKIPPED = re.compile(r"\..*|node_modules|__pycache__|venv|evals?|.*-workspace")
# The agent reads or copies these, or a person runs them once. They are not what the skill itself runs.
_SIDE_FILE = re.compile(
    r"(^|/)((examples?|tests?|templates?|assets|references?|docs)/|test_|(setup|install)\.sh)|[._]test\.|-dev\.txt"
)
_ONE_OF_SEVERAL = re.compile(r"(^|/)(providers|backends|adapters|engines|plugins|extensions)/")
_GOES_ONLINE = re.compile(
    r"\b(requests|httpx|aiohttp|urllib\.request|urllib3|http\.client|urlopen|base_url|baseURL|axios|curl|wget)\b"
    r"|\b(fetch|goto|https?\.get|https?\.request)\(|git clone|Page\.navigate"
)
_SHEBANG = re.compile(r"#!.*?\b(python|node|bash|sh)")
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
    for path, use in _with_named_packages(list(_skill_uses(skill, files, manual))):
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


def _skill_uses(skill: Skill, files: dict[str, str], manual: Manual) -> Iterator[tuple[str, Use]]:
    """What each file uses, weighed by the file's part in the skill and by what SKILL.md says."""
    own_names = {part for path in files for part in Path(path).parts}
    own_modules = {name.removesuffix(".py") for name in own_names} | {skill.folder.name.replace("-", "_")}
    own_names |= {name for path, text in files.items() if path.endswith(".sh") for name in shell_functions(text)}
    main = _main_files(files, skill.file.name)
    scripts = [text for path, text in files.items() if path in main and path != skill.file.name]
    firm = (each for text in scripts for each in text.split("\n\n") if not OPTIONAL.search(each))
    advised = manual.programs_to_install().union(*map(programs_to_install, firm))
    goes_online = {path: bool(_GOES_ONLINE.search(text)) for path, text in files.items()}
    online = any(goes_online[path] for path in main - {skill.file.name})  # addresses may be kept in another module
    for path, text in files.items():
        is_script = path in main and path != skill.file.name
        tested = [Use("program", name, True) for name in sorted(programs_tested_for(text) & advised)]
        for use in (*_file_uses(path, text), *tested * is_script):
            if use.module in own_modules or (use.kind == "program" and use.name in own_names):
                continue
            if use.kind == "host" and use.optional and path != skill.file.name and not goes_online[path]:
                continue  # a mere link
            optional = use.optional or path not in main
            if is_script and optional and use.kind != "host":
                # A script checks for what it cannot do without, too.
                optional = not (manual.requires(use.name) or (use.kind == "program" and use.name in advised))
            if use.kind in ("env", "host"):
                optional |= bool(_ONE_OF_SEVERAL.search(path)) or (use.kind == "host" and is_script and not online)
            if use.kind in ("env", "program"):
                optional |= manual.can_do_without(use.name)
            yield path, use._replace(optional=optional)


def _main_files(files: dict[str, str], manual: str) -> set[str]:
    """SKILL.md, the manifests, and the scripts that it leads to. If it leads to none, that is all the scripts."""
    candidates = {path for path in files if not (path.lower().endswith(".md") or _SIDE_FILE.search(path))}
    scripts = {path for path in candidates if _reader(path, files[path])}
    reached, pending = {manual}, [manual]
    while pending:
        words = set(re.findall(r"[\w-]+", files.get(pending.pop(), ""), re.ASCII))
        found = [path for path in files.keys() - reached if _called(path) in words]
        reached.update(found)
        pending += found
    return {manual} | (candidates - (scripts - reached) if scripts & reached else candidates)


def _called(path: str) -> str:
    """The word by which other files refer to a file."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "__main__", "index") and file.parent.name else file.stem


def _with_named_packages(uses: list[tuple[str, Use]]) -> Iterator[tuple[str, Use]]:
    """An import of `rtmidi` is of the package `python-rtmidi`, if the skill says to install that."""
    named = {package_name("pip", use.name) for _, use in uses if use.kind == "pip" and not use.module}
    for path, use in uses:
        longer = [name for name in named if use.name in name.split("-")] if use.module else []
        is_other = len(longer) == 1 and use.name not in SERVICES
        yield path, use._replace(name=longer[0]) if is_other else use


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
        return Manual(text).uses()
    if re.fullmatch(r"requirements.*\.txt", name):
        return requirement_uses(text.splitlines())
    with suppress(ValueError, AttributeError, TypeError, RecursionError):  # a manifest of some other shape
        if name == "pyproject.toml":
            return requirement_uses(list(map(str, tomllib.loads(text).get("project", {}).get("dependencies", ()))))
        if name == "package.json":
            packages = (f"{package}@{version}" for package, version in json.loads(text).get("dependencies", {}).items())
            return [Use("npm", package) for package in packages if NPM_PACKAGE.fullmatch(package)]
    reader = _reader(path, text)
    return reader(text) if reader else ()


def _reader(path: str, text: str) -> Callable[[str], Iterator[Use]] | None:
    suffix, shebang = PurePosixPath(path).suffix, _SHEBANG.match(text)
    return READERS.get(shebang[1] if shebang and not suffix else suffix[1:])
