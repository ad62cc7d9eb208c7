import io
import shutil
import subprocess
import sys

import datasets
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import manga109story
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.geometry import area, clip
from manga109story.publishing.crop import clamp
from manga109story.schema import Bubble, Character, Panel, Text
from tests import made_up
from tests.handmade import built


def sizes(rows):
    return [row["image"].size for row in rows]


def expected_sizes(rows):
    return [(row["width"], row["height"]) for row in rows]


@pytest.fixture
def slanted(here):
    """Three pages of two slanted panels whose boxes overlap. The bubble mask covers everything."""
    people = [Character(id="c1", name="Aki", box=(30, 30, 50, 60), face=(35, 32, 45, 40))]
    people.append(Character(id="c2", name="Ben", face=(5, 60, 15, 70)))
    texts = [Text(id="t", box=(40, 50, 50, 60), text="Hi", bubble=1), Text(id="u", box=(0, 0, 5, 5), text="Far")]
    panels = [
        Panel(id="a", box=(0, 0, 60, 45), polygon=[(0, 0), (60, 0), (60, 20), (0, 45)], characters=[], texts=[]),
        Panel(id="b/.", box=(0, 25, 60, 80), polygon=[(0, 50), (60, 25), (60, 80), (0, 80)]),
    ]
    panels[1] = panels[1].model_copy(update={"characters": people, "texts": texts})
    bubbles = [Bubble(box=(0, 0, 9, 9)), Bubble(box=(38, 48, 55, 65)), Bubble(box=(0, 26, 9, 35))]
    pages = [made_up.page(f"A-{n}").model_copy(update={"panels": panels, "bubbles": bubbles}) for n in range(3)]
    return made_up.built(here / "manga109story-data", pages), pages


def test_a_panel_is_its_part_of_the_page_and_no_image_is_stored_again(workspace):
    pictures = sorted(workspace.root.glob("*/*/*.??g"))
    rows = [row for split in manga109story.load(unit="panel").values() for row in split]
    panels = [(page, panel) for page in built() for panel in page.panels]
    assert [(row["page"], row["caption"]) for row in rows] == [(page.id, panel.caption) for page, panel in panels]
    assert len({row["id"] for row in rows}) == len(rows)
    for row, (page, panel) in zip(rows, panels, strict=True):
        for column in "image", "bubble_mask":
            whole = Image.open(workspace.root / getattr(page, column)).crop(panel.box)
            assert (row[column].size, row[column].mode) == (whole.size, whole.mode)
            middle = (whole.width * 2 // 5, whole.height * 2 // 5, whole.width * 3 // 5, whole.height * 3 // 5)
            assert np.array_equal(row[column].crop(middle), whole.crop(middle))
    assert sorted(workspace.root.glob("*/*/*.??g")) == pictures


def test_a_panel_has_its_own_pixels_and_boxes(slanted):
    row = manga109story.load(unit="panel")["train"][1]
    assert (row["page_box"], row["polygon"][0], row["index"]) == ([0, 25, 60, 80], [0, 25], 1)
    assert (row["bubble_mask"].getpixel((2, 2)), row["bubble_mask"].getpixel((50, 40))) == (0, 255)
    assert [(each["box"], each["face"]) for each in row["characters"]] == [
        ([30, 5, 50, 35], [35, 7, 45, 15]),
        (None, [5, 35, 15, 45]),
    ]
    assert [(each["box"], each["bubble"]) for each in row["texts"]] == [([40, 25, 50, 35], 0), ([0, 0, 5, 0], None)]
    assert row["bubbles"] == [{"box": [38, 23, 55, 40]}]  # The third is in its box, but in the neighbour's outline.
    assert not set("/.") & set(row["id"])


def test_a_neighbour_is_whitened(slanted):
    space, _ = slanted
    black = io.BytesIO()
    Image.new("RGB", (60, 80)).save(black, "JPEG")
    (book,) = space.books()
    page = space.records(book)[0].model_copy(update={"image": space.store("images", black.getvalue(), ".jpg")})
    records = space.store("records", page.model_dump_json().encode(), ".jsonl")
    space.manifest.write_text(space.manifest.read_text().replace(book.records, records))
    image = manga109story.load(unit="panel")["train"][1]["image"]
    assert (image.getpixel((2, 2)), image.getpixel((50, 40))) == ((255, 255, 255), (0, 0, 0))


def test_panels_are_linked_across_pages_but_not_across_a_missing_one(slanted):
    space, pages = slanted
    rows = manga109story.load(unit="panel")["train"]
    ids = list(rows["id"])
    assert (list(rows["previous"]), list(rows["next"])) == ([None, *ids[:-1]], [*ids[1:], None])
    for page in pages[::2]:
        made_up.caption(space, "some", page)
    assert list(manga109story.load("some", "panel")["train"]["next"]) == [ids[1], None, ids[5], None]


def test_a_sets_extra_fields_are_typed_columns_of_its_panels(slanted):
    space, (page, *_) = slanted
    fields = [{"name": "crowd", "per": "panel", "type": "integer"}, {"name": "mood", "per": "page"}]
    values = {"panel_fields": {"a": {"crowd": 3}}, "page_fields": {"mood": "calm"}}
    made_up.caption(space, "mine", page, settings={"fields": fields}, **values)
    rows = manga109story.load("mine", "panel")["train"]
    assert [(row["crowd"], row["mood"]) for row in rows] == [(3, "calm"), (None, "calm")]
    assert rows.features["crowd"].dtype == "int32"


def test_a_character_has_its_crops_and_names(slanted):
    aki, ben = manga109story.load(unit="character")["train"].select(range(2))
    assert (aki["name"], aki["character"], aki["body"].size, aki["face"].size) == ("Aki", "c1", (20, 30), (10, 8))
    assert (ben["body"], ben["face"].size, ben["face_box"]) == (None, (10, 10), [5, 60, 15, 70])
    assert {"english", "look"} < set(aki)
    assert aki["panel"] == manga109story.load(unit="panel")["train"][1]["id"]


def test_wrong_requests_are_explained(here):
    made_up.built(here / "manga109story-data", [made_up.page("A-0")])
    with pytest.raises(Manga109StoryError, match="has a character"):
        manga109story.load(unit="character")
    with pytest.raises(UsageError, match="blank_bubbles needs"):
        manga109story.load(blank_bubbles=True)


def test_no_operation_serves_a_whole_page(slanted):
    rows = manga109story.load(unit="panel")["train"]
    stream = manga109story.load(unit="panel", streaming=True)["train"]
    for changed in (
        rows.filter(lambda row: row["image"].height == 55),
        rows.map(lambda row: {"words": len(row["caption"])}),
        rows.map(lambda row: {"image": row["image"].rotate(180)}),
        rows.map(lambda batch: {"again": batch["id"]}, batched=True, num_proc=2),
        rows.shuffle(seed=0).select([3, 1]).flatten_indices(),
        rows.cast_column("image", datasets.Image(mode="L")),
        datasets.concatenate_datasets([rows, rows.sort("height")]),
        rows.to_iterable_dataset(),
        stream.shuffle(seed=0).filter(lambda row: row["index"]).map(lambda row: {"n": 1}),
    ):
        assert sizes(changed) == expected_sizes(changed) != []
    assert [image.size for image in rows["image"]] == expected_sizes(rows)
    assert rows.with_format("numpy")[1]["image"].shape == (55, 60, 3)
    assert next(iter(stream.with_format("numpy")))["bubble_mask"].shape == (45, 60)


def test_a_saved_copy_needs_neither_the_workspace_nor_this_package(slanted, here):
    manga109story.load(unit="character").save_to_disk("saved")
    shutil.rmtree(slanted[0].root)
    assert not any(b"manga109story:" in path.read_bytes() for path in here.glob("saved/*/*.arrow"))
    rows = datasets.load_from_disk("saved")["train"]
    assert (type(rows.features["body"]), rows[0]["body"].size, rows[1]["body"]) == (datasets.Image, (20, 30), None)


WORKERS = """
import manga109story
from torch.utils.data import DataLoader

rows = manga109story.load(unit="panel")["train"].map(lambda row: {"n": 1}).shuffle(seed=0)
stream = manga109story.load(unit="character", streaming=True)["train"].shuffle(seed=0)
for start in "fork", "spawn":
    for data, column in (rows, "image"), (stream, "face"):
        loader = DataLoader(data, batch_size=4, num_workers=1, collate_fn=list, multiprocessing_context=start)
        print(sorted(row[column].height for batch in loader for row in batch))
"""


def test_a_data_loaders_workers_crop_whether_forked_or_spawned(slanted):
    pytest.importorskip("torch")
    done = subprocess.run([sys.executable, "-c", WORKERS], capture_output=True, text=True, timeout=300)
    assert done.stdout.splitlines() == ["[45, 45, 45, 55, 55, 55]", "[8, 8, 8, 10, 10, 10]"] * 2, done.stderr


def test_crops_load_from_a_path_of_odd_characters_and_outlast_clean(books, here):
    place = here / "漫画 [1] *"
    manga109story.build(books, workspace=place)
    stream = manga109story.load(unit="panel", workspace=place, streaming=True)["test"]
    manga109story.clean(workspace=place)
    assert sizes(stream) == expected_sizes(stream) != []


def test_blanking_changes_only_what_is_in_bubbles(workspace):
    plain, blank = (manga109story.load(unit="panel", blank_bubbles=each)["test"] for each in (False, True))
    changed = 0
    for before, after in zip(plain, blank, strict=True):
        differs = (np.asarray(before["image"]) != np.asarray(after["image"])).any(axis=2)
        assert not differs[np.asarray(before["bubble_mask"]) == 0].any()
        changed += differs.any()
    assert changed >= sum(bool(texts) for texts in plain["texts"]) > 0


@given(st.tuples(*[st.integers(-50, 150)] * 2, *[st.integers(1, 99)] * 2))
def test_a_clamped_box_is_in_bounds_and_keeps_what_was_inside(place):
    x, y, width, height = place
    box, bounds = (x, y, x + width, y + height), (10, 20, 70, 90)
    left, top, right, bottom = clamped = clamp(box, bounds)
    assert 10 <= left <= right <= 70 and 20 <= top <= bottom <= 90
    assert area(clamped) == area(clip(box, bounds))
