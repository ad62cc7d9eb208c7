"""Giving each character an English name with no model, and keeping a cast with its book through a rename."""

from collections.abc import Collection
from pathlib import Path

from manga109story.storage import files
from manga109story.workspace import cast, cast_file, choices
from manga109story.workspace.cast import Who
from manga109story.workspace.folder import Book, Workspace


def name_characters(workspace: Workspace, books: list[Book], changed: Collection[str] = ()) -> list[str]:
    """Write the cast files that are missing or may be. `changed` are the titles whose records are new.

    Returns notes for the command's report.
    """
    notes = []
    for book in books:
        file = cast.path(workspace, book)
        if (file.exists() and book.title not in changed) or not _has_characters(workspace, book):
            continue
        people = cast.characters(workspace.records(book))
        if not file.exists():
            _inherit(workspace, file, people)
        unused = cast.update(workspace, book, people)
        if names := [each.name or each.id for each in unused]:
            notes.append(f"{file} lists {', '.join(names)}, whom {book.title} does not have. The entries are kept.")
    return notes


def _has_characters(workspace: Workspace, book: Book) -> bool:
    """Without parsing the records, since a book with no cast is asked at every build."""
    return b'"name":' in (workspace.root / book.records).read_bytes()


def _inherit(workspace: Workspace, file: Path, people: list[Who]) -> None:
    """Move here the cast that the book had under another title, or copy that of the book which it is a copy of."""
    # A title that was renamed is no longer among these.
    remembered = (choices.read(workspace) or choices.Choices()).books
    pictures = set(remembered[file.stem].sample) if file.stem in remembered else set()

    def shared(other: Path) -> int:
        return len({(each.id, each.name) for each in cast_file.read(other)[0]} & set(people))

    with cast.locked(workspace):
        others = sorted(file.parent.glob("[!.]*.yaml"))
        # A copy that a person made beside a file, such as "ARMS - Copy.yaml", is no title's.
        renamed = [each for each in others if each.stem not in remembered and files.slug(each.stem) == each.stem]
        originals = [each for each in others if each.stem in remembered and pictures & {*remembered[each.stem].sample}]
        best = max([*renamed, *originals], key=shared, default=None)
        if best is None or 2 * shared(best) <= len(people):
            return
        if best in renamed:
            best.rename(file)
        else:
            files.write(file, best.read_bytes(), synced=True)
