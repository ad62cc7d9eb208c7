"""Corrected texts, characters, bubbles and flags, on their way to every reader of the dataset."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from datasets import load_dataset
from PIL import Image, ImageDraw, ImageFont

import manga109story
from manga109story.annotate.ocr import texts as ocr
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.geometry import shift
from manga109story.publishing.crop import mask_pixels
from manga109story.publishing.loader import publish
from manga109story.workspace import cast, contents, corrections, mask_drawing, rows
from manga109story.workspace.changes import Bubbles, Characters, Figure, Flags, Line, Reset, Shape, Texts
from manga109story.workspace.folder import Workspace
from manga109story.workspace.history import History
from testbed.loopback import Loopback
from tests import made_up
from tests.handmade import built

UNTOUCHED = History([], [])
NEW = (20, 30, 80, 70)


def with_pixels(space, page):
    shapes = contents.bubbles_of(page, UNTOUCHED).bubbles
    pixels = mask_drawing.pixels_of(mask_pixels(space, page.bubble_mask), {k: v.box for k, v in shapes.items()})
    return {key: shape.model_copy(update={"pixels": pixels[key]}) for key, shape in shapes.items()}


def correct_everything(space):
    page = built()[0]
    lines = contents.texts_of(page, UNTOUCHED).texts | {"new": Line(box=NEW, text="Typed words", speakers=["新人"])}
    figures = contents.characters_of(page, UNTOUCHED).characters | {"new": Figure(id="x", name="新人", box=NEW)}
    bubbles = Bubbles(bubbles={"new": Shape(box=NEW, form="rectangle")})
    corrections.add(space, page, Texts(texts=lines), Characters(characters=figures), bubbles, Flags(flags=["violence"]))
    cast.correct(space, space.books()[0], ("x", "新人"), english="Rookie", look="a red scarf")
    return page


def assert_corrected(row, mask):
    (panel,) = (each for each in row["panels"] if any(text["id"] == "new" for text in each["texts"]))
    (text,) = (each for each in panel["texts"] if each["id"] == "new")
    assert (text["text"], text["speakers"], text["bubble"]) == ("Typed words", ["新人"], 0)
    assert ("Rookie", "a red scarf") in [(each["english"], each["look"]) for each in panel["characters"]]
    assert 'Rookie says "Typed words"' in panel["caption"]
    assert (row["flags"], row["bubbles"]) == (["violence"], [{"box": list(NEW)}])
    assert {row["origins"][part] for part in ("texts", "speakers", "characters", "bubbles", "flags")} == {"corrected"}
    assert mask.getbbox() == NEW


def test_every_kind_reaches_the_rows_shards_and_exports_and_outlasts_a_rebuild_and_clean(workspace, books):
    page = correct_everything(workspace)
    for refresh in (lambda: publish(workspace), lambda: manga109story.build(books), manga109story.clean):
        refresh()
        for dataset in (load_dataset("manga109story"), manga109story.load()):
            assert_corrected(row := dataset["train"][0], row["bubble_mask"])
    assert "Rookie" in manga109story.load(unit="character")["train"]["english"]
    manga109story.export("out")
    exported = load_dataset("out")["train"][0]
    assert_corrected(exported, exported["bubble_mask"])
    manga109story.shards("shards", keep_flagged=True)
    for path in Path("shards").glob("*.tar"):
        with tarfile.open(path) as tar:
            tar.extractall("samples", filter="data")
    with Image.open(f"samples/{page.id}.mask.png") as mask:
        assert_corrected(json.loads(Path(f"samples/{page.id}.json").read_bytes()), mask)


def test_a_captioner_is_told_the_corrected_words_and_names_and_cannot_replace_the_flags(workspace):
    page = correct_everything(workspace)
    with Loopback() as server:
        manga109story.caption("trial", model="seer", base_url=server.url, pages=[page.id])
    asked = json.dumps([request.body for request in server.requests])
    assert all(words in asked for words in ("Typed words", "Rookie", "a red scarf"))
    assert built("trial")[0].flags == ["violence"]


def test_a_reset_gives_each_part_back_as_it_was_built(workspace):
    page = correct_everything(workspace)
    corrections.add(workspace, page, *(Reset(part=part) for part in ("texts", "characters", "bubbles", "flags")))
    assert built()[0] == page
    assert "新人" not in [member.name for member in cast.of(workspace, workspace.books()[0])]


def test_the_mask_keeps_untouched_bubbles_exactly_and_follows_a_moved_and_a_deleted_one(workspace):
    page = max(built(), key=lambda each: len(each.bubbles))
    before, shapes = mask_pixels(workspace, page.bubble_mask), with_pixels(workspace, page)

    def mask_of(bubbles):
        corrections.add(workspace, page, Bubbles(bubbles=bubbles))
        now = next(each for each in built() if each.id == page.id)
        return now, mask_pixels(workspace, now.bubble_mask)

    same, mask = mask_of(shapes)
    assert np.array_equal(mask, before)
    assert same.texts == page.texts
    key, shape = next(iter(shapes.items()))
    alone = mask_of({key: shape})[1]
    moved = mask_of({key: shape.model_copy(update={"box": shift(shape.box, 7, 9)})})[1]
    assert alone.any() and np.array_equal(moved, np.roll(alone, (9, 7), (0, 1)))
    rest, mask = mask_of({other: each for other, each in shapes.items() if other != key})
    assert np.array_equal(mask, before & ~alone)
    assert [text.bubble for text in rest.texts] == [text.bubble - 1 if text.bubble else None for text in page.texts]


def test_a_deleted_bubble_leaves_the_part_of_its_neighbour_that_is_in_its_box():
    mask = np.zeros((40, 40), np.uint8)
    mask[0:30, 0:8] = mask[0:8, 0:30] = mask[14:40, 14:40] = 255
    boxes = {"corner": (0, 0, 30, 30), "square": (14, 14, 40, 40)}
    square = Shape(box=boxes["square"], form="detected", pixels=mask_drawing.pixels_of(mask, boxes)["square"])
    assert np.count_nonzero(mask_drawing.drawn(Bubbles(bubbles={"square": square}), 40, 40)) == 26 * 26


def test_a_chosen_order_of_texts_holds_and_a_speaker_alone_leaves_their_origin(here):
    space = made_up.built("manga109story-data", [made_up.page("A-1", ["one", "two", "three"])])
    lines = contents.texts_of(page := built()[0], UNTOUCHED).texts
    corrections.add(space, page, Texts(texts=lines, order=["t1", "t0", "t2"]))
    assert [text.text for text in built()[0].texts] == ["two", "one", "three"]
    corrections.add(space, page, Texts(texts=lines | {"t0": lines["t0"].model_copy(update={"speakers": ["Ann"]})}))
    assert (built()[0].origins.texts, built()[0].origins.speakers) == ("annotated", "corrected")


def test_corrections_of_own_pages_outlast_new_ocr_and_a_new_title(here, monkeypatch):
    (book := here / "Book").mkdir()
    pen = ImageDraw.Draw(image := Image.new("L", (400, 600), 255))
    pen.rectangle((10, 10, 390, 590), outline=0, width=3)
    pen.text((200, 300), "ART", 0, ImageFont.load_default(80), "mm")
    image.save(book / "1.jpg")
    manga109story.build(book, ocr=False)
    correct_everything(Workspace.open())
    monkeypatch.setattr(ocr, "read_texts", lambda *_: [((22, 32, 78, 68), "Typed wards")])
    manga109story.build(book.rename("Other"), ocr=True)
    space = Workspace.open()
    assert [text.text for text in space.records(space.books()[0])[0].texts] == ["Typed wards"]
    row = rows.rows(space, space.books()[0], "annotations")[0]
    assert len(row.texts) == 1
    with Image.open(space.root / row.bubble_mask) as mask:
        assert_corrected(row.model_dump(mode="json"), mask)


@pytest.mark.parametrize(
    "change",
    [
        Texts(texts={"a": Line(box=(0, 0, 900, 9), text="")}),
        Bubbles(bubbles={"a": Shape(box=(9, 0, 9, 9))}),
        Characters(characters={"a": Figure(id="a", name="Ann")}),
    ],
)
def test_an_impossible_box_stores_nothing(here, change):
    space = made_up.built("manga109story-data", [made_up.page("A-1")])
    with pytest.raises(UsageError, match="box"):
        corrections.add(space, built()[0], Flags(flags=[]), change)
    assert corrections.stored(space, space.books()[0]) == {}


def test_one_typed_name_for_two_characters_is_refused_and_leaves_the_cast_whole(here):
    space = made_up.built("manga109story-data", [made_up.page("A-1", people=["Ann", "Bea"])])
    cast.correct(space, book := space.books()[0], ("Ann", "Ann"), english="Kim")
    with pytest.raises(Manga109StoryError, match="both"):
        cast.correct(space, book, ("Bea", "Bea"), english="kim")
    assert [member.english for member in cast.of(space, book)] == ["Kim", "Bea"]


def test_a_speaker_who_is_then_drawn_stays_one_member_of_the_cast(here):
    page = made_up.page("A-1", ["Hello"])
    speaking = page.panels[0].model_copy(update={"texts": [page.texts[0].model_copy(update={"speakers": ["Ann"]})]})
    space = made_up.built("manga109story-data", [page.model_copy(update={"panels": [speaking]})])
    cast.correct(space, book := space.books()[0], ("", "Ann"), english="Kim")
    corrections.add(space, built()[0], Characters(characters={"a": Figure(id="a", name="Ann", box=(0, 0, 5, 5))}))
    assert [(member.id, member.english) for member in cast.of(space, book)] == [("a", "Kim")]
    assert built()[0].panels[0].characters[0].english == "Kim"
