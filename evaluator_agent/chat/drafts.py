"""Offers a skill's drafted cases, and saves them at the user's word. No tool can, so the model cannot either."""

import os
from pathlib import Path

from evaluator_agent._util.translation import t
from evaluator_agent.chat.approval import accepts_drafts
from evaluator_agent.chat.history import Messages, results_in, split_calls, this_turn
from evaluator_agent.skills.drafting import accept_drafts, drafts_path


def offer_drafts(messages: Messages) -> str:
    """The question that ends a turn which used or wrote drafts."""
    folder = _latest_drafted(this_turn(messages))
    return (
        t("Save the drafted cases in {folder} as its own? Read them first, then reply accept (接受).", folder=folder)
        if folder
        else ""
    )


def save_if_accepted(messages: Messages, store: str | Path) -> str | None:
    """If the user's new message accepts the drafts that were offered last, save them and say where."""
    *before, last = messages
    if last.type != "human" or split_calls(before)[1]:  # a yes to a waiting plan is about that plan
        return None
    folder = _latest_drafted(before)
    if not (folder and accepts_drafts(last.text, just_offered=bool(_latest_drafted(this_turn(before))))):
        return None
    if not drafts_path(folder, store).exists():
        return t("{folder} has no drafts left to save.", folder=folder)
    saved = os.path.relpath(accept_drafts(folder, store))
    return t(
        "The drafted cases are now the skill's own, in {saved}. Its next evaluation counts them in full.", saved=saved
    )


def _latest_drafted(messages: Messages) -> str | None:
    return next((result.drafts_for for result in reversed(results_in(messages)) if result.drafts_for), None)
