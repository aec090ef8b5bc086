"""Collects what a skill's files use, weighed by each file's part in the skill and by what SKILL.md says."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from evaluator_agent.skills.environment.manual import Manual
from evaluator_agent.skills.environment.names import SERVICES
from evaluator_agent.skills.environment.passages import OPTIONAL
from evaluator_agent.skills.environment.scripts import (
    READERS,
    Use,
    names_program,
    package_name,
    programs_to_install,
    requirement_uses,
    shell_functions,
)
from evaluator_agent.skills.loading import Skill
from evaluator_agent.suite.environment import NPM_PACKAGE

# The agent reads or copies these, or a person runs them once. They are not what the skill itself runs.
_SIDE_FILE = re.compile(
    r"(^|/)((examples?|tests?|templates?|assets|references?|docs)/|test_|(setup|install)\.sh)|[._]test\.|-dev\.txt"
)
_ONE_OF_SEVERAL = re.compile(r"(^|/)(providers|backends|adapters|engines|plugins|extensions)/")
_GOES_ONLINE = re.compile(
    r"\b(requests|httpx|aiohttp|urllib\.request|urllib3|http\.client|urlopen|base_url|baseURL|axios|curl|wget)\b"
    r"|\b(fetch|goto|https?\.get|https?\.request)\(|git clone|Page\.navigate|from ['\"]https:"
)
_SHEBANG = re.compile(r"#!.*?\b(python|node|bash|sh)")


def skill_uses(skill: Skill, files: dict[str, str], manual: Manual) -> Iterator[tuple[str, Use]]:
    """Each use, with the path of the file that shows it. The skill's own modules and programs are left out."""
    paths = list(map(PurePosixPath, files))
    own_modules = {part.removesuffix(".py") for path in paths for part in path.parts}
    own_modules.add(skill.folder.name.replace("-", "_"))
    own_programs = {path.name for path in paths}
    own_programs |= {name for path, text in files.items() if path.endswith(".sh") for name in shell_functions(text)}
    scripts = {path: files[path] for path in _main_scripts(files, skill.file.name)}
    uses = [(skill.file.name, use) for use in manual.uses()]
    uses += _script_uses(scripts, manual)
    for path in sorted(files.keys() - {skill.file.name, *scripts}):
        uses += [(path, use._replace(optional=True)) for use in _file_uses(path, files[path])]
    for path, use in _with_named_packages(_with_unknown_commands(uses)):
        if use.module not in own_modules and not (use.kind == "program" and use.name in own_programs):
            spared = use.kind in ("env", "program") and manual.can_do_without(use.name)
            yield path, use._replace(optional=use.optional or spared)


def _script_uses(scripts: dict[str, str], manual: Manual) -> Iterator[tuple[str, Use]]:
    firm = (each for text in scripts.values() for each in text.split("\n\n") if not OPTIONAL.search(each))
    advised = manual.programs_to_install().union(*map(programs_to_install, firm))
    found = [(path, use) for path, text in scripts.items() for use in _file_uses(path, text)]
    variables = {use.name for _, use in found if use.kind == "env"}
    online = {path for path, text in scripts.items() if _GOES_ONLINE.search(text)}
    # A script also checks for what it cannot do without. The skill's words tell which that is.
    for path, text in scripts.items():
        yield from ((path, Use("program", name)) for name in sorted(advised) if names_program(text, name))
    for path, use in found:
        if use.kind != "host":
            is_only_key = variables == {use.name} and manual.mentions(use.name)
            is_advised = use.kind == "program" and use.name in advised
            optional = use.optional and not (manual.requires(use.name) or is_only_key or is_advised)
        elif use.optional and path not in online:
            continue  # a mere link
        else:
            optional = use.optional or not online  # addresses may be kept in a module of their own
        optional |= use.kind in ("env", "host") and bool(_ONE_OF_SEVERAL.search(path))
        yield path, use._replace(optional=optional)


def _main_scripts(files: dict[str, str], manual: str) -> list[str]:
    """The manifests, and the scripts that SKILL.md leads to. If it leads to none, that is all the scripts."""
    candidates = [path for path in files if not (path.lower().endswith(".md") or _SIDE_FILE.search(path))]
    scripts = {path for path in candidates if _reader(path, files[path])}
    reached, pending = {manual}, [manual]
    while pending:
        words = set(re.findall(r"[\w-]+", files.get(pending.pop(), "").lower(), re.ASCII))
        found = [path for path in files.keys() - reached if _called(path.lower()) in words]
        reached.update(found)
        pending += found
    unused = scripts - reached if scripts & reached else set()
    return [path for path in candidates if path not in unused]


def _called(path: str) -> str:
    """The word by which other files refer to a file."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "__main__", "index") and file.parent.name else file.stem


def _with_unknown_commands(uses: list[tuple[str, Use]]) -> list[tuple[str, Use]]:
    """What `npx` runs is only a program, unless the skill confirms the package, which may be a stranger's."""
    named = {package_name("npm", use.name) for _, use in uses if use.kind == "npm" and not use.is_command}

    def is_confirmed(use: Use) -> bool:
        has_provider = any(use.name in name for name in named)  # as `@changesets/cli` is for `changeset`
        return use.name in named or (use.may_fetch and not has_provider)

    return [
        (path, use._replace(kind="program") if use.is_command and not is_confirmed(use) else use) for path, use in uses
    ]


def _with_named_packages(uses: list[tuple[str, Use]]) -> Iterator[tuple[str, Use]]:
    """An import of `rtmidi` is of the package `python-rtmidi`, if the skill says to install that."""
    named = {package_name("pip", use.name) for _, use in uses if use.kind == "pip" and not use.module}
    for path, use in uses:
        longer = [name for name in named if use.name in name.split("-")] if use.module else []
        is_other = len(longer) == 1 and use.name not in SERVICES
        yield path, use._replace(name=longer[0]) if is_other else use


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
