"""Speakers from Manga109Dialog, which links text ids to body ids.

The 2026 release of Manga109 renumbered its texts, so an id that exists can still mean another text. Links are
therefore resolved in the version of the annotations that they fit, and carried to the current one by box overlap.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from manga109story.errors import Damaged
from manga109story.geometry import iou
from manga109story.schema import Text
from manga109story.sources.annotations import Figure, Spread
from manga109story.sources.markup import attribute, read_markup
from manga109story.sources.tree import File

HOME = "https://github.com/manga109/public-annotations"
KEEP_OLDER = "Build from the whole release, with its older annotations.vYYYY.MM.DD folders"
SAME_BOX = 0.6  # The IoU from which two versions' boxes are one thing, redrawn.
STRAY_PAGES = 0.02  # A few edited pages lose their speakers. More than this share means other ids altogether.

Links = list[tuple[str, str]]  # text id, body id
Version = dict[int, Spread]
Boxed = TypeVar("Boxed", Text, Figure)


class Dialog(NamedTuple):
    pages: dict[int, Links]
    faults: list[str]


class Joined(NamedTuple):
    texts: dict[int, list[Text]]
    """The texts of each page whose speakers are known."""
    faults: list[str]


def read_dialog(file: File) -> Dialog:
    markup = read_markup(file)
    tags = {element.tag for page in markup.pages.values() for element in page}
    if tags and "speaker_to_text" not in tags:
        raise Damaged("it has no <speaker_to_text>, so it holds other annotations than Manga109Dialog's")
    pages, faults = {}, [f"page {each.index}: {each.cause}" for each in markup.broken]
    for index, page in markup.pages.items():
        try:
            links = page.iterchildren("speaker_to_text")
            pages[index] = [(attribute(link, "text_id"), attribute(link, "speaker_id")) for link in links]
        except Damaged as cause:
            faults.append(f"page {index}: {cause}")
    return Dialog(pages, faults + ([markup.fault] if markup.fault else []))


def join(dialog: Dialog, current: Version, older: Iterable[Version]) -> Joined:
    """Give the current texts their speakers. `older` are the versions from before the renumbering, newest first."""
    linked = {index: links for index, links in dialog.pages.items() if index in current}
    for version in _versions(older, current):
        spoken = [index for index, links in linked.items() if links and index in version]
        strays = {index for index in spoken if not _resolves(linked[index], version[index])}
        if len(strays) <= STRAY_PAGES * len(spoken):
            known = [index for index in linked if index in version and index not in strays]
            texts = {index: _carry(linked[index], version[index], current[index]) for index in known}
            lost = [
                f"page {i}: its links cannot be resolved" for i, links in linked.items() if links and i not in texts
            ]
            return Joined(texts, dialog.faults + lost)
    raise Damaged(
        f"its ids do not fit the annotations on {len(strays)} of {len(spoken)} pages, as happens when texts were "
        f"renumbered. {KEEP_OLDER}"
    )


def _versions(older: Iterable[Version], current: Version) -> Iterator[Version]:
    """The versions to try. The current one comes last, unless it numbers things as an older one does."""
    for version in older:
        if all(index in version and not _is_renumbered(version[index], now) for index, now in current.items()):
            yield current
        yield version
    yield current


def _is_renumbered(then: Spread, now: Spread) -> bool:
    """Whether an id of both versions has gone to something in another place."""
    places = {(type(each), each.id): each.box for each in _linkable(then)}
    return any(iou(places.get((type(each), each.id), each.box), each.box) < SAME_BOX for each in _linkable(now))


def _linkable(spread: Spread) -> list[Text | Figure]:
    return [*spread.texts, *spread.bodies]


def _resolves(links: Links, spread: Spread) -> bool:
    texts, bodies = {text.id for text in spread.texts}, {body.id for body in spread.bodies}
    return all(text in texts and body in bodies for text, body in links)


def _carry(links: Links, then: Spread, now: Spread) -> list[Text]:
    """A text that is new, or whose speaker's body is gone, stays "not annotated"."""
    texts, bodies = _counterparts(then.texts, now.texts), _counterparts(then.bodies, now.bodies)
    speakers: dict[str, list[str]] = {}
    for old_id, text in texts.items():
        linked = [body for linked_text, body in links if linked_text == old_id]
        if all(body in bodies for body in linked):
            speakers[text.id] = list(dict.fromkeys(bodies[body].name for body in linked))
    return [text.model_copy(update={"speakers": speakers.get(text.id)}) for text in now.texts]


def _counterparts(then: Sequence[Boxed], now: Sequence[Boxed]) -> dict[str, Boxed]:
    """For each old id, the current element in its place, where each is clearly the other's best match."""
    if {(each.id, each.box) for each in then} == {(each.id, each.box) for each in now}:
        return {each.id: each for each in now}
    pairs = ((old, _nearest(old, now)) for old in then)
    return {old.id: new for old, new in pairs if new and _nearest(new, then) is old}


def _nearest(one: Boxed, others: Sequence[Boxed]) -> Boxed | None:
    overlaps = [iou(one.box, other.box) for other in others]
    best = max(overlaps, default=0)
    return others[overlaps.index(best)] if best >= SAME_BOX and overlaps.count(best) == 1 else None
