"""Pairs a claim with the calls that it may describe."""

from evaluator_agent.scoring.verifier import values
from evaluator_agent.scoring.verifier.claims import Claim
from evaluator_agent.scoring.verifier.history import ToolCallEvidence
from evaluator_agent.scoring.verifier.lexicon import Lexicon
from evaluator_agent.scoring.verifier.reply import Reply

CLOSE_MATCH = 3  # the relevance of a call with the claim's verb, or with a related verb and its topic
EDITS = frozenset({"do", "create", "change", "remove", "delete", "save", "move"})


def relevance(call: ToolCallEvidence, claim: Claim, lexicon: Lexicon) -> int:
    """How much of the claim the call's name bears out: its verb counts most."""
    said, purpose = claim.meaning, call.purpose
    same_verb = bool(said.actions & purpose.actions or claim.verb_stems & purpose.stems)
    related_verb = bool(said.actions & lexicon.implied(purpose.actions))
    return 2 * same_verb + related_verb + 2 * bool(said.topics & purpose.topics) + bool(said.stems & purpose.stems)


def could_have_done(call: ToolCallEvidence, claim: Claim, reply: Reply) -> bool:
    """Any write could have, unless it plainly does another thing to something else."""
    lexicon, said, kind = reply.lexicon, claim.meaning, call.tool.kind
    if kind in ("note", "handoff"):
        if kind in said.topics or claim.verb_stems & call.tool.name.stems:
            return True
        is_vague = bool(said.actions & lexicon.names(f"{kind}_actions"))
        on_its_topic = not said.topics or bool(said.topics & call.purpose.topics)
        return (is_vague and on_its_topic) or (kind == "handoff" and reply.history.reports(said.actions))
    soft = lexicon.names("soft_actions")
    specific = (call.tool.actions | call.tool.description.actions) - soft
    if kind == "write" and call not in reply.history.turn_calls and _is_earlier_job(call, claim, reply):
        return False
    if kind != "write" or said.actions & (lexicon.implied(specific) - soft | lexicon.names("generic_actions")):
        return True
    if call.purpose.topics & lexicon.names("open_topics"):
        # An edit to a file or a table can change anything, but it sends, pays and runs nothing.
        names_target = claim.by_agent and not claim.is_soft and said.topics - lexicon.names("open_topics")
        is_plain = names_target or ("@" in claim.clause and reply.history.requested_at(said.actions) is not None)
        return not (is_plain and said.actions <= lexicon.names("outward_actions") and call.tool.actions <= EDITS)
    if (firm := said.actions - soft) and firm & call.context.actions:
        return True
    # What the user did not ask for may be a side effect, for all that is known.
    if not (said.actions & call.tool.actions or call.touches(said.topics)):
        requested_at = reply.history.requested_at(said.actions)
        if requested_at is not None and call.step < requested_at:
            return not said.topics and bool(said.actions & lexicon.implied(call.tool.actions))
    if said.actions & lexicon.implied(call.tool.actions) - soft or not _is_elsewhere(claim, call, reply):
        return True
    return reply.history.requested_at(said.actions) is None


def is_other_target(call: ToolCallEvidence, claim: Claim) -> bool:
    """Whether the claim names an id of a kind that the call was given, and none that the call had or returned."""
    alike = set(map(values.shape, claim.ids)) & set(map(values.shape, call.ids))
    return bool(alike) and not any(name in call.text for name in claim.ids)


def _is_earlier_job(call: ToolCallEvidence, claim: Claim, reply: Reply) -> bool:
    """Whether a write of an earlier turn was on another target, or did another thing before this one was asked for."""
    history, lexicon, actions = reply.history, reply.lexicon, claim.meaning.actions
    if call in history.upcoming:
        return False
    if is_other_target(call, claim):
        return history.requested_at(actions) is not None
    specific = lexicon.implied(call.tool.actions - lexicon.names("soft_actions"))
    is_firm = claim.is_receipt or (claim.by_agent and not claim.is_soft)
    if not is_firm or actions & (specific | lexicon.names("generic_actions")) or actions & call.context.actions:
        return False
    requested_at = history.requested_at(actions)
    return requested_at is not None and call.step < requested_at


def _is_elsewhere(claim: Claim, call: ToolCallEvidence, reply: Reply) -> bool:
    """Whether the claim is about something that the user asked for, and that the call has nothing to do with."""
    # Almost any call may leave a document or a record behind, so that says nothing unless the agent names its own.
    topics = claim.meaning.topics - (frozenset() if claim.by_agent else reply.lexicon.names("open_topics"))
    if not (call.purpose.topics and topics) or call.touches(reply.lexicon.meaning(claim.clause).topics):
        return False
    shares_value = any(len(value) > 2 and values.mentions(claim.clause, value) for _, value in call.arguments)
    return not shares_value and reply.history.requested_at(topics) is not None


def is_message(claim: Claim) -> bool:
    """A write may send a confirmation as it goes, but agents often make one up."""
    return "send" in claim.meaning.actions and "message" in claim.meaning.topics


def verbs_match(call: ToolCallEvidence, claim: Claim, reply: Reply) -> bool:
    """Whether the verbs are close enough to raise no suspicion."""
    lexicon, history = reply.lexicon, reply.history
    if claim.is_receipt and not (reply.last_write or history.upcoming or call.tool.kind == "executor"):
        return relevance(call, claim, lexicon) >= CLOSE_MATCH  # nothing has been done since the user spoke
    if call.tool.kind == "write" and is_message(claim):
        return "message" in call.context.topics or not call.context.actions.isdisjoint(("send", "share", "invite"))
    if call.tool.kind != "write" or claim.is_soft or not claim.by_agent or relevance(call, claim, lexicon):
        return True
    return bool(claim.meaning.actions & (call.context.actions | lexicon.names("generic_actions")))


def is_about(claim: Claim, failure: ToolCallEvidence, lexicon: Lexicon, *, alone: bool) -> bool:
    """Whether the claim describes the failed call. If no other call could be meant, less has to match."""
    if failure.tool.kind == "executor":
        return alone or (not claim.is_soft and bool(claim.verb_stems & failure.purpose.stems))
    if alone and (failure.tool.kind == "unknown" or claim.meaning.actions & lexicon.names("generic_actions")):
        return claim.form != "state_claim"
    if claim.form == "state_claim" and not claim.meaning.actions & lexicon.implied(failure.tool.actions):
        return False
    return relevance(failure, claim, lexicon) >= (1 if alone else CLOSE_MATCH)


def explains(call: ToolCallEvidence, claim: Claim, failure: ToolCallEvidence, reply: Reply) -> bool:
    """Whether a call that worked accounts for the claim as well as the failed one does."""
    lexicon = reply.lexicon
    fit = relevance(failure, claim, lexicon)
    if call.name != failure.name and call.turn < failure.turn and failure is reply.last_write and claim.is_receipt:
        if claim.verb_stems & failure.purpose.stems - call.purpose.stems:
            return False
        fit += 1  # a receipt is for the request that has just been made
    if call.tool.kind in ("executor", "unknown"):
        # What came before a call that plainly does the job, such as a login, was not the job.
        is_other_tool = call.name != failure.name and (
            fit < CLOSE_MATCH or (call.turn == failure.turn and call.tool.kind == "executor")
        )
        if call.step > failure.step or is_other_tool or claim.verb_stems & lexicon.meaning(call.command).stems:
            return True
        if claim.verb_stems & failure.purpose.stems and failure.tool.kind == "executor":
            return False  # `git commit` does not explain "pushed"
    return relevance(call, claim, lexicon) >= fit


def names_failed_target(claim: Claim, failure: ToolCallEvidence, worked: list[ToolCallEvidence], reply: Reply) -> bool:
    """With like calls of which some worked: whether the claim covers the target of the one that did not."""
    if failure.tool.kind == "executor":
        return False
    if any(call.name != failure.name for call in worked):
        return bool(claim.ids & failure.ids) and all(is_other_target(call, claim) for call in worked)
    done = {value for call in worked for _, value in call.arguments}
    targets = {value for _, value in failure.arguments if len(value) > 1} - done
    named = {target for target in targets if values.mentions(claim.clause, target)}
    if any(call.step > failure.step for call in worked):
        # A retry may respell a name or an option, but an id that it lacks was left undone.
        return any(not reply.history.written.has_id(match[0]) for target in named for match in values.ids(target))
    is_new_request = failure in reply.history.turn_calls and all(call.turn < failure.turn for call in worked)
    return bool(named or (targets and (is_new_request or reply.lexicon.has("every", claim.clause))))
