from hypothesis import given
from hypothesis import strategies as st

from manga109story.annotate.assign import assign, by_boxes, home
from manga109story.geometry import corners
from manga109story.schema import Panel, Text
from tests import made_up

boxes = st.builds(lambda x, y, w, h: (x, y, x + w, y + h), *[st.integers(0, 500)] * 2, *[st.integers(1, 300)] * 2)


def framed(*frames):
    return [Panel(id=str(i), box=box) for i, box in enumerate(frames)]


def test_a_text_across_a_gutter_goes_to_the_panel_that_holds_most_of_it():
    assert home((70, 10, 120, 40), framed((110, 0, 200, 100), (0, 0, 100, 100))) == 1


def test_a_text_outside_every_panel_goes_to_the_nearest():
    assert home((10, 410, 30, 430), framed((60, 440, 90, 470), (0, 0, 800, 400))) == 1


def test_an_inset_takes_what_is_inside_it_but_not_what_it_covers():
    panels = framed((0, 0, 400, 400), (150, 150, 390, 390))
    assert home((160, 160, 200, 200), panels) == 1
    assert home((50, 50, 300, 400), panels) == 0


def test_where_slanted_panels_overlap_the_nearer_middle_wins():
    assert home((100, 300, 140, 330), framed((0, 290, 700, 700), (0, 0, 700, 480))) == 1


def test_an_outline_outweighs_the_nearer_middle():
    lower = Panel(id="a", box=(0, 290, 700, 700), polygon=[(0, 490), (700, 290), (700, 700), (0, 700)])
    upper = Panel(id="b", box=(0, 0, 700, 480), polygon=[(0, 0), (700, 0), (700, 280), (0, 480)])
    assert home((640, 320, 680, 350), [lower, upper]) == 0
    assert home((20, 420, 60, 450), [lower, upper]) == 1


@given(st.lists(boxes, min_size=1, max_size=8), st.lists(boxes, max_size=12), st.randoms())
def test_every_text_lands_in_one_panel_however_the_input_is_shuffled(frames, places, chance):
    panels = framed(*frames)
    texts = [Text(id=str(i), box=box, text=str(i)) for i, box in enumerate(places)]
    filled = assign(panels, texts, None)
    assert sorted(text.id for panel in filled for text in panel.texts) == sorted(text.id for text in texts)
    assert assign(panels, chance.sample(texts, len(texts)), None) == filled


@given(st.lists(boxes, min_size=1, max_size=4), st.lists(boxes, max_size=6))
def test_outlines_do_not_change_which_texts_the_boxes_give_a_panel(frames, lettering):
    texts = [Text(id=str(i), box=box, text=str(i)) for i, box in enumerate(lettering)]
    plain = framed(*frames)
    triangles = [panel.model_copy(update={"polygon": corners(panel.box)[:3]}) for panel in plain]
    page = made_up.page("A-1").model_copy(update={"panels": assign(triangles, texts, None)})
    assert [panel.texts for panel in by_boxes(page)] == [panel.texts for panel in assign(plain, texts, None)]
