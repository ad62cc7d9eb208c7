"""Giving each text and character its panel."""

from collections.abc import Sequence

from manga109story.annotate.order import order_texts
from manga109story.geometry import Box, area, centre, clip_polygon, corners, distance, polygon_area, share_inside
from manga109story.schema import Character, Direction, Page, Panel, Text

ABOUT_EQUAL = 0.1  # Boxes are drawn by hand, so shares this close decide nothing.
INSET = 0.9  # A panel with this share inside a larger one is drawn on top of it.


def assign(
    panels: Sequence[Panel],
    texts: Sequence[Text] | None,
    characters: Sequence[Character] | None,
    direction: Direction = "rtl",
) -> list[Panel]:
    """The same panels, holding exactly these texts (in reading order) and characters. None stays None."""
    said: list[list[Text]] = [[] for _ in panels]
    shown: list[list[Character]] = [[] for _ in panels]
    for text in sorted(texts or [], key=lambda text: (text.box, text.text)):
        said[home(text.box, panels)].append(text)
    reading = -1 if direction == "rtl" else 1
    for character in sorted(characters or [], key=lambda one: (reading * centre(one.bounds)[0], one.bounds, one.id)):
        shown[home(character.bounds, panels)].append(character)
    return [
        panel.model_copy(
            update={
                "texts": None if texts is None else [own[i] for i in order_texts([t.box for t in own], direction)],
                "characters": None if characters is None else cast,
            }
        )
        for panel, own, cast in zip(panels, said, shown, strict=True)
    ]


def by_boxes(page: Page) -> list[Panel]:
    """A page's panels with the texts that their boxes alone give them, so that a better outline changes nothing."""
    if all(map(is_rectangle, page.panels)):
        return page.panels
    boxes = [panel.box for panel in page.panels]
    held = ((text.box, index) for index, panel in enumerate(page.panels) for text in panel.texts or [])
    if all(_holder(text, boxes, [share_inside(text, box) for box in boxes]) == index for text, index in held):
        return page.panels
    plain = [Panel(id=panel.id, box=panel.box) for panel in page.panels]
    return assign(plain, page.contents()[0], None, page.direction)


def is_rectangle(panel: Panel) -> bool:
    return panel.polygon is None or panel.polygon == corners(panel.box)


def home(box: Box, panels: Sequence[Panel]) -> int:
    """The index of the panel that holds most of a box, or else of the nearest."""
    return _holder(box, [panel.box for panel in panels], [_share(box, panel) for panel in panels])


def _holder(box: Box, boxes: Sequence[Box], shares: list[float]) -> int:
    most = max(shares)
    if most == 0:
        return min(range(len(boxes)), key=lambda i: (distance(box, boxes[i]), _off_centre(box, boxes[i])))
    holders = [i for i, share in enumerate(shares) if share > 0 and share >= most - ABOUT_EQUAL]
    if len(holders) == 1:
        return holders[0]
    on_top = [i for i in holders if not any(_is_inset(boxes[j], boxes[i]) for j in holders)]
    return min(on_top, key=lambda i: _off_centre(box, boxes[i]))


def _share(box: Box, panel: Panel) -> float:
    share = share_inside(box, panel.box)
    if share == 0 or is_rectangle(panel):
        return share
    return polygon_area(clip_polygon(panel.polygon or [], box)) / area(box)


def _is_inset(inner: Box, outer: Box) -> bool:
    return area(inner) < area(outer) and share_inside(inner, outer) >= INSET


def _off_centre(box: Box, panel: Box) -> float:
    (x, y), (middle_x, middle_y) = centre(box), centre(panel)
    return abs(x - middle_x) / max(panel[2] - panel[0], 1) + abs(y - middle_y) / max(panel[3] - panel[1], 1)
