"""Reads what a piece of Python, JavaScript or shell uses. Nothing is run."""

import ast
import re
import sys
import tomllib
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from textwrap import dedent
from typing import NamedTuple

from packaging.utils import canonicalize_name

from evaluator_agent.analysis.skill_report import NeedKind
from evaluator_agent.skills.environment import names
from evaluator_agent.skills.sandbox.network import LOOPBACK_NAMES
from evaluator_agent.suite.environment import NPM_PACKAGE, PIP_PACKAGE


class Use(NamedTuple):
    kind: NeedKind
    name: str  # a package's may have a version
    optional: bool = False
    module: str | None = None  # for a pip package that is known by its import
    is_command: bool = False  # for an npm package that is known only as what `npx` runs, which another may provide
    may_fetch: bool = False  # `npx -y`, by which the author expects a package of the command's name


CREDENTIAL = re.compile(r"([A-Z0-9]+_)+(API_?KEY|KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS|PAT|APP_?ID|CLIENT_ID)")
_URL = re.compile(r"https?://([a-z0-9-]+(?:\.[a-z0-9-]+)+|localhost)(:\d{1,5})?(?![\w.$@{<-])")
_NOT_A_SERVER = re.compile(r"(^|\.)(w3\.org|purl\.org|example(\.\w+)?)$|^schemas?\.|your|xxx")
_PLACEHOLDER = re.compile(r"(my|your|some|example)[-_].*|(package|pkg|module|tool)([-_]?name)?|foo|bar|xxx+")
# An address is taken to be requested if it is in a call, in a setting, or of an API. Others are links or labels.
_REQUESTED = re.compile(
    r"""(?: (?i:get|post|put|patch|delete|request|urlopen|urlretrieve|fetch|download|goto|navigate)\w{0,20}\( | \bfrom
          | (?:\b(?:url|uri)|(?i:base|api|endpoint|host|server|token)\w{0,20}|_UR[LI]) ["']?\ ?[:=] [^\n"'`]{0,60}
          | _(?i:UR[LI]|BASE|ENDPOINT|HOST) ["']?\)?\ ?(?:,|or|\|\||\?\?)
          | (?=["'`]https://(?:\w+-)?api\.)
        ) \s{0,40} f?["'`](https?://[^\s"'`]+)""",
    re.VERBOSE,
)
_QUOTED_URL = re.compile(r"""["'`](https?://[^\s"'`]+)""")
_READS_INTO = re.compile(r"""\b(\w++) = (?:os\.(?:getenv|environ\.get)\(["']|process\.env\.)(\w+)""")
_TESTED_VALUE = re.compile(r"""\bif \(?(?:(?:os\.(?:getenv|environ\.get)\(["']|process\.env\.)(\w+)|(\w+)[:)])""")
_DEMANDED_VALUE = re.compile(r"\bif (?:not |\(!)(\w+)[:)][\s{]{0,40}(?:.*\n){0,4}?\s{0,40}(?:raise|throw|\S*exit\()")
_BROWSER_PATH = re.compile(r"""["'/](?:google-chrome(?:-stable)?|chromium(?:-browser)?)["']|/Google Chrome\.app/""")
_ALWAYS_SET = ("HOME", "PATH", "LANG", "PWD")


def package_name(kind: NeedKind, requirement: str) -> str:
    """The name without its version, in the one spelling that its registry knows."""
    found = (PIP_PACKAGE if kind == "pip" else NPM_PACKAGE).fullmatch(requirement)
    name = found["name"] if found else requirement
    return canonicalize_name(name) if kind == "pip" else name


def hosts_in(text: str, optional: bool) -> Iterator[Use]:
    for name, port in _URL.findall(text):
        if not _NOT_A_SERVER.search(name):
            # A server on loopback is mostly one that the task itself starts.
            yield Use("host", name + port, optional or name in LOOPBACK_NAMES)


def _literal_uses(source: str) -> Iterator[Use]:
    """The hosts and the browser that a program's strings name."""
    yield from hosts_in(" ".join(_REQUESTED.findall(source)), False)
    yield from hosts_in(" ".join(_QUOTED_URL.findall(source)), True)
    if _BROWSER_PATH.search(source):
        yield Use("program", "chromium")


def _with_tested_variables(uses: list[Use], source: str) -> Iterator[Use]:
    """A variable is needed if the program gives up without it, and optional if it only asks whether it is set."""
    variables = dict(_READS_INTO.findall(source))
    demanded = {variables[value] for value in _DEMANDED_VALUE.findall(source) if value in variables}
    tested = {name or variables.get(value) for name, value in _TESTED_VALUE.findall(source)} - demanded
    yield from (use._replace(optional=True) if use.kind == "env" and use.name in tested else use for use in uses)
    yield from (Use("env", name) for name in sorted(demanded - {*_ALWAYS_SET, *(use.name for use in uses)}))


def requirement_uses(requirements: list[str]) -> Iterator[Use]:
    """One with a marker, such as `; sys_platform == "win32"`, is optional. A URL or an option is left out."""
    for line in requirements:
        requirement, marker, _ = line.partition("#")[0].partition(";")
        if PIP_PACKAGE.fullmatch(requirement := requirement.strip()):
            yield Use("pip", requirement, bool(marker))


# Python

_INLINE_METADATA = re.compile(r"^# /// script\n((?:#.*\n){1,100}?)# ///$", re.MULTILINE)
_IMPORT_LINE = re.compile(r"^(?:import [\w.]+|from [\w.]+ import \w+)", re.MULTILINE)
_RUNS_PROGRAM = re.compile(r"subprocess\.(run|call|check_call|check_output|Popen)|os\.(system|popen)")
_PYTHON_COMMENT = re.compile(r'^[ \t]*(?:#.*|"""(?s:.*?)""")', re.MULTILINE)


def python_uses(source: str) -> Iterator[Use]:
    if block := _INLINE_METADATA.search(source):
        with suppress(tomllib.TOMLDecodeError, TypeError):
            metadata = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1]))
            yield from requirement_uses(list(map(str, metadata.get("dependencies", ()))))
    # A manual's example may be no valid program, and still show its imports.
    if tree := _parse(dedent(source)) or _parse("\n".join(_IMPORT_LINE.findall(source))):
        uses = [use for node, guarded, rare in _walk(tree) for use in _uses_of_node(node, guarded, guarded or rare)]
        yield from _with_tested_variables(uses, source)
    yield from _literal_uses(_PYTHON_COMMENT.sub("", source))


def _walk(tree: ast.Module) -> Iterator[tuple[ast.AST, bool, bool]]:
    """Each node, whether the program goes on if it fails, and whether it runs only in some cases."""
    plain = list(_nodes(tree, set()))
    calls = [(_dotted_name(node.func), any(flags)) for node, *flags in plain if isinstance(node, ast.Call)]
    # No other file calls a private function, so it is as conditional as its calls here.
    rare = {name for name, optional in calls if optional and name.startswith("_")}
    return _nodes(tree, rare - {name for name, optional in calls if not optional})


def _nodes(tree: ast.Module, rare_functions: set[str]) -> Iterator[tuple[ast.AST, bool, bool]]:
    pending: list[tuple[ast.AST, bool, bool]] = [(tree, False, False)]
    path_changed = False
    while pending:
        node, guarded, conditional = pending.pop()
        # An import after that is mostly of a file beside the skill, whose name may be a stranger's in a registry.
        path_changed |= isinstance(node, ast.Call) and _dotted_name(node.func) in ("path.insert", "path.append")
        yield node, guarded, conditional or (path_changed and isinstance(node, ast.Import | ast.ImportFrom))
        guarded |= isinstance(node, ast.Try) and not all(map(_gives_up, node.handlers))
        guarded |= isinstance(node, ast.BoolOp) and _has_fallback(node)
        conditional |= isinstance(node, ast.If) and not _is_main_test(node.test)
        conditional |= isinstance(node, ast.FunctionDef) and node.name in rare_functions
        pending += [(child, guarded, conditional) for child in reversed(list(ast.iter_child_nodes(node)))]


def _parse(source: str) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.parse(source)
    return None


def _is_main_test(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and _dotted_name(test.left) == "__name__"


def _has_fallback(choice: ast.BoolOp) -> bool:
    """Whether it is `a or b`, and `b` is another variable or a default."""
    last = choice.values[-1]
    is_default = isinstance(last, ast.Constant) and bool(last.value)
    is_lookup = isinstance(last, ast.Call) and _dotted_name(last.func).endswith(("getenv", ".get"))
    return isinstance(choice.op, ast.Or) and (is_default or is_lookup)


def _gives_up(handler: ast.ExceptHandler) -> bool:
    last = handler.body[-1]
    called = _dotted_name(last.value.func) if isinstance(last, ast.Expr) and isinstance(last.value, ast.Call) else ""
    if isinstance(last, ast.Return) and isinstance(last.value, ast.Constant):
        return "error" in str(last.value.value).lower()
    return isinstance(last, ast.Raise) or called.strip("_").endswith(("exit", "die", "fail"))


def _uses_of_node(node: ast.AST, guarded: bool, optional: bool) -> Iterator[Use]:
    match node:
        case ast.Import(aliases):
            for alias in aliases:
                yield from imported_package(alias.name, optional)
        case ast.ImportFrom(str(module), aliases, 0):
            yield from imported_package(f"{module}.{aliases[0].name}", optional)
        case ast.Subscript(value, ast.Constant(str(name)), ast.Load()) if _dotted_name(value).endswith("environ"):
            if name not in _ALWAYS_SET:
                yield Use("env", name, optional)
        case ast.Call(function, [ast.Constant(str(name)), *default]) if _reads_variable(function):
            if CREDENTIAL.fullmatch(name):
                yield Use("env", name, guarded or any(getattr(each, "value", True) for each in default))
        case ast.Call(function, [ast.Constant(str(command)), *_]) if _RUNS_PROGRAM.fullmatch(_dotted_name(function)):
            yield from (use._replace(optional=optional) for use in shell_uses(command))
        case ast.Call(function, [arguments, *_]) if _RUNS_PROGRAM.fullmatch(_dotted_name(function)):
            yield from _first_argument(arguments, optional)
        case ast.Assign([ast.Name(name)], arguments) if name.lower().endswith(("cmd", "command")):
            yield from _first_argument(arguments, optional)


def _reads_variable(function: ast.expr) -> bool:
    return _dotted_name(function).endswith(("getenv", "environ.get"))


def _dotted_name(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{getattr(node.value, 'id', getattr(node.value, 'attr', ''))}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def imported_package(path: str, optional: bool) -> Iterator[Use]:
    """The pip package that an import comes from, unless that is Python itself."""
    parts = path.split(".")
    if parts[0] not in sys.stdlib_module_names:
        shared = parts[0] in names.NAMESPACE_MODULES
        module = ".".join(parts[: 2 if shared else 1])
        package = names.PIP_PACKAGES.get(module, re.sub(r"[._]", "-", module).lower())
        if PIP_PACKAGE.fullmatch(package) and not _PLACEHOLDER.fullmatch(package):
            yield Use("pip", package, optional or (shared and module not in names.PIP_PACKAGES), module)


def _first_argument(arguments: ast.expr, optional: bool) -> Iterator[Use]:
    match arguments:
        case ast.List([_, ast.Constant("-m"), ast.Constant("pip"), *rest]):
            words = (str(each.value) for each in rest if isinstance(each, ast.Constant))
            yield from install_uses(" ".join(["pip", *words]))
        case ast.List([ast.Constant(str(program)), *_]) | ast.BinOp(ast.List([ast.Constant(str(program)), *_])):
            yield from _program(program, optional)


# JavaScript and TypeScript

_JS_COMMENT = re.compile(r"^[ \t]*(?://|/?\*).*", re.MULTILINE)
# The text of a file that the program writes, with imports and variables that are not its own.
_JS_TEMPLATE = re.compile(r"(?:=|\breturn) `[^`\n]*+\n(?:\\.|[^`\\])*+`", re.DOTALL)
_JS_IMPORT = re.compile(r"""(?:\brequire\(|\bimport\(|(?:^import [^\n'"]*|^\} )from |^import )["']([^"'\n]+)""", re.M)
# With what makes it one choice of several: a test before it, or a fallback after it.
_JS_VARIABLE = re.compile(
    r"((?:\|\||\?\?|!!)\s*)?process\.env\.(\w+)(?:\??\.trim\(\))?(\s*(?:\|\||\?\?)(?!\s*(?:null|undefined|\"\"|'')))?"
)
_JS_PROGRAM = re.compile(r"""(?<![\w.])(?:exec|execFile|spawn)(?:Sync)?\(\s*["'`]([\w-]+(?: [^"'`\n]*)?)["'`]""")


def javascript_uses(source: str) -> Iterator[Use]:
    source = _JS_TEMPLATE.sub("", _JS_COMMENT.sub("", source))
    for path in _JS_IMPORT.findall(source):
        yield from npm_package(path)
    variables = [Use("env", name, bool(test or fallback)) for test, name, fallback in _JS_VARIABLE.findall(source)]
    yield from _with_tested_variables([use for use in variables if CREDENTIAL.fullmatch(use.name)], source)
    for command in _JS_PROGRAM.findall(source):
        # Without a syntax tree, a guard around it cannot be seen. A package is cheap to install all the same.
        yield from (use._replace(optional=not _is_surely_a_package(use)) for use in shell_uses(command))
    yield from _literal_uses(source)


def _is_surely_a_package(use: Use) -> bool:
    return use.kind == "npm" and (use.may_fetch or not use.is_command)


def npm_package(path: str) -> Iterator[Use]:
    """The package that an import comes from, unless that is Node itself or a file."""
    package = "/".join(path.split("/")[: 2 if path.startswith("@") else 1])
    if NPM_PACKAGE.fullmatch(package) and package not in names.NODE_MODULES:
        yield Use("npm", package)


# Shell

_HERE_DOCUMENT = re.compile(r"""<<-? ?["']?(\w+)["']?([^\n]*)\n(?:.*?^[ \t]*\1$|.*)""", re.DOTALL | re.MULTILINE)
_SHELL_TOKEN = re.compile(
    r"""\#[^\n]* | (?P<break>\$\(\(.{0,200}?\)\) | \$\( | [\n;|&()`]) |
    (?P<word>(?: "(?:\\.|[^"\\])*+" | '[^']*+' | \\. | \$\{[^}\n]{0,200}+\} | >& | \$(?!\() | [^\s;|&()`"'\\$] )++)""",
    re.VERBOSE,
)
_SHELL_FUNCTION = re.compile(r"^[ \t]*(?:function +)?([\w-]+) *\(\)|^[ \t]*function +([\w-]+)", re.MULTILINE)
_CASE_LABEL = re.compile(r"""^(?:[\t\w*|.=/ -]|"[\w .=/-]*"|'[\w .=/-]*')+\)""", re.MULTILINE)
_NOT_COMMANDS = re.compile(r"=\([^()]*\)|\(\([^()]*\)\)|\[\[ .{0,300}? \]\]")  # arrays, arithmetic and tests
# As in `[--mode fast|exact]`, `<file name>` and `--type photo|video`, where `|` is no pipe.
_USAGE = re.compile(r"""(?<= )(?:\[[\w<-][^\]\n'"]{0,200}\]|<\w[^<>\n'"]{0,60}>|[\w-]+(?:\|[\w-]+){2,})""")
_INSTALLER = re.compile(r"\b(?:curl|wget) [^\n|]{1,300}\| *(?:sudo )?(?:ba|z)?sh\b")
_RUNS_MODULE = re.compile(r"python3? -m ([\w.]+)")
_TESTED_FOR = re.compile(r"""(?:(?:command -v|which|type|hash) +|\bwhich\(["'])([\w.-]+)""")
_LINE_WITH_ADDRESS = re.compile(
    r"""^[ \t]*\w+=["']?http.*|^(?![ \t]*(?:echo|printf) [^|\n]*$)[^#\n]*?\b(?:curl|wget|git clone) .*""", re.MULTILINE
)
_BEFORE_COMMAND = re.compile(r"if|else|while|until|do|time|exec|nohup|env|[$!{]|\w*\+?=.*", re.DOTALL)
_PROGRAM = re.compile(r"[a-z][a-z0-9_+-]+")
_INSTALL = re.compile(
    r"(?:sudo )?(?:(?P<pip>(?:python3? -m |uv )?pip3? install|uv add)|(?:npm|pnpm|yarn|bun) (?:i|install|add)) "
)
_RUNS_PACKAGE = re.compile(
    r"(?:npx|bunx|(?P<fetch>pnpm dlx)) (?P<options>(?:(?:-y|--yes|-p|--package)[ =])*)(?P<name>\S+)"
)
_SYSTEM_INSTALL = re.compile(r"\b(?:brew|apt|apt-get) install (?:-[\w-]+ )*([a-z][a-z0-9_+-]+)")
_OPTIONS_WITH_VALUE = (
    "-r",
    "-e",
    "-c",
    "-i",
    "-f",
    "-t",
    "--index-url",
    "--target",
    "--python",
    "--prefix",
    "--filter",
)


def shell_uses(source: str) -> Iterator[Use]:
    source = _HERE_DOCUMENT.sub(r"\2", source.replace("\\\n", " "))
    source = _INSTALLER.sub("true", _USAGE.sub("_", source))
    defined = shell_functions(source)
    tested = set(_TESTED_FOR.findall(source))
    branches = 0
    for word, *arguments in _commands(_NOT_COMMANDS.sub("=", _CASE_LABEL.sub("", source))):
        branches += (word in ("then", "case")) - (word in ("elif", "fi", "esac"))
        command = " ".join([word, *arguments])
        if installs := list(install_uses(command)):
            yield from installs
        elif word not in defined:
            yield from _program(word, branches > 0 or word in tested)
        yield from _package_run_by(command, branches > 0)
        if runs := _RUNS_MODULE.match(command):
            yield from imported_package(runs[1], branches > 0) if runs[1] != "pip" else ()
    if re.search(r"\b(curl|wget|git clone) ", source):
        yield from hosts_in("\n".join(_LINE_WITH_ADDRESS.findall(source)), False)
    assigned = set(re.findall(r"(?<!export )\b(\w+)=(?![\"']?\$\{?\1)", source))
    for name in dict.fromkeys(re.findall(r"(?:\$\{?|export )(\w+)", source)):
        if CREDENTIAL.fullmatch(name) and name not in assigned:
            yield Use("env", name, bool(re.search(rf"\$\{{{name}:?[-=][^}}]", source)))  # with a default


def _package_run_by(command: str, optional: bool) -> Iterator[Use]:
    """`npx NAME` runs a project's own command first. A scope, a version or `--package` marks a package."""
    if (runs := _RUNS_PACKAGE.match(command)) and NPM_PACKAGE.fullmatch(name := runs["name"]):
        is_package = runs["fetch"] or "-p" in runs["options"] or "@" in name or name in names.NPM_PACKAGES
        package = names.NPM_PACKAGES.get(name, name)
        yield Use("npm", package, optional, is_command=not is_package, may_fetch=bool(runs["options"]))


def shell_functions(source: str) -> set[str]:
    return {name for pair in _SHELL_FUNCTION.findall(source) for name in pair}


def names_program(source: str, name: str) -> bool:
    """Whether a script looks for the program, or has its name as a string."""
    return name in _TESTED_FOR.findall(source) or f'"{name}"' in source or f"'{name}'" in source


def programs_to_install(text: str) -> Iterator[str]:
    """The programs of each piece of advice such as `brew install qpdf`."""
    for package in _SYSTEM_INSTALL.findall(text):
        provided = [name for name, each in names.SYSTEM_PACKAGES.items() if each in (package, f"{package}-utils")]
        yield from provided or [package]


def install_uses(command: str) -> Iterator[Use]:
    """The packages of a command such as `pip install pypdf` or `npm install -g docx`."""
    if found := _INSTALL.match(command):
        words = [
            word.strip("\"'")
            for word in re.split(r" (?:[#&|;]|2?>)", _USAGE.sub("_", command)[found.end() :])[0].split()
        ]
        for before, word in zip(["", *words], words, strict=False):
            is_name = (PIP_PACKAGE if found["pip"] else NPM_PACKAGE).fullmatch(word)
            if is_name and before not in _OPTIONS_WITH_VALUE and not _PLACEHOLDER.fullmatch(word):
                yield Use("pip" if found["pip"] else "npm", word)


def _commands(source: str) -> Iterator[list[str]]:
    """The words of each simple command."""
    words: list[str] = []
    for token in _SHELL_TOKEN.finditer(f"{source}\n"):
        if token["word"] in ("then", "elif") and not words:
            yield [token["word"]]
        elif token["word"] and (words or not _BEFORE_COMMAND.fullmatch(token["word"])):
            words.append(token["word"])
        elif token["break"]:
            if words and token["break"] != "(":
                yield words
            words = ["_"] if token["break"].endswith(")") else []  # what follows `$(...)` is more arguments


def _program(word: str, optional: bool) -> Iterator[Use]:
    is_name = _PROGRAM.fullmatch(word) and not _PLACEHOLDER.fullmatch(word)
    if is_name and word not in names.SHELL_WORDS and word not in names.DESKTOP_PROGRAMS:
        yield Use("program", word, optional)


# By a file's suffix, or the language of a block of code.
READERS: dict[str, Callable[[str], Iterator[Use]]] = {
    **dict.fromkeys(("py", "python", "python3"), python_uses),
    **dict.fromkeys(("js", "mjs", "cjs", "ts", "javascript", "typescript", "node"), javascript_uses),
    **dict.fromkeys(("sh", "bash", "shell", "zsh"), shell_uses),
}
