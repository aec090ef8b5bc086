"""Gives Playwright and Puppeteer a browser in the sandbox, where they cannot download their own."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evaluator_agent.skills.environment.install import NODE_MOUNT
from evaluator_agent.skills.sandbox import Sandbox, SandboxAccess, SandboxFolders

_MOUNT = "/sandbox/browsers"
# Each line is a browser of the system's, or the list of builds that a copy of Playwright wants.
_FIND = f"""
for each in $(command -v chromium google-chrome-stable google-chrome chromium-browser); do
  test -x $each && echo $each
done
python=$(python3 -c 'import importlib.util as u; print(*u.find_spec("playwright").submodule_search_locations)')
global=${{NODE_PATH%%:*}}/playwright/node_modules
for folder in "$python/driver/package" {NODE_MOUNT}/playwright-core "$global/playwright-core"; do
  tr -d '\\n' < "$folder/browsers.json" && echo
done
"""
# Where the releases of Playwright look for the program, in a build's folder.
_PROGRAMS = {
    "chromium": ("chrome-linux/chrome", "chrome-linux64/chrome", "chrome-linux-arm64/chrome"),
    "chromium-headless-shell": (
        "chrome-linux/headless_shell",
        "chrome-headless-shell-linux64/chrome-headless-shell",
        "chrome-headless-shell-linux-arm64/chrome-headless-shell",
    ),
}


def browser_access(sandbox: Sandbox, folders: SandboxFolders) -> SandboxAccess:
    """Playwright gets the builds that the user has downloaded, and the system's Chromium in place of the others."""
    lines = sandbox.run(f"{{ {_FIND} }} 2>/dev/null", folders).output.splitlines()
    system = next((line for line in lines if line.startswith("/")), None)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ms-playwright")
    downloads = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or cache).absolute()
    mounts: dict[str, Path] = {}
    links: dict[str, str] = {}
    for name, build in {build for line in lines for build in _builds(line)}:
        if (downloads / build).is_dir():
            mounts[f"{_MOUNT}/{build}"] = downloads / build
        elif system:
            links |= {f"{_MOUNT}/{build}/{program}": system for program in _PROGRAMS.get(name, ())}
    variables = {"PLAYWRIGHT_BROWSERS_PATH": _MOUNT} | ({"PUPPETEER_EXECUTABLE_PATH": system} if system else {})
    return SandboxAccess(variables, read_only=mounts, links=links)


def has_browser(access: SandboxAccess) -> bool:
    return "PUPPETEER_EXECUTABLE_PATH" in access.variables or any("/chromium" in path for path in access.read_only)


def _builds(listing: str) -> Iterator[tuple[str, str]]:
    """Each browser's name and the name of its folder. The list comes from a package, so it must not hold a path."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for browser in json.loads(listing)["browsers"]:
            if (name := browser["name"].replace("-", "_")).isidentifier():
                yield browser["name"], f"{name}-{int(browser['revision'])}"
