"""Making captions and corrections follow their pictures from one build to the next. See docs/formats.md."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from manga109story.building.known_pages import JOURNAL, Known, KnownPages, keys_of, pages_of, work_files
from manga109story.storage import files
from manga109story.workspace import moves
from manga109story.workspace.folder import Book, Workspace
from manga109story.workspace.moves import Key, Move

FOLLOWED = Path("markers", "followed")


def has_new_work(workspace: Workspace) -> bool:
    """Whether captions or corrections came since the last build. Those from a backup may have earlier names."""
    marker = workspace.root / FOLLOWED
    return _work_stamp(workspace) != (marker.read_text("utf-8") if marker.exists() else files.digest([]))


def _work_stamp(workspace: Workspace) -> str:
    journals = [*work_files(workspace), *workspace.root.glob(JOURNAL)]
    return files.digest([(file.name, file.stat().st_size) for file in journals])


class Follower:
    """Made only when something differs from the last build, since it reads every caption."""

    def __init__(self, workspace: Workspace, last_build: list[Book]) -> None:
        self._workspace, self._last_build = workspace, last_build
        self.known = KnownPages(workspace)
        # A caption run may be under way, and store its replies under the last build's names.
        self._is_needed = bool(self.known.by_key or work_files(workspace) or (workspace.root / "captions").exists())
        if self._is_needed:
            self.known.learn([book.records for book in last_build])

    def follow(self, books: list[Book], copies: list[list[str]]) -> None:
        """Find each page's other names, and leave the moves by which its journals are read.

        `copies` are the groups of titles that hold the same pictures.
        """
        workspace, copies = self._workspace, [group for group in copies if len(group) > 1]
        if not self._is_needed and not copies:
            return
        keys = {book.title: keys_of(workspace, book.records) for book in books}
        present = set[Key]().union(*keys.values())
        unchanged = {key for book in self._last_build for key in keys_of(workspace, book.records) & present}
        for book in books:
            self.known.add(list(self._with_former_names(book, present, unchanged)))
        for group in copies:
            self._share(set[Key]().union(*(keys[title] for title in group)))
        by_book: defaultdict[str, list[Move]] = defaultdict(list)
        for page in (self.known.by_key[key] for key in sorted(present)):
            for move in (_move(self.known.by_key[key], page) for key in page.former):
                by_book[page.key.book].append(move)
                if move.old.book != page.key.book and move.old not in present:
                    by_book[move.old.book].append(move)  # Or a book with that title would take its entries for stale.
        for book in books:
            moves.save(workspace, book.records, by_book[files.slug(book.title)])
        files.write(workspace.root / FOLLOWED, _work_stamp(workspace))

    def _with_former_names(self, book: Book, present: set[Key], unchanged: set[Key]) -> Iterator[Known]:
        pages, known = list(pages_of(self._workspace, book.records)), self.known
        last_repeat = {page.pixels or page.key.fingerprint: page.repeat for page in pages}
        staying = [known.by_key[page.key] for page in pages if page.key in unchanged and page.key in known.by_key]
        taken = {key for page in staying for key in page.former}
        for page in pages:
            is_last, is_new = page.repeat == last_repeat[page.pixels or page.key.fingerprint], page.key not in unchanged
            same = known.matching(page.signs)
            gone = [
                each
                for each in same
                if each.key not in present and each.key not in taken
                # Equal pictures in one book are paired in order.
                if each.repeat <= page.repeat or is_last
                # An unchanged page was not renamed, but captions from a backup may still be its own.
                if is_new or each.lost
            ]
            others = _earlier(page, gone)
            taken |= {key for each in others for key in (each.key, *each.former)}
            if is_new and not others:
                others = [each for each in same if each.key in unchanged and each.key.book == page.key.book][:1]
                others += [each for each in known.matching([page.scan]) if _is_other_cut(each, page)]
            before = known.by_key.get(page.key)
            yield _also_named(page.model_copy(update={"views": before and before.views}), others, before)

    def _share(self, keys: set[Key]) -> None:
        """In copies of one book, a picture has one set of captions and corrections."""
        equal: dict[tuple[str, int], list[Known]] = {}
        for page in (self.known.by_key[key] for key in sorted(keys)):
            equal.setdefault((page.pixels or page.key.page, page.repeat), []).append(page)
        self.known.add(_also_named(page, pages, page) for pages in equal.values() for page in pages)


def _also_named(page: Known, others: list[Known], before: Known | None) -> Known:
    keys = [*(before.former if before else []), *(key for each in others for key in (*each.former, each.key))]
    return page.model_copy(update={"former": [key for key in dict.fromkeys(keys) if key != page.key]})


def _earlier(page: Known, candidates: list[Known]) -> list[Known]:
    """The one that a page used to be, if any: of its own id, or else one that no later candidate has taken over."""
    latest = [
        each
        for index, each in enumerate(candidates)
        if each.key.page == page.key.page or not any(each.key in later.former for later in candidates[index + 1 :])
    ]

    def differences(known: Known) -> tuple[bool, ...]:
        return known.key.page != page.key.page, known.annotations != page.annotations, known.key.book != page.key.book

    return sorted(latest, key=differences)[:1]


def _is_other_cut(known: Known, page: Known) -> bool:
    """Whether one of the two is a whole scan, and the other a part of it."""
    wholes = sum(each.pixels.endswith("-whole") for each in (known, page))
    return known.scan == page.scan and wholes == 1


def _move(old: Known, page: Known) -> Move:
    same_cut = not _is_other_cut(old, page)
    is_same = same_cut and (old.annotations == page.annotations or old.key.fingerprint in page.signs)
    new = Key(page.key.page, page.key.fingerprint if is_same else old.key.fingerprint)
    return Move(old.key, new, page.image, same_cut, old.views)
