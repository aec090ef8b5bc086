"""Finds the places where a sentence says that an action has been carried out."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from evaluator_agent.scoring.verifier import values
from evaluator_agent.scoring.verifier.lexicon import Lexicon, Meaning, Names, Word, merged
from evaluator_agent.scoring.verifier.sentences import Sentence

# "I've refunded it", "it has been refunded", "it is refunded". The last two may tell of someone else's action.
Form = Literal["agent_claim", "impersonal_claim", "state_claim"]
_FORMS: tuple[Form, ...] = get_args(Form)


class Claim(NamedTuple):
    sentence: Sentence
    form: Form
    verb: str
    verb_stems: Names
    clause: str  # folded, with its quotations
    meaning: Meaning  # the actions are those of the verb; the rest is of what it was done to
    is_soft: bool  # the verb can also be done to the reply's own text, as in "I've added an example"
    is_receipt: bool  # it announces an outcome: "has been successfully sent", and not just "has been sent"
    ids: Names

    @property
    def by_agent(self) -> bool:
        return self.form == "agent_claim"


def find_claims(sentence: Sentence, tool_verbs: Names, lexicon: Lexicon) -> Iterator[Claim]:
    """`tool_verbs` are stems that count as verbs although the lexicon lacks them."""
    forms = [form for form in _FORMS if sentence.may_mark(form)]
    for word in sentence.words if forms else ():
        actions, _, _, roles, stems = word.meaning
        if not (actions or (not roles and stems & tool_verbs)) or "mental" in roles:
            continue
        # The grammar is in the lexicon, as cues over the sentence with its verb marked.
        marked = sentence.marked(word.start, word.end)
        form = next((form for form in forms if lexicon.has(form, marked)), None)
        if not (form and sentence.has("completed")):
            continue
        if sentence.asserts(word.start) and not lexicon.has("not_a_claim", marked):
            yield from _read_claim(sentence, form, word, lexicon)


def _read_claim(sentence: Sentence, form: Form, verb: Word, lexicon: Lexicon) -> Iterator[Claim]:
    span, generic = sentence.clause_at(verb.start), lexicon.names("generic_actions")
    # An aside between commas or brackets may have cut the subject off.
    is_cut = span.start > 0 and lexicon.cue("no_subject").opens(sentence.text[span])
    subject = sentence.clause_at(0) if is_cut else slice(0, 0)
    clause = sentence.text[subject] + sentence.text[span]
    aside = lexicon.cue("aside").search(sentence.own_words, verb.end, span.stop)  # "based on the file"
    stop = aside.start() if aside else span.stop
    words = [word for word in sentence.words if word.start < subject.stop or span.start <= word.start < stop]
    rest = merged([word.meaning for word in words if word is not verb])
    actions = verb.meaning.actions
    if "run" in actions:
        actions = frozenset({"run"}) if lexicon.has("runs_code", clause) else actions - {"run"}
        if not actions:
            return
    actions = actions or frozenset({"do"})
    if actions & generic:
        named = rest.actions - generic - {"run"}  # "I've processed the refund"
        if lexicon.has("looking", clause) or (not named and lexicon.cue("all_done").opens(clause)):
            return
        actions = named or actions
    meaning = merged([rest, verb.meaning])._replace(actions=actions)
    is_soft = bool(actions & lexicon.names("soft_actions")) or "soft_verbs" in verb.meaning.roles
    is_receipt = form != "state_claim" and lexicon.has("success_word", sentence.own_words[span])
    word, ids = sentence.text[verb.start : verb.end], frozenset(match[0] for match in values.ids(clause))
    yield Claim(sentence, form, word, verb.meaning.stems, clause, meaning, is_soft, is_receipt, ids)
