"""Writes cases to a file that a suite can list."""

import re
from pathlib import Path
from typing import Any

import msgspec
import yaml

from evaluator_agent._util.files import write_atomically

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


def write_cases(cases: list[dict[str, Any]], path: Path, header: str) -> None:
    """Write the cases in the format of the file's suffix, or else as YAML under the comment `header`."""
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            content = msgspec.json.Encoder().encode_lines(cases)
        case ".json":
            content = msgspec.json.format(msgspec.json.encode(cases)) + b"\n"
        case _:
            content = (
                header + yaml.dump(cases, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120)
            ).encode()
    write_atomically({path: [content]})
