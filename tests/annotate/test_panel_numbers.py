import numpy as np

from manga109story.annotate.panel_numbers import number_panels, places
from manga109story.geometry import area, clip

PANELS = [(400, 50, 800, 500), (20, 50, 380, 500)]


def test_numbers_go_in_the_top_right_corners_and_hide_little():
    page = np.full((1170, 827, 3), 255, np.uint8)
    number_panels(page, places(PANELS, [], 25))
    changed = (page != 255).any(axis=2)
    assert changed[50:100, 750:800].any()
    assert changed[50:100, 330:380].any()
    assert changed.mean() < 0.005


def test_a_number_keeps_off_bubbles():
    assert places(PANELS, [(700, 40, 810, 300), (390, 40, 500, 300)], 25) == [(575, 50, 625, 100), (330, 50, 380, 100)]


def test_a_host_panels_number_is_not_drawn_in_its_inset():
    inset = (600, 50, 800, 200)
    host_number, inset_number = places([(20, 50, 800, 900), inset], [], 25)
    assert not area(clip(host_number, inset))
    assert clip(inset_number, inset) == inset_number


def test_a_panel_smaller_than_its_number_is_numbered_at_the_pages_edge():
    page = np.full((100, 100, 3), 255, np.uint8)
    number_panels(page, places([(0, 0, 20, 20)], [], 25))
    assert (page[:20, :20] != 255).any()
