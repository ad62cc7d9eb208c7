"""Matching the texts and bodies of one spread between two versions of Manga109's annotations."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from manga109story.geometry import iou, share_inside, union
from manga109story.schema import Text
from manga109story.sources.annotations import Figure, Spread

SAME_BOX = 0.6  # The IoU from which two versions' boxes are one thing, redrawn.
INSIDE = 0.7  # The share of a part's box that lies in the box that it was split from. Parts are drawn anew.
SAME_WORDS = 0.6  # The share of letters that agree. A new version also corrects some of them.
FILLS = 0.8  # The IoU from which boxes span an old one.

Boxed = TypeVar("Boxed", Text, Figure)


def is_renumbered(then: Spread, now: Spread) -> bool:
    """Whether an id of both versions has gone to something in another place."""
    places = {(type(each), each.id): each.box for each in _linkable(then)}
    return any(iou(places.get((type(each), each.id), each.box), each.box) < SAME_BOX for each in _linkable(now))


def has_split(then: Spread, now: Spread) -> bool:
    """Whether an old text has become several."""
    return any(count > 1 for count in Counter(old_text_ids(then.texts, now.texts).values()).values())


def counterparts(then: Sequence[Boxed], now: Sequence[Boxed]) -> dict[str, Boxed]:
    """For each old id, the current element in its place, where each is clearly the other's best match."""
    if {(each.id, each.box) for each in then} == {(each.id, each.box) for each in now}:
        return {each.id: each for each in now}
    pairs = ((old, _nearest(old, now)) for old in then)
    return {old.id: new for old, new in pairs if new and _nearest(new, then) is old}


def old_text_ids(then: Sequence[Text], now: Sequence[Text]) -> dict[str, str]:
    """For each current text's id, that of the old text which it is, or which it was split from."""
    same = counterparts(then, now)
    old_ids = {new.id: old_id for old_id, new in same.items()}
    unmatched = [text for text in now if text.id not in old_ids]
    claims: dict[str, list[str]] = {}
    for old in then:
        if inside := [text for text in unmatched if share_inside(text.box, old.box) >= INSIDE]:
            for part in _parts(old, [same[old.id], *inside] if old.id in same else inside):
                claims.setdefault(part.id, []).append(old.id)
    return {new_id: claimed[0] for new_id, claimed in claims.items() if len(claimed) == 1} | old_ids


def _parts(old: Text, inside: list[Text]) -> list[Text]:
    """Those of the texts in an old box that share out its words. A box over two bubbles has room for other texts."""
    whole = _letters(old)
    left, parts = whole.copy(), []
    for text in sorted(inside, key=lambda text: -(_letters(text) & whole).total()):
        letters = _letters(text)
        if letters and (letters == whole or (letters & left).total() >= SAME_WORDS * letters.total()):
            parts.append(text)
            left -= letters
    if parts and (whole - left).total() >= SAME_WORDS * whole.total():
        return parts
    # The words are missing or were typed anew, so only the boxes can tell: two that span the old one together.
    boxes = [text.box for text in inside]
    are_halves = len(boxes) == 2 and max(iou(box, old.box) for box in boxes) < FILLS <= iou(union(boxes), old.box)
    return inside if are_halves else []


def _letters(text: Text) -> Counter[str]:
    return Counter("".join(unicodedata.normalize("NFKC", text.text).split()))


def _linkable(spread: Spread) -> list[Text | Figure]:
    return [*spread.texts, *spread.bodies]


def _nearest(one: Boxed, others: Sequence[Boxed]) -> Boxed | None:
    overlaps = [iou(one.box, other.box) for other in others]
    best = max(overlaps, default=0)
    return others[overlaps.index(best)] if best >= SAME_BOX and overlaps.count(best) == 1 else None
