"""Giving each text and character its panel."""

from collections.abc import Sequence

from manga109story.annotate.order import order_texts
from manga109story.geometry import Box, area, centre, distance, share_inside
from manga109story.schema import Character, Direction, Panel, Text

ABOUT_EQUAL = 0.1  # Boxes are drawn by hand, so shares this close decide nothing.
INSET = 0.9  # A panel with this share inside a larger one is drawn on top of it.


def assign(
    panels: Sequence[Panel],
    texts: Sequence[Text] | None,
    characters: Sequence[Character] | None,
    direction: Direction = "rtl",
) -> list[Panel]:
    """The same panels, holding exactly these texts (in reading order) and characters. None stays None."""
    boxes = [panel.box for panel in panels]
    said: list[list[Text]] = [[] for _ in panels]
    shown: list[list[Character]] = [[] for _ in panels]
    for text in sorted(texts or [], key=lambda text: (text.box, text.text)):
        said[home(text.box, boxes)].append(text)
    reading = -1 if direction == "rtl" else 1
    for character in sorted(characters or [], key=lambda one: (reading * centre(one.bounds)[0], one.bounds, one.id)):
        shown[home(character.bounds, boxes)].append(character)
    return [
        panel.model_copy(
            update={
                "texts": None if texts is None else [own[i] for i in order_texts([t.box for t in own], direction)],
                "characters": None if characters is None else cast,
            }
        )
        for panel, own, cast in zip(panels, said, shown, strict=True)
    ]


def home(box: Box, panels: Sequence[Box]) -> int:
    """The index of the panel that holds most of a box, or else of the nearest."""
    shares = [share_inside(box, panel) for panel in panels]
    most = max(shares)
    if most == 0:
        return min(range(len(panels)), key=lambda i: (distance(box, panels[i]), _off_centre(box, panels[i])))
    holders = [i for i, share in enumerate(shares) if share > 0 and share >= most - ABOUT_EQUAL]
    on_top = [i for i in holders if not any(_is_inset(panels[j], panels[i]) for j in holders)]
    # The boxes of slanted panels overlap; the one whose middle is nearer is the one that the art belongs to.
    return min(on_top, key=lambda i: _off_centre(box, panels[i]))


def _is_inset(inner: Box, outer: Box) -> bool:
    return area(inner) < area(outer) and share_inside(inner, outer) >= INSET


def _off_centre(box: Box, panel: Box) -> float:
    (x, y), (middle_x, middle_y) = centre(box), centre(panel)
    return abs(x - middle_x) / max(panel[2] - panel[0], 1) + abs(y - middle_y) / max(panel[3] - panel[1], 1)
