"""Restoring a pack's text from this build's dialogue."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from manga109story.sharing import pack_format
from manga109story.sharing.matching import Line
from manga109story.sharing.pack_format import Header, PackedPage
from manga109story.sharing.packing import lines_of
from manga109story.sharing.references import MismatchError, restore
from manga109story.workspace.caption_sets import Caption
from manga109story.workspace.folder import Workspace

GAP = "[This quoted dialogue that the build lacks.]"


class Target(NamedTuple):
    """What unpacking needs of a page of this build."""

    book: str
    fingerprint: str
    panels: set[str]


class Restorer:
    def __init__(self, space: Workspace) -> None:
        self.targets: dict[str, Target] = {}
        self.lines: dict[str, list[Line]] = {}
        for book in space.books():
            for record in space.records(book):
                self.targets[record.id] = Target(book.title, record.fingerprint, {each.id for each in record.panels})
                self.lines[record.id] = lines_of(record)

    def captions(
        self, pages: Iterable[PackedPage], advance: Callable[[int], None]
    ) -> tuple[dict[str, list[Caption]], dict[str, str]]:
        """The captions that surely fit, by book, and for each other page the reason."""
        restored: dict[str, list[Caption]] = {}
        failures = {}
        for page in pages:
            advance(1)
            try:
                caption = self._caption(page)
            except MismatchError as reason:
                failures[page.page] = str(reason)
            else:
                restored.setdefault(self.targets[page.page].book, []).append(caption)
        return restored, failures

    def settings(self, header: Header) -> tuple[dict[str, Any], bool]:
        """The set's settings, and whether they are whole. A string that cannot be restored becomes `GAP`."""
        texts = []
        for parts in header.strings:
            try:
                texts.append(restore(parts, self.lines, None))
            except MismatchError:
                texts.append(GAP)
        waiting = iter(texts)
        return pack_format.map_strings(header.settings, lambda _: next(waiting, GAP)), GAP not in texts

    def _caption(self, page: PackedPage) -> Caption:
        target = self.targets.get(page.page)
        if target is None:
            raise MismatchError("not in this build")
        if pack_format.source(target.fingerprint) != page.source:
            raise MismatchError("the image or the annotations differ")
        if not target.panels <= page.panels.keys():
            raise MismatchError("the panels differ")
        return Caption(
            **page.model_dump(include=pack_format.CARRIED),
            fingerprint=target.fingerprint,
            panels={panel: restore(parts, self.lines, target.fingerprint) for panel, parts in page.panels.items()},
            story=restore(page.story, self.lines, target.fingerprint),
        )
