"""Telling the user which captions and corrections a build has left without their page, and why."""

from collections import defaultdict

from manga109story.building.known_pages import KnownPages, readable
from manga109story.schema import Page
from manga109story.workspace import caption_sets, corrections, moves
from manga109story.workspace.folder import Book, Workspace
from manga109story.workspace.moves import Entry, Key

PAGES_NAMED = 5
OTHER_PANELS = "other panels were detected"


def stale_notes(workspace: Workspace, books: list[Book], last_build: list[Book], known: KnownPages) -> list[str]:
    """Notes on these books. `last_build` are the same books as they were."""
    stale: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    present: set[str] = set()
    for book in books:
        moved = moves.read(workspace, book)
        corrected = corrections.stored(workspace, book)
        captioned = {
            each.name: caption_sets.stored(workspace, each.name, book) for each in caption_sets.model_sets(workspace)
        }
        for record in workspace.records(book):
            past = corrections.history(record, corrected)
            page = corrections.applied(record, past)
            for name, stored in captioned.items():
                if page.id in stored and not caption_sets.current(page, stored):
                    stale[f'captions of "{name}"', _cause(page, stored[page.id][-1], moved)].append(page.id)
            if past.stale:
                stale["corrections", _cause(page, past.stale[-1], moved)].append(page.id)
            elif corrections.edits_without_panel(page, past):
                stale["corrections", OTHER_PANELS].append(page.id)
            present.add(page.id)
        present |= {move.old.page for move in moved}
    for book in last_build:
        for page in readable(workspace, book.records):
            before = known.by_key.get(Key(page.id, page.fingerprint))  # Pages are noted only once there is work.
            if page.id not in present and before and known.has_work(before):
                stale["captions or corrections", "the picture is no longer in its book"].append(page.id)
    return [_note(what, cause, pages) for (what, cause), pages in stale.items()]


def _cause(page: Page, entry: Entry, moved: list[moves.Move]) -> str:
    if entry.fingerprint == page.fingerprint:
        return OTHER_PANELS
    move = next((move for move in moved if move.new == (page.id, entry.fingerprint)), None)
    if move is None:
        return "the picture differs"
    return "the source's annotations differ" if move.same_cut else "the image is cut into other pages"


def _note(what: str, cause: str, pages: list[str]) -> str:
    named = ", ".join(pages[:PAGES_NAMED]) + (", …" if pages[PAGES_NAMED:] else "")
    return f"Stale, because {cause}: the {what} on {len(pages):,} page(s) ({named}). They stay stored."
