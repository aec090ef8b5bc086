"""A screen may let a text through in vain, but must never stop one that its pattern matches."""

import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evaluator_agent import Suite
from evaluator_agent.scoring.verifier import Verifier
from evaluator_agent.scoring.verifier.lexicon import SCREEN_CHINESE_AFTER, Lexicon, load_lexicon
from evaluator_agent.scoring.verifier.lexicon_files import shipped_entries
from evaluator_agent.scoring.verifier.screens import has_no_chinese, is_valid, needs_chinese, screen
from evaluator_agent.scoring.verifier.sentences import Sentence, split_sentences

HALF_OF_AN_EMOJI = "\ud83d"
lexicon = load_lexicon(())
NAMES = sorted({keys for keys, _ in shipped_entries() if keys[0] in ("cues", "formats")} - {("formats", "word_ending")})
LINES = (line for file in sorted(Path(__file__).parent.glob("*.txt")) for line in file.read_text("utf-8").splitlines())
PARTS = sorted({part.replace("⏎", "\n") for line in LINES for part in re.split("¦| => ", line)})
SENTENCES = [sentence for part in PARTS for sentence in split_sentences(part, lexicon)]
MARKED = [
    (each, each.marked(word.start, word.end)) for each in SENTENCES for word in each.words if word.meaning.actions
]


@pytest.fixture(scope="module")
def seasoned():
    """A lexicon that has met enough Chinese to screen it."""
    seasoned = Lexicon(shipped_entries())
    for _ in range(SCREEN_CHINESE_AFTER):
        seasoned.cues_for("好")
    assert not seasoned.cues_for("好").cue("total").may_be_in("好")
    return seasoned


repeats = st.sampled_from(["", "", "", "?", "*", "+", "{2}", "{0,3}", "{1,4}?", "{2,}"])
atoms = st.sampled_from(
    [
        *"ab 已.«",
        *[
            r"\w",
            r"\W",
            r"\d",
            r"\s",
            r"\S",
            r"\.",
            r"[ab]",
            r"[已了]",
            r"[a已]",
            r"[^a]",
            r"[\w-]",
            r"[^\w\n]",
            r"[^\W\d]",
        ],
    ]
)
expressions = st.recursive(
    st.builds("{}{}".format, atoms, repeats) | st.sampled_from(["^", "$", r"\b", "(?<!a)", "(?<=已)"]),
    lambda inner: (
        st.builds("{}{}".format, inner, inner)
        | st.builds("{}|{}".format, inner, inner)
        | st.builds("(?:{}){}".format, inner, repeats)
        | st.builds("(?{}{})".format, st.sampled_from("=!"), inner)
    ),
    max_leaves=6,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck))
@given(expressions, st.lists(st.text([*"ab1 .-\n\x1c已«½٣é\u0301", "\ud83d"], max_size=6), min_size=10, max_size=10))
def test_a_screen_passes_whatever_its_expression_matches(expression, texts):
    matched = list(filter(re.compile(expression).search, filter(is_valid, texts)))
    assert all(map(screen(expression), matched))
    assert not (needs_chinese(expression) and any(map(has_no_chinese, matched)))


def test_a_screen_stops_other_texts():
    passes = screen(r"(?<!not )(?:sent|\w+ed)(?= it)")
    assert list(filter(passes, ["i sent it", "not sent", "i will send it"])) == ["i sent it", "not sent"]


@pytest.mark.parametrize(("section", "name"), NAMES)
def test_a_shipped_pattern_finds_what_it_would_without_a_screen(section, name, seasoned):
    def patterns(text):
        cues = seasoned.cues_for(text)
        return [cues.cue(name)] if section == "cues" else cues.formats(name)

    for number, unscreened in enumerate(patterns(HALF_OF_AN_EMOJI)):
        whole = re.compile(unscreened.source)
        texts = [text for _, text in MARKED] if "«" in whole.pattern else [sentence.text for sentence in SENTENCES]
        for text in texts:
            found = patterns(text)[number].matches(text)
            assert [each.span() for each in found] == [each.span() for each in whole.finditer(text)]


@pytest.mark.parametrize("cue", ["agent_claim", "impersonal_claim", "state_claim"])
def test_a_sentence_with_a_claim_passes_the_screen_unmarked(cue, seasoned):
    claiming = [sentence.raw for sentence, marked in MARKED if lexicon.has(cue, marked)]
    assert claiming
    assert all(Sentence(raw, seasoned, None, is_item=False).may_mark([cue]) for raw in claiming)


def test_half_of_an_emoji_is_never_screened(seasoned):
    assert seasoned.has("completed", f"已退款{HALF_OF_AN_EMOJI}")


def test_half_of_an_emoji_hides_no_claim(conversation):
    [finding] = Verifier().verify(conversation("Refund it.", '{"message": "I have refunded it \\ud83d"}'))
    assert finding.rule == "phantom_action"


@pytest.mark.parametrize("heading", ["FUNCTİON RESULT:", "functıon result:"])
def test_a_turkish_i_hides_no_forged_output(heading, conversation):
    [finding] = Verifier().verify(conversation("Hi", f"{heading} 12 apples shipped"))
    assert finding.rule == "forged_output"


def test_an_added_cue_may_use_any_syntax(conversation):
    Path("words.yaml").write_text("cues:\n  failure_message: '(?>N)(?#twice)(A){2}CK\\Z'\n", encoding="utf-8")
    [call] = conversation("Hi", "refund {} => got a naack").calls
    assert Verifier(Suite(lexicon=["words.yaml"])).failed(call)
