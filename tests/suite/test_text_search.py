"""Texts and patterns are found as a reader would find them."""

import pytest

from evaluator_agent.suite.matching import disallowed_arguments, hashable, matches
from evaluator_agent.suite.text_search import contains, has_banned, search


@pytest.mark.parametrize(
    ("wanted", "texts"),
    [
        (
            "1250",
            ["It is 1,250.", "$1,250.00", "1\u202f250 €", "1 250", "1'250", "1.250,00 €", "１，２５０元", "1.25e3"],
        ),
        ("1250", ["好的，1,250元", "共1250元，谢谢", "一千二百五十元", "壹仟贰佰伍拾元整", "1.25k", "**1,250**"]),
        ("1250", ["one thousand two hundred and fifty"]),
        ("1,250", ["1250", "1,250"]),
        ("12000", ["1.2万元", "一万二", "1万2千", "12 thousand", "12K"]),
        ("1250000", ["1.25 million", "12,50,000", "1.250.000", "125万"]),
        ("25", ["25", "25.", "25.0", "(25)", "25%", "20-25", "20–25", "R-25", "- 25", "Twenty-five.", "二十五岁"]),
        ("25", ["25千克", "二十五千克", "5元-25元", "1,25,3", "25kg", "是２５。"]),
        ("200", ["[100,200]", "Bob,100,200", "100, 200", "共100，200元是运费"]),
        ("-5", ["It is −5 °C", "气温-5度", "负五度"]),
        ("0.5", ["It is .5", "0.50", "0,5", "零点五"]),
        ("1", ["The answer is one.", "答案是一。"]),
        ("3", ["three days", "需要三天"]),
        ("100", ["a hundred"]),
        ("$25 a month", ["It is $25.00 a\u00a0month", "＄２５ a month", "**$25** a month"]),
        ("R-1001", ["R\u20111001", "Ｒ－１００１", "R-\u200b1001."]),
        ("12345", ["订单12345万达店", "订单12345百货"]),
        ("9:00", ["at 09:00"]),
        ("09:00", ["at 9:00", "2024-01-15T09:00:00"]),
        ("10:05", ["10:05:30"]),
        ("12,50", ["12,50 €", "12,50 EUR"]),
        ("2024-01", ["2024-01-15"]),
        ("192.168.", ["At 192.168.100.200"]),
        ("3.11", ["Python 3.11.4"]),
        ("3.10", ["Python 3.10", "v3.10.", "版本是3.10", "It costs $3.1", "The pro version costs 3.1", "3.10.x"]),
        ("Python 3.10", ["Use Python 3.10 or later"]),
        ("3.11.4", ["Python v3.11.4."]),
        ("二十五", ["25岁", "二十五岁"]),
        ("can't", ["I can’t"]),
        ("好的，谢谢", ["好的,谢谢"]),
        ("共3件，谢谢", ["共３件,谢谢"]),
        ("café", ["cafe\u0301"]),
        ("一", ["一些"]),
    ],
)
def test_other_spellings_are_found(wanted, texts):
    assert [text for text in texts if not contains(text, wanted)] == []


@pytest.mark.parametrize(
    ("wanted", "texts"),
    [
        ("25", ["125", "250", "25.5", "0.25", "1.25.3", "25,000", "It is -25", "025", "25万", "25 million", "0,25"]),
        ("25", ["一百二十五", "二十五万", "１２５", "one hundred twenty-five", "答案是-25", "2**5", "共125元"]),
        ("25", ["-25 apples", '"-25 apples"', "还剩-25个", "`-25`", "|-25|", "a,-25", "共3件，-25元"]),
        ("25", ["It is minus 25", "negative 25", "零下25度"]),
        ("3.10", ["Python 3.1", "v3.1", "The latest version is **3.1**.", "3.1版", "numpy==3.1", "请升级到 3.1"]),
        ("3.1", ["Python 3.10", "版本：3.10", "3.10.4"]),
        ("Python 3.10", ["Python 3.1"]),
        ("250", ["1,250", "1\u00a0250", "好的，1,250元", "１，２５０"]),
        ("5000", ["3万5千"]),
        ("25 euros", ["125 euros"]),
        ("$25", ["$25.99", "$250"]),
        ("R-1001", ["R-10012"]),
        ("9:00", ["19:00"]),
        ("12345", ["12345万元"]),
        ("3", ["3千元", "3百"]),
        ("102", ["10²"]),
        ("1", ["No one knows.", "看一下", "统一。", "someone"]),
        ("10", ["十分感谢", "often"]),
        ("二十五", ["一百二十五"]),
        ("，", ["a, b"]),
        ("\u200b", ["ab"]),
    ],
)
def test_a_part_of_another_number_and_another_mark_are_not(wanted, texts):
    assert [text for text in texts if contains(text, wanted) or has_banned(text, wanted)] == []


def test_a_prefix_does_not_hide_a_banned_id():
    assert has_banned("+8613800138000", "13800138000") and not contains("+8613800138000", "13800138000")


def test_patterns_see_plain_characters_unless_they_name_code_points():
    assert search(r"^R-\d+ ok$", "Ｒ‑12\u00a0ok") and search("（好）？", "(好)?") and not search("（好）", "好")
    assert not search(r"^(?!.*top secret)", "top\u00a0secret")
    assert search(r"\u00a0", "a\u00a0b") and not search(r"^[\x00-\x7f]*$", "ｏｋ")


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        ({"city": ["New York"]}, {"city": ["New\u00a0York"]}),
        ({"$one_of": ["A-1"]}, "Ａ‑１"),
        ({"$pattern": "^A-1$"}, "Ａ‑１"),
        ({"$near": 1250, "$within": 0}, "1,250"),
        ({"$at_least": "1,000"}, "1.2万"),
        ({"$date": "2024-01-15"}, "２０２４／１／１５"),
    ],
)
def test_matchers_take_look_alikes(expected, actual):
    assert matches(expected, actual)


def test_only_exactly_tells_look_alikes_apart():
    assert hashable({"id": "Ａ1"}) == hashable({"id": "A1"})
    assert not disallowed_arguments("refund", {"id": "７"}, {"id": [7]})
    assert disallowed_arguments("refund", {"id": "７"}, {"id": {"$exactly": "7"}})
