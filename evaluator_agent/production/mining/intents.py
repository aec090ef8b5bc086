"""Groups conversations by what the user wanted, with no model.

Those that led to the same action share an intent. Each of the others joins the intent whose wording is nearest, or
starts a new one. Wording is words in English, and pairs of characters in Chinese, which has no spaces.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from math import ceil, sqrt

from evaluator_agent.production.mining.conversations import LoggedConversation

# With this many, every conversation joins the nearest. It keeps the time linear.
MAX_INTENTS = 500
_NEAR_ENOUGH = 0.3  # cosine
_ENOUGH_TERMS = 2
_OPENING_CHARS = 400

_RUN = re.compile(r"[\u3040-\u9fff]+|[^\s\u3000-\u9fff\uff00-\uffef,;:!?()\"'’]+")
_FILLER_ZH = re.compile(
    r"你好|您好|在吗|请问|麻烦|谢谢|一下|可以|能不能|怎么|什么|这个|那个|[我你您的了吗呢吧啊呀请帮把要想给是]"
)
_FILLER = re.compile(
    "the|and|for|you|your|can|could|would|like|need|want|help|please|with|this|that|have|has|had|are|was|were|not|"
    "but|from|about|some|any|there|hello|hey|thanks|thank|just|get|make|what|how|know|let|hoping|looking|recent|"
    "recently|today|out|all|assist|assistance"
)
_ENDING = re.compile(r"(?<=\w{3})l?(?:ation|ing|ed|e?s|e)?$")


class Intent:
    def __init__(self, action: str | None) -> None:
        self.action = action
        self.conversations: list[LoggedConversation] = []
        self.terms: Counter[str] = Counter()
        self.squared_length = 0

    @property
    def size(self) -> int:
        """How often it came up, duplicates included."""
        return sum(conversation.copies for conversation in self.conversations)

    def name(self, turns: list[str]) -> str:
        """The action, or else its commonest words as these turns have them. The turns hold no personal details."""
        if self.action:
            return self.action
        wording = _wording(turns)
        ranked = sorted(wording, key=lambda term: -self.terms[term])
        commonest = ranked[:2] if ranked and ranked[0].isascii() else ranked[:1]
        return " ".join(word for term, word in wording.items() if term in commonest) or "other"


def group(conversations: Iterable[LoggedConversation]) -> list[Intent]:
    """The intents, most frequent first."""
    intents: dict[str | int, Intent] = {}
    with_term: defaultdict[str, list[Intent]] = defaultdict(list)
    for conversation in sorted(conversations, key=lambda each: each.action is None):
        look_ups = {f"{call.tool}()": "" for call in conversation.transcript.trajectory.own_calls[-1:]}
        terms = list(_wording(conversation.turns) | look_ups) or [""]
        if conversation.action:
            intent = intents.setdefault(conversation.action, Intent(conversation.action))
        else:
            nearness, nearest = _nearest(terms, with_term)
            if nearest and (nearness >= _NEAR_ENOUGH or len(intents) >= MAX_INTENTS):
                intent = nearest
            else:
                intent = intents.setdefault(min(len(intents), MAX_INTENTS), Intent(None))
        intent.conversations.append(conversation)
        for term in terms:
            if not intent.terms[term]:
                with_term[term].append(intent)
            intent.squared_length += 2 * intent.terms[term] + 1
            intent.terms[term] += 1
    return sorted(intents.values(), key=lambda intent: -intent.size)


def _nearest(terms: list[str], with_term: dict[str, list[Intent]]) -> tuple[float, Intent | None]:
    shared: Counter[Intent] = Counter()
    for term in terms:
        for intent in with_term.get(term, ()):
            shared[intent] += intent.terms[term]
    cosines = ((count / sqrt(intent.squared_length * len(terms)), intent) for intent, count in shared.items())
    return max(cosines, key=lambda pair: pair[0], default=(0.0, None))


def _wording(turns: list[str]) -> dict[str, str]:
    """Each term of the opening, with the words that it stands in. A mere greeting is read with the next turn."""
    terms: dict[str, str] = {}
    for turn in turns[:3]:
        for run in _RUN.findall(_FILLER_ZH.sub(" ", turn[:_OPENING_CHARS].lower())):
            if "\u3040" <= run[0] <= "\u9fff":
                terms |= {run[at : at + 2]: run[max(0, at - 2) : at + 4] for at in range(len(run) - 1)}
            elif len(word := run.rstrip(".")) > 2 and word.isalpha() and not _FILLER.fullmatch(word):
                terms.setdefault(_ENDING.sub("", word).rstrip("l"), word)
        if len(terms) >= _ENOUGH_TERMS:
            break
    return terms


# Of the room left once the intents are covered. The rest follows the traffic, so that ordinary requests are there too.
_TROUBLE_SHARE = 0.75


def sample(intents: list[Intent], limit: int) -> set[int]:
    """The places of the chosen conversations. `intents` is most frequent first."""
    queues = [sorted(intent.conversations, key=lambda each: (each.rank, -each.copies)) for intent in intents]
    sizes = [intent.size for intent in intents]
    # Seats in proportion to traffic: an intent's nth conversation has a claim of its size over n.
    claims = [(size / n, each) for size, queue in zip(sizes, queues, strict=True) for n, each in enumerate(queue, 1)]
    by_traffic = [each for _, each in sorted(claims, key=lambda claim: -claim[0])]
    from_both_ends = [queue[0] for queue in chain.from_iterable(zip(queues, reversed(queues), strict=True))]
    troubled = sorted((each for each in by_traffic if each.trouble), key=lambda each: each.rank)

    chosen: set[int] = set()
    _fill(chosen, from_both_ends, len(intents) if len(intents) <= limit else limit // 2)
    _fill(chosen, troubled, len(chosen) + ceil((limit - len(chosen)) * _TROUBLE_SHARE))
    _fill(chosen, from_both_ends, limit)
    _fill(chosen, [each for each in by_traffic if not each.trouble] + troubled, limit)
    return chosen


def _fill(chosen: set[int], candidates: list[LoggedConversation], size: int) -> None:
    for candidate in candidates:
        if len(chosen) >= size:
            return
        chosen.add(candidate.place)
