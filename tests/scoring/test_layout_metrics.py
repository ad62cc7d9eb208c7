import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFilter

from manga109story.scoring.layout_metrics import Reading, layout_match, layout_scores, panel_boxes, read_page
from manga109story.shard_format import reader as shard_reader
from manga109story.stories.layouts import to_fractions
from reference_model.canvas import masks, to_canvases, to_image

ROWS = [(26, 3, 45, 30), (3, 3, 23, 30), (3, 34, 45, 61)]


def canvas(box):
    picture = Image.new("L", (48, 64), 255)
    picture.paste(170, box)
    return picture


def read(canvases, scripts=None, direction="rtl"):
    page = Image.fromarray(np.min([np.asarray(each) for each in canvases], axis=0))
    return read_page(page, scripts or len(canvases), canvases, direction)


def test_separate_panels_in_order_are_right():
    assert read([canvas(box) for box in ROWS]) == Reading(ROWS, True, True, True, 0)


def test_swapped_panels_have_the_count_and_not_the_order():
    swapped = [canvas(ROWS[index]) for index in (1, 0, 2)]
    assert read(swapped) == Reading(ROWS, count=True, order=False, right=False, overlap=0)
    assert read(swapped, direction="ltr").right


def test_panels_that_run_together_are_not_counted_as_two():
    reading = read([canvas((3, 3, 45, 33)), canvas((3, 27, 45, 63))])
    assert not reading.count and not reading.right
    assert reading.overlap == pytest.approx(0.1)


def test_one_script_that_draws_two_panels_does_not_stand_in_for_a_blank_one():
    both = canvas(ROWS[0])
    both.paste(170, ROWS[1])
    assert read([both, Image.new("L", (48, 64), 255)]) == Reading(ROWS[:2], True, False, False, 0)


def test_a_panel_in_the_notch_of_an_l_shaped_blot_is_no_layout():
    page = canvas((3, 3, 45, 61))
    page.paste(255, (24, 3, 45, 32))
    page.paste(170, ROWS[0])
    assert panel_boxes(page) == []


def test_a_bare_page_gives_no_order_and_no_overlap():
    scores = layout_scores([read_page(canvas(ROWS[2]), 1)])
    assert scores == {"count": 1, "order": None, "right": None, "overlap": None, "diversity": None}


def test_diversity_is_zero_for_one_layout_and_ignores_failures():
    tall, half, failed = read([canvas((4, 4, 44, 60))]), read([canvas((4, 4, 44, 32))]), read([canvas(ROWS[0])], 2)
    assert layout_scores([tall, tall, failed])["diversity"] == 0
    assert layout_scores([tall, half, failed])["diversity"] == 0.5


@pytest.mark.parametrize("size", [(48, 64), (384, 512)])
@pytest.mark.parametrize(
    ("mean", "spread", "grain"), [(255, 0, 1), (0, 0, 1), (128, 100, 1), (240, 20, 1), (200, 90, 8), (200, 90, 16)]
)
def test_noise_and_blank_pages_have_no_panels(size, mean, spread, grain):
    for seed in range(3):
        noise = np.random.default_rng(seed).normal(mean, spread, (size[1] // grain, size[0] // grain))
        page = Image.fromarray(cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8))
        assert panel_boxes(page) == []


@pytest.mark.parametrize("size", [(48, 64), (96, 128), (384, 512)])
def test_example_pages_are_right_through_a_little_blur_and_noise(shards, size):
    random = np.random.default_rng(0)
    for page, image in shard_reader.pages(shards, "train"):
        layout = [to_fractions(panel.box, image.size) for panel in page.panels]
        canvases = [to_image(each).convert("L") for each in to_canvases(image.resize(size), masks(layout, size))]
        canvases = [np.asarray(each.filter(ImageFilter.GaussianBlur(0.5))) for each in canvases]
        noisy = [(each + random.normal(0, 4, each.shape)).clip(0, 255).astype(np.uint8) for each in canvases]
        assert read([Image.fromarray(each) for each in noisy]).right, page.id


def test_most_real_pages_show_their_panel_count(shared):
    labels = json.loads((shared / "open_manga" / "labels.json").read_text(encoding="utf-8"))
    pages = [(shared / "open_manga" / "pages" / p["book"] / p["page"], p["panels"]) for p in labels if p["sure"]][::3]
    readings = [read_page(Image.open(path).resize((384, 512)), len(panels)) for path, panels in pages if panels]
    assert layout_scores(readings)["count"] >= 0.5


def test_a_missing_extra_or_shifted_panel_lowers_the_layout_match():
    given = [(0, 0, 100, 50), (0, 60, 100, 110)]
    assert layout_match(given, given[::-1]) == 1
    assert layout_match(given, given[:1]) == layout_match(given[:1], given) == 0.5
    assert layout_match(given, [given[0], (0, 60, 50, 110)]) == 0.75
    assert layout_match(given, []) == 0
