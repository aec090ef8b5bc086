"""Writes mined cases as YAML, JSON or JSON Lines."""

import re
from pathlib import Path
from typing import Any

import msgspec
import yaml

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.files import write_atomically
from evaluator_agent.production.mining.cases import UNCONFIRMED

_HEADER = f"""\
# Cases mined from logs. Read each one before you rely on it or share it:
#   - look for personal details that were not replaced;
#   - `expected` is only a proposal: correct it, or write it where there is none;
#   - then remove the tag `{UNCONFIRMED}`.
"""
_STARTS_AS_NUMBER = re.compile(r"-?\d")


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML would leave 1e5 bare, and a suite reads that as a number.
        style = "|" if "\n" in text else "'" if _STARTS_AS_NUMBER.match(text) else None
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, style if text.replace("\n", "").isprintable() else '"'
        )

    def generate_anchor(self, node: yaml.Node) -> str:
        return str(super().generate_anchor(node)).replace("id", "unrecorded")


_Dumper.add_representer(str, _Dumper.represent_text)


def check_destination(path: Path, sources: list[Path], overwrite: bool) -> None:
    if path.resolve() in {source.resolve() for source in sources}:
        raise EvaluatorError(f"{path} is one of the logs. Give -o another name.")
    if path.is_dir():
        raise EvaluatorError(f"{path} is a folder. Give -o a file, such as {path / 'mined.yaml'}.")
    if path.exists() and not overwrite:
        raise EvaluatorError(
            f"{path} exists, and may hold cases that were confirmed. Name another file, or add --force."
        )


def write_cases(cases: list[dict[str, Any]], path: Path) -> None:
    """In the format that the file's name ends with; YAML by default."""
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            content = msgspec.json.Encoder().encode_lines(cases)
        case ".json":
            content = msgspec.json.format(msgspec.json.encode(cases)) + b"\n"
        case _:
            content = (
                _HEADER + yaml.dump(cases, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120)
            ).encode()
    write_atomically({path: [content]})
