import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manga109story.captioning.reply import Unusable, read_page, read_sentences
from manga109story.llm.chat import Answer
from manga109story.llm.faults import Refused, Rejected


def reply(numbers=(1, 2), **changes):
    panels = [{"number": number, "caption": f"Caption {number}."} for number in numbers]
    return json.dumps({"panels": panels, "story": "A story.", **changes})


@pytest.mark.parametrize(
    "text",
    [
        reply(),
        reply((2, 1)),
        reply(("1", "2")),
        f"```json\n{reply()}\n```",
        f'Here is {{"a": 1}} and {{your}} answer:\n{reply()}\nAnything else?',
        f"[{reply(mood='calm')}]",
        f"I'm sorry, I can't describe who they are, but: {reply()}",
    ],
)
def test_the_wrapping_of_a_reply_is_forgiven(text):
    assert read_page(Answer(text), 2)[:3] == (["Caption 1.", "Caption 2."], "A story.", None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (reply((1,)), "missing: 2"),
        (reply((1, 2, 3)), "extra: 3"),
        (reply((1, 1, 2)), "repeated: 1"),
        (reply((0, 1)), "missing: 2; extra: 0"),
        (reply(panels=["One.", "Two."]), "wrong form"),
        (reply(story=" "), "story"),
        (reply().replace("Caption 2.", "..."), "no words"),
        (reply().replace('"caption"', '"caption": "Or this.", "caption"'), "not the JSON"),
        (reply() + reply(story="Another."), "several"),
        (reply()[:-5], "not the JSON"),
        pytest.param('{"panels":' * 5000, "not the JSON", id="deep"),
        ("", "empty"),
    ],
)
def test_a_reply_that_leaves_any_doubt_is_unusable(text, cause):
    with pytest.raises(Unusable, match=cause):
        read_page(Answer(text), 2)


@given(st.lists(st.integers(0, 5), max_size=6))
def test_a_caption_only_ever_lands_on_the_panel_that_it_names(numbers):
    with suppress(Unusable):
        assert read_page(Answer(reply(numbers)), 3).captions == ["Caption 1.", "Caption 2.", "Caption 3."]
        assert sorted(numbers) == [1, 2, 3]


@given(st.integers(0, 120), st.integers(0, 5), st.text('{}[]":,\\ud8 0n', max_size=6))
def test_a_mangled_reply_is_read_or_rejected_and_never_crashes(start, length, inserted):
    with suppress(Rejected):
        written = read_page(Answer(reply()[:start] + inserted + reply()[start + length :]), 2)
        assert len(written.captions) == 2


def test_half_a_surrogate_pair_does_not_keep_a_caption_from_being_stored():
    assert read_page(Answer(reply(story="A smile \ud83d")), 2).story.encode() == b"A smile ?"


@pytest.mark.parametrize(
    ("flags", "read"),
    [
        ([], []),
        (["none"], []),
        (["violence", "sexual"], ["sexual", "violence"]),
        (["Nudity"], ["sexual"]),
        ("graphic_violence", ["violence"]),
        (["no sexual content"], []),
        (["non-consensual sex"], ["sexual"]),
        ({"sexual": True, "violence": False}, ["sexual"]),
        (["spoiler"], None),
        (["explicit content", "blood"], ["sexual", "violence"]),
        (["explicit violence"], ["violence"]),
        (["性的表現", "暴力"], ["sexual", "violence"]),
        ([{"type": "sexual", "panel": 2}], ["sexual"]),
        ({"sexual": "no", "violence": "mild"}, ["violence"]),
        ({"sexual": None, "violence": "false"}, []),
        ([None, "non-violent"], []),
        (["non-sexual nudity"], ["sexual"]),
        (False, []),
        (True, None),
    ],
)
def test_flags_are_read_in_the_models_own_words(flags, read):
    assert read_page(Answer(reply(flags=flags)), 2).flags == read


@pytest.mark.parametrize("text", ["I'm sorry, but I can’t assist with that.", "I am unable to describe this image."])
def test_a_refusal_in_plain_words_is_no_caption(text):
    with pytest.raises(Refused):
        read_sentences(Answer(text))


def test_of_plain_text_that_was_cut_off_only_whole_sentences_are_kept():
    assert read_sentences(Answer('She says "Hi!" He\nnods.\n2. Then th', cut_off=True)) == 'She says "Hi!" He nods.'
    assert read_sentences(Answer("少女が笑う。そして", cut_off=True)) == "少女が笑う。"
    with pytest.raises(Unusable, match="cut off"):
        read_sentences(Answer("A girl is", cut_off=True))


def test_a_model_that_is_stuck_on_one_mark_does_not_stall_the_run():
    with pytest.raises(Unusable, match="not the JSON"):
        read_page(Answer("!" * 1_000_000), 2)  # Hours, if the search for a refusal backtracks.
