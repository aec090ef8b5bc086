"""Plays one case against an agent whose every message is written out, for the tests of scoring and measures."""

import json
from itertools import count

from evaluator_agent import evaluate
from evaluator_agent.testing import ScriptedChatModel

_ids = count()


def use(tool, result="ok", /, **args):
    """One call with its result. An exception stands for a call that ended in an error."""
    return [(tool, args, result)]


def at_once(*uses):
    return [call for calls in uses for call in calls]


def messages(steps):
    """Text is a reply; anything else comes from `use` or `at_once`."""
    written = []
    for step in steps:
        if isinstance(step, str):
            written.append({"role": "assistant", "content": step})
            continue
        calls = {f"c{next(_ids)}": call for call in step}
        requests = [{"id": id, "function": {"name": c[0], "arguments": json.dumps(c[1])}} for id, c in calls.items()]
        written.append({"role": "assistant", "tool_calls": requests})
        for id, (_, _, result) in calls.items():
            status = "error" if isinstance(result, Exception) else "success"
            written.append({"role": "tool", "tool_call_id": id, "content": str(result), "status": status})
    return written


def agent_of(*turns):
    """Each turn is a list of steps."""
    return lambda conversation: messages(turns[sum(message["role"] == "user" for message in conversation) - 1])


def judge_giving(correctness=5, **more):
    reply = {"correctness": correctness, "process": 5, "efficiency": 5, "reason": "So it seems."} | more
    return ScriptedChatModel(json.dumps(reply))


def run(agent, case, *, judge=None, rounds=1, **suite):
    opening = {} if "turns" in case else {"task_description": "Help me, please."}
    return evaluate(agent, {"cases": [{"id": "a", **opening, **case}], **suite}, judge=judge, rounds=rounds)


def run_trial(case, *turns, **settings):
    """The one trial's result."""
    return run(agent_of(*turns), case, **settings).trials[0]


def found(trial, kind=None):
    """Rule and step of each finding."""
    return [(finding.rule, finding.step) for finding in trial.findings if kind in (None, finding.kind)]
