import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manga109story.annotate.order import order_panels, order_texts


def column(left, right, count=4, top=90, height=235, gap=18):
    return [(left, top + n * (height + gap), right, top + n * (height + gap) + height) for n in range(count)]


def by_rows(*columns):
    return [box for row in zip(*columns, strict=True) for box in row]


RIGHT, LEFT = column(430, 770), column(55, 395)
TITLES = (430, 30, 770, 75), (55, 30, 395, 75)
TALL = (430, 90, 770, 1084)
LAYOUTS = {
    "two strips": RIGHT + LEFT,
    "strips with a gap as narrow as their rows'": column(422, 770) + column(55, 404),
    "strips under title boxes": [TITLES[0], *RIGHT, TITLES[1], *LEFT],
    "one strip with a title box": [TITLES[0], *RIGHT, *LEFT],
    "strips under a banner": [(55, 10, 770, 75), *RIGHT, *LEFT],
    "a short first strip": RIGHT[:2] + LEFT,
    "a short second strip": RIGHT + LEFT[:3],
    "a strip that opens with a tall panel": [(430, 90, 770, 578), *RIGHT[2:], *LEFT],
    "strips at different heights": RIGHT + column(55, 395, top=130),
    "a strip beside an illustration": [TALL, *LEFT],
    "strips of three, far apart": column(445, 770, 3) + column(55, 380, 3),
    "a grid of two rows": by_rows(RIGHT[:2], LEFT[:2]),
    "a grid of three rows": by_rows(column(420, 770, 3, gap=25), column(55, 408, 3, gap=25)),
    "a grid of four rows with narrow upright gutters": by_rows(column(418, 770, gap=30), column(55, 410, gap=30)),
    "a grid of four uneven rows": [
        (left, top, left + 345, bottom)
        for top, bottom in ((70, 250), (270, 600), (620, 830), (850, 1100))
        for left in (425, 55)
    ],
    "a grid before a tall panel": [*by_rows(column(560, 770, 2), column(300, 520, 2)), (55, 90, 290, 578)],
    "a grid after a tall panel": [(540, 90, 770, 578), *by_rows(column(320, 530, 2), column(55, 280, 2))],
    "a stepped gutter": [(420, 70, 770, 500), (420, 525, 770, 1100), (55, 70, 408, 620), (55, 645, 408, 1100)],
    "a slanted gutter": [(420, 70, 770, 560), (55, 70, 408, 630), (420, 510, 770, 1100), (55, 580, 408, 1100)],
    "steep rows": [(55, 70, 770, 520), (55, 250, 770, 900), (55, 620, 770, 1100)],
    "two triangles": [(200, 70, 770, 600), (55, 70, 680, 600)],
    "an inset in the first corner": [(560, 70, 770, 350), (0, 0, 827, 700), (55, 725, 770, 1100)],
    "an inset in the last corner": [(0, 0, 827, 700), (55, 420, 300, 680), (55, 725, 770, 1100)],
    "panels at the foot of a backdrop": [(0, 0, 827, 1170), (420, 800, 770, 1100), (55, 800, 408, 1100)],
    "panels at the head of a backdrop": [(420, 70, 770, 300), (55, 70, 408, 300), (0, 0, 827, 1170)],
    "a pinwheel": [
        (300, 70, 770, 300),
        (560, 320, 770, 1100),
        (300, 320, 545, 850),
        (55, 70, 285, 850),
        (55, 870, 545, 1100),
    ],
}

boxes = st.builds(
    lambda x, y, width, height: (x, y, x + width, y + height), *(st.integers(0, 12).map(lambda n: n * 70),) * 4
)


def read(panels, *args, **options):
    return [panels[index] for index in order_panels(panels, *args, **options).indices]


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_is_read_in_order_at_any_scale_and_loosely_annotated(name):
    chance = random.Random(0)
    for scale in (0.5, 1, 3.4) * 10:
        panels = [tuple(round((edge + chance.uniform(-2, 2)) * scale) for edge in box) for box in LAYOUTS[name]]
        assert read(chance.sample(panels, len(panels))) == panels


@given(st.lists(boxes, max_size=12), st.sampled_from(["rtl", "ltr"]), st.none() | st.just(500), st.randoms())
def test_any_boxes_get_one_order_however_they_are_shuffled(panels, direction, gutter, chance):
    shuffled = chance.sample(panels, len(panels))
    order = order_panels(panels, direction, gutter)
    assert sorted(order.indices) == list(range(len(panels)))
    assert read(shuffled, direction, gutter) == read(panels, direction, gutter)
    assert order_panels(shuffled, direction, gutter).sure == order.sure
    assert [shuffled[i] for i in order_texts(shuffled, direction)] == [
        panels[i] for i in order_texts(panels, direction)
    ]


def test_a_heap_of_boxes_and_duplicates_are_all_placed():
    chance = random.Random(0)
    heap = [(x, y, x + 400, y + 400) for x, y in (chance.sample(range(400), 2) for _ in range(100))] * 2
    assert sorted(order_panels(heap).indices) == list(range(200))


def test_an_even_western_grid_is_read_by_rows_from_the_left():
    grid = by_rows(column(55, 404), column(422, 770))
    assert read(grid[::-1], "ltr") == grid


def test_a_spread_is_read_page_by_page_between_its_spanning_panels():
    above = column(900, 1600, 2, height=150) + column(55, 750, 2, height=150)
    below = column(800, 1600, 2, top=760, height=150) + column(55, 750, 2, top=760, height=150)
    spread = [*above, (55, 430, 1600, 740), *below]
    assert read(spread[::-1], gutter=827) == spread
    mirrored = [(1654 - right, top, 1654 - left, bottom) for left, top, right, bottom in spread]
    assert read(mirrored[::-1], "ltr", gutter=827) == mirrored


def test_only_doubtful_layouts_are_unsure():
    for name in ("two strips", "a grid of three rows", "a strip beside an illustration"):
        assert order_panels(LAYOUTS[name]).sure
    for name in ("a stepped gutter", "an inset in the last corner", "a pinwheel"):
        assert not order_panels(LAYOUTS[name]).sure


@pytest.mark.parametrize(
    ("direction", "texts"),
    [
        ("rtl", [(600, 140, 660, 300), (520, 100, 580, 260), (100, 90, 160, 250)]),
        ("rtl", [(560, 100, 620, 250), (600, 400, 660, 550)]),
        ("rtl", [(600, 300, 660, 420), (100, 100, 160, 220)]),
        ("ltr", [(60, 100, 260, 160), (400, 90, 600, 150), (80, 400, 280, 460)]),
    ],
)
def test_texts_are_read_from_the_panels_first_corner(direction, texts):
    assert order_texts(texts, direction) == list(range(len(texts)))


def test_real_pages_and_the_made_up_cases_are_in_order(shared):
    labels = json.loads((shared / "open_manga" / "labels.json").read_text(encoding="utf-8"))
    cases = json.loads((shared / "order_cases.json").read_text(encoding="utf-8"))
    for page in [label for label in labels if label["sure"]] + cases:
        assert read(page["panels"][::-1]) == page["panels"]


def test_strips_of_unequal_panels_are_read_down_the_column_when_the_columns_stand_apart():
    rows = [(70, 250), (265, 590), (605, 820), (835, 1100)]
    boxes = [(left, top, left + 335, bottom) for left in (435, 55) for top, bottom in rows]
    assert order_panels(boxes) == (list(range(8)), False)


def test_staggered_western_panels_are_read_by_rows():
    boxes = [(30, 30, 500, 450), (505, 90, 960, 390), (10, 515, 500, 840), (515, 395, 940, 900)]
    assert order_panels(boxes, "ltr") == ([0, 1, 2, 3], False)
