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
DIVIDER_MARGIN = 20  # A line this near a side is a double frame.

# Evidence is a share of the chord. Art is full of slanted lines and of short ones, so those need more.
SLANT_DOUBT = 0.25
CHANCE_LENGTH = 35

CLEAR = 0.98  # Paper all the way, but for dust.
LEAST_BORDER = 0.2  # Along a clear or a black gutter. The rest may run beside a borderless or a dark panel.
CROSSING = 0.7  # How much more a black gutter must show for each share of it that something covers.
LEAST_FRAME = 0.25  # Along a crossed gutter.
LEAST_STROKE = 0.4  # Along a divider. The rest may be lost in black.
RULED = 0.85  # A stroke this whole divides even a closed frame on a page that otherwise has gutters.
CROSSED_GUTTER, DIVIDER = 0.85, 0.75  # All the evidence that each needs, its ends included.
HINT = 0.45  # The worth of a stretch that fits a gutter without showing one: blank, black, or a second frame.

# What each end of the chord adds to the evidence or takes from it.
OPEN_END, DRAWN_END = 0.15, 0.1
FRAMED_END, FRAMED_DIVIDER = 0.2, 0.3


class Cut(NamedTuple):
    point: np.ndarray
    normal: np.ndarray
    """A unit vector towards the light side."""
    shared: bool
    """Whether the ink on the dark side also frames the panel on the light side."""


class _Chords(NamedTuple):
    lines: np.ndarray
    start: np.ndarray
    end: np.ndarray
    room: np.ndarray
    """How far the part reaches on the line's narrower side."""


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


def best_cut(part: np.ndarray, edges: Edges) -> Cut | None:
    """The edge that best divides a convex polygon, or None when it is a single panel."""
    chords = _chords(part, edges)
    on, ends = edges.shares(chords.lines, chords.start, chords.end), _ends(chords, edges)
    slanted = np.abs(edges.along[chords.lines]).min(axis=1) > LEVEL
    doubt = SLANT_DOUBT * slanted + CHANCE_LENGTH / (chords.end - chords.start)

    clear = (ends.open == 2) & (on.white > CLEAR) & (on.border - doubt > LEAST_BORDER)
    black = (ends.black == 2) & (on.shore - doubt > LEAST_BORDER + CROSSING * (1 - on.black))
    divider = _is_divider(on, ends, doubt, edges.guttered) & (chords.room > DIVIDER_MARGIN)
    cuts = np.flatnonzero(clear | black | divider | _is_crossed_gutter(on, ends, doubt))
    if not len(cuts):
        return None
    # The cut that crosses least goes first, since a line that ends at another must not be carried on past it.
    merit = on.drawn + on.blank + clear + HINT * (on.stroke + black) - doubt
    best = cuts[merit[cuts].argmax()]
    line = chords.lines[best]
    return Cut(edges.origin[line], edges.normal[line], shared=bool(black[best] or ends.open[best] == 0))


def _is_crossed_gutter(on: Tracks, ends: _Ends, doubt: np.ndarray) -> np.ndarray:
    along = on.border + HINT * (on.blank + on.paired + on.drawn - on.border)
    at_ends = OPEN_END * ends.open + DRAWN_END * ends.drawn - FRAMED_END * ends.framed
    leads_out = (ends.open > 0) | (on.paired > LEAST_FRAME)
    return leads_out & (on.frame > LEAST_FRAME) & (along + at_ends - doubt > CROSSED_GUTTER)


def _is_divider(on: Tracks, ends: _Ends, doubt: np.ndarray, guttered: bool) -> np.ndarray:
    ruled = on.stroke - on.black - doubt > RULED
    at_ends = DRAWN_END * ends.drawn - FRAMED_DIVIDER * ends.framed * (guttered & ~ruled)
    return (on.stroke > LEAST_STROKE) & ((on.bold + on.stroke) / 2 + at_ends - doubt > DIVIDER)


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
    lines = np.flatnonzero((room > FRAME_WIDTH) & (end - start > SHORTEST_CHORD))
    return _Chords(lines, start[lines], end[lines], room[lines])


def _ends(chords: _Chords, edges: Edges) -> _Ends:
    def probe(outer: int, inner: int) -> Tracks:
        """Measure a short stretch at both ends of the chords. Its limits count inwards from the end."""
        lines, start, end, _ = chords
        return edges.shares(lines, np.stack([start + outer, end - inner]), np.stack([start + inner, end - outer]))

    outside, across, inside = probe(-6, -3), probe(-3, 6), probe(0, 30)
    is_open = across.white == 1
    tests = is_open, ~is_open & (outside.white == 1), inside.drawn > 0.5, outside.black == 1
    return _Ends(*(test.sum(axis=0) for test in tests))
