"""Choose the edge along which a part of a page divides into panels, if any does.

An edge is judged on its chord, the stretch of it that lies in the part. It is a cut when it is one of four things: a
clear gutter, a gutter that a bubble or a figure crosses, a black gutter, or a single dividing line. What tells these
from a horizon or a door is at the chord's ends: a gutter opens onto the next one, while art stops at its frame.
"""

from typing import NamedTuple

import numpy as np

from manga109story.annotate.edges import Edges, Tracks
from manga109story.annotate.lines import LEVEL

SHORTEST_CHORD = 60
FRAME_WIDTH = 8  # A cut this near a side of the part would only peel off its frame.
DIVIDER_MARGIN = 75  # A line this near a side is a double frame, a door post or the edge of a narration box.

# Evidence is a share of the chord. Art is full of slanted lines and of short ones, so those need more.
SLANT_DOUBT = 0.25
STEEP, STEEP_DOUBT = 0.5, 0.2  # More again from this sine, for a diagonal.
SHARP, SHARP_DOUBT = 0.55, 0.4  # A line that meets a side at less than this slope is mostly a roof or a road.
WEDGE, WEDGE_DOUBT = (45, 140), 0.15  # A slanted line this far from a side leaves a wedge, which is seldom a panel.
CHANCE_LENGTH = 35
NONE = -1.0  # The evidence of a chord that cannot be a cut.

CLEAR = 0.98  # Paper all the way, but for dust.
LEAST_BORDER = 0.2  # Along a clear or a black gutter. The rest may run beside a borderless or a dark panel.
CROSSING = 0.7  # How much more a black gutter must show for each share of it that something covers.
LEAST_FRAME = 0.25  # Along a crossed gutter.
LEAST_STROKE = 0.4  # Along a divider. The rest may be lost in black.
RULED = 0.85  # A stroke this whole divides even a closed frame on a page that otherwise has gutters.
RULED_FROM_CORNER = 0.5  # Less will do where it prolongs the side of a staggered panel.
CROSSED_GUTTER, DIVIDER = 0.85, 0.75  # All the evidence that each needs, its ends included.
HINT = 0.45  # The worth of a stretch that fits a gutter without showing one: blank, black, or a second frame.

LONG_TAIL, TAIL_SHARE = 260, 0.35  # No bubble covers so much of the end of a gutter.
BARE, DRAWN_TAIL = 0.15, 0.75  # At most this much of such a stretch is a line, and this much blank.

# What each end of the chord adds to the evidence or takes from it.
OPEN_END, DRAWN_END = 0.15, 0.1
FRAMED_END, FRAMED_DIVIDER = 0.2, 0.3
BUTTING_END = 0.35
LOST_ENDS = 0.15  # A line that is lost in black at both ends is mostly the side of a narration box.


class Cut(NamedTuple):
    line: int
    point: np.ndarray
    normal: np.ndarray
    """A unit vector towards the light side."""
    shared: bool
    """Whether the ink on the dark side also frames the panel on the light side."""
    is_clear: bool
    """Whether nothing crosses it."""


class _Chords(NamedTuple):
    lines: np.ndarray
    start: np.ndarray
    end: np.ndarray
    room: np.ndarray
    """How far the part reaches on the line's narrower side."""
    is_sharp: np.ndarray
    """Whether it meets a side of the part at a sharp angle."""


class _Ends(NamedTuple):
    """For each chord, how many of its two ends..."""

    open: np.ndarray
    """...lead out of the part through paper."""
    framed: np.ndarray
    """...stop at a frame that has paper beyond it."""
    drawn: np.ndarray
    """...are inked up to the side of the part."""
    black: np.ndarray
    """...go on into black."""
    stroked: np.ndarray
    """...show a line, and are not lost in black."""
    corner: np.ndarray
    """...are the corner of a frame, with paper around it."""
    butting: np.ndarray
    """...are inked up to such a frame, as a pole is. A gutter stops at one only where a bubble covers it."""


def best_cut(part: np.ndarray, edges: Edges) -> tuple[Cut | None, float]:
    """The edge that best divides a convex polygon, or None when it is a single panel; and how clear that verdict is."""
    chords = _chords(part, edges)
    on, ends = edges.shares(chords.lines, chords.start, chords.end), _ends(chords, edges)
    slant = np.abs(edges.along[chords.lines]).min(axis=1)
    doubt = SLANT_DOUBT * (slant > LEVEL) + STEEP_DOUBT * (slant > STEEP) + CHANCE_LENGTH / (chords.end - chords.start)

    clear = (ends.open == 2) & (on.white > CLEAR) & (on.border - doubt > LEAST_BORDER)
    doubt = doubt + SHARP_DOUBT * (chords.is_sharp & ~clear)
    doubt = doubt + WEDGE_DOUBT * ((slant > LEVEL) & (chords.room > WEDGE[0]) & (chords.room < WEDGE[1]))
    black = _as_black_gutter(on, ends, doubt)
    divider = np.where(chords.room > DIVIDER_MARGIN, _as_divider(on, ends, doubt, edges.guttered), NONE)
    surplus = np.maximum.reduce([np.where(clear, 1, NONE), black, divider, _as_crossed_gutter(on, ends, doubt)])
    cuts = np.flatnonzero(surplus > 0)
    if not len(cuts):
        return None, -float(surplus.max(where=chords.room > DIVIDER_MARGIN, initial=NONE))
    # The cut that crosses least goes first, since a line that ends at another must not be carried on past it.
    merit = on.drawn + on.blank + clear + HINT * (on.stroke + (black > 0)) - doubt
    best = cuts[merit[cuts].argmax()]
    line, shared = chords.lines[best], bool(black[best] > 0 or ends.open[best] == 0)
    cut = Cut(line, edges.origin[line], edges.normal[line], shared, is_clear=bool(clear[best]))
    return cut, float(surplus[best]) if chords.room[best] > DIVIDER_MARGIN else 1


def across_end(cut: Cut, part: np.ndarray, edges: Edges) -> Cut | None:
    """The cut across the end of a gutter that stops at a longer neighbour, whose art it would otherwise run through."""
    if cut.is_clear:
        return None
    chords = _chords(part, edges)
    start, end = (int(each[chords.lines == cut.line][0]) for each in (chords.start, chords.end))
    paired = start + np.flatnonzero(np.diff(Tracks(*edges.totals[:, cut.line, start : end + 1]).paired))
    if len(paired) < SHORTEST_CHORD or chords.room[chords.lines == cut.line] < DIVIDER_MARGIN:
        return None
    for stop, tail in (paired[0], (start, paired[0])), (paired[-1], (paired[-1], end)):
        on = edges.shares(np.array(cut.line), *np.array(tail))
        if (
            tail[1] - tail[0] > max(LONG_TAIL, TAIL_SHARE * (end - start))
            and on.stroke < BARE
            and on.blank < DRAWN_TAIL
        ):
            along = edges.along[cut.line]
            return cut._replace(point=cut.point + stop * along, normal=along, shared=False)
    return None


# Each of these gives the evidence that chords have beyond what they need to be such a cut.


def _as_black_gutter(on: Tracks, ends: _Ends, doubt: np.ndarray) -> np.ndarray:
    needed = LEAST_BORDER + CROSSING * (1 - on.black) + LOST_ENDS * (ends.stroked == 0)
    return np.where(ends.black == 2, on.shore - doubt - needed, NONE)


def _as_crossed_gutter(on: Tracks, ends: _Ends, doubt: np.ndarray) -> np.ndarray:
    along = on.border + HINT * (on.blank + on.paired + on.drawn - on.border)
    at_ends = OPEN_END * ends.open + DRAWN_END * ends.drawn - FRAMED_END * ends.framed - BUTTING_END * ends.butting
    leads_out = (ends.open > 0) | ((on.paired > LEAST_FRAME) & (ends.framed < 2))
    return np.where(leads_out & (on.frame > LEAST_FRAME), along + at_ends - doubt - CROSSED_GUTTER, NONE)


def _as_divider(on: Tracks, ends: _Ends, doubt: np.ndarray, guttered: bool) -> np.ndarray:
    ruled = on.stroke - on.black - doubt > np.where(ends.corner > 0, RULED_FROM_CORNER, RULED)
    at_ends = (
        DRAWN_END * ends.drawn - FRAMED_DIVIDER * ends.framed * (guttered & ~ruled) - LOST_ENDS * (ends.stroked == 0)
    )
    return np.where(on.stroke > LEAST_STROKE, (on.bold + on.stroke) / 2 + at_ends - doubt - DIVIDER, NONE)


def _chords(part: np.ndarray, edges: Edges) -> _Chords:
    """Where the edges that run through a convex polygon enter and leave it."""
    corners = part[None] - edges.origin[:, None]
    side, at = ((corners * vectors[:, None]).sum(axis=2) for vectors in (edges.normal, edges.along))
    next_side, next_at = np.roll(side, 1, axis=1), np.roll(at, 1, axis=1)
    crosses = (side > 0) != (next_side > 0)
    meets = (at + (next_at - at) * side / np.where(crosses, side - next_side, 1)).round().astype(int)
    start = meets.min(axis=1, where=crosses, initial=edges.totals.shape[2])
    end = meets.max(axis=1, where=crosses, initial=0)
    room = np.minimum(side.max(axis=1), -side.min(axis=1))
    is_sharp = (crosses & (np.abs(next_side - side) < SHARP * np.abs(next_at - at))).any(axis=1)
    lines = np.flatnonzero((room > FRAME_WIDTH) & (end - start > SHORTEST_CHORD))
    return _Chords(lines, start[lines], end[lines], room[lines], is_sharp[lines])


def _ends(chords: _Chords, edges: Edges) -> _Ends:
    def probe(outer: int, inner: int) -> Tracks:
        """Measure a short stretch at both ends of the chords. Its limits count inwards from the end."""
        lines, start, end, *_ = chords
        return edges.shares(lines, np.stack([start + outer, end - inner]), np.stack([start + inner, end - outer]))

    outside, across, inside = probe(-6, -3), probe(-3, 6), probe(0, 30)
    is_open = across.white == 1
    tests = (
        is_open,
        ~is_open & (outside.white == 1),
        inside.drawn > 0.5,
        outside.black == 1,
        inside.stroke > 0.5,
        is_open & (inside.frame > 0.5),
        ~is_open & (outside.white == 1) & (inside.border > 0.5),
    )
    return _Ends(*(test.sum(axis=0) for test in tests))
