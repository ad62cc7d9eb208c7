import json
import shutil

import pytest
import yaml
from PIL import Image, ImageOps

import manga109story
from manga109story.errors import Manga109StoryError
from manga109story.language.t5 import readable
from manga109story.workspace import cast
from manga109story.workspace.cast import Offer
from tests.casts import NAMES, edit, listed, write_release
from tests.handmade import built

BY_DICTIONARY = {"陽子": ("Youko", ""), "洋子": ("Youko 2", ""), "メル": ("Meru", "")}


def offer(space, name, english, look):
    book = space.books()[0]
    people = cast.characters(space.records(book))
    cast.update(space, book, people, {who: Offer("model", english, look) for who in people if who[1] == name})


def test_a_build_gives_each_named_character_a_name_of_its_own(space):
    assert listed(space) == BY_DICTIONARY
    panel = built()[0].panels[0]
    assert {each.name: each.english for each in panel.characters} == {
        "陽子": "Youko",
        "洋子": "Youko 2",
        "Others": None,
    }
    assert all(name in panel.caption for name in ("Youko is", "Youko 2 is", "someone else", "Meru speaks"))
    assert all(readable(row.story) for row in built())


def test_a_workspace_without_cast_files_has_the_same_rows(space):
    before = built()
    shutil.rmtree(space.root / "cast")
    assert built() == before
    manga109story.build()
    assert cast.path(space, space.books()[0]).exists()


def test_an_edit_reaches_the_dataset_and_its_captions(space):
    edit(space, '"Meru"\n  look: ""', "Mél\n  look: a small girl")
    first, second, *_ = manga109story.load()["train"]
    (mel,) = second["panels"][0]["characters"]
    assert (mel["english"], mel["look"]) == ("Mel", "a small girl")
    assert "Mel is in the panel" in second["story"]
    assert "Mel speaks" in first["story"]


def test_no_command_replaces_what_a_person_typed(space):
    edit(space, '"Meru"', "No  # as in the anime")
    file = edit(space, 'look: ""', '# check this\n  look: "wears #1"')
    file.write_text(file.read_text("utf-8") + "# the end\n", "utf-8")
    offer(space, "メル", "Mel", "a girl")
    offer(space, "陽子", "Yoko", "a woman")
    offer(space, "陽子", "Other Name", "a second answer")
    manga109story.build()
    assert listed(space) == {"陽子": ("Yoko", "wears #1"), "洋子": ("Youko 2", ""), "メル": ("No", "a girl")}
    text = file.read_text("utf-8")
    assert [text.count(each) for each in ("# as in the anime", "# check this", "# the end", "# Change", "#1")] == [
        1
    ] * 5
    writers = [(each.english_by, each.look_by) for each in cast.of(space, space.books()[0])]
    assert writers == [("model", "person"), ("dictionary", None), ("person", "model")]


def test_a_name_stays_with_the_person_who_typed_it_or_had_it_first(space):
    offer(space, "陽子", "meru", "a woman")
    assert [english for english, _ in listed(space).values()] == ["meru 2", "Youko 2", "Meru"]
    edit(space, '"Youko 2"', "Meru")
    assert [english for english, _ in listed(space).values()] == ["meru 2", "Meru", "Meru 3"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932", "cp1252"])
def test_the_file_may_be_saved_in_any_encoding(space, encoding):
    file = edit(space, '"Meru"', "Mel")
    file.write_bytes(file.read_text("utf-8").replace("\n", "\r\n").encode(encoding, "replace"))
    assert listed(space) == BY_DICTIONARY | {"メル": ("Mel", "")}


def test_a_pasted_no_break_space_is_a_space(space):
    edit(space, 'english: "Meru"', "english:\N{NO-BREAK SPACE}Mel")
    assert listed(space) == BY_DICTIONARY | {"メル": ("Mel", "")}


@pytest.mark.parametrize("dump", [yaml.safe_dump, json.dumps])
def test_a_program_may_rewrite_the_file(space, dump):
    file = edit(space, '"Meru"', "Mel")
    file.write_text(dump(yaml.safe_load(file.read_bytes())), "utf-8")
    look = 'a "girl": #1 \\ \x85\ufffe 😀'
    offer(space, "メル", "X", look)
    assert listed(space) == BY_DICTIONARY | {"メル": ("Mel", " ".join(look.split()))}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('english: "Youko"', "englsh: Y", "line 6: 'englsh' is none of"),
        ('look: ""', "look: hair: black", "line 7: this is not YAML"),
        ('look: ""', "look: " + "[" * 100_000, "line 7: a cast is a list"),
        ('look: ""', "english: Y", "line 7: this entry has `english` twice"),
        ('"洋子"\n  id: "c2"', '"陽子"\n  id: "c1"', "lists 陽子 twice"),
        ('- name: "陽子"', '- {name: X, english: Y}\n- {name: Z, english: "y"}\n- name: "陽子"', "calls both X and Z"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_and_left_alone(space, old, new, message):
    file = edit(space, old, new)
    content = file.read_bytes()
    with pytest.raises(Manga109StoryError, match=f"Book.yaml.* {message}"):
        manga109story.build()
    assert file.read_bytes() == content


def test_the_cast_follows_its_book_through_renames(space, here):
    edit(space, '"Meru"', "Mel")
    manga109story.build(write_release(here / "renamed", "Renamed"))
    edit(space, '"Youko"', "Yoko")
    manga109story.build("release")
    assert listed(space) == BY_DICTIONARY | {"陽子": ("Yoko", ""), "メル": ("Mel", "")}


def test_a_copy_of_a_book_starts_with_its_cast(space, here):
    edit(space, '"Meru"', "Mel")
    manga109story.build(add=[write_release(here / "copy", "Copy")])
    assert listed(space, 0) == listed(space, 1) == BY_DICTIONARY | {"メル": ("Mel", "")}


def test_an_entry_outlasts_a_corrected_name_and_a_character_who_is_gone(space, here):
    edit(space, '"Meru"', "Mel")
    edit(space, '- name: "陽子"', '- {name: "太郎", look: a boy}\n- name: "陽子"')
    report = manga109story.build(write_release(here / "release", names=NAMES | {"c3": "メルル", "c2": "店長"}))
    assert listed(space) == {"陽子": ("Youko", ""), "店長": ("Tenchou", ""), "メルル": ("Mel", "")}
    assert "lists 太郎, whom Book does not have" in str(report)
    assert "a boy" in cast.path(space, space.books()[0]).read_text("utf-8")


@pytest.mark.parametrize("after", [("Two", "Book"), ("Two", "Zed"), ("Two", None)])
def test_casts_follow_books_whose_titles_pass_to_each_other(space, here, after):
    others = {"c1": "店長", "c2": "老人", "c3": "ケイト", "c4": "Others"}

    def build(folder, first, second):
        sources = [write_release(here / f"{folder}1", first)]
        if second:
            sources.append(write_release(here / f"{folder}2", second, others))
            for image in sources[1].glob("images/*/*.jpg"):
                ImageOps.invert(Image.open(image)).save(image)
        manga109story.build(*sources)
        return {book.title: listed(space, index) for index, book in enumerate(space.books())}

    build("before", "Book", "Two")
    edit(space, '"Meru"', "Mel")
    file = cast.path(space, space.books()[1])
    file.write_text(file.read_text("utf-8").replace('"Keito"', "Kate"), "utf-8")
    casts = build("after", *after)
    assert casts[after[0]]["メル"][0] == "Mel"
    assert after[1] is None or casts[after[1]]["ケイト"][0] == "Kate"
    assert sum("Kate" in each.read_text("utf-8") for each in file.parent.glob("*.yaml")) == 1
