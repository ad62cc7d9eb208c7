"""Matching the texts and bodies of one spread between two versions of Manga109's annotations."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import TypeVar

from manga109story.geometry import iou, share_inside, union
from manga109story.schema import Text
from manga109story.sources.annotations import Figure, Spread

SAME_BOX = 0.6  # The IoU from which two versions' boxes are one thing, redrawn.
INSIDE = 0.7  # The share of a part's box that lies in the box that it was split from. Parts are drawn anew.
SAME_WORDS = 0.6  # The share of letters that agree. A new version also corrects some of them.
FILLS = 0.8  # The IoU from which boxes span an old one.
MAX_PARTS = 12  # Far more bubbles than one text ever covered.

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
    """The texts in an old box that it was split into. A box over two bubbles has room for other texts too."""
    if len(inside) > MAX_PARTS:
        return []
    whole = _letters(old)
    halves = [pair for pair in combinations(inside, 2) if _are_halves(old, *pair)]
    parts = list(max(halves, key=lambda pair: (_letters(*pair) & whole).total(), default=()))
    # Any further part has to hold words that are still missing. A lone sign could be there by chance.
    for text in sorted(inside, key=lambda text: -(_letters(text) & whole).total()):
        found = _letters(text) & (whole - _letters(*parts))
        has_words = sum(map(str.isalnum, found.elements())) > 1
        if text not in parts and has_words and found.total() >= SAME_WORDS * _letters(text).total():
            parts.append(text)
    return parts if halves or (_letters(*parts) & whole).total() >= SAME_WORDS * whole.total() else []


def _are_halves(old: Text, one: Text, other: Text) -> bool:
    """Whether two texts span an old box together, unless one has the old words and the other only new ones."""
    if not max(iou(one.box, old.box), iou(other.box, old.box)) < FILLS <= iou(union([one.box, other.box]), old.box):
        return False
    least, most = sorted((_letters(text) & _letters(old)).total() for text in (one, other))
    both = (_letters(one, other) & _letters(old)).total()
    return least == most or both > most


def _letters(*texts: Text) -> Counter[str]:
    return Counter("".join(unicodedata.normalize("NFKC", "".join(text.text for text in texts)).split()))


def _linkable(spread: Spread) -> list[Text | Figure]:
    return [*spread.texts, *spread.bodies]


def _nearest(one: Boxed, others: Sequence[Boxed]) -> Boxed | None:
    overlaps = [iou(one.box, other.box) for other in others]
    best = max(overlaps, default=0)
    return others[overlaps.index(best)] if best >= SAME_BOX and overlaps.count(best) == 1 else None
