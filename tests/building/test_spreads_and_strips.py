"""Which pages an image becomes: folds.py, strips.py and spread.py, through a build."""

import json
import shutil

import cv2
import numpy as np
import pytest

from manga109story import build
from manga109story.annotate import spread, strips
from manga109story.building import book, results
from manga109story.workspace import corrections, rows
from manga109story.workspace.corrections import Approval
from manga109story.workspace.folder import Workspace


def framed(width, height, boxes, paper=255, ground=255):
    page = np.full((height, width), paper, np.uint8)
    for left, top, right, bottom in boxes:
        page[top:bottom, left:right] = ground
        cv2.rectangle(page, (left, top), (right, bottom), 0, 3)
        cv2.circle(page, ((left + right) // 2, (top + bottom) // 2), 60 + top % 37, 150, cv2.FILLED)
    return page


def two_pages():
    page = framed(600, 850, [(40, 40, 560, 400), (40, 420, 560, 810)])
    return np.hstack([page, page])


def webtoon(paper=255, ground=255):
    boxes = [(40, top, 360, top + tall) for top, tall in ((90, 400), (640, 200), (880, 220), (1300, 650), (2150, 380))]
    return framed(400, 2650, boxes, paper, ground), boxes


def built(here, image=None, **options):
    if image is not None:
        (here / "Book").mkdir(exist_ok=True)
        cv2.imwrite(str(here / "Book" / "1.png"), image)
    report = build(here / "Book", **options)
    assert report.account.read == report.account.in_rows
    workspace = Workspace.open()
    return rows.pages(workspace, workspace.books()[0])


@pytest.mark.parametrize("border", [0, 4, 30])
def test_a_scanners_border_does_not_join_two_pages(here, border):
    assert [page.side for page in built(here, np.pad(two_pages(), border))] == ["right", "left"]


def test_an_upright_line_at_the_fold_does_not_split_a_panel(here):
    image = framed(1200, 850, [(40, 40, 1160, 810)])
    cv2.line(image, (604, 150), (596, 700), 0, 2)
    assert [(page.side, len(page.panels)) for page in built(here, image)] == [("whole", 1)]


def test_a_landscape_grid_is_one_page_and_is_read_by_rows(here):
    boxes = [(x, y, x + 480, y + 330) for y in (12, 358) for x in (12, 508)]
    [page] = built(here, framed(1000, 700, boxes), left_to_right=True)
    assert np.abs(np.array([panel.box for panel in page.panels]) - boxes).max() < 8


@pytest.mark.parametrize(("paper", "ground"), [(255, 255), (0, 70), (0, 255)])
def test_a_webtoon_is_cut_into_upright_pages_between_its_panels(here, paper, ground):
    image, boxes = webtoon(paper, ground)
    pages = built(here, image)
    assert len(pages) > 2 and all(page.side == "slice" and 1 <= page.height / page.width < 2.5 for page in pages)
    assert [page.number for page in pages] == list(range(1, len(pages) + 1))
    found = [np.add(panel.box, [0, page.offset_y] * 2) for page in pages for panel in page.panels]
    assert len(found) == len(boxes) and np.abs(np.array(found) - boxes).max() < 8


def test_each_text_of_a_webtoon_is_on_its_own_slice(here):
    blocks = [{"box": [100, y, 200, y + 40], "lines": [str(y)]} for y in (200, 1400, 2640)]
    ocr = {"pages": [{"img_path": "1.png", "img_width": 400, "img_height": 2650, "blocks": blocks}]}
    (here / "Book.mokuro").write_text(json.dumps(ocr))
    pages = built(here, webtoon()[0])
    assert [(text.text, text.box[1] + page.offset_y) for page in pages for text in page.texts] == [
        (str(y), y) for y in (200, 1400, 2640)
    ]


def release(monkeypatch, version):
    for module in (book, results):
        monkeypatch.setattr(module, "code_digest", lambda *modules, **options: version)


def test_a_webtoon_that_was_corrected_as_one_row_stays_one(here, monkeypatch):
    with monkeypatch.context() as earlier:
        release(earlier, "earlier")
        earlier.setattr(spread, "is_strip", lambda width, height: False)
        [page] = built(here, webtoon()[0])
    corrections.add(Workspace.open(), page, Approval())
    assert [each.id for each in built(here)] == [page.id]
    assert len(built(here, detect_again=True)) > 2


def test_a_corrected_slice_keeps_its_cuts(here, monkeypatch):
    page = built(here, webtoon()[0])[1]
    corrections.add(Workspace.open(), page, Approval())
    release(monkeypatch, "later")
    monkeypatch.setattr(strips, "find_cuts", lambda grey: [page.offset_y + 30, 2050])
    assert built(here)[1] == page


@pytest.mark.parametrize("seed", range(3))
def test_art_with_no_gap_is_still_cut_into_pages(seed):
    chance = np.random.default_rng(seed)
    grey = chance.integers(0, 256, (chance.integers(800, 9000), 220), np.uint8)
    heights = np.diff([0, *strips.find_cuts(grey), len(grey)]) / 220
    assert heights.min() >= 1 and heights.max() <= spread.TALLEST_PAGE


@pytest.mark.parametrize(
    ("name", "panels"),
    [("one-panel-across-a-spread", [1]), ("landscape-strip-two-by-two", [4]), ("webtoon-on-black", [1] * 6)],
)
def test_the_made_up_cases_come_out_right(here, shared, name, panels):
    (here / "Book").mkdir()
    shutil.copy(shared / "cases" / f"{name}.jpg", here / "Book")
    assert [(len(page.panels), page.doubts) for page in built(here)] == [(count, []) for count in panels]
