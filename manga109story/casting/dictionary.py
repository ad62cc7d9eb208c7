"""Giving each character an English name with no model, and keeping a cast with its book through a rename."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from manga109story.storage import files
from manga109story.workspace import cast, choices, history, moves
from manga109story.workspace.cast import Who
from manga109story.workspace.choices import BookChoices
from manga109story.workspace.folder import Book, Workspace

TYPED_NAME = re.compile(rb'"name":|"speakers":\["')  # In a journal of corrections.


def name_characters(workspace: Workspace, books: list[Book], changed: Collection[str]) -> list[str]:
    """Write the missing cast files, and update those of the `changed` titles, whose records are new.

    Returns notes for the command's report.
    """
    due = (book for book in books if book.title in changed or not cast.path(workspace, book).exists())
    people = {book: cast.people_in(workspace, book) for book in due if _has_characters(workspace, book)}
    _set_aside_misplaced(workspace, {cast.path(workspace, book): each for book, each in people.items()})
    notes = []
    for book in people:
        file = cast.path(workspace, book)
        if not file.exists():
            _inherit(workspace, file, people[book])
        unused = cast.update(workspace, book, people[book])
        if names := [each.name or each.id for each in unused]:
            notes.append(f"{file} lists {', '.join(names)}, whom {book.title} does not have. The entries are kept.")
    return notes


def _has_characters(workspace: Workspace, book: Book) -> bool:
    """Without parsing the records, since a book with no cast is asked at every build."""
    journals = moves.journals(workspace.root / history.FOLDER, book, moves.read(workspace, book))
    typed = any(TYPED_NAME.search(path.read_bytes()) for path in journals if path.exists())
    return typed or b'"name":' in (workspace.root / book.records).read_bytes()


def _set_aside_misplaced(workspace: Workspace, people: dict[Path, list[Who]]) -> None:
    """Where a title has passed from one book to another, give its file a name of no title, for `_inherit` to find."""
    with cast.locked(workspace):
        listed = cache(cast.listed_in)
        lacking = [file for file in people if not _fits(listed(file), people[file])]
        existing = [file for file in lacking if file.exists()]
        spare = [*existing, *_without_title(workspace)] if existing else []
        misplaced = [
            file
            for file in existing
            if any(_fits(listed(file), people[other]) for other in lacking)
            or any(_fits(listed(other), people[file]) for other in spare)
        ]
        for file in misplaced:
            file.rename(file.with_stem(files.slug(f"earlier-{files.digest(file.read_bytes())[:8]}-{file.stem}")))


def _fits(listed: set[Who], people: list[Who]) -> bool:
    return 2 * len(listed.intersection(people)) > len(people)


def _remembered(workspace: Workspace) -> dict[str, BookChoices]:
    """A title that was renamed is no longer among these."""
    return (choices.read(workspace) or choices.Choices()).books


def _without_title(workspace: Workspace) -> list[Path]:
    """Files left by a rename. A copy that a person made beside a file, such as "ARMS - Copy.yaml", is not one."""
    remembered, found = _remembered(workspace), sorted((workspace.root / cast.FOLDER).glob("[!.]*.yaml"))
    return [each for each in found if each.stem not in remembered and files.slug(each.stem) == each.stem]


def _inherit(workspace: Workspace, file: Path, people: list[Who]) -> None:
    """Move here the cast that the book had under another title, or copy that of the book which it is a copy of."""
    remembered = _remembered(workspace)
    pictures = set(remembered[file.stem].sample) if file.stem in remembered else set()
    with cast.locked(workspace):
        renamed = _without_title(workspace)
        originals = [file.with_stem(title) for title, book in remembered.items() if pictures & {*book.sample}]
        listed = {each: cast.listed_in(each) for each in (*renamed, *sorted(originals))}
        best = max(listed, key=lambda each: len(listed[each].intersection(people)), default=None)
        if best is None or not _fits(listed[best], people):
            return
        if best in renamed:
            best.rename(file)
        else:
            files.write(file, best.read_bytes(), synced=True)
