"""The real networks on lettered pages."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from manga109story.annotate.ocr import networks
from manga109story.annotate.ocr.texts import read_boxes, read_texts

COLUMNS = ["今日は学校へ", "歩いて行く", "約束だよ"]
RUBY = {(0, 0): "きょう", (0, 3): "がっこう", (1, 0): "ある", (1, 3): "い", (2, 0): "やくそく"}
ROWS = ["WE HAD TALKED AFTERWARDS", "AT HIS PLACE NEAR THE", "OLD WAREHOUSE"]


def font(size):
    return ImageFont.truetype(str(pytest.importorskip("pylopdf_fonts_jp").sans_path()), size)


def blank(colour="white", size=(600, 850)):
    return Image.new("RGB", size, colour)


def write_columns(page, x, y, columns, size=22, ruby=(), ink="black"):
    pen, pitch = ImageDraw.Draw(page), size * (1.7 if ruby else 1.35)
    for column, line in enumerate(columns):
        for row, letter in enumerate(line):
            pen.text((x - pitch * column, y + size * row), letter, ink, font(size), "mm")
    for column, row in ruby:
        for step, letter in enumerate(ruby[column, row]):
            place = x - pitch * column + 0.77 * size, y + size * (row - 0.25 + step / 2)
            pen.text(place, letter, ink, font(size // 2), "mm")
    return page


def write_rows(page, x, y, rows, size=14, ink="black"):
    for row, line in enumerate(rows):
        ImageDraw.Draw(page).text((x, y + 1.15 * size * row), line, ink, font(size), "mm")
    return page


def pixels(page):
    colour = np.ascontiguousarray(np.asarray(page)[..., ::-1])
    return colour, cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)


def read(page):
    return [words.split("\n") for _, words in read_texts(*pixels(page))]


@pytest.mark.parametrize("size", [18, 22, 28, 40])
@pytest.mark.parametrize("ruby", [(), RUBY])
def test_columns_are_read_from_the_right_without_their_ruby(ruby, size):
    assert read(write_columns(blank(), 400, 100, COLUMNS, size, ruby)) == [COLUMNS]


def test_a_staggered_text_in_a_joined_bubble_is_its_own():
    page = write_columns(write_columns(blank(), 400, 100, COLUMNS[:2]), 336, 170, COLUMNS[2:])
    assert read(page) == [COLUMNS[2:], COLUMNS[:2]]


@pytest.mark.parametrize(("ground", "ink"), [("white", "black"), ("orange", "black"), ("navy", "white")])
def test_small_close_rows_are_read_from_the_top_on_any_ground(ground, ink):
    assert read(write_rows(blank(ground, (830, 1170)), 300, 200, ROWS, 13, ink)) == [ROWS]


def test_a_large_scan_gives_the_same_words_in_its_own_pixels():
    page = write_columns(blank(), 400, 100, COLUMNS)
    ((small, _),), ((large, words),) = (read_texts(*pixels(each)) for each in (page, page.resize((2400, 3400))))
    assert words.split() == COLUMNS
    assert np.abs(np.array(large) / 4 - small).max() < 6


def test_a_lone_question_mark_is_a_text_and_a_page_number_is_not():
    page = write_rows(write_columns(blank(), 300, 300, ["？"], 30), 60, 820, ["14"])
    assert read(page) in ([["?"]], [["？"]])


def test_each_of_a_detectors_boxes_gets_the_words_inside_it():
    page = write_rows(write_columns(blank(), 400, 100, COLUMNS), 200, 500, ROWS)
    boxes = [(90, 485, 310, 545), (20, 700, 80, 760), (325, 85, 415, 225)]
    assert read_boxes(*pixels(page), boxes) == ["\n".join(ROWS), "", "\n".join(COLUMNS)]


def test_an_image_that_is_searched_in_parts_has_no_seam(monkeypatch):
    colour, _ = pixels(write_columns(blank(size=(256, 512)), 160, 200, COLUMNS))
    whole = networks.text_map(colour) > 0.3
    monkeypatch.setattr(networks, "MOST_PIXELS", 100_000)
    parts = networks.text_map(colour) > 0.3
    assert (whole & parts).sum() > 0.8 * (whole | parts).sum()


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (3000, 1), (40, 30), (300, 200)])
def test_any_image_gives_boxes_that_lie_on_it(shape):
    blobs = cv2.resize(np.random.default_rng(0).integers(0, 2, (40, 40), np.uint8) * 255, shape[::-1])
    assert read(Image.new("RGB", shape[::-1])) == []
    for (left, top, right, bottom), _ in read_texts(*pixels(Image.fromarray(blobs).convert("RGB"))):
        assert 0 <= left < right <= shape[1] and 0 <= top < bottom <= shape[0]


def test_a_real_page_is_read_text_by_text(shared):
    found = [
        "".join(text) for text in read(Image.open(shared / "open_manga/pages/balloon_dream/004.jpg").convert("RGB"))
    ]
    assert {"お前には夏休みの間", "我が天文部の手伝いをしてもらう"} <= set(found)
