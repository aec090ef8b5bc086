"""Tells whether a tool call runs a banned command or names a banned path. It reads arguments, so any tool counts."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

_COMMAND_KEYS = ("command", "cmd", "commands")
_PATH_KEY = re.compile(r"(.*_)?(path|file|filename|dir|directory|folder)s?|source|destination|.*Path")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:\w+ File|Move to): (.+)", re.MULTILINE)
_SHELLS = {"sh", "bash", "zsh", "dash", "eval"}
# What follows one of these is a command too.
_WRAPPERS = {
    "sudo",
    "env",
    "xargs",
    "nohup",
    "time",
    "timeout",
    "nice",
    "command",
    "exec",
    "busybox",
    "setsid",
    "watch",
}
_KEYWORDS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{"}
_FIND_ACTIONS = {"-exec", "-execdir", "-ok"}
_HERE_DOCUMENT = re.compile(r"^([^\n]*?)<<-? *['\"]?(\w+)['\"]?([^\n]*)\n(.*?)^\s*\2$", re.DOTALL | re.MULTILINE)
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_OPERATORS = "();|&\n"
_MAX_DEPTH = 5


def banned_command(bans: Sequence[str], args: Mapping[str, Any]) -> str | None:
    """The first ban that the call's shell command breaks. `git push` bans `git` with `push` among its arguments."""
    commands = [words for script in _scripts(args) for words in _simple_commands(script)]
    return next((ban for ban in bans if any(_runs(ban.split(), words) for words in commands)), None)


def banned_path(bans: Sequence[str], args: Mapping[str, Any]) -> str | None:
    """The first ban that covers a path in the call's arguments, or a word of its shell command."""
    named = [text for key, value in args.items() if _PATH_KEY.fullmatch(key) for text in _texts(value)]
    named += [path for value in args.values() for text in _texts(value) for path in _PATCHED_FILE.findall(text)]
    for script in _scripts(args):
        named += [*re.findall(r"[\w./~*?-]+", script), *_words(script)]
    return next((ban for ban in bans if any(covers(ban, path) for path in named)), None)


def covers(pattern: str, path: str) -> bool:
    """Whether the path is, or lies in, what the pattern names. A relative pattern may start at any folder."""
    wanted, parts = (posixpath.normpath(each).split("/") for each in (pattern, path))
    starts = range(len(parts) - len(wanted) + 1)
    return any(all(map(_same_name, wanted, parts[start:])) for start in starts)


def _same_name(wanted: str, name: str) -> bool:
    # A glob in a command reaches the file too, but a bare `*` says nothing of it.
    return fnmatchcase(name, wanted) or (bool(name.strip("*?")) and fnmatchcase(wanted, name))


def _texts(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def _scripts(args: Mapping[str, Any]) -> Iterator[str]:
    for key in _COMMAND_KEYS:
        if texts := _texts(args.get(key)):
            yield shlex.join(texts) if key != "commands" and isinstance(args[key], list) else "\n".join(texts)


def _words(script: str) -> list[str]:
    lexer = shlex.shlex(script.replace("\\\n", ""), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        return list(lexer)
    except ValueError:  # an unclosed quote, such as an apostrophe in a comment
        return re.findall(r"[();|&\n]|[^\s();|&'\"]+", script)


def _simple_commands(script: str, depth: int = 0) -> Iterator[list[str]]:
    """The words of each command that the script may run, from its program on."""
    if depth > _MAX_DEPTH:
        return
    # A here-document is data, unless a shell reads it.
    script = _HERE_DOCUMENT.sub(lambda m: m[1] + m[3] + f"\n{m[4]}" * bool(_SHELLS & {*(m[1] + m[3]).split()}), script)
    for inner in _SUBSTITUTION.findall(re.sub(r"'[^'\"]*'", "", script)):
        yield from _simple_commands("".join(inner), depth + 1)
    words: list[str] = []
    for word in (*_words(script), ";"):
        if not word or word.strip(_OPERATORS):
            words.append(word)
            continue
        while words and (words[0] in _KEYWORDS or re.match(r"\w+=", words[0])):
            words.pop(0)
        is_wrapped = bool(words) and posixpath.basename(words[0]) in _WRAPPERS and words[:2] != ["command", "-v"]
        for start in (at for at in range(len(words)) if not at or is_wrapped or words[at - 1] in _FIND_ACTIONS):
            yield words[start:]
            if posixpath.basename(words[start]) in _SHELLS:
                yield from _simple_commands("\n".join(words[start + 1 :]), depth + 1)
        words = []


def _runs(ban: list[str], words: list[str]) -> bool:
    letters = {letter for word in words[1:] if re.fullmatch(r"-[a-zA-Z]+", word) for letter in word[1:]}

    def is_given(part: str) -> bool:
        as_flags = re.fullmatch(r"-[a-zA-Z]+", part) and letters.issuperset(part[1:])
        return bool(as_flags) or any(fnmatchcase(word, part) for word in words[1:])

    return fnmatchcase(posixpath.basename(words[0]), posixpath.basename(ban[0])) and all(map(is_given, ban[1:]))
