"""Trace the outline of the bubble around a block of lettering, if it has one.

Lengths are in the pixels of a page about 1,170 high, whose paper is 255.
"""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from manga109story.annotate.lettering import Lettering, cut, label_marks
from manga109story.geometry import Box, area, centre, clip, distance, grow, iou, share_inside, shift, union

PAPER = 205  # Low enough for a scan's noise, high enough for a hairline to stop a fill.
TONE = 30  # How far the grey of a toned bubble may vary.
CONTRAST = 60  # How far ink stands out from its ground.
REACH = 110  # How far a bubble reaches past the smallest text, and how far apart its texts lie.
GAPS = (2, 4, 8, 14)  # Half the widths of the breaks that are bridged: from a slip of the pen to a flash's rays.
LONGEST_CHAIN = 6  # Of joined bubbles.
HALO = 5  # The white rim that keeps letters legible on the art.
SMALLEST_BUBBLE = 500  # In pixels; it holds one letter.
LEVEL = 0.9  # A level box fills this much of its bounds, also with round corners.
NEAR = 3  # Ink this close to an outline is its line.
WHOLE_PANEL = 0.85  # An outline whose box has this IoU with its panel's is the panel's own.
FRAME = 8  # An outline this close to a panel's edge runs along its frame.
ALONG = 0.45  # The share of a panel background's outline that does.
DRAWING = 45  # A mark of this size that is no part of a text is art.

Gaps = Sequence[int]


def bounds(shape: np.ndarray) -> Box:
    """The box of an outline or of a mask."""
    x, y, width, height = cv2.boundingRect(shape)
    return x, y, x + width, y + height


def holds(outline: np.ndarray, box: Box) -> bool:
    return cv2.pointPolygonTest(outline, centre(box), measureDist=False) >= 0


def trace_bubble(
    page: np.ndarray, block: Lettering, blocks: Sequence[Lettering], panel: Box, gaps: Gaps
) -> np.ndarray | None:
    """The outline of the first fill from `block` that looks like a bubble. Joined bubbles share one outline."""
    chain = _chain(block, blocks)
    room = union(grow(box, REACH + int(0.6 * math.sqrt(area(box)))) for box in chain)
    near = grow(union(chain), REACH // 2)
    view, dx, dy = cut(page, room), -max(0, room[0]), -max(0, room[1])
    texts = [shift(box, dx, dy) for box, _ in blocks if area(clip(box, near))]
    words = [shift(box, dx, dy) for box, sure in blocks if (sure or box == block.box) and area(clip(box, room))]
    room, panel, text, *joined = (shift(box, dx, dy) for box in (room, panel, *chain))

    for ground, ink, bridged in _grounds(view, text, block.sure, gaps):
        for region, filled, gap in _fills(ground, text, joined, panel, bridged):
            box = clip(grow(filled, gap), (0, 0, view.shape[1], view.shape[0]))
            if share_inside(grow(box, 1), room) < 1 or iou(box, panel) > WHOLE_PANEL:
                continue
            outline = _outline(cut(region, box), gap) + np.array(box[:2], np.int32)
            if _is_background(outline, panel, gap) or not _has_bubble_shape(outline, text, texts, gap):
                continue
            # The remaining tests look only at the bubble and its line, which is a small part of the view.
            x, y = max(0, box[0] - NEAR), max(0, box[1] - NEAR)
            own, its_ink = outline - np.array([x, y], np.int32), cut(ink, grow(box, NEAR))
            if _is_inked_like_bubble(own, its_ink, shift(text, -x, -y), block.sure):
                is_scenery = is_sign(own) or _holds_art(own, its_ink, [shift(word, -x, -y) for word in words])
                return None if is_scenery else outline - np.array([dx, dy], np.int32)
    return None


def _outline(region: np.ndarray, gap: int) -> np.ndarray:
    """Of all that a disc of this radius covers from within the region."""
    if gap:
        region = cv2.dilate(region, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * gap + 1,) * 2))
    return max(cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)


def is_sign(outline: np.ndarray) -> bool:
    """A narration box is level. A slanted board, or one in perspective, is part of the scene."""
    hull = cv2.convexHull(outline)
    if cv2.contourArea(hull) > LEVEL * area(grow(bounds(outline), -1)):
        return False
    corners = cv2.approxPolyDP(hull, 0.012 * cv2.arcLength(hull, closed=True), closed=True)
    return len(corners) == 4 and cv2.contourArea(corners) > 0.95 * cv2.contourArea(hull)


def _is_background(outline: np.ndarray, panel: Box, gap: int) -> bool:
    """Whether it runs along the panel's frame and then bridges from figure to figure."""
    box = bounds(outline)
    if not gap or sum(abs(edge - frame) <= FRAME for edge, frame in zip(box, panel, strict=True)) < 3:
        return False
    start, end = outline[:, 0], np.roll(outline[:, 0], -1, axis=0)
    on_frame = (np.abs(np.tile((start + end) / 2, 2) - panel) <= FRAME).any(axis=1)
    lengths = np.hypot(*(end - start).T)
    is_convex = cv2.contourArea(outline) > 0.97 * cv2.contourArea(cv2.convexHull(outline))
    return bool(lengths[on_frame].sum() > ALONG * lengths.sum()) and not is_convex


def _holds_art(outline: np.ndarray, ink: np.ndarray, texts: Sequence[Box]) -> bool:
    """A screen or a frameless panel has a drawing beside its lettering. So may a bubble, but it is round."""
    hull = cv2.contourArea(cv2.convexHull(outline))
    if 0.9 * hull < cv2.contourArea(outline) and hull < LEVEL * area(bounds(outline)):
        return False
    inside = cv2.drawContours(np.zeros(ink.shape, np.uint8), [outline], 0, 1, cv2.FILLED)
    marks = cv2.drawContours(inside, [outline], 0, 0, 2 * HALO) & ink.view(np.uint8)
    for text in texts:
        cut(marks, grow(text, HALO))[:] = 0
    if cv2.countNonZero(marks) < 2 * DRAWING:
        return False
    _, _, width, height, _ = label_marks(marks)[1][1:].T
    return bool(((np.maximum(width, height) > DRAWING) & (np.minimum(width, height) > DRAWING / 3)).any())


def _chain(block: Lettering, blocks: Sequence[Lettering]) -> list[Box]:
    """The block's box, then those of the texts whose bubbles may be joined to its own."""
    chain = [block.box]
    for member in chain:
        if not block.sure or len(chain) > LONGEST_CHAIN:
            break
        chain += [box for box, sure in blocks if sure and box not in chain and distance(member, box) < REACH]
    return chain


def _grounds(view: np.ndarray, text: Box, sure: bool, gaps: Gaps) -> Iterator[tuple[np.ndarray, np.ndarray, Gaps]]:
    """What the bubble may be filled with (paper, then a tone or black), its ink, and the gaps worth bridging."""
    if np.mean(cut(view, text) >= PAPER) > 0.2:
        yield view >= PAPER, view < 255 - CONTRAST, gaps
    if sure:
        soft = cv2.GaussianBlur(view, (5, 5), 0)  # Screentone becomes a flat grey.
        tone = int(np.convolve(np.bincount(cut(soft, text).ravel(), minlength=256), np.ones(21), "same").argmax())
        if tone < PAPER + TONE:
            change = cv2.absdiff(soft, np.full_like(soft, tone))
            yield change <= TONE, change > CONTRAST, gaps[:1]


def _fills(
    ground: np.ndarray, text: Box, joined: Sequence[Box], panel: Box, gaps: Gaps
) -> Iterator[tuple[np.ndarray, Box, int]]:
    """Fill from the text, then again with ever wider discs, which breaks in the outline no longer let through.

    Gives where the disc's centre can be, the bounds of that, and the disc's radius.
    """
    if (found := _flood(ground, text)) is None:
        return
    yield *found, 0
    if not gaps:
        return
    depth = cv2.distanceTransform(_without_letters(ground, [text, *joined]), cv2.DIST_L2, 3)
    for gap in gaps:
        if (found := _flood(depth > gap, text)) is None:
            return
        region, filled = found
        yield region, filled, gap
        if share_inside(filled, panel) < 1:  # A bubble open to the gutter ends at its panel's edge.
            left, top, right, bottom = grow(panel, -gap)
            if found := _flood(cv2.rectangle(region, (left, top), (right - 1, bottom - 1), 0), text):
                yield *found, gap


def _flood(ground: np.ndarray, text: Box) -> tuple[np.ndarray, Box] | None:
    """The connected part of the ground that covers most of the text's middle, and its bounds.

    Only the middle counts, since a loose box overhangs a bubble.
    """
    ground = ground.view(np.uint8)
    around = grow(text, HALO + 1)  # The paper between tightly boxed letters is connected only outside their box.
    labels = cv2.connectedComponents(cut(ground, around), connectivity=4)[1]
    rows, columns = (slice(size // 5, size - size // 5) for size in labels.shape)
    middle = labels[rows, columns]
    if not middle.any():
        return None
    y, x = divmod(int(np.argmax(labels == np.bincount(middle[middle > 0]).argmax())), labels.shape[1])
    region = np.zeros((ground.shape[0] + 2, ground.shape[1] + 2), np.uint8)
    start = max(0, around[0]) + x, max(0, around[1]) + y
    left, top, width, height = cv2.floodFill(ground, region, start, 0, flags=4 | cv2.FLOODFILL_MASK_ONLY)[3]
    return region[1:-1, 1:-1], (left, top, left + width, top + height)


def _without_letters(ground: np.ndarray, texts: Sequence[Box]) -> np.ndarray:
    """The ground, with every mark that lies wholly in a text's box."""
    free = ground.copy()
    for box in (grow(text, 4) for text in texts):
        around = grow(box, 1)  # A mark that goes on outside the box shows in this rim.
        labels = cv2.connectedComponents((~cut(ground, around)).view(np.uint8))[1]
        rim = labels.copy()
        cut(rim, shift(box, -max(0, around[0]), -max(0, around[1])))[:] = 0
        cut(free, around)[:] |= (np.bincount(rim[rim > 0], minlength=labels.max(initial=0) + 1) == 0).take(labels)
    return free.view(np.uint8)


def _has_bubble_shape(outline: np.ndarray, text: Box, texts: Sequence[Box], gap: int) -> bool:
    """A bubble fits its lettering, and nearly all of it is in sight from there: spikes are, a leak is not."""
    size = cv2.contourArea(outline)
    held = [box for box in texts if holds(outline, box)]
    if text not in held or not max(SMALLEST_BUBBLE, area(text) / 5) < size < 8 * area(grow(union(held), 15)):
        return False
    # A wide disc finds some room around any text, so that room must be as plump as a bubble.
    if gap > GAPS[0] and size < max(area(text), 0.8 * cv2.contourArea(cv2.convexHull(outline))):
        return False
    start = cv2.approxPolyDP(outline, 2, closed=True)[:, 0] - np.array([centre(box) for box in held])[:, None]
    end = np.roll(start, -1, axis=1)
    swept = (start[..., 1] * end[..., 0] - start[..., 0] * end[..., 1]) / 2  # Negative where an edge faces away.
    hidden = -np.minimum(swept.max(axis=0), 0).sum()
    return hidden < size * (0.04 if gap else 0.09)


def _is_inked_like_bubble(outline: np.ndarray, ink: np.ndarray, text: Box, sure: bool) -> bool:
    """A bubble is drawn with a line, and is roomier than the halo of letters that stand on the art."""
    inside = cv2.drawContours(np.zeros(ink.shape, np.uint8), [outline], 0, 1, cv2.FILLED)
    edge = cv2.drawContours(np.zeros_like(inside), [outline], 0, 1)
    # The page's edge is a line too.
    near_ink = cv2.dilate(ink.view(np.uint8), np.ones((2 * NEAR + 1,) * 2, np.uint8), borderValue=(1,))
    drawn = cv2.mean(near_ink, edge)[0]
    marks = inside & ink.view(np.uint8)
    letters = shift(bounds(cut(marks, text)), max(0, text[0]), max(0, text[1]))
    if drawn < 0.6 or share_inside(bounds(outline), grow(letters, HALO)) == 1:
        return False
    return cv2.countNonZero(marks) < 0.3 * cv2.countNonZero(inside) and (sure or _is_centred(marks, inside, text))


def _is_centred(marks: np.ndarray, inside: np.ndarray, text: Box) -> bool:
    """A few marks are lettering only if they are most of what a plump shape holds, and stand in its middle."""
    box, marked = bounds(inside), bounds(marks)
    if cut(marks, text).sum() <= 0.4 * marks.sum() or inside.sum() < 0.55 * area(box):
        return False
    off_centre = max(abs(centre(marked)[axis] - centre(box)[axis]) / (box[axis + 2] - box[axis]) for axis in (0, 1))
    margin = cv2.distanceTransform(inside, cv2.DIST_L1, 3)[marks.view(bool)].min()
    return off_centre < 0.15 and margin >= 8
