import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import manga109story
from manga109story.casting import asking, sheet
from manga109story.schema import Character, Text
from manga109story.workspace import corrections
from tests import made_up
from tests.casts import edit, listed, write_release


def subjects(space):
    return {each.member.name: each for each in asking.lacking(space, space.books()[0])}


def test_each_character_is_asked_about_until_it_has_a_look(space):
    edit(space, 'look: ""', "look: a woman")
    assert list(subjects(space)) == ["洋子", "メル"]

    def answer(subject):
        reply = asking.read_reply(subject, '```json\n{"english": "Mél", "look": "a girl like 陽子"}\n```')
        asking.store(space, subject, reply)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(answer, subjects(space).values()))
    assert sorted(listed(space).values()) == [
        ("Mel", "a girl like Youko"),
        ("Mel 2", "a girl like Youko"),
        ("Youko", "a woman"),
    ]
    assert not subjects(space)


def test_a_question_is_priced_by_the_sheet_that_it_gets(space):
    subject = subjects(space)["陽子"]
    question = asking.with_sheet(space, subject, asking.question(subject))
    width, height = Image.open(io.BytesIO(question.jpeg)).size
    assert width * height == question.pixels
    assert '"陽子"' in question.text and [crop.is_face for crop in subject.crops] == [True, False]


def test_no_sheet_draws_on_an_excluded_page(space):
    first, second, third, _ = space.records(space.books()[0])
    assert subjects(space)["メル"].pages == {second.id, third.id}
    for page in (first, second):
        corrections.add(space, page, corrections.Exclusion(excluded=True))
    assert {name: each.pages for name, each in subjects(space).items()} == {"メル": {third.id}}


def test_a_large_uncovered_face_is_chosen_first():
    def page(number, face, texts=()):
        blank = made_up.page(f"A-{number}", panels=1, width=600, height=600)
        content = {"box": (0, 0, 600, 600), "characters": [Character(id="a", name="a", face=face)], "texts": texts}
        return blank.model_copy(update={"panels": [blank.panels[0].model_copy(update=content)]})

    large = (200, 200, 400, 400)
    pages = [page(0, (200, 200, 230, 230)), page(1, large, [Text(id="t", box=large, text="")]), page(2, large)]
    assert [crop.page for crop in sheet.clearest(pages)["a", "a"]] == ["A-2", "A-1", "A-0"]


@pytest.mark.parametrize("english", ["", "ガラス玉だった", "Unknown", "???", "Others", "a long sentence " * 9])
def test_an_unusable_name_gives_way_to_the_dictionarys(space, english):
    reply = asking.read_reply(subjects(space)["メル"], json.dumps({"english": english, "look": "short hair, " * 40}))
    assert reply.english == "Meru"
    assert len(reply.look) <= 240 and reply.look.endswith("short hair")


@pytest.mark.parametrize("look", ["", "黒髪の少女", "apparent age and gender or kind of creature", None])
def test_a_reply_without_a_look_is_refused(space, look):
    with pytest.raises(ValueError, match="the reply"):
        asking.read_reply(subjects(space)["メル"], json.dumps({"english": "Mel", "look": look}))


def test_an_answer_reaches_a_book_that_was_renamed_meanwhile(space, here):
    subject = subjects(space)["メル"]
    manga109story.build(write_release(here / "renamed", "Renamed"))
    asking.store(space, subject, asking.Reply(english="Mel", look="tall"))
    assert listed(space)["メル"] == ("Mel", "tall")
