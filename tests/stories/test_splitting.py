import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.stories.speech import dialogue, quoted
from manga109story.stories.splitting import Scene, paginate, split_story


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. Sato reached the U.S. embassy at 3.30.", "So did I.", "It rained!!", "nobody came"],
        ['"Wait! Stop," Aki said.', '"No!" Ben shouted.', '"Why?" she asked.', "“Because.”", "He left."],
        ['Aki says "Wait!"', 'Ben says, "No."'],
        ["He left... and never came back...", "Rain fell."],
        [
            "アキは走った。",
            "「待って！どこへ行くの？」とベンが叫んだ。",
            "「学校だよ」",
            "「ずるい！」",
            "二人は笑った。",
        ],
    ],
)
def test_a_story_is_cut_at_its_sentences_and_nowhere_else(sentences):
    story = (" " if sentences[0].isascii() else "").join(sentences)
    assert [scene.script for scene in split_story(story)] == sentences


def test_a_blank_line_ends_a_sentence_and_a_wrapped_line_does_not():
    assert [scene.script for scene in split_story("Dawn\r\n\r\nAki meets\r\nBen.")] == ["Dawn", "Aki meets Ben."]


@pytest.mark.parametrize(
    ("text", "speeches"),
    [
        ('"Wait," she said, "for me."', ["Wait", "for me."]),
        ("'I don't know,' he said. ‘It’s late.’", ["I don't know", "It’s late."]),
        ("It's the boys' 5\" nail and Aki's 3\" screw.", []),
        ("「あの『本』は「宝」だ」と言った。", ["あの『本』は「宝」だ"]),
        ('“Wait," she said. Ben stops. "No,” he said.', ["Wait", "No"]),
        ("„Halt!“ Aki ruft. „Warum?“", ["Halt!", "Warum?"]),
        ('"Never closed. Ben says "Hi."', ["Hi."]),
        ('An empty "" quote, and one that is "never closed.', []),
    ],
)
def test_quoted_speech_is_the_dialogue(text, speeches):
    assert quoted(text) == dialogue(text) == speeches


@pytest.mark.parametrize(
    ("story", "speeches"),
    [
        ("RUBY: Wait! Stop.\nBen stops.\nBen (panting): Why?", [["Wait! Stop."], [], ["Why?"]]),
        ("Ruby runs. RUBY: Wait! MR. SATO: (softly) Hush.", [[], ["Wait!"], ["Hush."]]),
        ('RUBY: "Wait!"\nBEN: He said "no".', [["Wait!"], ['He said "no".']]),
        ("**Ruby:** Wait for\nme!\nBEN:\nNo.", [["Wait for me!"], ["No."]]),
        ("ルビー：待って！\nベン（小声）：だめ", [["待って！"], ["だめ"]]),
        ("Setting: A park.\nShe has a plan: Run. At 3:30 she goes. Monday: the park is empty.", [[]] * 4),
        ("ルビーは走った。『待って！』ベンは『宝島』を読んだ。｢だめ｣と言った。", [[], ["待って！"], [], ["だめ"]]),
        ("»Halt!« Er geht. 〝だめ！〟", [["Halt!"], [], ["だめ！"]]),
    ],
)
def test_speech_is_found_after_a_name_and_in_any_brackets(story, speeches):
    assert [scene.dialogue for scene in split_story(story)] == speeches


def test_a_speakers_line_does_not_swallow_the_narration_that_shares_its_panel():
    assert split_story("RUBY: Wait!\nBen stops.", 1) == [Scene("RUBY: Wait!\nBen stops.", ["Wait!"])]


@pytest.mark.parametrize(
    "marker", ["{}. ", "{}) ", "({}) ", "{}.", "- ", "• ", "Panel {}: ", "**PANEL {}**\n\n", "{}コマ目："]
)
@pytest.mark.parametrize("between", ["\n", "\r\n\r\n"])
def test_each_item_of_a_list_is_one_panel_without_its_marker(marker, between):
    items = ["Ruby runs. She falls.", "Ben waits", "They laugh."]
    story = between.join(marker.format(number) + item for number, item in enumerate(items, 1))
    assert [scene.script for scene in split_story(story)] == items
    assert [scene.script for scene in split_story(story, 4)] == ["Ruby runs.", "She falls.", *items[1:]]


@pytest.mark.parametrize(
    ("story", "scripts"),
    [
        ("1. Ruby runs. 2. Ben waits.", ["Ruby runs.", "Ben waits."]),
        ("１．走る。転ぶ。\n２．待つ。", ["走る。転ぶ。", "待つ。"]),
        ("PAGE 1\nPanel 1\n- Ruby runs.\n- RUBY: Go!\nPanel 2. Rain.", ["Ruby runs. RUBY: Go!", "Rain."]),
        ("She counts to\n10. Then she runs.", ["She counts to 10.", "Then she runs."]),
        ("3. 2. 1. Go!", ["3. 2. 1. Go!"]),
        ("1984. A cold year. 3.5 million wait.", ["1984. A cold year.", "3.5 million wait."]),
    ],
)
def test_only_the_numbers_of_a_list_are_markers(story, scripts):
    assert [scene.script for scene in split_story(story)] == scripts


@given(st.text('1.-) \nAb:「」"Panel', max_size=40), st.none() | st.integers(1, 3))
def test_any_mix_of_markers_and_speakers_keeps_the_narration_and_gives_no_empty_script(text, panels):
    scenes = split_story(f"One. Two. Three.\n\n{text}", panels)
    assert all(scene.script.strip() for scene in scenes) and len(scenes) == (panels or len(scenes))
    assert " ".join(scene.script for scene in scenes).startswith("One. Two. Three.")


def test_more_panels_than_sentences_cut_at_clauses_but_never_inside_speech():
    scenes = split_story('Aki runs, and then Ben says "Stop, please."', 2)
    assert scenes == [Scene("Aki runs,", []), Scene('and then Ben says "Stop, please."', ["Stop, please."])]
    with pytest.raises(UsageError, match="only 2 sentences or clauses"):
        split_story('Aki runs, and then Ben says "Stop, please."', 3)


@given(st.text('aB あ.。!?,"「」“”\n…', max_size=60), st.none() | st.integers(1, 4))
def test_the_scripts_hold_every_character_of_the_story_in_order(text, panels):
    story = f"One. Two. Three. Four. {text}"
    scenes = split_story(story, panels)
    assert "".join("".join(scene.script for scene in scenes).split()) == "".join(story.split())
    assert len(scenes) == (panels or len(scenes))


@pytest.mark.parametrize(("story", "panels"), [("", None), (" ... ", None), ("Caf\udce9.", None), ("Aki runs.", 0)])
def test_a_story_needs_words_and_a_panel(story, panels):
    with pytest.raises(UsageError):
        split_story(story, panels)


@pytest.mark.parametrize(("scenes", "sizes"), [(8, [8]), (9, [4, 5]), (16, [4, 4, 4, 4])])
def test_pages_are_filled_evenly(scenes, sizes):
    assert [len(page) for page in paginate([Scene("A.")] * scenes)] == sizes


def plan(*dialogues):
    return json.dumps({"panels": [{"script": "Aki waves.", "dialogue": dialogue} for dialogue in dialogues]})


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("Sure!", "JSON"),
        (plan(["Hi"]), "1 panels instead of 2"),
        (plan([], []), "leaves out"),
        (plan(["Hi"], ["<line>"]), "repeats the form"),
    ],
)
def test_an_llm_is_told_its_fault_and_asked_again(reply, fault):
    asked, replies = [], [reply, f"<think>{{}}</think>```json\n{plan('Hi!', None)}\n```"]
    scenes = split_story('Aki says "Hi". She goes.', 2, lambda prompt: asked.append(prompt) or replies.pop(0))
    assert scenes == [Scene("Aki waves.", ["Hi!"]), Scene("Aki waves.", [])]
    assert fault in asked[1].removeprefix(asked[0])


def test_a_plan_may_be_followed_by_chatter_with_braces():
    assert len(split_story("Aki runs.", None, lambda _: plan([]) + " Fill in {name} as you like.")) == 1


def test_an_llm_may_not_lose_a_speakers_line():
    with pytest.raises(Manga109StoryError, match='leaves out the speech "Wait!"'):
        split_story("RUBY: Wait!\nBen stops.", None, lambda _: plan([]))


def test_an_llm_that_never_gives_a_plan_is_an_error():
    with pytest.raises(Manga109StoryError, match="no usable split"):
        split_story("Aki runs.", None, lambda _: '{"panels": []}')


def test_speech_that_an_llm_leaves_in_a_script_is_still_dialogue():
    reply = json.dumps({"panels": [{"script": 'Aki says "Hi".', "dialogue": []}]})
    assert split_story('Aki says "Hi".', None, lambda _: reply)[0].dialogue == ["Hi"]


@pytest.mark.parametrize(("panels", "questions"), [(None, 4), (17, 3), (8, 1)])
def test_an_llm_plans_a_long_story_a_passage_at_a_time(panels, questions):
    story, asked = " ".join(f'Aki counts on and says "{number}."' for number in range(400)), []

    def ask(prompt):
        asked.append(prompt)
        count = int(re.search(r"exactly (\d+)", prompt)[1]) if panels else 1
        return plan(quoted(json.loads(prompt.rpartition("Story: ")[2])), *[[]] * (count - 1))

    scenes = split_story(story, panels, ask)
    assert [line for scene in scenes for line in scene.dialogue] == quoted(story)
    assert (len(asked), len(scenes)) == (questions, panels or questions)
    assert ["Aki waves." in prompt for prompt in asked] == [False] + [True] * (questions - 1)
