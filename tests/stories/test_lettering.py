from itertools import combinations, pairwise
from random import Random

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageFont

from manga109story.geometry import area, clip, share_inside
from manga109story.stories.bubbles import Bubble, outline, outline_size
from manga109story.stories.lettering import letter
from manga109story.stories.scaling import rescale
from manga109story.stories.typesetting import Block, checked_font

FONT = checked_font(None, [])
SPEECHES = ["No!", "Where are you going?", "I never said that I would give it back.", "待って！どこへ行くの？", "えっ"]


def grey_page():
    return Image.new("RGB", (900, 1200), "silver")


@pytest.mark.parametrize("seed", range(10))
def test_bubbles_are_inside_their_panel_apart_and_in_reading_order(seed):
    random = Random(seed)
    box = (50, 60, random.randint(500, 880), random.randint(500, 1100))
    speeches = random.choices(SPEECHES, k=random.randint(1, 4))
    page, (bubbles,) = letter(grey_page(), [box], [speeches], FONT)
    assert len(bubbles) == len(speeches)
    assert share_inside(ImageChops.difference(page, grey_page()).getbbox(), box) == 1
    assert all(area(clip(a, b)) == 0 for a, b in combinations(bubbles, 2))
    assert all(b[2] <= a[0] or b[1] >= a[3] for a, b in pairwise(bubbles))
    for left, top, right, bottom in bubbles:
        dx, dy = (right - left) // 4, (bottom - top) // 4
        darkest, lightest = page.crop((left + dx, top + dy, right - dx, bottom - dy)).convert("L").getextrema()
        assert darkest < 60 and lightest == 255


def test_a_page_laid_out_from_the_left_is_lettered_from_the_left():
    _, (bubbles, *_) = letter(grey_page(), [(0, 0, 600, 150), (620, 0, 900, 150)], [["One", "Two"], []], FONT)
    assert bubbles[0][2] <= bubbles[1][0]


@pytest.mark.parametrize("figure", [(60, 60, 400, 500), (500, 60, 840, 500), (60, 60, 840, 230), (270, 130, 850, 550)])
@pytest.mark.parametrize("colour", ["black", "#ffc800"])  # The yellow is as light as the ground.
def test_a_bubble_keeps_off_the_figure(figure, colour):
    clean = grey_page()
    clean.paste(colour, figure)
    _, ((bubble,),) = letter(clean, [(50, 50, 850, 550)], [["Where are you going?"]], FONT)
    assert area(clip(bubble, figure)) == 0


@pytest.mark.parametrize("offset", [(0, 0), (9, 1), (-40, 5), (0, 300)])
def test_the_tail_of_a_flat_bubble_stands_off_its_body(offset):
    block = Block(("A thin strip of a panel.",), False, ImageFont.truetype(FONT, 20))
    size = outline_size(block)
    body, (_, tip, _) = outline(Bubble((0, 0, *size), block, 0), np.divide(size, 2) + offset)
    assert np.linalg.norm(body - tip, axis=1).min() > 15


def test_dialogue_too_long_for_its_panel_is_left_out_whole():
    page, bubbles = letter(grey_page(), [(0, 0, 200, 150)], [["Hi", "word " * 80]], FONT)
    assert bubbles == [[]] and page == grey_page()


def test_a_scaled_panel_ends_exactly_at_its_box():
    small = Image.new("RGB", (48, 64), "white")
    small.paste("black", (5, 7, 24, 32))
    y, x = np.nonzero(np.asarray(rescale(small, [(0.11, 0.11, 0.5, 0.5)], (900, 1200)).convert("L")) < 255)
    assert (x.min(), y.min(), x.max() + 1, y.max() + 1) == (99, 132, 450, 600)
