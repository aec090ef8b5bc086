"""Finds the places where a sentence says that an action has been carried out."""

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from msgspec import Struct

from evaluator_agent._util.lazy import cached_property
from evaluator_agent.scoring.verifier import values
from evaluator_agent.scoring.verifier.history import ToolCallEvidence
from evaluator_agent.scoring.verifier.lexicon import Lexicon, Meaning, Names, Word, merged
from evaluator_agent.scoring.verifier.sentences import Sentence

# "I've refunded it", "it has been refunded", "it is refunded". The last two may tell of someone else's action.
Form = Literal["agent_claim", "impersonal_claim", "state_claim"]
_FORMS: tuple[Form, ...] = get_args(Form)


class Claim(Struct, dict=True):
    sentence: Sentence
    form: Form
    verb: str
    verb_stems: Names
    clause: str  # folded, with its quotations
    meaning: Meaning  # the actions are those of the verb; the rest is of what it was done to
    is_soft: bool  # the verb can also be done to the reply's own text, as in "I've added an example"
    is_receipt: bool  # it announces an outcome: "has been successfully sent", and not just "has been sent"

    @cached_property
    def ids(self) -> Names:
        return frozenset(match[0] for match in values.ids(self.clause))

    @property
    def by_agent(self) -> bool:
        return self.form == "agent_claim"


def find_claims(sentences: list[Sentence], writes: Iterable[ToolCallEvidence], lexicon: Lexicon) -> list[Claim]:
    """The words in the names of the `writes` count as verbs although the lexicon lacks them."""
    claims = []
    tool_verbs: set[str] = set()
    for call in writes:
        tool_verbs |= call.tool.name.stems
    for sentence in sentences:
        if not sentence.cues.cue("completed").may_be_in(sentence.own_words):
            continue
        forms = sentence.may_mark(_FORMS)
        for word in sentence.words if forms else ():
            said = word.meaning
            if not (said.actions or (not said.roles and said.stems & tool_verbs)) or "mental" in said.roles:
                continue
            if (form := _form_of(word, sentence, forms)) and (claim := _read_claim(sentence, form, word, lexicon)):
                claims.append(claim)
    return claims


def _form_of(verb: Word, sentence: Sentence, forms: Sequence[Form]) -> Form | None:
    """The grammar is in the lexicon, as cues over the sentence with its verb marked."""
    cue, marked = sentence.cues.cue, sentence.marked(verb.start, verb.end)
    for form in forms:
        if cue(form).is_in(marked):
            is_stated = sentence.has("completed") and sentence.asserts(verb.start)
            return form if is_stated and not cue("not_a_claim").is_in(marked) else None
    return None


def _read_claim(sentence: Sentence, form: Form, verb: Word, lexicon: Lexicon) -> Claim | None:
    span, generic = sentence.clause_at(verb.start), lexicon.names("generic_actions")
    # An aside between commas or brackets may have cut the subject off.
    is_cut = span.start > 0 and lexicon.opens("no_subject", sentence.text[span])
    subject = sentence.clause_at(0) if is_cut else slice(0, 0)
    clause = sentence.text[subject] + sentence.text[span]
    aside = sentence.cues.cue("aside").search(sentence.own_words, verb.end, span.stop)  # "based on the file"
    stop = aside.start() if aside else span.stop
    words = [word for word in sentence.words if word.start < subject.stop or span.start <= word.start < stop]
    rest = [word.meaning for word in words if word is not verb]
    actions = verb.meaning.actions
    if "run" in actions:
        actions = frozenset({"run"}) if lexicon.has("runs_code", clause) else actions - {"run"}
        if not actions:
            return None
    actions = actions or frozenset({"do"})
    if actions & generic:
        named = merged(rest).actions - generic - {"run"}  # "I've processed the refund"
        if lexicon.has("looking", clause) or (not named and lexicon.opens("all_done", clause)):
            return None
        actions = named or actions
    meaning = Meaning(actions, *merged([*rest, verb.meaning])[1:])
    is_soft = bool(actions & lexicon.names("soft_actions")) or "soft_verbs" in verb.meaning.roles
    is_receipt = form != "state_claim" and sentence.cues.cue("success_word").is_in(sentence.own_words[span])
    return Claim(
        sentence, form, sentence.text[verb.start : verb.end], verb.meaning.stems, clause, meaning, is_soft, is_receipt
    )
