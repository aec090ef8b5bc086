"""An improvement is told in Chinese, and the proposer reads the same in every language."""

import json
from pathlib import Path

import pytest
from chinese import CHINESE, assert_chinese
from shop_agents import write_project

from evaluator_agent import EvaluatorError, improve
from evaluator_agent.testing import ScriptedChatModel, call

AGENT = """
def agent(messages):
    return "DONE" if "Finish" in open("prompt.md").read() else "no"
"""


def proposal(file, old="", new="Finish."):
    return json.dumps({"edits": [{"file": file, "old": old, "new": new}]})


def write_suite(agent=AGENT):
    cases = [{"id": f"c{n}", "task_description": f"task {n}", "expected": {"final_contains": "DONE"}} for n in range(6)]
    write_project(agent, cases, tunable=["prompt.md"])
    Path("prompt.md").write_text("Answer.\n")
    return "suite.json"


def improved(target, language, proposals, host=None):
    waiting, asked, stages = iter(proposals), [], []

    def reply(messages):
        if "<file name=" not in messages[-1].text:
            return host(messages)
        asked.append([message.text for message in messages])
        return next(waiting)

    options = {"attempts": len(proposals), "concurrency": 1, "on_stage": stages.append}
    return improve(target, ScriptedChatModel(reply), language=language, **options), asked, stages


def test_the_proposer_reads_the_same_while_the_person_reads_chinese(cli):
    proposals = ["oops", proposal("agent.py"), proposal("prompt.md", old="absent"), proposal("prompt.md")]
    english, asked_in_english, _ = improved(write_suite(), "en", proposals)
    chinese, asked, stages = improved("suite.json", "zh", proposals)

    assert asked == asked_in_english and "Finding: " in asked[-1][1] and "is not tunable" in asked[-1][1]
    assert (chinese.ending, chinese.diff) == ("improved", english.diff)
    assert_chinese(*stages, *chinese.reasons, *chinese.notes)
    printed = cli("improve", chinese.id, "--lang", "zh").stdout
    assert_chinese(printed.replace("evaluator-agent ", ""))


def test_a_skills_failures_reach_the_proposer_in_english():
    Path("echo/evals").mkdir(parents=True)
    Path("echo/SKILL.md").write_text("---\nname: echo\ndescription: Repeats a word.\n---\nRepeat the word.\n")
    check = {"type": "contains", "value": "DONE"}
    evals = [{"id": f"t{n}", "prompt": f"repeat w{n}", "assertions": [check]} for n in range(4)]
    Path("echo/evals/evals.json").write_text(json.dumps({"evals": evals}))

    def host(messages):
        return "There." if messages[-1].type == "tool" else call("activate_skill", name="echo")

    broken = proposal("SKILL.md", old="description: Repeats a word.", new="")
    result, asked, stages = improved("echo", "zh", [broken, "oops"], host)
    assert "Finding: " in asked[1][1] and "no longer loads" in asked[1][1] and not CHINESE.search(str(asked))
    assert_chinese(*stages, *result.reasons, *result.notes)


def test_an_agent_that_does_not_load_is_refused_in_chinese():
    with pytest.raises(EvaluatorError) as refused:
        improve(write_suite("other = 1"), ScriptedChatModel("{}"), language="zh")
    assert_chinese(str(refused.value))
