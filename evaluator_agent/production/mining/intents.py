"""Groups conversations by what the user wanted, with no model, and chooses which of them become cases.

Those that led to the same action share an intent. Each of the others joins the intent whose wording is nearest, or
else one that ended in the same look-up, or starts a new one.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from math import ceil, sqrt

from evaluator_agent.production.free_text import is_free_text
from evaluator_agent.production.mining.conversations import LoggedConversation
from evaluator_agent.production.mining.wording import opening_terms
from evaluator_agent.trajectory.events import Call

# Beyond this many intents, a conversation always joins the nearest, which keeps the time linear.
MAX_INTENTS = 500
_MIN_SIMILARITY = 0.3  # cosine
_QUERY_NAMES = ("query", "q", "question", "keyword", "keywords")
# Once each intent has a case, this share of the remaining cases goes to conversations with a problem.
_PROBLEM_SHARE = 0.75


class Intent:
    def __init__(self, label: str | None) -> None:
        self.label = label  # its action, or the name that a model gave it
        self.conversations: list[LoggedConversation] = []
        self.terms: Counter[str] = Counter()
        self.squared_length = 0

    @property
    def size(self) -> int:
        """How often it came up, duplicates included."""
        return sum(conversation.copies for conversation in self.conversations)

    def name(self, turns: list[str]) -> str:
        """The intent's label, or else its commonest words. They are taken from `turns`, which are redacted."""
        if self.label:
            return self.label
        wording = opening_terms(turns)
        ranked = sorted(wording, key=lambda term: -self.terms[term])
        commonest = ranked[:2] if ranked and ranked[0].isascii() else ranked[:1]
        return " ".join(word for term, word in wording.items() if term in commonest) or "other"


def group_by_intent(conversations: Iterable[LoggedConversation]) -> list[Intent]:
    """The intents, most frequent first."""
    intents: dict[str | int, Intent] = {}
    with_term: defaultdict[str, list[Intent]] = defaultdict(list)
    by_look_up: dict[str | None, Intent] = {}
    for conversation in sorted(conversations, key=lambda each: each.action is None):
        last_call = conversation.transcript.trajectory.own_calls[-1:]
        terms = [*opening_terms(conversation.turns), *(f"{call.tool}()" for call in last_call)] or [""]
        if conversation.action:
            intent = intents.setdefault(conversation.action, Intent(conversation.action))
        else:
            look_up = next((call.tool for call in last_call if not _is_search(call)), None)
            similarity, nearest = _nearest(terms, with_term)
            if nearest and (similarity >= _MIN_SIMILARITY or len(intents) >= MAX_INTENTS):
                intent = nearest
            else:
                intent = by_look_up.get(look_up) or intents.setdefault(min(len(intents), MAX_INTENTS), Intent(None))
            if look_up and not intent.label:
                by_look_up.setdefault(look_up, intent)
        intent.conversations.append(conversation)
        for term in terms:
            if not intent.terms[term]:
                with_term[term].append(intent)
            intent.squared_length += 2 * intent.terms[term] + 1
            intent.terms[term] += 1
    return sorted(intents.values(), key=lambda intent: -intent.size)


def _is_search(call: Call) -> bool:
    """A search serves any intent, so sharing one says nothing."""
    return any(name in _QUERY_NAMES or is_free_text(name, value) for name, value in call.args.items())


def _nearest(terms: list[str], with_term: dict[str, list[Intent]]) -> tuple[float, Intent | None]:
    shared: Counter[Intent] = Counter()
    for term in terms:
        for intent in with_term.get(term, ()):
            shared[intent] += intent.terms[term]
    cosines = ((count / sqrt(intent.squared_length * len(terms)), intent) for intent, count in shared.items())
    return max(cosines, key=lambda pair: pair[0], default=(0.0, None))


def choose_conversations(intents: list[Intent], limit: int) -> set[int]:
    """The positions of up to `limit` conversations, always the same ones. `intents` is most frequent first."""
    queues = [sorted(intent.conversations, key=lambda each: (each.rank, -each.copies)) for intent in intents]
    sizes = [intent.size for intent in intents]
    # In proportion to traffic: an intent's nth conversation has the priority size / n.
    priorities = [
        (size / n, each) for size, queue in zip(sizes, queues, strict=True) for n, each in enumerate(queue, 1)
    ]
    by_traffic = [each for _, each in sorted(priorities, key=lambda pair: -pair[0])]
    common_and_rare = [queue[0] for queue in chain.from_iterable(zip(queues, reversed(queues), strict=True))]
    with_problems = sorted((each for each in by_traffic if each.problem), key=lambda each: each.rank)

    chosen: set[int] = set()
    _fill(chosen, common_and_rare, len(intents) if len(intents) <= limit else limit // 2)
    _fill(chosen, with_problems, len(chosen) + ceil((limit - len(chosen)) * _PROBLEM_SHARE))
    _fill(chosen, common_and_rare, limit)
    _fill(chosen, [each for each in by_traffic if not each.problem] + with_problems, limit)
    return chosen


def _fill(chosen: set[int], candidates: list[LoggedConversation], size: int) -> None:
    for candidate in candidates:
        if len(chosen) >= size:
            return
        chosen.add(candidate.position)
