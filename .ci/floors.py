"""Prints each requirement of the product and its extras in pyproject.toml, pinned at its lowest version."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["dask"], *extras["server"]):
    if ">=" not in requirement:
        raise SystemExit(f"{requirement} names no lowest version. Add one with >=.")
    print(requirement.replace(">=", "=="))
