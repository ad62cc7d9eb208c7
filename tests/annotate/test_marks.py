from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from manga109story.annotate import marks
from manga109story.geometry import area, clip
from manga109story.schema import Character, Panel, Text
from tests import made_up

PANEL = (100, 100, 700, 600)


def page(*panels):
    return made_up.page("A-1", width=827, height=1170).model_copy(update={"panels": list(panels)})


def texts(boxes):
    return [Text(id=str(number), box=box, text="あ") for number, box in enumerate(boxes)]


@given(st.lists(st.tuples(st.integers(100, 600), st.integers(100, 400)), max_size=8))
def test_no_mark_covers_lettering_or_another_mark(corners):
    boxes = [(x, y, x + 100, y + 200) for x, y in corners]
    figures = [Character(id="a", name="A", box=(120, 150, 400, 600), face=(200, 170, 300, 270))]
    placed = marks.placed(page(Panel(id="p", box=PANEL, texts=texts(boxes), characters=figures)), {"a": "A"})
    squares = [mark.square for mark in placed]
    assert placed[0].label == "1" and clip(squares[0], PANEL) == squares[0]
    assert not any(area(clip(square, box)) for square in squares for box in boxes)
    assert not any(area(clip(*pair)) for pair in combinations(squares, 2))


def test_a_number_shrinks_to_fit_beside_lettering():
    ((_, square),) = marks.placed(page(Panel(id="p", box=PANEL, texts=texts([(135, 100, 700, 600)]))), {})
    assert square[2] <= 135


def test_a_letter_stands_on_its_own_figure_below_the_face():
    back = Character(id="a", name="A", box=(100, 100, 500, 600), face=(250, 120, 350, 220))
    front = Character(id="b", name="B", box=(240, 220, 700, 600), face=(550, 230, 650, 330))
    placed = dict(marks.placed(page(Panel(id="p", box=PANEL, characters=[back, front])), {"a": "A", "b": "B"}))
    for letter, own, other in (("A", back, front), ("B", front, back)):
        assert clip(placed[letter], own.box) == placed[letter]
        assert not area(clip(placed[letter], other.box)) and not area(clip(placed[letter], own.face))


def test_a_slanted_panels_number_stands_within_its_outline():
    slanted = Panel(id="p", box=PANEL, polygon=[(100, 100), (200, 100), (700, 600), (100, 600)])
    ((_, square),) = marks.placed(page(slanted), {})
    assert square[0] - square[1] < 100
