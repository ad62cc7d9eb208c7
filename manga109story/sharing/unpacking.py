"""Restoring a pack's text from this build's dialogue."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from manga109story.sharing import pack_format
from manga109story.sharing.matching import Line
from manga109story.sharing.pack_format import Header, PackedPage
from manga109story.sharing.packing import lines_of
from manga109story.sharing.references import MismatchError, Parts, restore
from manga109story.workspace import moves, pictures
from manga109story.workspace.caption_sets import Caption
from manga109story.workspace.folder import Book, Workspace

GAP = "[This quoted dialogue that the build lacks.]"


class Target(NamedTuple):
    """What unpacking needs of a page of this build."""

    id: str
    book: Book
    fingerprint: str
    panels: list[str]
    detected: bool


class Restorer:
    def __init__(self, space: Workspace) -> None:
        self.lines: dict[str, list[Line]] = {}
        self._book_lines: dict[str, list[Line]] = {}
        self._by_source: dict[str, list[tuple[Target, str]]] = {}
        """The pages that a pack's `source` may mean, each with the fingerprint that it was made from."""
        self._restored: set[str] = set()
        for book in space.books():
            salts = {page: {signs.bare} for page, signs in pictures.read(space, book.records).items()}
            for move in moves.read(space, book).values():
                if move.old.fingerprint != move.new.fingerprint:
                    salts[move.new.page].add(move.old.fingerprint)
            for record in space.records(book):
                ids, detected = [each.id for each in record.panels], record.origins.panels == "detected"
                target = Target(record.id, book, record.fingerprint, ids, detected)
                for salt in {record.fingerprint, *salts.get(record.id, ())}:
                    self._by_source.setdefault(pack_format.source(salt), []).append((target, salt))
                self.lines[record.id] = lines_of(record)
                self._book_lines.setdefault(book.title, []).extend(self.lines[record.id])

    def captions(
        self, pages: Iterable[PackedPage], advance: Callable[[int], None]
    ) -> tuple[dict[Book, list[Caption]], dict[str, str]]:
        """The captions that surely fit, by book, and for each other page the reason."""
        restored: dict[Book, list[Caption]] = {}
        failures = {}
        for page in pages:
            advance(1)
            try:
                target, salt = self._target(page)
                caption = self._caption(page, target, salt)
            except MismatchError as reason:
                failures[page.page] = str(reason)
            else:
                restored.setdefault(target.book, []).append(caption)
                self._restored.add(target.id)
        return restored, failures

    def settings(self, header: Header) -> tuple[dict[str, Any], bool]:
        """The set's settings, and whether they are whole. A string that cannot be restored becomes `GAP`."""
        texts = []
        for parts in header.strings:
            try:
                texts.append(restore(parts, lambda page: self.lines.get(page, []), None))
            except MismatchError:
                texts.append(GAP)
        waiting = iter(texts)
        return pack_format.map_strings(header.settings, lambda _: next(waiting, GAP)), GAP not in texts

    def _target(self, page: PackedPage) -> tuple[Target, str]:
        """The page of this picture, whatever it is called here."""
        free = [each for each in self._by_source.get(page.source, []) if each[0].id not in self._restored]
        if not free:
            raise MismatchError(
                "the image or the annotations differ" if page.page in self.lines else "not in this build"
            )
        return max(free, key=lambda each: each[0].id == page.page)

    def _caption(self, page: PackedPage, target: Target, salt: str) -> Caption:
        def lines(quoted: str) -> list[Line]:
            if quoted == page.page:
                return self.lines[target.id]
            return self.lines.get(quoted, []) if target.id == page.page else self._book_lines[target.book.title]

        return Caption(
            **page.model_dump(include=pack_format.CARRIED) | {"page": target.id},
            fingerprint=target.fingerprint,
            panels={panel: restore(parts, lines, salt) for panel, parts in _fitted(page.panels, target).items()},
            story=restore(page.story, lines, salt),
        )


def _fitted(panels: dict[str, Parts], target: Target) -> dict[str, Parts]:
    """A pack holds no box, so panels that were detected otherwise are paired by their reading order."""
    if panels.keys() >= set(target.panels):
        return panels
    if target.detected and len(panels) == len(target.panels):
        pairs = list(zip(target.panels, panels, strict=True))
        if all(ours == theirs or ours not in panels for ours, theirs in pairs):
            return {ours: panels[theirs] for ours, theirs in pairs}
    raise MismatchError("the panels differ")
