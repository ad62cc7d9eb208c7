"""Whether the character that is drawn is the one that was named."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image

from manga109story.geometry import Box, area
from manga109story.schema import is_named
from manga109story.scoring.cast import nearest, scored_box
from manga109story.scoring.copies import PASTED, likeness
from manga109story.scoring.sample import NotComputed, Sample


class Appearance(NamedTuple):
    character: str
    places: list[Box]
    """Where the character is looked for."""
    reference: Image.Image | None
    """The picture that the system was given."""


def character_match(sample: Sample) -> list[bool] | None:
    """For each named figure, whether the nearest of the book's cast is that character. A pasted reference is a miss."""
    network, appearances = sample.network("siglip"), list(_appearances(sample))
    if not appearances:
        return None
    references = {each.character: each.reference for each in appearances if each.reference}
    cast = sample.cast.vectors(sample.page, references)
    if len(cast) < 2:  # Any figure would be right.
        return None
    appearances = [each for each in appearances if each.character in cast]
    places = sorted({box for each in appearances for box in each.places})
    vectors = network.pictures([sample.scaled.crop(box) for box in places]) if places else []
    seen = {box: nearest(vector, cast) for box, vector in zip(places, vectors, strict=True)}
    return [each.character in map(seen.get, each.places) and not _is_pasted(each, sample) for each in appearances]


def copied(sample: Sample) -> list[bool]:
    """For each figure that came with a picture that its book draws only once, whether it is that picture."""
    if sample.inputs.figures is None:
        raise NotComputed("no figures were given")
    return [_is_like_reference(each, sample) for each in _appearances(sample) if _can_tell_copy(each, sample)]


def _is_pasted(appearance: Appearance, sample: Sample) -> bool:
    return _is_like_reference(appearance, sample) and _can_tell_copy(appearance, sample)


def _is_like_reference(appearance: Appearance, sample: Sample) -> bool:
    _, places, reference = appearance
    return reference is not None and any(likeness(sample.scaled.crop(box), reference) >= PASTED for box in places)


def _can_tell_copy(appearance: Appearance, sample: Sample) -> bool:
    """Where the book repeats a drawing, a copy cannot be told from a right figure."""
    character, _, reference = appearance
    return reference is not None and not sample.cast.repeats(character, reference)


def _appearances(sample: Sample) -> Iterator[Appearance]:
    """A figure is looked for in its given box. Without one it may be anywhere in its panel."""
    for index, panel in enumerate(sample.page.panels):
        characters, figures = panel.characters or [], sample.inputs.figures and sample.inputs.figures[index]
        anywhere = _columns(sample.panels[index], len(characters)) if index < len(sample.panels) else []
        for number, who in enumerate(characters):
            if is_named(who.name) and area(who.bounds):
                places = [scored_box(who, sample.page)] if sample.is_read_by_layout else anywhere
                yield Appearance(who.id, places, figures[number].picture if figures else None)


def _columns(panel: Box, figures: int) -> list[Box]:
    """One for each figure, since figures mostly stand side by side."""
    left, top, right, bottom = panel
    edges = np.linspace(left, right, figures + 1).round().astype(int).tolist()
    return [(start, top, end, bottom) for start, end in pairwise(edges) if end > start]
