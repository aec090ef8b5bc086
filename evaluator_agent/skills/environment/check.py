"""Prepares the sandbox with what the user grants, and checks a skill's needs in it. No model is called."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.formatting import listed
from evaluator_agent._util.masking import remember_keys
from evaluator_agent._util.secret_detection import MIN_KEY_CHARS
from evaluator_agent._util.translation import sentences, t
from evaluator_agent.analysis.skill_report import Need
from evaluator_agent.skills.environment.browsers import browser_access, has_browser
from evaluator_agent.skills.environment.install import NODE_MOUNT, PackageCache
from evaluator_agent.skills.environment.names import SYSTEM_PACKAGES
from evaluator_agent.skills.environment.needs import find_needs
from evaluator_agent.skills.loading import Skill
from evaluator_agent.skills.options import SkillOptions
from evaluator_agent.skills.sandbox import (
    AllowedHost,
    Sandbox,
    SandboxAccess,
    SandboxFolders,
    how_to_install,
)
from evaluator_agent.skills.sandbox.bubblewrap import Bubblewrap
from evaluator_agent.store import Store
from evaluator_agent.suite.environment import PIP_PACKAGE, VARIABLE, Environment
from evaluator_agent.suite.options import DEFAULT_STORE, as_names

# Prints the number of each package that is there, with its version if that is known. It imports none of them.
_FIND_PIP_PACKAGES = """
import importlib.metadata, importlib.util, json, sys
for number, name, module in json.loads(sys.argv[1]):
    try:
        print("found", number, importlib.metadata.version(name))
    except Exception:
        try:
            if module and importlib.util.find_spec(module):
                print("found", number)
        except ImportError:
            pass
"""


class SkillEnvironment:
    """The needs of some skills, and the one sandbox in which every arm of their evaluation runs.

    Args:
        skills: The skill under test, and then any others whose packages are used too, such as its older version.
        declared: The `environment` of the first skill's cases.
        sandbox: The sandbox of this machine, if it has one.
        options: They name the store, where packages are kept, and what the user allows. No skill can add to that.
    """

    def __init__(
        self, skills: Sequence[Skill], declared: Environment | None, sandbox: Sandbox | None, options: SkillOptions
    ) -> None:
        self.skill = skills[0]
        self.needs = find_needs(self.skill, declared)
        self._other_needs = [need for other in skills[1:] for need in find_needs(other)]
        self._variables = {name: _granted_value(name) for name in as_names(options.get("allow_env") or ())}
        self._hosts = [AllowedHost.parse(host) for host in as_names(options.get("allow_hosts") or ())]
        store = Path(options.get("store", DEFAULT_STORE))
        self._store, self._cache = store, PackageCache(self.skill, store)
        self._bare = sandbox and sandbox.with_access(SandboxAccess(hosts=self._hosts))
        self._install_errors: dict[str, str] = {}
        self.sandbox = self._prepare()
        self.check([*self.needs, *self._other_needs])

    @property
    def missing(self) -> list[Need]:
        """What the skill declares or plainly uses, and does not have."""
        return [need for need in self.needs if need.missing and need.level != "mentioned"]

    @property
    def notes(self) -> Iterator[str]:
        if self.missing and all(need.level == "used" for need in self.missing):
            yield (
                t(
                    "The skill uses {names}, which it does not have here. The first trial that fails for want of one "
                    "ends the evaluation. `skill DIR --check` gives the fixes.",
                    names=listed([need.name for need in self.missing]),
                )
            )
        if lacked := [need.name for need in self._other_needs if need.missing and need.level != "mentioned"]:
            yield t(
                "The older version, or a skill that a task needs, lacks {names}. That may bias the lift.",
                names=listed(lacked),
            )
        if short := [name for name, value in self._variables.items() if 0 < len(value) < MIN_KEY_CHARS]:
            yield t("These variables have values too short to be masked: {names}.", names=listed(short))

    def install(self, on_stage: Callable[[str], object]) -> None:
        """Install the missing packages that the skills declare or plainly use."""
        wanted = [need for need in (*self._other_needs, *self.needs) if need.missing and need.level != "mentioned"]
        pip, npm = (
            list({need.name: need.requirement or need.name for need in wanted if need.kind == kind}.values())
            for kind in ("pip", "npm")
        )
        if not pip and not npm:
            return
        if not isinstance(self._bare, Bubblewrap):
            raise EvaluatorError(
                t(
                    "--install needs bubblewrap 0.8 or later, on Linux. With Docker or Podman, put the packages in an "
                    "image, and name it in EVALUATOR_SANDBOX_IMAGE."
                )
            )
        on_stage(t("Installing {names}", names=listed([*pip, *npm], 100)))
        Store(self._store)  # makes the folder, with its .gitignore
        self._install_errors = self._cache.install(self._bare, pip, npm)
        self.sandbox = self._prepare()
        self.check([*self.needs, *self._other_needs])

    def check(self, needs: Sequence[Need]) -> None:
        """Set `missing` and `fix` of each need."""
        found = self._find_installed(needs)
        for number, need in enumerate(needs):
            if need.kind == "env":
                need.missing = need.name not in self._variables
            elif need.kind == "host":
                need.missing = False
                with suppress(EvaluatorError):  # what is no host, such as one with port 99999, cannot be allowed
                    wanted = AllowedHost.parse(need.name)
                    need.missing = not any(host.covers(wanted) for host in self._hosts)
            elif need.name == "chromium" and self.sandbox and has_browser(self.sandbox.access):
                need.missing = False
            else:
                need.missing = number not in found or not _version_fits(need, found[number])
            need.fix = self._fix(need) if need.missing else None

    def _prepare(self) -> Sandbox | None:
        if not isinstance(self._bare, Bubblewrap):
            return self._bare and self._bare.with_access(SandboxAccess(self._variables))
        sandbox = self._bare.with_access(self._cache.access())
        if any(need.name == "chromium" for need in (*self.needs, *self._other_needs)):
            with scratch_folder() as empty:
                sandbox = sandbox.with_access(browser_access(sandbox, SandboxFolders(empty, empty)))
        return sandbox.with_access(SandboxAccess(self._variables))

    def _find_installed(self, needs: Sequence[Need]) -> dict[int, str]:
        """The position of each package or program that the sandbox has, with its version or an empty string."""
        lines, packages = [], []
        for number, need in enumerate(needs):
            name = shlex.quote(need.name)
            if need.kind == "pip":
                packages.append((number, need.name, need.module))
            elif need.kind == "npm":
                folders = f"{NODE_MOUNT} ${{NODE_PATH//:/ }}"
                lines.append(f"for each in {folders}; do test -d $each/{name} && echo found {number}; done")
            elif need.kind == "program":
                lines.append(f'test -x "$(type -P {name})" && echo found {number}')
        if packages:
            lines.append(shlex.join(["python3", "-c", _FIND_PIP_PACKAGES, json.dumps(packages)]))
        if not lines or not self.sandbox:
            return {}
        with scratch_folder() as folder:
            (folder / "check.sh").write_text("\n".join(lines), "utf-8")
            output = self.sandbox.run("bash check.sh", SandboxFolders(folder, folder)).output
        return {int(number): version for number, version in re.findall(r"(?m)^found (\d+) ?(.*)$", output)}

    def _fix(self, need: Need) -> str:
        name = need.name
        if need.kind == "host":
            return t("If you trust the skill with that host, add --allow-host {name}.", name=name)
        if need.kind == "env":
            if name in os.environ:
                return t("If you trust the skill with it, add --allow-env {name}.", name=name)
            return t("If you trust the skill with it, set {name} and add --allow-env {name}.", name=name)
        if self.sandbox is None:
            return sentences([t("There is no sandbox here."), how_to_install()])
        if not isinstance(self.sandbox, Bubblewrap):
            return t("Put {name} in an image, and name that in EVALUATOR_SANDBOX_IMAGE.", name=name)
        if need.kind == "program":
            if name in SYSTEM_PACKAGES:
                return t("Install it on this machine, as with: apt install {package}", package=SYSTEM_PACKAGES[name])
            return t(
                "Install {name} in /usr/bin or /usr/local/bin. If a pip or npm package provides it, name that under "
                "`environment` in evals/evals.yaml, and add --install.",
                name=name,
            )
        if error := self._install_errors.get(need.requirement or name):
            return t("It could not be installed: {error}", error=error)
        if need.level == "mentioned":
            return t(
                "Declare it in evals/evals.yaml, as in `environment: {{{kind}: ['{name}']}}`, and add --install.",
                kind=need.kind,
                name=need.requirement or name,
            )
        return t("Add --install.")


def _granted_value(name: str) -> str:
    if not VARIABLE.fullmatch(name):
        raise EvaluatorError(t("--allow-env takes a variable's name alone, as in --allow-env CRM_TOKEN."))
    if name not in os.environ:
        raise EvaluatorError(t("--allow-env names {name}, which is not set. Set it, or drop the option.", name=name))
    remember_keys([os.environ[name]])
    return os.environ[name]


def _version_fits(need: Need, version: str) -> bool:
    wanted = PIP_PACKAGE.fullmatch(need.requirement or "") if need.kind == "pip" else None
    with suppress(InvalidSpecifier, InvalidVersion):
        if version and wanted and wanted["version"]:
            return SpecifierSet(wanted["version"]).contains(version, prereleases=True)
    return True
