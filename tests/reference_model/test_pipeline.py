import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.geometry import area
from manga109story.shard_format import reader as shard_reader
from manga109story.stories import layouts
from manga109story.stories.layouts import to_box, to_fractions
from reference_model import MangaDiffusion, hub
from reference_model.pipeline import Drawing

SCRIPTS = ["Ruby wakes.", "Bolt waves.", "Pip runs."]
LAYOUT = [(0.07, 0.05, 0.93, 0.41), (0.55, 0.47, 0.93, 0.95), (0.07, 0.47, 0.49, 0.95)]


@pytest.fixture(scope="module", params=["run", "layout_run"])
def pipeline(request):
    return MangaDiffusion.from_pretrained(request.getfixturevalue(request.param))


def differing(a, b):
    """The box around the pixels in which two pictures differ."""
    return Image.fromarray((np.asarray(a) != np.asarray(b)).any(2)).getbbox()


def test_the_page_is_the_pixelwise_minimum_of_a_canvas_for_each_script(pipeline):
    drawing = pipeline.draw(SCRIPTS)
    assert len(drawing.panels) == len(drawing.boxes) == 3
    assert np.array_equal(drawing.page, np.min(drawing.panels, axis=0))


def test_the_seed_and_the_scripts_decide_the_page(pipeline):
    page = pipeline.draw(SCRIPTS, seed=1).page
    assert page == pipeline.draw(SCRIPTS, seed=1).page
    assert page != pipeline.draw(SCRIPTS, seed=2).page
    assert page != pipeline.draw(SCRIPTS[::-1], seed=1).page


def test_a_story_is_drawn_in_one_call(pipeline):
    assert pipeline(" ".join(SCRIPTS), seed=4) == pipeline.draw(SCRIPTS, seed=4)
    assert len(pipeline(" ".join(SCRIPTS * 4)).scripts) <= 8
    assert len(pipeline(" ".join(SCRIPTS * 4), layout=LAYOUT).scripts) == 3


def test_a_layout_is_followed_to_the_pixel(pipeline):
    drawing = pipeline.draw(SCRIPTS, layout=LAYOUT)
    sides = drawing.page.size * 2
    assert drawing.boxes == [tuple(round(edge * side) for edge, side in zip(box, sides, strict=True)) for box in LAYOUT]
    white = Image.new("RGB", drawing.page.size, "white")
    assert [differing(panel, white) for panel in drawing.panels] == drawing.boxes


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        (LAYOUT[:2], r"2 box\(es\) for 3 script"),
        ([], r"0 box\(es\)"),
        ([*LAYOUT[:2], (10, 500, 400, 1100)], "box 3.* fractions"),
        ([*LAYOUT[:2], (0, 0.5, float("nan"), 1)], "box 3.* fractions"),
        ([*LAYOUT[:2], (0, 0.5, 0.4)], "box 3.* four"),
        ([*LAYOUT[:2], (0.4, 0.5, 0.1, 1)], "box 3.* inside out"),
        ([*LAYOUT[:2], (0.1, 0.5, 0.11, 1)], "box 3.* thinner"),
        ([*LAYOUT[:2], (0.6, 0.5, 0.8, 0.7)], "box 3 lies mostly inside box 2"),
    ],
)
def test_a_layout_that_cannot_work_is_refused(layout, cause, pipeline):
    with pytest.raises(UsageError, match=cause):
        pipeline.draw(SCRIPTS, layout=layout)


@pytest.mark.parametrize("scripts", [[], SCRIPTS * 3, "Ruby."])
def test_a_page_needs_one_to_eight_scripts(scripts, pipeline):
    with pytest.raises(UsageError, match="1 to 8 scripts"):
        pipeline.draw(scripts)


def test_without_a_layout_one_comes_from_a_training_page(layout_run, shards):
    pipeline = MangaDiffusion.from_pretrained(layout_run)
    known = [
        [to_box(to_fractions(panel.box, (page.width, page.height)), pipeline.config.size) for panel in page.panels]
        for page, _ in shard_reader.pages(shards, "train")
    ]
    for count in {len(layout) for layout in pipeline.layouts if not layouts.fault(layout, most_covered=0)}:
        assert pipeline.draw(["Ruby."] * count).boxes in known


def test_a_chosen_layout_varies_with_the_seed_and_has_no_overlapping_boxes():
    slanted, rows, columns = [(0, 0, 1, 0.6), (0, 0.5, 1, 1)], LAYOUT[:2], LAYOUT[1:]
    chosen = {tuple(layouts.choose([slanted, rows, columns, LAYOUT], 2, seed)) for seed in range(20)}
    assert chosen == {tuple(rows), tuple(columns)}


@pytest.mark.parametrize("panels", range(1, 9))
def test_a_panel_count_that_no_training_page_had_gets_a_grid_in_reading_order(panels):
    grid = layouts.choose([], panels, seed=0)
    layouts.check(grid, panels)
    assert grid == sorted(grid, key=lambda box: (box[1], -box[0]))


@pytest.mark.parametrize("scale", [1, 3])
def test_redrawing_changes_one_box_and_no_other_pixel(scale, pipeline):
    drawn = pipeline.draw(SCRIPTS, layout=LAYOUT)
    page = drawn.page.resize([scale * side for side in drawn.page.size])
    before = Drawing(page, [], [tuple(scale * edge for edge in box) for box in drawn.boxes], SCRIPTS)

    after = pipeline.redraw(before, 1, "Moss sleeps.", seed=5)

    assert differing(after.page, page) == before.boxes[1]
    assert after.scripts == ["Ruby wakes.", "Moss sleeps.", "Pip runs."]
    assert after.page != pipeline.redraw(before, 1, seed=5).page


def test_redrawing_leaves_the_pixels_that_a_neighbours_box_shares(pipeline):
    before = pipeline.draw(SCRIPTS[:2], layout=[(0, 0, 1, 0.625), (0, 0.5, 1, 1)])
    assert pipeline.redraw(before, 0, seed=5).page.crop(before.boxes[1]) == before.page.crop(before.boxes[1])
    with pytest.raises(UsageError, match="panel 3 cannot be redrawn"):
        pipeline.redraw(before, 2)


def test_a_hub_id_is_downloaded():
    assert (hub.fetch("google-t5/t5-small", "a model", "config.json") / "config.json").is_file()


def test_a_mistyped_path_is_not_sent_to_the_hub(here, monkeypatch):
    monkeypatch.delattr(hub, "snapshot_download")
    (here / "runs").mkdir()
    for name in ("tiny", "runs/tiny", here / "a" / "b", "../nowhere/tiny"):
        with pytest.raises(Manga109StoryError, match="is not a folder here"):
            MangaDiffusion.from_pretrained(name)


@given(st.tuples(*[st.floats(0, 1)] * 4), st.integers(1, 600), st.integers(1, 600))
def test_a_box_keeps_at_least_one_pixel_and_survives_the_way_through_fractions(fractions, width, height):
    box = to_box(fractions, (width, height))
    assert area(box) >= 1
    assert to_box(to_fractions(box, (width, height)), (width, height)) == box


def test_a_plan_too_long_for_a_page_is_merged_and_not_paid_for_again(pipeline):
    plan = [f"Ruby takes step {number}." for number in range(11)]
    replies = [json.dumps({"panels": [{"script": script} for script in plan]})]
    scripts = pipeline("Ruby walks.", ask=lambda _: replies.pop()).scripts
    assert len(scripts) == 8 and " ".join(scripts) == " ".join(plan)


@pytest.mark.parametrize("wrong", [{"panels": 9}, {"panels": 2, "layout": LAYOUT}, {"layout": [(0, 0, 2, 2)]}])
def test_a_page_that_cannot_be_drawn_is_refused_before_the_llm_is_paid(pipeline, wrong):
    with pytest.raises(UsageError):
        pipeline("Ruby walks.", ask=pytest.fail, **wrong)
