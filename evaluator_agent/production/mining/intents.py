"""Groups conversations by what the user wanted, with no model, and chooses which of them become cases.

Those that led to the same action share an intent. Each of the others joins the intent whose wording is nearest, or
starts a new one. Wording is words in English, and pairs of characters in Chinese, which has no spaces.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain
from math import ceil, sqrt

from evaluator_agent.production.mining.conversations import LoggedConversation

# Beyond this many intents, a conversation always joins the nearest, which keeps the time linear.
MAX_INTENTS = 500
_MIN_SIMILARITY = 0.3  # cosine
_MIN_TERMS = 2
_OPENING_CHARS = 400
# Once each intent has a case, this share of the remaining cases goes to conversations with a problem.
_PROBLEM_SHARE = 0.75

_WORD_OR_CJK_RUN = re.compile(r"[\u3040-\u9fff]+|[^\s\u3000-\u9fff\uff00-\uffef,;:!?()\"'’]+")
_STOP_WORDS_ZH = re.compile(
    r"你好|您好|在吗|请问|麻烦|谢谢|一下|可以|能不能|怎么|什么|这个|那个|[我你您的了吗呢吧啊呀请帮把要想给是]"
)
_STOP_WORDS = re.compile(
    "the|and|for|you|your|can|could|would|like|need|want|help|please|with|this|that|have|has|had|are|was|were|not|"
    "but|from|about|some|any|there|hello|hey|thanks|thank|just|get|make|what|how|know|let|hoping|looking|recent|"
    "recently|today|out|all|assist|assistance"
)
_SUFFIX = re.compile(r"(?<=\w{3})l?(?:ation|ing|ed|e?s|e)?$")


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
        """The intent's action, or else its commonest words. They are taken from `turns`, which are redacted."""
        if self.action:
            return self.action
        wording = _opening_terms(turns)
        ranked = sorted(wording, key=lambda term: -self.terms[term])
        commonest = ranked[:2] if ranked and ranked[0].isascii() else ranked[:1]
        return " ".join(word for term, word in wording.items() if term in commonest) or "other"


def group_by_intent(conversations: Iterable[LoggedConversation]) -> list[Intent]:
    """The intents, most frequent first."""
    intents: dict[str | int, Intent] = {}
    with_term: defaultdict[str, list[Intent]] = defaultdict(list)
    for conversation in sorted(conversations, key=lambda each: each.action is None):
        look_ups = {f"{call.tool}()": "" for call in conversation.transcript.trajectory.own_calls[-1:]}
        terms = list(_opening_terms(conversation.turns) | look_ups) or [""]
        if conversation.action:
            intent = intents.setdefault(conversation.action, Intent(conversation.action))
        else:
            similarity, nearest = _nearest(terms, with_term)
            if nearest and (similarity >= _MIN_SIMILARITY or len(intents) >= MAX_INTENTS):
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


def _opening_terms(turns: list[str]) -> dict[str, str]:
    """Map each stem or character pair of the first turn to its original text. After a mere greeting, read on."""
    terms: dict[str, str] = {}
    for turn in turns[:3]:
        for run in _WORD_OR_CJK_RUN.findall(_STOP_WORDS_ZH.sub(" ", turn[:_OPENING_CHARS].lower())):
            if "\u3040" <= run[0] <= "\u9fff":
                terms |= {run[at : at + 2]: run[max(0, at - 2) : at + 4] for at in range(len(run) - 1)}
            elif len(word := run.rstrip(".")) > 2 and word.isalpha() and not _STOP_WORDS.fullmatch(word):
                terms.setdefault(_SUFFIX.sub("", word).rstrip("l"), word)
        if len(terms) >= _MIN_TERMS:
            break
    return terms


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
