import shutil

import pytest
from datasets import load_dataset
from PIL import Image, ImageColor

from manga109story import build, show
from manga109story.errors import UsageError
from manga109story.picture import CHARACTER_COLOURS, PANEL_COLOUR, draw_row


def blank_row(name="Ann", speakers=None):
    mask = Image.new("L", (400, 600))
    mask.paste(1, (30, 400, 130, 500))
    character = {"name": name, "box": None, "face": [250, 100, 350, 200]}
    text = {"box": [40, 120, 100, 180], "speakers": speakers}
    panels = [
        {"box": [10, 10, 390, 300], "characters": [character], "texts": [text]},
        {"box": [10, 320, 390, 590], "characters": None, "texts": None},
    ]
    return {"image": Image.new("L", (400, 600), 255), "bubble_mask": mask, "bubbles": [], "panels": panels}


def test_a_row_shows_its_panels_mask_and_speakers():
    picture = draw_row(blank_row(speakers=["Ann"]))
    assert picture.getpixel((10, 250)) == ImageColor.getrgb(PANEL_COLOUR)
    assert picture.getpixel((80, 450)) != picture.getpixel((200, 550)) == (255, 255, 255)
    assert picture.getpixel((180, 150)) == ImageColor.getrgb(CHARACTER_COLOURS[0])
    assert draw_row(blank_row(speakers=["Somebody off the page"])).getpixel((180, 150)) == (255, 255, 255)


def test_a_name_that_the_font_lacks_is_drawn_as_a_letter():
    assert draw_row(blank_row("さくら")) == draw_row(blank_row("A")) != draw_row(blank_row("B"))


def test_show_draws_what_load_dataset_gives(workspace):
    row = load_dataset("manga109story", split="test")[1]
    shown = show(row["id"])
    assert row["panels"][0]["caption"] in str(shown)
    with Image.open(shown.out) as picture:
        assert picture.tobytes() == draw_row(row).tobytes()


def test_the_picture_does_not_become_a_page_of_the_next_build(books, here):
    shutil.copy(next(books.glob("images/*/000.jpg")), here)
    before = build(".").books
    show()
    assert build(".").books == before


@pytest.mark.parametrize("name", ["row.png", "row.JPG", "row.webp"])
def test_show_replaces_its_own_picture_and_no_other_file(workspace, here, name):
    assert show(out=name) == show(out=name)
    Image.new("L", (1, 1)).save(name)
    mine = (here / name).read_bytes()
    with pytest.raises(UsageError, match="not a picture that `show` drew"):
        show(out=name)
    assert (here / name).read_bytes() == mine


def test_show_names_what_is_wrong(workspace):
    with pytest.raises(UsageError, match="no row with the id 'nope'"):
        show("nope")
    with pytest.raises(UsageError, match="no caption set named"):
        show(captions="nope")
    with pytest.raises(UsageError, match="End --out with"):
        show(out="row.txt")


def test_a_character_is_labelled_with_its_english_name():
    row = blank_row("さくら")
    row["panels"][0]["characters"][0]["english"] = "Sakura"
    assert draw_row(row) == draw_row(blank_row("Sakura"))
