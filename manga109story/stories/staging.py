"""Where the characters stand in their panels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from manga109story.geometry import Box, shift
from manga109story.stories.cast import Member, folded
from manga109story.stories.casting import cast_story
from manga109story.stories.generator import Figure, Figures
from manga109story.stories.layouts import Fractions, Layout, to_box, to_fractions
from manga109story.stories.lettering import Bodies, has_room, reads_from_right
from manga109story.stories.presence import Presence
from manga109story.stories.scaling import readable_size
from manga109story.stories.splitting import Scene
from manga109story.stories.typesetting import NOTO

HEIGHTS = (0.85, 0.78, 0.7, 0.63, 0.56, 0.49, 0.42)  # Of the panel. If the last leaves no room, bubbles cover bodies.
PADDING = 0.012  # Of the page's height, between a figure and the frame or the next figure.
STANDING = 0.45  # The width of a figure with no picture, for its height.
ROOMY = 0.5  # A panel's width for each figure, as a share of its height, at which they are not dwarfed.
THINNEST, WIDEST = 0.25, 2.0


def stage(
    scripts: Sequence[str],
    layout: Layout,
    size: tuple[int, int],
    cast: Sequence[Member | Figure] = (),
    own: Sequence[Figure] = (),
) -> Figures:
    """The figures of one page that is not lettered. `own` is the model's cast, whose pictures others may borrow."""
    members = [each if isinstance(each, Member) else Member.of(each) for each in cast]
    casting = cast_story([Scene(script) for script in scripts], members, own)
    return [place(panel, layout, index, size) or nobody(own) for index, panel in enumerate(casting.panels)]


def completed(
    figures: Figures | None, scripts: Sequence[str], layout: Layout, size: tuple[int, int], own: Sequence[Figure]
) -> Figures:
    """For a model with its `own` cast. Unknown panels are staged from their scripts, and missing pictures borrowed."""
    if figures is None or None in figures:
        staged = stage(scripts, layout, size, own=own)
        figures = [new if given is None else given for given, new in zip(figures or staged, staged, strict=True)]
    there = [figure for panel in figures for figure in panel or []]
    if all(figure.picture for figure in there):
        return figures
    cast = {folded(each.name): Member(name=each.name, look=each.look) for each in there if each.name}
    played = cast_story([Scene("")], list(cast.values()), own, [list(cast)]).members
    pictures = {folded(member.name): member.image() for member in played}
    return [
        panel and [replace(each, picture=each.picture or pictures.get(folded(each.name))) for each in panel]
        for panel in figures
    ]


def roomiest(layouts: Iterable[Layout], counts: Sequence[int], size: tuple[int, int]) -> Layout:
    """The first layout whose panels are wide enough for so many figures each, or else the nearest to that."""

    def room(layout: Layout) -> float:
        shapes = ((right - left) * size[0] / ((bottom - top) * size[1]) for left, top, right, bottom in layout)
        return min(ROOMY, *(shape / count if count else ROOMY for shape, count in zip(shapes, counts, strict=True)))

    return max(layouts, key=room)


def nobody(own: Sequence[Figure]) -> list[Figure] | None:
    """A panel that names no one is empty if the model can draw only its cast. Otherwise it may hold a crowd."""
    return [] if own else None


def place(
    presence: Presence,
    layout: Layout,
    index: int,
    size: tuple[int, int],
    dialogue: Sequence[str] = (),
    font: Path = NOTO,
    boxes: Sequence[Fractions] | None = None,
) -> list[Figure]:
    """Figures side by side at the foot of a panel, in reading order, as large as leaves room for the dialogue.

    `boxes` are their places, if a layout gives them.
    """
    members = presence.members
    pictures = [member.image() for member in members]
    if members and boxes is None:
        page = readable_size(size)
        panels = [to_box(box, page) for box in layout]
        shapes = [min(max(each.width / each.height, THINNEST), WIDEST) if each else STANDING for each in pictures]
        from_right = reads_from_right(panels)
        rows = list(_rows(shapes, panels[index], round(PADDING * page[1]), from_right))
        turns = [members.index(each) if each in members else None for each in presence.speakers[: len(dialogue)]]
        options = (Bodies(row, [None if turn is None else row[turn] for turn in turns]) for row in rows)
        fitting = (each.boxes for each in options if has_room(panels[index], each, dialogue, font, page[1], from_right))
        boxes = [to_fractions(box, page) for box in next(fitting, rows[-2])]
    return [
        Figure(m.name, box, m.look, picture) for m, box, picture in zip(members, boxes or [], pictures, strict=True)
    ]


def _rows(shapes: Sequence[float], panel: Box, padding: int, from_right: bool) -> Iterator[list[Box]]:
    """Ways to stand, from the largest: evenly spaced, or pushed to the sides with the room for bubbles between."""
    width, height, count = panel[2] - panel[0], panel[3] - panel[1], len(shapes)
    padding = min(padding, width // (4 * count + 4), height // 10)
    for share, is_even in product(HEIGHTS, (True, False)):
        tall = min(share * height, (width - (count + 1) * padding) / sum(shapes))
        spare = width - (count + 1) * padding - tall * sum(shapes)
        if is_even:
            gaps = [spare / (count + 1)] * count
        else:  # A figure that is alone stands at the far side, where the eye goes after the bubble.
            gaps = [0.85 * spare] if count == 1 else [0, *[spare / (count - 1)] * (count - 1)]
        row, edge = [], 0.0
        for shape, gap in zip(shapes, gaps, strict=True):
            start, edge = edge + padding + gap, edge + padding + gap + shape * tall
            left, right = (width - edge, width - start) if from_right else (start, edge)
            box = round(left), round(height - padding - tall), round(right), height - padding
            row.append(shift(box, panel[0], panel[1]))
        yield row
