import numpy as np
import pytest

from manga109story.annotate.crops import crop_panel
from manga109story.schema import Panel

UPPER = Panel(id="a", box=(10, 10, 110, 70), polygon=[(10, 10), (110, 10), (110, 30), (10, 70)])
LOWER = Panel(id="b", box=(10, 35, 110, 150), polygon=[(10, 75), (110, 35), (110, 150), (10, 150)])
INSET = Panel(id="c", box=(40, 100, 70, 130))


@pytest.mark.parametrize("shape", [(160, 120), (160, 120, 3)])
def test_a_crop_is_white_beyond_a_slanted_side_and_the_page_is_untouched(shape):
    page = np.full(shape, 7, np.uint8)
    crop = crop_panel(page, [UPPER, LOWER], 0)
    assert crop.shape == (60, 100, *shape[2:])
    assert (crop[:20] == 7).all() and (crop[45:, 50:] == 255).all()
    assert (page == 7).all()


def test_an_inset_is_taken_out_of_its_host_and_is_itself_whole():
    page = np.full((160, 120), 7, np.uint8)
    host = crop_panel(page, [LOWER, INSET], 0, fill=0)
    assert (host[65:95, 30:60] == 0).all() and (host[45:64] == 7).all()
    assert (crop_panel(page, [LOWER, INSET], 1) == 7).all()


def test_boxes_that_overlap_a_little_lose_nothing():
    panels = [Panel(id="a", box=(0, 0, 100, 62)), Panel(id="b", box=(0, 58, 100, 100))]
    assert (crop_panel(np.zeros((100, 100), np.uint8), panels, 0) == 0).all()
