"""The packaged model, with its real weights."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import reference_model
from manga109story.examples.cast import CAST
from manga109story.stories.generator import Figure
from manga109story.stories.layouts import to_box
from reference_model import MangaDiffusion, runs

COLOURS = {member.name: member.colour for member in CAST}
LAYOUT = [(0.05, 0.05, 0.95, 0.48), (0.05, 0.52, 0.95, 0.95)]


@pytest.fixture(scope="module")
def pipeline():
    return MangaDiffusion.from_pretrained("example")


def seen(page, box, colours=COLOURS):
    """Whose colours cover a thirtieth of the box."""
    pixels = np.asarray(page.convert("RGB").crop(box), float)
    return {name for name, colour in colours.items() if (np.linalg.norm(pixels - colour, axis=2) < 60).mean() > 1 / 30}


def test_it_is_small_fully_trained_and_holds_no_path(pipeline):
    assert sum(path.stat().st_size for path in runs.EXAMPLE.iterdir()) <= 10_000_000
    assert pipeline.step == pipeline.config.steps
    assert pipeline.header == pipeline.header.without_paths()


def test_a_story_is_drawn_with_the_characters_that_it_names(here):
    story = 'Ruby says "Where is my hat?" Moss and Pip look up. Bolt says "I found it!"'
    reference_model.generate("example", story=story, out="page.png")
    panels = json.loads((here / "page.json").read_text("utf-8"))["panels"]
    assert [seen(Image.open("page.png"), panel["box"]) for panel in panels] == [{"Ruby"}, {"Moss", "Pip"}, {"Bolt"}]


def test_a_redrawn_panel_follows_its_new_script(pipeline):
    before = pipeline.draw(["Ruby waves.", "Pip waves."], layout=LAYOUT, steps=4)
    after = pipeline.redraw(before, 1, "Moss waves.", steps=4)
    assert [seen(before.page, box) for box in before.boxes] == [{"Ruby"}, {"Pip"}]
    assert [seen(after.page, box) for box in after.boxes] == [{"Ruby"}, {"Moss"}]


def test_a_figure_is_drawn_like_its_picture_and_only_in_its_box(pipeline):
    red, _, blue = pipeline.cast[0].picture.split()
    violet, place = Image.merge("RGB", (red, blue, red)), (0.5, 0.15, 0.9, 0.45)
    page = pipeline.draw(
        ["Hana waves.", "Rain."], layout=LAYOUT, figures=[[Figure("Hana", place, None, violet)], []]
    ).page
    boxes = [to_box(box, page.size) for box in (place, (0.05, 0.05, 0.5, 0.48), LAYOUT[1])]
    assert [seen(page, box, COLOURS | {"Hana": (228, 48, 228)}) for box in boxes] == [{"Hana"}, set(), set()]


def test_a_figure_with_no_picture_borrows_one_and_an_unknown_panel_follows_its_script(pipeline):
    pip, hana = Figure("Pip", (0.1, 0.15, 0.45, 0.45)), Figure("Hana", (0.55, 0.15, 0.9, 0.45))
    page = pipeline.draw(["They wave.", "Moss waves."], layout=LAYOUT, figures=[[pip, hana], None], steps=4).page
    boxes = [to_box(box, page.size) for box in (pip.box, hana.box, LAYOUT[1])]
    assert [seen(page, box) for box in boxes] == [{"Pip"}, {"Ruby"}, {"Moss"}]


def test_a_users_own_run_named_example_comes_first(run, here):
    (here / "example").mkdir()
    assert MangaDiffusion.from_pretrained("example").config.preset == "example"
    shutil.copy(run / runs.MODEL, here / "example")
    assert MangaDiffusion.from_pretrained("example").config.preset == "tiny"


def test_a_saved_copy_still_has_a_cast(pipeline, tmp_path):
    pipeline.save_pretrained(tmp_path)
    assert [each.name for each in MangaDiffusion.from_pretrained(tmp_path).cast] == list(COLOURS)
