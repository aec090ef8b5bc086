import asyncio
import json
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage
from langgraph.types import Command
from model_server import GOOD_VERDICT

from evaluator_agent import EvaluatorError
from evaluator_agent.chat.approval import is_approval
from evaluator_agent.chat.graph import build_chat
from evaluator_agent.reporting.listing import run_rows
from evaluator_agent.testing import ScriptedChatModel, call, together

THREAD = {"configurable": {"thread_id": "t"}}
RUN = call("run_suite", suite="suite.yaml", rounds=1)


def scripted_chat(first_reply, later_reply="Done.", **options):
    """Its model makes one request of the tools for each message, and also serves as the judge."""

    def script(messages):
        if not messages[0].text.startswith("You evaluate AI agents"):
            return GOOD_VERDICT
        return first_reply if messages[-1].type == "human" else later_reply

    model = ScriptedChatModel(script)
    return build_chat(model, **options), model


def say(chat, text="Run it."):
    return chat.invoke({"messages": [("user", text)]}, THREAD)


def runs():
    return run_rows(".evaluator", 10)


def plan_in(state):
    return state["__interrupt__"][0].value


def test_the_plan_comes_before_any_code_or_call():
    chat, model = scripted_chat(RUN)
    plan = plan_in(say(chat))
    assert (plan["trials"], plan["judge_calls"], plan["real_tools"]) == (3, 3, ["query_order"])
    assert "Trials: 3" in plan["text"]
    assert (len(model.prompts), runs(), Path("imported").exists()) == (1, [], False)


@pytest.mark.parametrize("reply", [True, "yes", " Yes, please! ", "好", "好的。", "ok go ahead"])
def test_a_yes_in_another_graph_object_runs_the_plan(reply):
    say(scripted_chat(RUN)[0])
    state = scripted_chat(RUN)[0].invoke(Command(resume=reply), THREAD)
    (run,) = runs()
    assert "PASSED" in state["messages"][-1].text and run.run_id in state["messages"][-1].text


@pytest.mark.parametrize("reply", ["no", "不好", "yes but only one case", "好吗？", "yes?", "yesterday", 1, ["yes"]])
def test_nothing_else_is_a_yes(reply):
    chat, _ = scripted_chat(RUN)
    say(chat)
    state = chat.invoke(Command(resume=reply), THREAD)
    assert "did not agree" in state["messages"][-2].text
    assert (runs(), Path("imported").exists()) == ([], False)


def test_a_suite_edited_after_the_plan_is_asked_about_again(edit):
    chat, _ = scripted_chat(RUN)
    say(chat)
    edit("suite.yaml", "real_tools: [query_order]", "real_tools: all")
    assert "ALL" in plan_in(chat.invoke(Command(resume="yes"), THREAD))["text"]
    assert runs() == []
    chat.invoke(Command(resume="yes"), THREAD)
    assert len(runs()) == 1


def test_each_of_two_calls_needs_its_own_yes_and_runs_once():
    chat, _ = scripted_chat(together(RUN, call("run_suite", suite="suite.yaml", rounds=2)))
    say(chat)
    assert plan_in(chat.invoke(Command(resume="yes"), THREAD))["trials"] == 6
    chat.invoke(Command(resume="no"), THREAD)
    assert [run.trials for run in runs()] == [3]


def test_a_new_message_drops_the_plan_and_leaves_a_valid_history():
    chat, model = scripted_chat(RUN)
    say(chat)
    assert "__interrupt__" in say(chat, "Hm, again?")
    assert [message.type for message in model.prompts[-1]] == ["system", "human", "ai", "tool", "human"]
    assert runs() == []


def test_it_works_asynchronously_and_streams_progress():
    async def talk():
        chat, _ = scripted_chat(RUN)
        await chat.ainvoke({"messages": [("user", "Run it.")]}, THREAD)
        return [each async for each in chat.astream(Command(resume="yes"), THREAD, stream_mode=["custom", "messages"])]

    streamed = asyncio.run(talk())
    assert [chunk["scored"] for mode, chunk in streamed if mode == "custom"][-1] == 3
    # The evaluated agent's and the judge's words stay out of the conversation.
    assert [chunk[0].type for mode, chunk in streamed if mode == "messages"] == ["tool", "ai"]


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "好的，开始测评吧",
            "可以，开始评测",
            "嗯嗯，那就跑吧！",
            "没问题，请开始测试",
            "行，就按这个计划执行",
            "可以开始了",
        ),
        *(
            "OK，跑一下吧",
            "ＯＫ",
            "好的，麻烦你了",
            "Sounds good, let's start the evaluation.",
            "Yes please, go for it",
            "接受",
        ),
    ],
)
def test_a_yes_may_be_a_whole_sentence(reply):
    assert is_approval(reply)


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "好的，但先别跑",
            "好的，明天再跑",
            "可以开始了吗",
            "好的，只跑一轮",
            "行了",
            "好，我来跑",
            "不可以",
            "好的，等一下",
        ),
        *("你好", "你好啊", "先就这样吧"),
        *("对了", "先测", "谢谢", "", "ok, don't run it", "ok run other.yaml", "let me run it", "please", "not good"),
    ],
)
def test_a_yes_with_anything_more_is_none(reply):
    assert not is_approval(reply)


@pytest.mark.parametrize(
    "words", ["3 条用例里有 2 条没过，其余都过了。", "All fine: ready to ship.", "Trois sur trois.", "done", ""]
)
def test_code_alone_announces_a_report(failing, words):
    chat, model = scripted_chat(RUN, words or AIMessage(""), approve=True)
    verdict, problem = say(chat)["messages"][-1].text.splitlines()
    assert verdict.startswith("FAILED starter · pass rate 66.7%") and "3 trials · 2 passed · 1 failed" in verdict
    assert problem.startswith("Trial ") and "R-2002" in problem
    assert sum(prompt[0].text.startswith("You evaluate AI agents") for prompt in model.prompts) == 2


def test_a_run_that_passed_is_not_said_to_have_failed():
    chat, _ = scripted_chat(RUN, "Sadly the run failed.", approve=True)
    (reply,) = say(chat)["messages"][-1].text.splitlines()
    assert reply.startswith("PASSED")


def test_a_report_is_not_announced_on_the_way_to_the_next_tool(failing):
    why = call("explain_failure").model_copy(update={"content": "All 3 passed. Let me look."})
    answer = "It gave R-1001 at step 4.\nAdd at least five tasks, 比如三条退款用例。"
    chat = build_chat(ScriptedChatModel([RUN, why, answer]), judge=ScriptedChatModel(GOOD_VERDICT), approve=True)
    messages = say(chat, "Run it, and tell me why it fails.")["messages"]
    assert not any("All 3 passed" in message.text for message in messages)
    assert messages[-1].text.startswith(f"{answer}\n\n")
    assert messages[-1].text.splitlines()[-1].startswith("FAILED")


@pytest.mark.parametrize("answer", ["2 of 3 passed, 第 3 步有误。", "PASSED starter · pass rate 100%"])
def test_a_later_answer_is_shown_whole_as_the_models_and_code_has_the_last_word(failing, answer):
    messages = say(scripted_chat(RUN, approve=True)[0])["messages"]
    chat = build_chat(ScriptedChatModel(answer), checkpointer=False)
    words, notice, verdict = chat.invoke({"messages": [*messages, ("user", "Well?")]})["messages"][-1].text.split(
        "\n\n"
    )
    assert words == answer and "not checked" in notice
    assert verdict.startswith("FAILED starter · pass rate 66.7%")


def reply_after_a_run(*replies, **options):
    """The chat's reply to a second message, for which the model gives these replies in turn."""
    messages = say(scripted_chat(RUN, approve=True)[0])["messages"]
    model = ScriptedChatModel(["", "", *replies])
    chat = build_chat(model, judge=ScriptedChatModel(GOOD_VERDICT), checkpointer=False, **options)
    return chat.invoke({"messages": [*messages, ("user", "And now?")]})["messages"][-1].text, model


def test_an_answer_about_a_stored_report_is_not_lost():
    reply, _ = reply_after_a_run(call("show_report"), "Add refund cases.")
    assert reply.startswith("Add refund cases.\n\n(Those are") and reply.splitlines()[-1].startswith("PASSED")


def test_an_answer_that_comes_with_the_next_call_is_not_lost(failing):
    rerun = RUN.model_copy(update={"content": "It gave the wrong id."})
    reply, _ = reply_after_a_run(call("explain_failure"), rerun, "All fine now.", approve=True)
    assert reply.startswith("It gave the wrong id.\n\n(Those are") and "FAILED" in reply and "All fine" not in reply


@pytest.mark.parametrize(
    ("suite", "fact"), [("nope.yaml", "Error: nope.yaml does not"), ("suite.yaml", "Nothing was done")]
)
def test_an_earlier_pass_does_not_stand_in_for_a_run_that_did_not_happen(suite, fact):
    reply, _ = reply_after_a_run(call("run_suite", suite=suite), "All passed.", approve=False)
    assert "PASSED" not in reply and reply.splitlines()[-1].startswith(fact)


def test_an_earlier_report_is_said_to_be_earlier_and_the_model_never_sees_codes_lines_as_its_own():
    reply, model = reply_after_a_run("I ran it again, and all passed.")
    assert "There is no new report." in reply
    assert [message.text for message in model.prompts[-1] if message.type == "ai"] == ["", "done"]


def test_a_model_with_nothing_to_add_is_not_quoted(skills):
    assert (
        reply_after_a_run(call("lint_skill", folder="skills/careful-sums"), "done")[0] == "Done. The result is above."
    )


def test_a_report_does_not_hide_another_call_that_failed():
    chat, _ = scripted_chat(together(call("run_suite", suite="nope.yaml"), RUN), approve=True)
    error, verdict = say(chat)["messages"][-1].text.split("\n\n")
    assert error.startswith("Error: nope.yaml") and verdict.startswith("PASSED")


def test_an_answer_with_no_run_behind_it_is_said_to_have_none():
    chat, _ = scripted_chat("Hello. Your suite passed.")
    reply = chat.invoke({"messages": [("user", "hi")]})["messages"][-1].text
    assert reply.startswith("Hello.") and reply.endswith("This chat has no report yet.)")


def test_the_report_says_that_the_judge_is_the_default():
    chat, _ = scripted_chat(RUN, approve=True)
    report = json.loads(Path(say(chat)["messages"][-2].artifact["report"]).read_text(encoding="utf-8"))
    assert report["judge"] == "scripted" and any("defaults to the chat's model" in note for note in report["notes"])


def test_a_suite_keeps_its_own_judge(edit, model_server):
    edit("suite.yaml", "# judge: {model: gpt-4o-mini}", "judge: {model: own}")
    chat, model = scripted_chat(RUN, approve=True)
    assert "judged by own" in say(chat)["messages"][-1].text
    assert len(model.prompts) == 2 and model_server.requests


def test_an_edited_agent_is_loaded_again(edit):
    chat, _ = scripted_chat(RUN, approve=True)
    say(chat)
    edit("agent.py", '"70418": "in transit"', '"70418": "lost"')
    say(chat)
    assert [run.outcome for run in runs()] == ["failed", "passed"]


def test_a_model_that_repeats_itself_spends_once_and_is_stopped():
    chat, _ = scripted_chat(RUN, RUN, approve=True)
    assert "Stopped" in say(chat)["messages"][-1].text
    assert len(runs()) == 1


def test_a_mistyped_tool_is_corrected():
    chat, _ = scripted_chat(call("run_suit"))
    assert "Did you mean 'run_suite'" in say(chat)["messages"][-2].text


def test_a_verdict_outlives_the_models_failure():
    chat, _ = scripted_chat(RUN, RuntimeError("gone"), approve=True)
    assert "PASSED" in say(chat)["messages"][-1].text
    with pytest.raises(EvaluatorError, match="gave no answer"):
        say(scripted_chat(RuntimeError("gone"))[0])


def test_a_long_thread_is_cut_to_fit_a_small_model():
    chat, model = scripted_chat(AIMessage("好" * 1000))
    for number in range(12):
        say(chat, f"message {number}")
    prompt = model.prompts[-1]
    assert (prompt[1].type, prompt[-1].text) == ("human", "message 11")
    assert sum(len(message.text) for message in prompt) < 6000


@pytest.mark.parametrize("stated", [True, False])
def test_a_model_with_room_gets_the_whole_thread(stated):
    class Roomy(ScriptedChatModel):
        profile: dict | None = None if stated else {"max_input_tokens": 64_000}

    model = Roomy(lambda prompt: "好" * 1000)
    chat = build_chat(model, context_tokens=64_000 if stated else None)
    for number in range(12):
        say(chat, f"message {number}")
    assert model.prompts[-1][1].text == "message 0"


def test_drafts_are_offered_and_only_the_users_word_saves_them():
    Path("sums").mkdir()
    Path("sums/SKILL.md").write_text("---\nname: sums\ndescription: Use it to add numbers.\n---\nAdd with care.\n")

    def script(messages):
        if "You draft test cases" in messages[0].text:
            return json.dumps({"evals": [{"prompt": "Add 2 and 2.", "assertions": ["It says 4."]}]})
        if not messages[0].text.startswith("You evaluate AI agents"):
            return GOOD_VERDICT
        return call("evaluate_skill", folder="sums", rounds=1) if messages[-1].text == "Test sums." else "accept"

    chat = build_chat(ScriptedChatModel(script))
    assert plan_in(say(chat, "Test sums."))["text"].startswith("The skill has too few cases to decide anything.")
    assert "reply accept" in chat.invoke(Command(resume="yes"), THREAD)["messages"][-1].text
    for words in ("好的，但先别保存", "yes"):  # this yes no longer answers the offer
        say(chat, words)
        assert not Path("sums/evals").exists()
    assert "evals.json" in say(chat, "接受")["messages"][-1].text
    assert "Add 2 and 2." in Path("sums/evals/evals.json").read_text()
    assert "no drafts left" in say(chat, "accept")["messages"][-1].text


def test_a_skill_that_cannot_run_is_told_its_fix_and_where_that_goes(skills):
    Path("skills/careful-sums/evals.yaml").write_text("environment: {env: [SUMS_KEY]}")
    chat, _ = scripted_chat(call("evaluate_skill", folder="skills/careful-sums", draft=False), approve=True)
    reply = say(chat)["messages"][-1].text
    assert "--allow-env SUMS_KEY" in reply and "`evaluator-agent skill skills/careful-sums`" in reply


def test_with_no_model_it_says_how_to_name_one():
    assert "EVALUATOR_MODEL" in build_chat().invoke({"messages": [("user", "hi")]})["messages"][-1].text


def test_a_malformed_call_is_not_taken_for_an_answer():
    broken = AIMessage("", invalid_tool_calls=[{"name": "run_suite", "args": "{suite", "id": "1", "error": None}])
    chat, model = scripted_chat(broken)
    with pytest.raises(EvaluatorError, match="nothing ran"):
        say(chat)
    assert len(model.prompts) == 2


def test_a_reply_needs_its_thread():
    with pytest.raises(EvaluatorError, match="thread_id"):
        scripted_chat(RUN)[0].invoke(Command(resume="yes"))


def test_an_edited_prompt_file_is_picked_up(edit):
    Path("refund.txt").write_text("refund id is")
    edit("agent.py", "The refund id is {refund_id}", "The {WORDS.format(refund_id)}")
    edit("agent.py", "ORDERS = ", "WORDS = open('refund.txt').read()\nORDERS = ")
    chat, _ = scripted_chat(RUN, approve=True)
    assert "FAILED" in say(chat)["messages"][-1].text
    Path("refund.txt").write_text("refund id is {}")
    assert "PASSED" in say(chat)["messages"][-1].text
