"""Restoring a pack's text from this build's dialogue."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from manga109story.sharing import pack_cast, pack_format
from manga109story.sharing.matching import Line
from manga109story.sharing.pack_format import Header, PackedCharacter, PackedPage, unpack_values
from manga109story.sharing.packing import lines_of
from manga109story.sharing.references import MismatchError, Parts, restore
from manga109story.workspace import cast, moves, pictures
from manga109story.workspace.caption_sets import Caption
from manga109story.workspace.cast import Who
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
        self._space = space
        self._people: dict[Book, list[Who]] = {}
        self._casts: dict[str, list[PackedCharacter]] = {}
        """By the book's slug in the pack."""
        self._salts: dict[str, str] = {}
        """Each restored page's fingerprint where it was packed."""
        self._slugs: dict[Book, str] = {}
        """What the pack calls each book in which a page was restored."""
        for book in space.books():
            signs = pictures.read(space, book.records)
            salts = {page: {each.bare} for page, each in signs.items()}
            for move in moves.read(space, book):
                if move.new.page in salts and move.old.fingerprint != move.new.fingerprint:
                    salts[move.new.page].add(move.old.fingerprint)
            records = space.records(book)
            by_picture = pack_format.pictures_of(records, signs)
            self._people[book] = cast.people_in(space, book, records)
            for record in records:
                ids, detected = [each.id for each in record.panels], record.origins.panels == "detected"
                target = Target(record.id, book, record.fingerprint, ids, detected)
                for salt in {record.fingerprint, *salts.get(record.id, ())}:
                    self._by_source.setdefault(pack_format.source(salt), []).append((target, salt))
                if picture := by_picture.get(record.id):
                    self._by_source.setdefault(pack_format.source(picture), []).append((target, picture))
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
            slug = moves.Key(page.page, "").book
            self._casts.setdefault(slug, []).extend(page.cast)
            try:
                target, salt = self._target(page)
                caption = self._caption(page, target, salt)
            except MismatchError as reason:
                failures[page.page] = str(reason)
            else:
                restored.setdefault(target.book, []).append(caption)
                self._restored.add(target.id)
                self._slugs.setdefault(target.book, slug)
                self._salts[target.id] = salt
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

    def store_cast(self) -> None:
        """Add the pack's cast to each book in which `captions` restored a page."""
        for book, slug in self._slugs.items():
            if characters := self._casts[slug]:
                ours = self._book_lines[book.title]
                lines = [line._replace(fingerprint=self._salts.get(line.page, line.fingerprint)) for line in ours]
                pack_cast.store(self._space, book, self._people[book], characters, lines)

    def _target(self, page: PackedPage) -> tuple[Target, str]:
        """The page of this picture, whatever it is called here."""
        same = self._by_source.get(page.source, [])
        if not same and page.picture and page.salt:
            same = [(each, pack_format.masked(page.salt, key)) for each, key in self._by_source.get(page.picture, [])]
        free = [each for each in same if each[0].id not in self._restored]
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

        def text(parts: Parts) -> str:
            return restore(parts, lines, salt)

        panels = _fitted(list(page.panels), target)
        return Caption(
            **page.model_dump(include=pack_format.CARRIED) | {"page": target.id},
            fingerprint=target.fingerprint,
            panels={ours: text(page.panels[theirs]) for theirs, ours in panels.items()},
            story=text(page.story),
            panel_fields={
                panels.get(theirs, theirs): unpack_values(values, text) for theirs, values in page.panel_fields.items()
            },
            page_fields=unpack_values(page.page_fields, text),
            names={name: text(english) for name, english in page.names.items()},
        )


def _fitted(panels: list[str], target: Target) -> dict[str, str]:
    """Our panel id for each of theirs. A pack holds no box, so panels detected otherwise are paired by their order."""
    if set(panels) >= set(target.panels):
        return dict(zip(panels, panels, strict=True))
    if target.detected and len(panels) == len(target.panels):
        pairs = dict(zip(panels, target.panels, strict=True))
        if all(ours == theirs or ours not in pairs for theirs, ours in pairs.items()):
            return pairs
    raise MismatchError("the panels differ")
