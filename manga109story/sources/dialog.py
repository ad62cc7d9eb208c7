"""Speakers from Manga109Dialog, which links text ids to body ids.

The 2026 release of Manga109 renumbered its texts and split some, so an id that exists can still mean another text.
Links are therefore resolved in the version of the annotations that they fit, which is then matched to the current one.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from manga109story.errors import Damaged
from manga109story.schema import Text
from manga109story.sources.annotations import Spread
from manga109story.sources.markup import attribute, read_markup
from manga109story.sources.tree import File
from manga109story.sources.versions import counterparts, has_split, is_renumbered, old_text_ids

HOME = "https://github.com/manga109/public-annotations"
KEEP_OLDER = "Build from the whole release, with its older annotations.vYYYY.MM.DD folders"
UNRESOLVED_PAGES = 0.02  # A few edited pages lose their speakers. More than this share means other ids.

Links = list[tuple[str, str]]  # text id, body id
Version = dict[int, Spread]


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
    for version in _versions(older, current, linked):
        spoken = [index for index, links in linked.items() if links and index in version]
        unresolved = {index for index in spoken if not _resolves(linked[index], version[index])}
        if len(unresolved) <= UNRESOLVED_PAGES * len(spoken):
            known = [index for index in linked if index in version and index not in unresolved]
            texts = {index: _with_speakers(linked[index], version[index], current[index]) for index in known}
            lost = [
                f"page {i}: its links cannot be resolved" for i, links in linked.items() if links and i not in texts
            ]
            return Joined(texts, dialog.faults + lost)
    raise Damaged(
        f"its ids do not fit the annotations on {len(unresolved)} of {len(spoken)} pages, as happens when texts were "
        f"renumbered. {KEEP_OLDER}"
    )


def _versions(older: Iterable[Version], current: Version, linked: dict[int, Links]) -> Iterator[Version]:
    """The versions to try. The current one comes last, unless it numbers things as an older one does."""
    for version in older:
        if all(index in version and not is_renumbered(version[index], now) for index, now in current.items()):
            # Even then a split text's links reach only one of its parts, or none.
            split = [index for index in linked if has_split(version[index], current[index])]
            yield current | {index: version[index] for index in split if _resolves(linked[index], version[index])}
        yield version
    yield current


def _resolves(links: Links, spread: Spread) -> bool:
    texts, bodies = {text.id for text in spread.texts}, {body.id for body in spread.bodies}
    return all(text in texts and body in bodies for text, body in links)


def _with_speakers(links: Links, then: Spread, now: Spread) -> list[Text]:
    """A text that is new, or whose speaker's body is gone, stays "not annotated"."""
    bodies = counterparts(then.bodies, now.bodies)
    speakers: dict[str, list[str]] = {}
    for text_id, old_id in old_text_ids(then.texts, now.texts).items():
        linked = [body for linked_text, body in links if linked_text == old_id]
        if all(body in bodies for body in linked):
            speakers[text_id] = list(dict.fromkeys(bodies[body].name for body in linked))
    return [text.model_copy(update={"speakers": speakers.get(text.id)}) for text in now.texts]
