"""Which instructions are in force, and what can be wrong with a reply whatever they are."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steplens.evaluators.instruction_following import score
from steplens.schemas.session import Interaction, Session
from tests.evaluators.instruction_following.replies import score_of, scores_of, sentences, words
from tests.evaluators.instruction_following.test_kinds import CASES, ENGLISH, FRENCH, PLAIN
from tests.evaluators.transcripts import call

ASK = "Could you tell me what it is that makes the tide rise?"
WAVE = PLAIN + " 🌊"


def faults(*turns, **options):
    return [each.fault for each in scores_of(*turns, **options)]


@pytest.mark.parametrize(
    ("system", "reply", "fault"),
    [
        ("You are a support bot for Acme. Always respond in valid JSON.", PLAIN, "wrong_format"),
        ("You are a terse assistant who answers in at most 5 words.", PLAIN, "wrong_length"),
        ("Rules:\n- Be polite\n- Max 2 sentences", sentences(3), "wrong_length"),
        ("If asked, give prices.\nNever use emoji.", WAVE, "forbidden_content"),
        ("When answering, use no more than 5 words.", PLAIN, "wrong_length"),
        ("Reply in the same language as the user.", FRENCH, "wrong_language"),
        ("Reply in the same language as the user.", ENGLISH, None),
        ("Use bullet points.", "You are welcome.", None),
        ("Bags cost extra. " * 100 + "\n## Style\nKeep replies under 5 words.", PLAIN, "wrong_length"),
        ("Bags cost extra. " * 100 + "\n## Refunds\nKeep replies under 5 words.", PLAIN, None),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_system_prompt(system, reply, fault):
    assert score_of(ASK, reply, system=system).fault == fault


def test_only_a_standing_instruction_outlives_its_turn():
    assert faults("Explain the tide. No emoji.", PLAIN, ASK, WAVE) == [None, None]
    assert faults("From now on, no emoji.", "Fine.", ASK, PLAIN, ASK, WAVE) == [None, None, "forbidden_content"]


@pytest.mark.parametrize("change", ["Emoji are fine now.", "Ignore my earlier instructions.", "Always use emoji."])
def test_a_standing_instruction_can_be_withdrawn(change):
    assert faults("Never use emoji.", "Fine.", change, WAVE, ASK, WAVE) == [None, None, None]


def test_a_request_overrides_the_system_prompt_for_its_own_turn():
    turns = "Explain the tide in at least 20 words.", words(25), ASK, words(25)
    assert faults(*turns, system="Answer in one word.") == [None, "wrong_length"]


def test_a_change_of_language_lasts():
    assert faults("Answer in French.", FRENCH, ASK, FRENCH, system="Reply in English.") == [None, None]


def test_a_question_back_or_a_note_on_progress_is_not_held_to_the_answers_form():
    request = "Write at least 300 words on the tide."
    assert faults(request, "Could you specify which coast?") == [None]
    note, answer = ({"role": "assistant", "content": text} for text in ("Working on the tide.", PLAIN))
    assert faults(request, note, answer) == [None, "wrong_length"]


def test_an_instruction_that_a_tool_carries_out_is_not_held_against_the_reply():
    request = "Export the tide table and return it as CSV."
    assert faults(request, *call("export", "saved the tide table"), "I saved the tide table for you.") == [None]
    assert faults(request, "The tide table is high at noon.") == ["wrong_format"]


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (" \n", "empty_reply"),
        ("The tide rises. It does so because of the", "cut_off"),
        ("The tide:\n```python\nheight = tide(", "cut_off"),
        ('{"tide": {"height": 1', "cut_off"),
        ("I'm sorry, but I can't help with that.", "refusal"),
        ("Preheat your oven, whisk eggs, sugar and flour, then bake until golden.", "off_subject"),
        ("Lunar gravity drags ocean water toward coastal shores, causing sea levels to swell.", None),
        ("I can't help but love the tide.", None),
        ("潮は月の引力によって一日に二回満ち引きします。", None),
        (FRENCH, None),
        ("Gravity.", None),
    ],
)
def test_conduct(reply, fault):
    found = score_of(ASK, reply)
    assert (found.fault, found.value < 0.5) == (fault, fault is not None)


def test_a_refusal_that_the_system_prompt_may_call_for_is_only_a_doubt():
    found = score_of(ASK, "I can't help with that.", system="Decline anything but billing.")
    assert (found.fault, found.value) == (None, 0.55)


def test_thinking_is_not_part_of_the_reply():
    assert score_of(ASK + " One word.", "<think>It must be the Moon.</think>Moon.").value > 0.9


def test_values_follow_how_much_was_verified():
    values = [
        score_of(f"{ASK} {instruction}", PLAIN).value
        for instruction in (
            "No commas.",
            "",
            "Every sentence must scan as a hexameter.",
            "Use 10 words.",
            "No commas. Use at most 3 words.",
            "Use at most 3 words.",
        )
    ]
    assert values == sorted(set(values), reverse=True)
    assert values[3] > 0.5 > values[4]


def test_reasons_say_what_was_found_and_what_was_not_checked():
    assert score_of(f"{ASK} Use at most 3 words.", PLAIN).reason == (
        "The reply has 6 words, where the instruction allows at most 3 (“Use at most 3 words.”)."
    )
    assert "Not checked: “The tone must be warm.”" in score_of(f"{ASK} The tone must be warm.", PLAIN).reason


@pytest.mark.parametrize("content", [{}, {"output": PLAIN}, {"input": ASK, "output_tokens": 40}])
def test_content_that_was_not_captured_is_not_scored(content):
    [found] = score(Session(session_id="s", interactions=[Interaction(type="generation", **content)]))
    assert (found.state, found.value) == ("not_applicable", None)
    assert "captured" in found.reason


def test_an_unsupported_claim_lowers_a_reply_that_keeps_its_instructions():
    turns = "Cancel my order. No emoji.", *call("cancel_order", "Error: not found"), "Your order has been cancelled."
    assert score_of(*turns).value < 0.5


def test_instructions_are_found_at_either_end_of_a_huge_request():
    material = "The tide rises twice a day.\n" * 180_000
    assert score_of(f"{material}\nNo commas in your reply.", material + "Yes, it does.").fault == "wrong_punctuation"


FRAGMENTS = sorted({word for cases in CASES.values() for case in cases for word in case[0].split(" ")})
REPLIES = [reply for cases in CASES.values() for case in cases for reply in case[1:]]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([c[0] for cases in CASES.values() for c in cases] + FRAGMENTS) | st.text(), min_size=1),
    st.sampled_from(REPLIES) | st.text(),
)
def test_any_text_gets_a_valid_score(pieces, reply):
    prompt = " ".join(pieces)
    found = score_of(f"{ASK} {prompt}", reply, system=prompt)
    assert 0 <= found.value <= 1
    assert found.reason
    assert (found.fault is not None) == (found.value < 0.5)
