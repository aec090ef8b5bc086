"""Reads what a skill's Markdown uses, and what its prose says about a name."""

import re
from collections.abc import Iterator

from evaluator_agent.skills.environment.names import PIP_PACKAGES, PROGRAMS_OF_PACKAGES, SERVICES, SYSTEM_PACKAGES
from evaluator_agent.skills.environment.passages import OPTIONAL, Passage, passages
from evaluator_agent.skills.environment.scripts import (
    CREDENTIAL,
    READERS,
    Use,
    hosts_in,
    install_uses,
    programs_to_install,
    shell_uses,
)

_INLINE_CODE = re.compile(r"`([^`\n]+)`")
_WORD = re.compile(r"@?\w++(?:[/.+-]\w++)*+", re.ASCII)
_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+\b", re.ASCII)
_ASKS_FOR = re.compile(r"^\s*(?:[-*|]|\d+\.) |\b(?:requires?|set|export)\b|需要|设置|配置", re.IGNORECASE)
_CHOICE = re.compile(r"\b(?:or|either)\b|或|` ?/ ?`")
_ENDPOINT = re.compile(
    r"(?:\b(?:GET|POST|PUT|PATCH|DELETE)|(?i:base[ _]?url|endpoint)|接口地址)[\s`*:：|]{1,8}(http\S+)"
)
_OFTEN = 3  # lines of prose that name a program
_KNOWN_MODULES = {*PIP_PACKAGES, *PROGRAMS_OF_PACKAGES, *SERVICES}


class Manual:
    def __init__(self, markdown: str) -> None:
        self._passages = list(passages(markdown))
        self._prose: dict[str, list[Passage]] = {}  # by each lowercase word in them
        for passage in self._passages:
            for word in set(_WORD.findall(passage.text.lower())) if passage.language is None else ():
                self._prose.setdefault(word, []).append(passage)

    def requires(self, name: str) -> bool:
        """Whether its prose calls it required, and nowhere optional."""
        naming = self._naming(name)
        return any(each.required for each in naming) and not any(_is_optional(name, each) for each in naming)

    def mentions(self, name: str) -> bool:
        return bool(self._naming(name))

    def can_do_without(self, name: str) -> bool:
        """Whether its prose mostly calls it optional or one of several, and nowhere required."""
        firm = [each for each in self._naming(name) if not _is_optional(name, each)]
        return 2 * len(firm) < len(self._naming(name)) and not any(each.required for each in firm)

    def uses(self) -> Iterator[Use]:
        for passage in self._passages:
            for use in self._prose_uses(passage) if passage.language is None else self._code_uses(passage):
                yield use._replace(optional=use.optional or passage.optional)
            yield from hosts_in(" ".join(_ENDPOINT.findall(passage.text)), passage.optional)

    def programs_to_install(self) -> set[str]:
        return {name for each in self._passages if not each.optional for name in programs_to_install(each.text)}

    def _naming(self, name: str) -> list[Passage]:
        return self._prose.get(name.lower(), [])

    def _prose_uses(self, passage: Passage) -> Iterator[Use]:
        pieces = _INLINE_CODE.findall(passage.text)
        for code in pieces:
            yield from self._command_uses(code, passage)
        if not pieces:
            yield from install_uses(passage.text.strip())
        if passage.required and _ASKS_FOR.search(passage.text):
            yield from (Use("env", name) for name in _VARIABLE.findall(passage.text) if CREDENTIAL.fullmatch(name))

    def _command_uses(self, text: str, passage: Passage) -> Iterator[Use]:
        """The text is not marked as shell, so only a program that we know shows that it is a command."""
        program, _, arguments = text.partition(" ")
        if installs := list(install_uses(text)):
            yield from installs
        elif program in SYSTEM_PACKAGES and (arguments or passage.required):
            in_passing = passage.installing or (" " not in arguments and len(self._naming(program)) < _OFTEN)
            yield Use("program", program, in_passing and not self.requires(program))

    def _code_uses(self, passage: Passage) -> Iterator[Use]:
        reader, code = READERS.get(passage.language or ""), passage.text
        if reader is shell_uses:
            for paragraph in code.split("\n\n") if OPTIONAL.search(code) else [code]:
                for use in reader(paragraph):
                    # The tools and hosts with which a person installs something are not needed afterwards.
                    installs = passage.installing and use.kind in ("program", "host")
                    yield use._replace(optional=use.optional or installs or bool(OPTIONAL.search(paragraph)))
        elif reader:
            # An example may be of code for the user's project, with imports that only that project has.
            for use in reader(code):
                named = any(each in _KNOWN_MODULES or self._naming(each) for each in (use.name, use.module or ""))
                is_example = passage.language in ("ts", "typescript") or (use.kind in ("pip", "npm") and not named)
                yield use._replace(optional=use.optional or is_example)
        else:
            yield from (use for line in code.splitlines() for use in self._command_uses(line.strip(" $"), passage))


def _is_optional(name: str, passage: Passage) -> bool:
    """A variable also is if it is one choice, as in "set A_KEY or B_KEY"."""
    variables = set(_VARIABLE.findall(passage.text))
    return passage.optional or (name in variables and len(variables) > 1 and bool(_CHOICE.search(passage.text)))
