"""What the judge's tests share."""

import json

from evaluator_agent._util.loop import run_sync
from evaluator_agent.scoring.judge import make_judge
from evaluator_agent.store import Store
from evaluator_agent.store.judge_cache import SqliteJudgeCache
from evaluator_agent.suite.model import Case, Suite
from evaluator_agent.trajectory.messages import from_messages


def verdict(correctness=5, **more):
    return json.dumps({"correctness": correctness, "process": 4, "efficiency": 4, "reason": "Because."} | more)


def calling(*calls):
    """An assistant message with a call for each (id, tool, arguments)."""
    tool_calls = [{"id": id, "function": {"name": tool, "arguments": json.dumps(args)}} for id, tool, args in calls]
    return {"role": "assistant", "tool_calls": tool_calls}


def result(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def conversation(*steps, question="Where is order 7?", answer="It has shipped."):
    return [{"role": "user", "content": question}, *steps, {"role": "assistant", "content": answer}]


def lookup(answer="It has shipped.", found="shipped"):
    """Steps: 0 user, 1 call, 2 result, 3 answer."""
    return from_messages(conversation(calling(("a", "find", {"order": 7})), result("a", found), answer=answer))


def case(**fields):
    return Case(**{"id": "a", "task_description": "Where is order 7?", "expected_result": "Its status."} | fields)


def judge_of(override=None, **spec):
    """As a new run would make it, on the store in the working folder."""
    return make_judge(Suite(judge=spec or None), override, SqliteJudgeCache(Store()))


def opinion(judge, trajectory=None, **case_fields):
    found = run_sync(judge.grade(case(**case_fields), trajectory or lookup()))
    judge.save_answers()
    return found


def asked(model, call=-1):
    return "\n".join(message.text for message in model.prompts[call])
