from evaluator_agent.trajectory.events import ModelUse
from evaluator_agent.trajectory.usage import add_usage, total_tokens, usage_of_reply


def test_usage_is_added_by_model_and_parameters():
    warm = ModelUse("m", {"temperature": 1}, 1, 1)
    totals = add_usage([ModelUse("m", {}, 10, 5)], [warm, ModelUse("m", {}, 20, 5)])
    assert totals == [ModelUse("m", {}, 30, 10), warm]
    assert total_tokens(totals) == 42


def test_a_total_with_an_unknown_part_is_unknown():
    assert total_tokens([]) is None
    assert total_tokens([ModelUse("m", {}, 10, None)]) is None
    assert total_tokens(add_usage([ModelUse("m", {}, 10, 5)], [usage_of_reply("m", {}, None)])) is None


def test_reasoning_that_is_only_in_the_total_counts_as_output():
    use = usage_of_reply("m", {}, {"input_tokens": 10, "output_tokens": 5, "total_tokens": 40})
    assert (use.input_tokens, use.output_tokens) == (10, 30)
