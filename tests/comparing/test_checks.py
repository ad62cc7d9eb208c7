import pytest

from manga109story.comparing.checks import cast_of, faults
from manga109story.comparing.mentions import mentioned
from manga109story.comparing.t5_length import t5_tokens
from manga109story.workspace import cast, cast_file, rows
from manga109story.workspace.describe import describe
from manga109story.workspace.rows import captioned
from tests import made_up

CAST = ["山田 太郎", "花子", "アン", "Ann", "葵", "Others"]
LINES = ["待って\nくれよ！", "花子はどこ？", "I can't\nstay, sorry."]


def row(*captions, story="A story.", people=("山田 太郎", "Others"), lines=LINES):
    page = made_up.page("A-1", lines, people, panels=len(captions))
    panels = {panel.id: text for panel, text in zip(page.panels, captions, strict=True)}
    return captioned(page, describe(page).model_copy(update={"panels": panels, "story": story}))


@pytest.mark.parametrize(
    "caption",
    [
        'A boy <山田 太郎> shouts "待ってくれよ!".',
        "山田太郎が「待って くれよ…花子はどこ」と言う。",
        "太郎 looks for 花子, of whom he speaks.",
        "太郎's friend doesn't move. 'i CAN’T stay', he says to the others' backs.",
        'A boy called "山田 太郎" sees Anna, an アンテナ and a 向日葵.',
    ],
)
def test_a_faithful_caption_has_no_fault(caption):
    assert faults(row(caption), CAST) == []


@pytest.mark.parametrize(
    ("caption", "fault"),
    [
        ("A boy runs.", "does not name 山田 太郎, who is in the panel"),
        ("太郎 meets ｱﾝ.", "names アン, who is not on the page"),
        ("太郎が葵に会う。", "names 葵, who is not on the page"),
        ("太郎 says 『さようなら』.", "quotes “さようなら”, which is not in the dialogue"),
        ("太郎 says 'I can't go'.", "quotes “I can't go”, which is not in the dialogue"),
        ("太郎 runs" + " and he runs on" * 4 + " and he", "says the same thing over and over"),
    ],
)
def test_each_fault_is_put_in_words(caption, fault):
    assert faults(row(caption), CAST) == [f"The caption of panel 1 {fault}."]


def test_repeats_length_and_the_story_are_checked():
    long = " ".join(f"word {n}" for n in range(200))
    found = faults(row("A tree.", "a tree", long, story="Ann waits.", people=()), CAST)
    assert found[0] == "The caption of panel 2 repeats that of panel 1."
    assert found[1].startswith("The caption of panel 3 has about")
    assert found[2:] == ["The story names Ann, who is not on the page."]


def test_dialogue_that_repeats_itself_is_no_loop():
    line = "let me out of here " * 4
    assert faults(row(f'He yells "{line}"', people=(), lines=[line]), CAST) == []


def test_what_was_not_annotated_is_not_checked():
    checked = row('Ann says "hello".')
    panels = [panel.model_copy(update={"texts": None, "characters": None}) for panel in checked.panels]
    assert faults(checked.model_copy(update={"panels": panels}), CAST) == []


def test_the_annotations_set_has_no_fault():
    page = made_up.page("A-1", LINES, CAST, panels=3)
    assert faults(captioned(page, describe(page), derived=True), CAST) == []


def test_a_part_of_a_name_counts_only_if_one_character_has_it():
    cast = frozenset(["山田 太郎", "山田 花子", "C++ (bot)"])
    assert mentioned("山田さん and C++ (bot)", cast) == {"C++ (bot)"}
    assert mentioned("山田さんと花子", cast) == {"山田 花子"}


def test_the_token_estimate_is_near_the_real_tokenizers_count():
    caption = (
        "Hanako slams her hands on the desk and glares at the teacher, who adjusts his glasses without looking up. "
        'Kenji, startled, drops his chopsticks and stammers, "W-what did you just say?!"'
    )
    assert t5_tokens(caption) == pytest.approx(58, rel=0.15)
    assert t5_tokens("待ってくれ" * 100) <= 3


@pytest.mark.parametrize(
    ("caption", "found"),
    [
        ("Taro bows to the teacher, and Old roofs show.", []),
        ('"Taro Yamada" and 先生 bow.', []),
        ("Taro's Mother waits for the Teacher.", ["does not name 山田 太郎", "names 太郎の母"]),
    ],
)
def test_a_character_is_known_by_both_names(tmp_path, caption, found):
    english = {"山田 太郎": "Taro Yamada", "先生": "Teacher", "太郎の母": "Taro's Mother", "老人": "Old Man"}
    pages = [made_up.page("A-1", people=[*english][:2], panels=1), made_up.page("A-2", people=english)]
    space = made_up.built(tmp_path, pages)
    (book,) = space.books()
    cast_file.write(cast.path(space, book), [cast_file.Member(name, name, each) for name, each in english.items()])
    made_up.caption(space, "m", pages[0], caption)
    messages = faults(rows.rows(space, book, "m")[0], cast_of(rows.pages(space, book)))
    assert [each.removeprefix("The caption of panel 1 ").split(",")[0] for each in messages] == found


def test_a_shorter_name_is_found_where_a_longer_one_ends_inside_a_word():
    assert mentioned("Ann Leeds and JoAnn Lee", frozenset({"Ann", "Ann Lee", "Bo Lee"})) == {"Ann"}
