import cv2
import pytest

from manga109story.geometry import corners, polygon_area, shift
from manga109story.workspace import corrections, rows
from manga109story.workspace.corrections import Approval, Layout, Place, Undo
from testbed.drawn_layouts import KINDS, draw


@pytest.fixture
def record(workspace):
    """A page with slanted gutters, on which detection was in doubt."""
    image = workspace.store("images", cv2.imencode(".jpg", draw(KINDS["slanted"], 9).grey)[1].tobytes(), ".jpg")
    page = rows.pages(workspace, workspace.books()[0])[0]
    return page.model_copy(update={"image": image, "width": 827, "height": 1170, "doubts": ["panels"]})


def after(workspace, record, change, pixels=True):
    corrections.add(workspace, record, change)
    past = corrections.history(record, corrections.stored(workspace, workspace.books()[0]))
    return corrections.applied(record, past, workspace if pixels else None)


def layout(boxes):
    return Layout(panels=[Place(id=str(i), box=box) for i, box in enumerate(boxes)], ordered=True)


def test_boxes_that_a_person_drew_get_outlines_and_a_moved_one_gets_a_new_one(workspace, record):
    drawn = draw(KINDS["slanted"], 9)
    page = after(workspace, record, layout(drawn.boxes))
    true = [(drawn.owner == index).sum() for index in range(len(drawn.boxes))]
    assert [polygon_area(panel.polygon) for panel in page.panels] == pytest.approx(true, rel=0.1)
    assert any(panel.polygon != corners(panel.box) for panel in page.panels)
    assert after(workspace, record, layout(drawn.boxes)) == page  # From the cache.
    small = shift((0, 0, 40, 40), 100, 100)
    assert after(workspace, record, layout([small, *drawn.boxes[1:]])).panels[0].polygon == corners(small)


@pytest.mark.parametrize("change", [Approval(), layout([(0, 0, 500, 500)])])
def test_a_person_settles_the_doubt_about_panels(workspace, record, change):
    assert after(workspace, record, change, pixels=False).doubts == []
    assert after(workspace, record, Undo()).doubts == ["panels"]
