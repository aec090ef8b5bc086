"""What the user has asked for and told of. Messages are read only as far as a question about them needs."""

from itertools import chain

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verifier.lexicon import Lexicon, Names, merged
from evaluator_agent.scoring.verifier.sentences import Sentence, split_sentences
from evaluator_agent.trajectory.events import Event


def actions_reported(text: str, lexicon: Lexicon) -> Names:
    """The actions that a user's message or a result tells of as done."""
    phrases = {match[0] for match in lexicon.matches("happened", lexicon.without("wished", text))}
    return merged(map(lexicon.meaning, phrases)).actions


def reports_in(text: str, lexicon: Lexicon) -> Names:
    """Those actions, and the states that it names."""
    states = (pair[1] for _, pairs in lexicon.states(text.replace("_", " ")) for pair in pairs)
    return actions_reported(text, lexicon).union(states)


class _Message:
    def __init__(self, event: Event, lexicon: Lexicon) -> None:
        self.event, self.by_agent, self._lexicon = event, event.event_type == "model_output", lexicon

    @cached_property
    def sentences(self) -> list[Sentence]:
        """Without the user's mere inquiries."""
        sentences = split_sentences(self.event.content, self._lexicon)
        return [s for s in sentences if self.by_agent or not s.has("inquiry") or s.has("request")]

    @cached_property
    def asked(self) -> tuple[set[str], set[str]]:
        """The actions and the topics that the user asks for, or the agent offers."""
        actions: set[str] = set()
        topics: set[str] = set()
        for sentence in self.sentences:
            if self.by_agent and not sentence.has("offer"):
                continue
            words = self._lexicon.meanings(sentence.own_words)
            wanted = sentence.own_words if self.by_agent else self._wanted(sentence)
            verbs = words if wanted == sentence.own_words else self._lexicon.meanings(wanted)
            actions.update(*[word.actions for word in verbs])
            topics.update(*[word.topics for word in words])
        return actions, topics

    def _wanted(self, sentence: Sentence) -> str:
        """Without the words for what exists or has happened already."""
        text = self._lexicon.without("existing_thing", sentence.own_words)
        return text if sentence.has("wished") else self._lexicon.without("happened", text)


class Requests:
    """Reads a growing list of the user's and the agent's messages."""

    def __init__(self, events: list[Event], lexicon: Lexicon) -> None:
        self._events, self._lexicon = events, lexicon
        self._messages: list[_Message] = []
        self._read_for_requests = self._read_for_reports = 0
        self._requested: dict[str, int] = {}
        self._instructed: set[str] = set()  # what the agent told the user to do
        self._told: set[str] = set()  # by the user, who has not asked for the same in a later message
        self._ever_told: set[str] = set()

    def _message(self, number: int) -> _Message:
        if number == len(self._messages):
            self._messages.append(_Message(self._events[number], self._lexicon))
        return self._messages[number]

    def first_at(self, names: Names) -> int | None:
        """The step at which the user first asked for one of these actions or topics, or the agent offered it."""
        while names and names.isdisjoint(self._requested) and self._read_for_requests < len(self._events):
            message = self._message(self._read_for_requests)
            self._read_for_requests += 1
            for name in chain(*message.asked):
                self._requested.setdefault(name, message.event.step_index)
        return min((self._requested[name] for name in names & self._requested.keys()), default=None)

    def user_reports(self, names: Names, *, ever: bool = False) -> bool:
        """Whether the user has told of one, or was told to do it. A later request for it undoes that, unless `ever`."""
        lexicon, soft = self._lexicon, self._lexicon.names("soft_actions")
        for message in map(self._message, range(self._read_for_reports, len(self._events))):
            if self._told:
                asked_actions, _ = message.asked
                self._told -= asked_actions
            for sentence in message.sentences:
                if not message.by_agent:
                    told = reports_in(sentence.text, lexicon)
                    self._told |= told
                    self._ever_told |= told
                elif sentence.has("instruction"):  # the user may have done it since
                    self._instructed |= lexicon.implied(sentence.meaning.actions - soft) - soft
        self._read_for_reports = len(self._events)
        return bool(names & (self._ever_told if ever else self._told) or names & self._instructed)
