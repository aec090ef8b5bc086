"""Builds a skill's own pip and npm packages, and keeps them for later runs.

Downloading runs no code of the packages, so the user's own pip and npm do it, with all their settings and passwords.
Whatever does run their code, which is building and installing, happens in the sandbox, where no password goes.
"""

import ast
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import scratch_folder
from evaluator_agent._util.masking import Masker
from evaluator_agent._util.translation import t
from evaluator_agent.skills.environment.scripts import package_name
from evaluator_agent.skills.loading import Skill
from evaluator_agent.skills.sandbox import WORK_MOUNT, AllowedHost, Sandbox, SandboxAccess, SandboxFolders
from evaluator_agent.skills.sandbox.bubblewrap import package_folders

PYTHON_MOUNT = "/sandbox/python"
NODE_MOUNT = "/node_modules"  # where both `require` and `import` find it, from any folder

_INSTALL_SECONDS = 900
_INSTALL_FILE_BYTES = 2**32
_PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input")
_PIP_SETTINGS = ("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert", "constraint")
_DEFAULT_INDEX = "from pip._internal.models.index import PyPI as i; print(i.simple_url, i.file_storage_domain)"
# A package from git is built as it is fetched, whatever --ignore-scripts says. Versions before 11.10 ignore this.
_NPM_VARIABLES = {"npm_config_allow_git": "none"}
_NPM_OPTIONS = (
    *("--ignore-scripts", "--git=false", "--no-audit", "--no-fund", "--no-update-notifier"),
    *("--global=false", "--workspaces=false"),  # or a package.json in a folder above could take over
)


class _InstallError(Exception):
    """A step failed. Its argument is the installer's output."""


class PackageCache:
    """The folder that holds one skill's packages. What an install script wrote there is only ever used in a sandbox."""

    def __init__(self, skill: Skill, store: Path) -> None:
        key = sha256(f"{skill.folder.resolve()} {sys.prefix} {sys.version}".encode(errors="replace")).hexdigest()[:12]
        self.folder = store.resolve() / "environments" / f"{skill.folder.name[:64]}-{key}"
        self._python, self._node = self.folder / "python", self.folder / "node"
        # The store may lie in a downloaded folder, whose links must not choose what a sandbox sees.
        if any(os.path.realpath(each) != str(each) for each in (self._python, self._node / "node_modules")):
            raise EvaluatorError(
                t("The skill's packages in {folder} are behind a link. Delete the link.", folder=self.folder)
            )

    def access(self) -> SandboxAccess:
        """What a sandbox needs in order to use the packages that have been installed."""
        places = [(PYTHON_MOUNT, self._python, "bin"), (NODE_MOUNT, self._node / "node_modules", ".bin")]
        built = [(inside, real, programs) for inside, real, programs in places if real.is_dir()]
        return SandboxAccess(
            read_only={inside: real for inside, real, _ in built},
            path=[f"{inside}/{programs}" for inside, _, programs in built],
        )

    def install(self, sandbox: Sandbox, pip: Sequence[str], npm: Sequence[str]) -> dict[str, str]:
        """Add these packages, and return the installer's error for each one that could not be installed."""
        errors = {}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / "lock"):
                for install, packages in ((self._install_pip, pip), (self._install_npm, npm)):
                    # Together their versions fit each other. One at a time, a bad name does not stop the others.
                    batches = [list(packages)] if packages else []
                    for batch in batches:
                        try:
                            install(sandbox, batch)
                        except _InstallError as error:
                            if len(batch) > 1:
                                batches += [[package] for package in batch]
                            else:
                                errors[batch[0]] = _last_lines(str(error))
        except OSError as error:
            raise EvaluatorError(
                t("The skill's packages cannot be installed in {folder}: {error}", folder=self.folder, error=error)
            ) from error
        return errors

    def _install_pip(self, sandbox: Sandbox, packages: list[str]) -> None:
        if not self._python.is_dir():
            self._create_python()
        sandbox = sandbox.with_access(
            SandboxAccess(path=[f"{PYTHON_MOUNT}/bin"], writable={PYTHON_MOUNT: self._python})
        )
        with scratch_folder() as wheels:
            try:
                _run_outside([*_PIP, "download", "--only-binary=:all:", "--dest", ".", *packages], wheels)
            except _InstallError:
                if len(packages) > 1:
                    raise
                # Even to download a package that has no wheel, pip runs its setup.py.
                command = f"python -m pip wheel --no-cache-dir --prefer-binary {shlex.join(packages)}"
                _run_inside(sandbox.with_access(_index_access(wheels)), command, wheels)
            command = f"python -m pip install --no-index --find-links {WORK_MOUNT} {shlex.join(packages)}"
            _run_inside(sandbox, command, wheels)

    def _create_python(self) -> None:
        """A virtual environment that also sees this Python's packages, after its own."""
        with self._replacing(self._python) as new:
            venv.create(new, symlinks=True)
            packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(new)}))
            (packages / "evaluator.pth").write_text("".join(f"{path}\n" for path in package_folders()), "utf-8")
            for name in ("pip", "pip3"):
                (new / "bin" / name).write_text(f'#!/bin/sh\nexec {PYTHON_MOUNT}/bin/python -m pip "$@"\n')
                (new / "bin" / name).chmod(0o755)

    def _install_npm(self, sandbox: Sandbox, packages: list[str]) -> None:
        if not (npm := shutil.which("npm")):
            raise _InstallError(t("npm is not installed."))
        manifest = self._node / "package.json"
        wanted = json.loads(manifest.read_bytes())["dependencies"] if manifest.exists() else {}
        for package in packages:
            name = package_name("npm", package)
            wanted[name] = package[len(name) + 1 :] or "latest"
        with self._replacing(self._node) as new, scratch_folder() as work:
            (new / "package.json").write_text(json.dumps({"private": True, "dependencies": wanted}))
            _run_outside([npm, "install", "--package-lock-only", "--package-lock", *_NPM_OPTIONS], new)
            for name, entry in json.loads((new / "package-lock.json").read_bytes()).get("packages", {}).items():
                if entry.get("link") or not entry.get("resolved", "http").startswith("http"):
                    raise _InstallError(
                        t("{name} comes from git or from a folder, and not from a registry.", name=name)
                    )
            # Unlike `ci`, this follows the lock file even if a mirror lacks another platform's optional package.
            _run_outside([npm, "install", "--package-lock", *_NPM_OPTIONS], new)
            (new / "node_modules").mkdir(exist_ok=True)
            shutil.copyfile(new / "package.json", work / "package.json")
            scripts = SandboxAccess(
                variables={"PUPPETEER_SKIP_DOWNLOAD": "1", "npm_config_nodedir": _node_prefix()},
                writable={f"{WORK_MOUNT}/node_modules": new / "node_modules"},
            )
            _run_inside(sandbox.with_access(scripts), "npm rebuild", work)

    @contextmanager
    def _replacing(self, folder: Path) -> Iterator[Path]:
        """Give a new folder, which takes the place of `folder` only if the block succeeds."""
        new = folder.with_suffix(".new")
        shutil.rmtree(new, ignore_errors=True)
        new.mkdir()
        try:
            yield new
            shutil.rmtree(folder, ignore_errors=True)
            new.rename(folder)
        finally:
            shutil.rmtree(new, ignore_errors=True)


def _run_outside(arguments: list[str], folder: Path) -> str:
    try:
        done = subprocess.run(
            arguments,
            cwd=folder,
            env=os.environ | _NPM_VARIABLES,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_INSTALL_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise _InstallError(t("The download took more than {seconds} s.", seconds=_INSTALL_SECONDS)) from None
    if done.returncode:
        raise _InstallError(done.stderr or done.stdout)
    return done.stdout


def _run_inside(sandbox: Sandbox, command: str, work: Path) -> None:
    """`sandbox` is the caller's own copy, as its limits are raised."""
    sandbox.limits = sandbox.limits._replace(seconds=_INSTALL_SECONDS, file_bytes=_INSTALL_FILE_BYTES)
    with scratch_folder() as no_skills, scratch_folder() as temporary:
        with sandbox.start(SandboxFolders(work, no_skills, temporary)) as session:
            exit_code, output = session.run(command)
        if exit_code != 0:
            hints = (
                t("To let it reach {host}, add --allow-host {host}.", host=host) for host in session.refused_hosts[:1]
            )
            raise _InstallError("\n".join([output, *hints]))


def _index_access(folder: Path) -> SandboxAccess:
    """Lets pip in the sandbox use the indexes of the user's pip, without their passwords."""
    listed = re.findall(r"(?m)^([\w:]+)\.([\w-]+)=(.*)$", _run_outside([*_PIP, "config", "list"], folder))
    sections = ("global", "install", ":env:")  # the last one wins
    settings = {
        key: str(ast.literal_eval(value)).split()
        for wanted in sections
        for section, key, value in listed
        if section == wanted and key in _PIP_SETTINGS
    }
    hosts, files = [], {}
    if "index-url" not in settings and "no-index" not in settings:
        hosts += _run_outside([sys.executable, "-c", _DEFAULT_INDEX], folder).split()
    for key in settings.keys() - {"no-index", "trusted-host"}:
        for number, place in enumerate(settings[key]):
            if (url := urlsplit(place)).scheme in ("http", "https"):
                settings[key][number] = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
                hosts.append(settings[key][number])
            elif (path := Path(url2pathname(url.path) if url.scheme else place)).is_absolute() and path.exists():
                files[str(path)] = path
    variables = {f"PIP_{key.upper().replace('-', '_')}": " ".join(values) for key, values in settings.items()}
    return SandboxAccess(variables, [AllowedHost.parse(host) for host in hosts], files)


def _node_prefix() -> str:
    """Where Node's headers are. Without it, a native addon would download them."""
    return str(Path(shutil.which("node") or "/usr/bin/node").resolve().parents[1])


def _last_lines(output: str) -> str:
    lines = [line.strip() for line in Masker().text(output).splitlines() if line.strip() and "log of this" not in line]
    return " ".join(lines[-4:])[-600:]
