"""Tells from a trial's commands which missing package, program, variable or host got in its way."""

import re
import threading
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from evaluator_agent.analysis.skill_report import Need, NeedKind
from evaluator_agent.skills.environment.check import SkillEnvironment
from evaluator_agent.skills.environment.names import NPM_PACKAGES
from evaluator_agent.skills.environment.needs import skill_files
from evaluator_agent.skills.environment.report import describe_need
from evaluator_agent.skills.environment.scripts import (
    Use,
    imported_package,
    install_uses,
    npm_package,
    package_name,
    programs_to_install,
)
from evaluator_agent.skills.sandbox.network import LOOPBACK_NAMES
from evaluator_agent.skills.shell_commands import does_no_work, only_reads
from evaluator_agent.trajectory.events import Trajectory

SCRIPT = re.compile(r"(?<![\w.-])[\w.-]+\.(?:py|sh|js|mjs|cjs|ts|rb|pl)\b")

_NO_MODULE = re.compile(r"No module named '?([\w.]+)")
_NO_PIP_PACKAGE = re.compile(r"No matching distribution found for ([A-Za-z0-9][\w.-]*)")
_NO_NPM_PACKAGE = re.compile(r"Cannot find (?:module|package) '([^'\n]+)'|npm \S+ 403 .*? GET https?://[^/]+/(\S+)")
_NO_PROGRAM = re.compile(
    r"(?:: |^)(\w[\w.+-]*): (?:command )?not found$"
    r"|(?:env:|failed to run command) ['‘](\w[\w.+-]*)['’]: No such file"
    r"|in _execute_child\n.*\nFileNotFoundError: .* '(\w[\w.+-]*)'"
    r"|spawn(?:Sync)? (\w[\w.+-]*) ENOENT",
    re.MULTILINE,
)
_NO_BROWSER = re.compile(r"Executable doesn't exist at \S*chromium|Could not find Chrome")
_NO_VARIABLE = re.compile(r"<frozen os>.*\nKeyError: '(\w+)'|raise KeyError\(key\).*\nKeyError: '(\w+)'")
_REFUSED_HOST = re.compile(r"The sandbox does not allow ([a-z0-9-]+(?:\.[a-z0-9-]+)*(?::\d{1,5})?)\b")
_NETWORK_ERROR = re.compile(
    r"name resolution|not resolve host|service not known|EAI_AGAIN|ENOTFOUND|Network is unreachable|ECONNREFUSED"
    r"|Connection refused|Failed to connect|tunnel (connection )?failed|ProxyError|HTTP Error 403|403 Client Error",
    re.IGNORECASE,
)
_ERROR = re.compile(r"\berror\b|错误|失败", re.IGNORECASE)
_OWN_ERROR = re.compile(r"^Traceback \(most|^usage:", re.IGNORECASE | re.MULTILINE)
# A script's own words point to a variable or a host only if they are on these topics.
# Codex puts a "token count" before every output.
_ABOUT_ACCESS = re.compile(
    r"keys?\b|token(?! count)|secret|password|credential|auth(?!ors?\b)|(log|sign)[ -]?in|config|environment|\b40[13]\b"
    r"|密钥|密码|令牌|登录|认证|授权|凭[证据]|配置|环境变量",
    re.IGNORECASE,
)
_ABOUT_NETWORK = re.compile(r"connect|network|fetch|request|download|reach|timed? ?out|网络|连接|请求|下载|超时", re.I)
# A server's own answer. 403 and 502 are left out, as the sandbox's proxy gives them too.
_HTTP_STATUS = re.compile(r"(?:error|status|code|http|错误|状态码)\W{0,4}(?!403|502)(?:4[012]\d|50\d)\b", re.IGNORECASE)
_KEY_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_ADVICE = re.compile(r"\b(?:pip3?|npm) install [^`\n(),]+")
_MAX_OUTPUT_CHARS = 20_000


class Shortfall(NamedTuple):
    need: Need
    decisive: bool  # the skill itself depends on it; otherwise the agent may have done without
    explains: bool = True  # it alone would account for the failure, as no other way worked in its place


class _Command(NamedTuple):
    text: str
    output: str
    failed: bool
    scripts: frozenset[str]  # the names of the skill's own that it runs

    @property
    def complained(self) -> bool:
        return self.failed or bool(_ERROR.search(self.output[-500:]))

    @property
    def hides_cause(self) -> bool:
        """Many scripts catch an error, and print words of their own."""
        return self.complained and not _OWN_ERROR.search(self.output)


class Diagnosis:
    """Finds what trials lacked. Whatever an error names is checked in the sandbox before it is believed."""

    def __init__(self, environment: SkillEnvironment) -> None:
        self._environment, self._lock = environment, threading.Lock()
        self._needs = {(need.kind, need.name): need for need in environment.needs}
        given = (need.name for need in environment.needs if need.kind == "env" and not need.missing)
        self._has_a_key = any(_KEY_NAME.search(name) for name in given)
        files = skill_files(environment.skill)
        self._file_names = {part for path in files for part in PurePosixPath(path).parts}
        self._files = {PurePosixPath(path).name: text for path, text in files.items()}
        self._text = "\n".join(files.values()).lower()

    def shortfalls(self, trajectory: Trajectory) -> list[Shortfall]:
        """Each thing that this trial lacked and did not get round, with the likeliest cause of its failure first."""
        state = trajectory.end_state or {}
        if self._environment.sandbox is None or self._environment.skill.name not in state.get("opened", ()):
            return []
        commands = list(self._commands(trajectory))
        found = list(self._in_commands(commands))
        # The results of the case's own commands.
        for result in state.get("checks", {}).values():
            needs = self._missing_in(_Command("", result, True, frozenset()))
            found += [Shortfall(need, need.level != "mentioned") for need in needs]
        refusals = list(self._refusals(state.get("refused_hosts", ()), commands))
        decisive = [each for each in refusals if each.decisive]
        found += decisive if decisive or any(each.explains for each in found) else refusals
        unique: dict[tuple[str, str], Shortfall] = {}
        for each in sorted(found, key=lambda each: (not each.decisive, not each.explains)):
            unique.setdefault((each.need.kind, each.need.name), each)
        return list(unique.values())

    def _in_commands(self, commands: list[_Command]) -> Iterator[Shortfall]:
        shown = [self._missing_in(command) for command in commands]
        worked = [not (command.failed or needs) for command, needs in zip(commands, shown, strict=True)]
        for number, (command, needs) in enumerate(zip(commands, shown, strict=True)):
            later = list(zip(commands[number + 1 :], worked[number + 1 :], strict=True)) if needs else []
            if any(ok and (each.scripts & command.scripts or each.text == command.text) for each, ok in later):
                continue
            later_work = [ok for each, ok in later if not does_no_work(each.text)]
            by_script = bool(command.scripts) and command.failed
            for need in needs:
                if need.level != "mentioned" or by_script or not later_work:
                    yield Shortfall(need, by_script or self._is_the_skills(need))
                elif not later_work[-1]:
                    yield Shortfall(need, decisive=False, explains=not any(later_work))

    def _refusals(self, hosts: Sequence[str], commands: list[_Command]) -> Iterator[Shortfall]:
        """The sandbox knows which hosts it refused, also where a library chose them and no error names them."""
        last = next((each for each in reversed(commands) if each.scripts), commands[-1] if commands else None)
        if last and last.hides_cause:
            # A browser asks for hosts that no task needs, so only one that the skill names ends the evaluation.
            needs = (self._checked(Use("host", host)) for host in hosts)
            yield from (
                Shortfall(need, bool(last.scripts) and self._is_the_skills(need)) for need in needs if need.missing
            )

    def stop_reason(self, trajectory: Trajectory) -> str | None:
        """Why no more trials should run, if this one fails."""
        return next((describe_need(each.need) for each in self.shortfalls(trajectory) if each.decisive), None)

    def _commands(self, trajectory: Trajectory) -> Iterator[_Command]:
        for call in trajectory.calls:
            # Each host has its own name for the shell tool.
            if (text := str(call.args.get("command") or call.args.get("cmd") or "")) and call.result:
                scripts = frozenset(self._file_names.intersection(SCRIPT.findall(text)))
                if call.status != "ok" or not only_reads(text):
                    yield _Command(text, call.result.content[-_MAX_OUTPUT_CHARS:], call.status != "ok", scripts)

    def _is_the_skills(self, need: Need) -> bool:
        return bool(need.files) or _is_named(need, self._text)

    def _missing_in(self, command: _Command) -> list[Need]:
        named = [need for use in self._named_by_errors(command.output) if (need := self._checked(use)).missing]
        if named:
            return named
        if suspects := [need for need in self._environment.needs if need.missing and self._explains(need, command)]:
            # Of those that the output does not name, any one would do to explain it.
            said = [need for need in suspects if _is_named(need, command.output.lower())]
            return said or [min(suspects, key=lambda need: need.level == "mentioned")]
        advised = (self._checked(use) for use in _advised(command.output) if command.scripts and command.complained)
        return [need for need in advised if need.missing]

    def _named_by_errors(self, output: str) -> Iterator[Use]:
        for module in _NO_MODULE.findall(output):
            # A module that the skill ships, and fails to import, is its own bug.
            if self._file_names.isdisjoint((top := module.split(".")[0], f"{top}.py")):
                yield from imported_package(module, False)
        from_pip, from_npm = _NO_PIP_PACKAGE.findall(output), _NO_NPM_PACKAGE.findall(output)
        yield from (Use("pip", name) for name in from_pip)
        for imported, requested in from_npm:
            yield from npm_package(imported)
            yield from map(self._what_npx_lacked, npm_package(unquote(requested)))
        programs = ("".join(groups) for groups in _NO_PROGRAM.findall(output))
        yield from (Use("program", name) for name in programs if name not in self._file_names)
        if _NO_BROWSER.search(output):
            yield Use("program", "chromium")
        yield from (Use("env", "".join(groups)) for groups in _NO_VARIABLE.findall(output))
        # Where a registry was refused, the lack is the package: --install needs no access to that host.
        if not (from_pip or any(requested for _, requested in from_npm)):
            yield from (Use("host", name) for name in _REFUSED_HOST.findall(output))

    def _what_npx_lacked(self, use: Use) -> Use:
        """npx asks the registry for a command that it does not find, and the package there may be a stranger's."""
        if ("npm", use.name) not in self._needs and ("program", use.name) in self._needs:
            return Use("program", use.name)
        return Use("npm", NPM_PACKAGES.get(use.name, use.name))

    def _checked(self, use: Use) -> Need:
        is_package = use.kind in ("pip", "npm")
        key: tuple[NeedKind, str] = (use.kind, package_name(use.kind, use.name) if is_package else use.name)
        with self._lock:
            if key not in self._needs:
                self._needs[key] = Need(*key, "mentioned", module=use.module)
                self._environment.check([self._needs[key]])
            return self._needs[key]

    def _explains(self, need: Need, command: _Command) -> bool:
        """Whether this missing need accounts for a command whose errors name nothing."""
        shown_in = {PurePosixPath(path).name for path in need.files}
        in_script = not command.scripts.isdisjoint(shown_in)
        if need.kind in ("env", "host"):  # an address or a key is often kept in a module that the scripts share
            in_script |= any(
                _imports(self._files.get(name, ""), other) for name in command.scripts for other in shown_in
            )
        may_be_hidden = in_script and command.hides_cause and need.level != "mentioned"
        # A skill may offer several providers. If one has answered, the keys and hosts of the others were not needed.
        was_answered = bool(_HTTP_STATUS.search(command.output))
        if need.kind == "env":
            may_be_hidden &= not (was_answered and self._has_a_key)
            passed = re.search(rf"\$\{{?{need.name}\b", command.text)
            said = (command.scripts or command.failed) and need.name in command.output
            named = command.complained and (passed or said)
            return bool(named or (may_be_hidden and _ABOUT_ACCESS.search(command.output)))
        if need.kind == "host":
            failed_to_connect = bool(_NETWORK_ERROR.search(command.output))
            if need.level == "mentioned" and need.name.partition(":")[0] in LOOPBACK_NAMES:
                return in_script and failed_to_connect
            if f"//{need.name}" in command.text and (failed_to_connect or re.search(r"\b(curl|wget) ", command.text)):
                return True
            if failed_to_connect and (in_script or (need.level == "declared" and command.scripts)):
                return True
            may_be_hidden &= not was_answered
            return may_be_hidden and any(each.search(command.output) for each in (_ABOUT_ACCESS, _ABOUT_NETWORK))
        named = in_script and command.hides_cause and _is_named(need, command.output.lower())
        return named or (may_be_hidden and need.kind == "program")


def _is_named(need: Need, lowercase_text: str) -> bool:
    names = "|".join(re.escape(name.lower()) for name in filter(None, (need.name, need.module)))
    return bool(re.search(rf"(?<![\w-])({names})(?![\w-])", lowercase_text, re.ASCII))


def _imports(source: str, file_name: str) -> bool:
    stem = re.escape(PurePosixPath(file_name).stem)
    return bool(re.search(rf"\b(?:import|from|require|source)\b.{{0,200}}\b{stem}\b", source))


def _advised(output: str) -> Iterator[Use]:
    """What a script that has caught its error tells the user to install."""
    yield from (use for advice in _ADVICE.findall(output) for use in install_uses(advice.rstrip(" .'\"")))
    yield from (Use("program", name) for name in programs_to_install(output))
