"""Panel detection: panels.py and the modules that it imports."""

import json

import cv2
import numpy as np
import pytest
from lxml import etree

from manga109story.annotate.folds import spans_fold
from manga109story.annotate.order import order_panels
from manga109story.annotate.panels import Unsure, find_panels
from manga109story.geometry import iou


def rectangles(*boxes):
    return [[(left, top), (right, top), (right, bottom), (left, bottom)] for left, top, right, bottom in boxes]


GRID = rectangles((420, 80, 770, 500), (60, 80, 408, 500), (60, 530, 770, 1090))
RULED = rectangles((414, 80, 770, 500), (60, 80, 414, 500), (60, 500, 770, 1090))
BLEEDS = rectangles((420, -9, 840, 500), (-9, -9, 408, 500), (-9, 530, 840, 1180))
PINWHEEL = rectangles((340, 80, 770, 400), (500, 420, 770, 1090), (60, 80, 325, 750), (60, 770, 485, 1090))
SLANTS = [
    [(60, 80), (770, 80), (770, 350), (60, 520)],
    [(60, 550), (380, 473), (480, 1090), (60, 1090)],
    [(394, 470), (770, 380), (770, 1090), (494, 1090)],
]


def draw(shapes, paper=255, ground=255, pen=2, seed=0):
    """A page with rings and dots for art, clipped to each panel."""
    chance = np.random.default_rng(seed)
    page = np.full((1170, 828), paper, np.uint8)
    for shape in shapes:
        art, corners = np.full_like(page, ground), [np.array(shape, np.int32)]
        for x, y, radius in chance.integers((0, 0, 5), (828, 1170, 70), (90, 3)).tolist():
            cv2.circle(art, (x, y), radius, 40, 1 if radius > 20 else cv2.FILLED, cv2.LINE_AA)
        page = np.where(cv2.fillPoly(np.zeros_like(page), corners, 1), art, page)
        if pen:
            cv2.polylines(page, corners, True, 0, pen, cv2.LINE_AA)
    return page


def assert_finds(page, shapes, scale=1, least=0.9):
    corners = [np.clip(shape, 0, (828, 1170)) * scale for shape in shapes]
    found = find_panels(page)
    assert len(found) == len(shapes)
    assert all(type(edge) is int for box in found for edge in box)
    for shape in corners:
        assert max(iou(box, (*shape.min(axis=0), *shape.max(axis=0))) for box in found) > least


@pytest.mark.parametrize(
    ("shapes", "style"),
    [(GRID, {}), (GRID, {"paper": 0}), (GRID, {"pen": 0, "ground": 170})]
    + [(shapes, {}) for shapes in (RULED, BLEEDS, PINWHEEL, SLANTS)],
    ids=["white gutters", "black gutters", "no frames", "single lines", "bleeds", "a pinwheel", "slants"],
)
@pytest.mark.parametrize("seed", range(3))
def test_panels_are_found_in_each_kind_of_layout(shapes, style, seed):
    assert_finds(draw(shapes, seed=seed, **style), shapes)


@pytest.mark.parametrize("paper", [255, 0])
def test_bubbles_across_gutters_and_in_the_margin_change_no_panel(paper):
    page = draw(GRID, paper)
    for centre in (414, 280), (250, 515), (760, 800):
        cv2.ellipse(page, (centre, (100, 140), 0), 255, cv2.FILLED)
        cv2.ellipse(page, (centre, (100, 140), 0), 0, 1)
    assert_finds(page, GRID)


def test_a_horizon_and_a_page_number_are_not_panels():
    page = draw(GRID)
    page[800:1090, 62:768] //= 3
    cv2.putText(page, "123", (400, 1140), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 0)
    assert_finds(page, GRID)


def test_a_borderless_panel_is_found_between_framed_ones():
    framed, borderless = rectangles((60, 80, 770, 300), (60, 850, 770, 1090)), rectangles((60, 330, 770, 820))
    assert_finds(np.minimum(draw(framed), draw(borderless, pen=0)), framed + borderless)


@pytest.mark.parametrize("scale", [0.6, 1.3, 3.5])
def test_a_yellowed_noisy_scan_of_any_size_gives_the_same_panels(scale):
    page = cv2.resize(draw(SLANTS), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    aged = 35 + 0.68 * page + np.random.default_rng(0).normal(0, 5, page.shape)
    assert_finds(aged.clip(0, 255).astype(np.uint8), SLANTS, scale)


def lettered(page, box, ground=255):
    left, top, right, bottom = box
    page[top:bottom, left:right] = ground
    for y in range(top + 30, bottom - 10, 26):
        cv2.putText(page, "words " * ((right - left - 24) // 56), (left + 12, y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, 0)
    return page


@pytest.mark.parametrize("paper", [0, 110])
def test_wide_margins_of_any_colour_are_no_panels(paper):
    shapes = rectangles((150, 200, 680, 480), (150, 700, 680, 980))
    assert_finds(draw(shapes, paper, ground=200, pen=0), shapes)


def test_a_gutter_of_three_pixels_divides_dark_panels():
    shapes = rectangles((60, 80, 410, 500), (416, 80, 770, 500), (60, 530, 770, 1090))
    assert_finds(draw(shapes, ground=90), shapes)


@pytest.mark.parametrize("top", [0, 1])
def test_staggered_panels_that_overlap_are_two(top):
    shapes = rectangles((60, 80, 450, 560), (420, 170, 770, 470))[:: 1 - 2 * top] + rectangles((60, 590, 770, 1090))
    assert_finds(draw(shapes, ground=170), shapes, least=0.85)  # Part of one is hidden.


def test_a_gutter_ends_at_a_tall_borderless_panel():
    framed, tall = rectangles((450, 80, 770, 420), (450, 440, 770, 780)), rectangles((60, 80, 470, 780))
    page = np.minimum(draw(framed), draw(tall, pen=0, ground=180))
    page[90:770, 440:460] = 180
    assert_finds(page, framed + tall, least=0.85)


def test_a_pole_from_frame_to_frame_is_no_gutter():
    page = draw(GRID)
    cv2.rectangle(page, (400, 532), (412, 1088), 255, cv2.FILLED)
    for x in 400, 412:
        cv2.line(page, (x, 530), (x, 1090), 50, 1)
    assert_finds(page, GRID)


def test_narration_boxes_do_not_split_a_black_panel():
    shapes = rectangles((-9, -9, 840, 400), (-9, 400, 840, 640), (-9, 640, 840, 1180))
    page = draw(shapes)
    page[400:640] = np.random.default_rng(0).integers(0, 50, (240, 828))
    assert_finds(lettered(lettered(page, (150, 440, 260, 600)), (540, 440, 650, 600)), shapes)


def test_a_narration_box_as_wide_as_its_panel_is_part_of_it():
    page = lettered(draw(GRID, ground=120), (60, 530, 770, 615), ground=230)
    assert_finds(cv2.rectangle(page, (60, 530), (770, 615), 0, 2), GRID)


def test_a_strip_that_is_cropped_to_its_frames_keeps_them():
    page = np.full((300, 900), 255, np.uint8)
    for left in 0, 305, 610:
        cv2.rectangle(page, (left, 0), (left + 289, 299), 0, 2)
        cv2.rectangle(page, (left + 40, 60), (left + 160, 200), 0, 2)
    assert np.abs(np.array(sorted(find_panels(page))) - [(x, 0, x + 290, 300) for x in (0, 305, 610)]).max() < 5


def test_a_cover_and_a_page_of_prose_are_in_doubt_and_a_plain_page_is_not():
    cover = draw(rectangles((0, 0, 828, 1170)), pen=0, ground=150)
    prose = lettered(np.full((1170, 828), 255, np.uint8), (80, 90, 750, 1080))
    boxed = cv2.rectangle(prose.copy(), (70, 80), (760, 1090), 0, 2)
    found = [find_panels(page) for page in (cover, prose, boxed, draw(GRID), draw(rectangles((60, 80, 770, 1090))))]
    assert [isinstance(each, Unsure) for each in found] == [True, True, True, False, False]


def test_a_full_page_illustration_is_one_panel():
    whole = rectangles((0, 0, 828, 1170))
    assert_finds(draw(whole, pen=0, ground=150), whole)


@pytest.mark.parametrize("shape", [(1170, 828), (1, 1), (3, 5000), (30000, 200), (50, 40)])
@pytest.mark.parametrize("grey", [0, 200, 255])
def test_a_blank_image_has_no_panel_and_nothing_across_its_fold(shape, grey):
    page = np.full(shape, grey, np.uint8)
    assert find_panels(page) == []
    assert not spans_fold(page)


def test_two_pages_that_bleed_to_the_fold_do_not_span_it():
    assert not spans_fold(np.hstack([draw(BLEEDS, seed=1), draw(BLEEDS, seed=2)]))


def test_one_drawing_across_the_middle_spans_the_fold():
    assert spans_fold(cv2.resize(draw(BLEEDS)[560:1145], None, fx=2, fy=2))


def test_the_example_books_frames_and_spanning_panels_are_found(books):
    for book in (books / "annotations").glob("*.xml"):
        for page in etree.parse(book).iter("page"):
            grey = cv2.imread(str(books / "images" / book.stem / f"{int(page.get('index')):03}.jpg"), 0)
            frames = [[int(frame.get(key)) for key in ("xmin", "ymin", "xmax", "ymax")] for frame in page.iter("frame")]
            if frames:
                found = find_panels(grey)
                assert len(found) == len(frames)
                assert all(max(iou(box, frame) for box in found) > 0.9 for frame in frames)
                assert spans_fold(grey) == any(left < grey.shape[1] / 2 < right for left, _, right, _ in frames)


def test_most_real_pages_are_wholly_right(shared):
    right = 0
    for label in json.loads((shared / "open_manga" / "labels.json").read_text(encoding="utf-8")):
        if label["sure"] and len(label["panels"]) > 1:
            found = find_panels(cv2.imread(str(shared / "open_manga" / "pages" / label["book"] / label["page"]), 0))
            found = [found[index] for index in order_panels(found).indices]
            right += len(found) == len(label["panels"]) and min(map(iou, found, label["panels"])) >= 0.7
    assert right >= 58


def test_of_the_real_spreads_only_the_one_with_art_across_its_fold_spans_it(shared):
    paths = (shared / "open_manga" / "manga109" / "images").glob("*/*.jpg")
    spanning = [f"{path.parent.name}/{path.name}" for path in paths if spans_fold(cv2.imread(str(path), 0))]
    assert spanning == ["boureisougi/011.jpg"]
