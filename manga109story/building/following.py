"""Making captions and corrections follow their pictures from one build to the next. See docs/formats.md."""

from collections.abc import Iterable, Iterator

from manga109story.annotate import draft
from manga109story.annotate.annotator import Annotator, Pixels
from manga109story.building.known_pages import Known, KnownPages, readable, with_repeats
from manga109story.geometry import iou
from manga109story.schema import Page, Panel
from manga109story.storage.files import slug
from manga109story.workspace import moves, pictures
from manga109story.workspace.folder import Book, Workspace
from manga109story.workspace.moves import Key, Move

SAME_PANEL = 0.7  # The IoU from which a panel that was detected again keeps its id, and so its captions.


class Follower:
    """Made only when a build differs from the last, since it reads every caption."""

    def __init__(self, workspace: Workspace, last_build: list[Book], detect_again: bool) -> None:
        self._workspace, self._last_build, self._detect_again = workspace, last_build, detect_again
        self.known = KnownPages(workspace, last_build)
        self.kept: set[str] = set()
        """The pages that kept their panels although others were detected."""

    def holds(self, signs: Iterable[str]) -> bool:
        """Whether this picture must stay a page, and not be cut otherwise."""
        return not self._detect_again and bool(self.known.matching(signs))

    def panel_keeper(self, page_id: str, signs: Iterable[str]) -> Annotator:
        """Gives a captioned or corrected page the panels that it had, in place of those just detected."""

        def keep_panels(page: Page, pixels: Pixels) -> Page:
            known = [each for each in self.known.matching(signs) if each.panels]
            if not known or page.origins.panels != "detected":
                return page
            panels = max(reversed(known), key=lambda each: each.key.page == page_id).panels or []
            if self._detect_again:
                return draft.with_panels(page, list(_with_ids_of(panels, page.panels)))
            if {panel.box for panel in panels} != {panel.box for panel in page.panels}:
                self.kept.add(page_id)
            return draft.with_panels(page, panels)

        return Annotator(keep_panels)

    def follow(self, book: Book) -> None:
        """Find each page's earlier names, and leave the moves by which its journals are read."""
        if not self.known.by_key:
            return
        signs = pictures.read(self._workspace, book.records)
        pages = self._workspace.records(book)
        now = [Known.of(page, signs[page.id].pixels, repeat) for page, repeat in with_repeats(pages, signs)]
        own_keys = {each.key for each in now}
        unchanged = own_keys & self._keys_before(book.title)
        taken = own_keys.union(*(known.former for key in unchanged if (known := self.known.by_key.get(key))))
        last_repeat = {signs[each.key.page].pixels or each.key.fingerprint: each.repeat for each in now}
        found, moved = [], []
        for page, each in zip(pages, now, strict=True):
            before = self.known.by_key.get(each.key)
            former = list(before.former) if before else []
            is_last = each.repeat == last_repeat[signs[page.id].pixels or page.fingerprint]
            candidates = [
                known
                for known in self.known.matching([*each.signs, signs[page.id].bare])
                # Equal pictures in one book are paired in order, and share nothing.
                if known.key not in taken and (known.repeat <= each.repeat or is_last)
                # An unchanged page was not renamed, but captions from a backup may still be its own.
                if known.lost or each.key not in unchanged
            ]
            if earlier := _earlier(each, candidates):
                taken |= {earlier.key, *earlier.former}
                former += [*earlier.former, earlier.key]
            former = [key for key in dict.fromkeys(former) if key not in own_keys]
            if before or former:
                found.append(each.model_copy(update={"former": former}))
            for key in former:
                same = self.known.by_key[key].annotations == each.annotations or key.fingerprint in signs[page.id]
                moved.append(Move(key, Key(page.id, page.fingerprint if same else key.fingerprint), page.image))
        self.known.add(found)
        moves.save(self._workspace, book.records, moved)

    def _keys_before(self, title: str) -> set[Key]:
        books = (book for book in self._last_build if slug(book.title) == slug(title))
        return {Key(page.id, page.fingerprint) for book in books for page in readable(self._workspace, book.records)}


def _earlier(page: Known, candidates: list[Known]) -> Known | None:
    """The one that a page used to be: of its own id, or else one that no later candidate has taken over."""
    latest = [
        each
        for index, each in enumerate(candidates)
        if each.key.page == page.key.page or not any(each.key in later.former for later in candidates[index + 1 :])
    ]

    def differences(known: Known) -> tuple[bool, ...]:
        return known.key.page != page.key.page, known.annotations != page.annotations, known.key.book != page.key.book

    return min(latest, key=differences, default=None)


def _with_ids_of(old: list[Panel], new: list[Panel]) -> Iterator[Panel]:
    free = list(old)
    for panel in new:
        nearest = max(free, key=lambda each: iou(each.box, panel.box), default=None)
        if nearest and iou(nearest.box, panel.box) >= SAME_PANEL:
            free.remove(nearest)
            yield Panel(id=nearest.id, box=panel.box)
        else:
            yield Panel(id=panel.id, box=panel.box)
