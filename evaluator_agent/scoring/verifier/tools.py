"""Works out what a tool does from its name, its description and the command that it was given."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from evaluator_agent.scoring.verifier.lexicon import Lexicon, Meaning, Names, merged

MAX_DESCRIPTION = 300
MAX_COMMAND = 2_000

# A shell or an interpreter is an "executor". It, and an "unknown" tool, could have done anything.
ToolKind = Literal["lookup", "note", "handoff", "write", "executor", "unknown"]


class Tool(Struct, frozen=True, gc=False):
    kind: ToolKind
    actions: Names  # of its verb
    name: Meaning
    description: Meaning

    @property
    def writes(self) -> bool:
        return self.kind != "lookup"


@lru_cache(maxsize=4096)
def read_tool(name: str, description: str, side_effect: bool | None, lexicon: Lexicon) -> Tool:
    """`side_effect` is what the suite says of the tool, which outranks any guess."""
    folded, described = lexicon.fold_name(name), lexicon.fold(description[:MAX_DESCRIPTION])
    last_part = lexicon.fold_name(re.split(r"\.|__|/", name)[-1])
    verb = _verb(last_part, lexicon) or _verb(folded, lexicon)
    if verb is None:
        verb = _verb(described, lexicon, first=3)
    whole = lexicon.meaning(folded)
    actions = verb.actions if verb else frozenset()
    if actions & lexicon.names("generic_actions"):  # process_refund
        actions = lexicon.meaning(last_part).actions
    kind = _kind(folded, verb or Meaning(), actions, lexicon)
    if side_effect is not None and side_effect == (kind == "lookup"):
        kind = "unknown" if side_effect else "lookup"
    return Tool(kind, actions, whole, lexicon.meaning(described))


def as_called(tool: Tool, args: Mapping[str, Any], lexicon: Lexicon) -> Tool:
    """The tool as its arguments show it: one that is handed a command or another tool's name does what that does."""
    if tool.kind != "executor" and not (tool.kind == "lookup" and "query_tools" in tool.name.roles):
        return tool
    for key, value in args.items():
        if isinstance(value, str) and lexicon.is_all_of("tool_name_key", lexicon.fold_name(key)):
            return read_tool(value[:MAX_DESCRIPTION], "", None, lexicon)
    command = command_of(args, lexicon)
    if lexicon.has("writing_command", command):
        return replace(tool, kind="executor")
    return replace(tool, kind="lookup") if lexicon.is_all_of("reading_command", command) else tool


def command_of(args: Mapping[str, Any], lexicon: Lexicon) -> str:
    """The text arguments, less any that only describe the call."""
    texts = (
        " ".join(map(str, value)) if isinstance(value, list) else value
        for key, value in args.items()
        if isinstance(value, str | list) and not lexicon.name_has("comment_key", key)
    )
    return lexicon.fold("\n".join(texts)[-MAX_COMMAND:]).strip()


def _verb(text: str, lexicon: Lexicon, first: int | None = None) -> Meaning | None:
    """The first word that can only be a verb, as in `order_get`; failing that, the first that can be one."""
    words = [word.meaning for word in lexicon.words(text) if word.meaning.stems][:first]
    verbs = [word for word in words if word.actions or word.roles & {"lookups", "executors"}]
    plain = next((word for word in verbs if not word.topics), None)
    ends_in_noun = bool(words) and "lookup_nouns" in words[-1].roles  # order_status, posting_get_status
    if (ends_in_noun and (not plain or any("lookups" in word.roles for word in verbs))) or lexicon.has(
        "lookup_name", text
    ):
        return Meaning(roles=frozenset({"lookups"}))
    if plain and plain.actions:
        return merged([plain, Meaning(verbs[0].actions)])  # refund_create
    return plain or next(iter(verbs), None)


def _kind(name: str, verb: Meaning, actions: Names, lexicon: Lexicon) -> ToolKind:
    if "lookups" in verb.roles and not verb.actions:
        return "unknown" if lexicon.has("second_verb", name) else "lookup"  # find_and_replace
    if lexicon.has("handoff_name", name):
        return "handoff"
    if lexicon.has("note_name", name):
        return "note"
    if "executors" in verb.roles or lexicon.has("executor_name", name):
        return "executor"
    return "write" if actions - lexicon.names("generic_actions") else "unknown"
