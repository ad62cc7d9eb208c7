import json

import cv2
import numpy as np
import pytest
import shapely

from manga109story.annotate.polygons import find_polygons
from manga109story.geometry import corners, polygon_area
from manga109story.schema import Panel
from testbed.drawn_layouts import KINDS, draw, scores


def outlined(grey, boxes):
    return [Panel(id="", box=box, polygon=each) for box, each in zip(boxes, find_polygons(grey, boxes), strict=True)]


@pytest.mark.parametrize("name", [name for name in KINDS if name != "single lines"])
def test_a_crop_holds_its_own_panel_and_hardly_any_of_a_neighbour(name):
    pages = [draw(KINDS[name], seed) for seed in range(3)]
    iou, foreign, lost = np.mean([each for page in pages for each in scores(page, outlined(page.grey, page.boxes))], 0)
    assert iou > 0.94 and foreign < 0.01 and lost < 0.005


@pytest.mark.parametrize("seed", range(4))
def test_lines_in_the_art_take_nothing_off_a_plain_panel(seed):
    page = draw(KINDS["rectangles"], seed)
    assert find_polygons(page.grey, page.boxes) == [corners(box) for box in page.boxes]


@pytest.mark.parametrize("factor", [0.7, 2.5])
def test_the_size_of_a_scan_does_not_matter(factor):
    page = draw(KINDS["slanted"], 1)
    resized = cv2.resize(page.grey, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    polygons = find_polygons(resized, [tuple(round(factor * edge) for edge in box) for box in page.boxes])
    areas = [polygon_area(polygon) / factor**2 for polygon in polygons]
    assert areas == pytest.approx(list(map(polygon_area, find_polygons(page.grey, page.boxes))), rel=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_any_boxes_get_valid_outlines_within_them(seed):
    chance = np.random.default_rng(seed)
    height, width = [(1170, 827), (300, 40), (5, 800), (600, 600)][seed % 4]
    grey = draw(KINDS["slanted"], seed % 2).grey[:height, :width]
    xs, ys = (
        [sorted(chance.choice(size + 1, 2, replace=False).tolist()) for _ in range(9)] for size in grey.shape[::-1]
    )
    boxes = [(x0, y0, x1, y1) for (x0, x1), (y0, y1) in zip(xs, ys, strict=True)]
    for panel in outlined(grey, [*boxes, boxes[0], (0, 0, 1, 1), (0, 0, width, height)]):
        shape = shapely.Polygon(panel.polygon)
        assert shape.is_valid and shape.area > 0 and shapely.box(*panel.box).covers(shape)


def test_a_real_page_with_a_slanted_gutter_is_shared_out(shared):
    shares = []
    for label in json.loads((shared / "open_manga" / "labels.json").read_text(encoding="utf-8")):
        if label["book"] == "boureisougi" and label["panels"]:
            grey = cv2.imread(str(shared / "open_manga" / "pages" / label["book"] / label["page"]), 0)
            shapes = [shapely.Polygon(each) for each in find_polygons(grey, [tuple(box) for box in label["panels"]])]
            boxes = shapely.union_all([shapely.box(*box) for box in label["panels"]])
            covered = shapely.union_all(shapes).area
            shares.append((covered / boxes.area, sum(shape.area for shape in shapes) / covered))
    kept, repeated = np.mean(shares, axis=0)
    assert kept > 0.98 and repeated < 1.03
