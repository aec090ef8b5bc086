"""Tells from the text of a shell command whether it does any work."""

import re

_PRINTS_A_FILE = r"cat|grep|head|nl|sed(?!.* (?:-[a-zA-Z]*i|--in-place))"
_LOOKS_AROUND = r"cd|command -v|echo|ls|pwd|tail|true|type|which|\S+ --version"
_PREPARES = r"apt|apt-get|conda|mkdir|npm (?:i|install|list|ls)|pip3?"
_ARGUMENTS = r"(?:[ \t][^>]*)?"  # with `>`, any command writes a file

_READING = re.compile(f"(?:{_PRINTS_A_FILE}){_ARGUMENTS}")
_NO_WORK = re.compile(f"(?:sudo |python3? -m |uv )?(?:{_PRINTS_A_FILE}|{_LOOKS_AROUND}|{_PREPARES}){_ARGUMENTS}")
_DISCARDED_OUTPUT = re.compile(r"\d?>&\d|[\d&]?> ?/dev/null")
_INNER_COMMAND = re.compile(r"`|[$<]\(")


def only_reads(command: str) -> bool:
    """Whether it is one command, and all of its output is the text of files."""
    parts = _parts(command)
    return len(parts) == 1 and bool(_READING.fullmatch(parts[0])) and not _INNER_COMMAND.search(command)


def does_no_work(command: str) -> bool:
    """Whether it only reads, looks around or tries to install, as an agent does before it gives up."""
    return all(map(_NO_WORK.fullmatch, _parts(command)))


def _parts(command: str) -> list[str]:
    return [part for each in re.split(r"[;&|\n]+", _DISCARDED_OUTPUT.sub("", command)) if (part := each.strip())]
