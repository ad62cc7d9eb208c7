"""A book's pages as users get them. Every reader of the dataset comes through here."""

from pathlib import Path

from manga109story.schema import Page
from manga109story.workspace import (
    approvals,
    caption_sets,
    cast,
    corrections,
    extra_fields,
    matches,
    moves,
    translations,
)
from manga109story.workspace.caption_sets import ANNOTATIONS, Caption
from manga109story.workspace.cast import Cast
from manga109story.workspace.describe import describe
from manga109story.workspace.folder import Book, Workspace
from manga109story.workspace.history import History


def pages(workspace: Workspace, book: Book, records: list[Page] | None = None) -> list[Page]:
    """A book's pages without captions, as corrected and without excluded pages: what a captioner is shown.

    `records` are the book's, for a caller who has read them already.
    """
    return [page for page, _ in _included(workspace, book, workspace.records(book) if records is None else records)]


def rows(workspace: Workspace, book: Book, name: str) -> list[Page]:
    """The pages of a book that a caption set covers, with its text as people corrected it."""
    if name != ANNOTATIONS and not any(path.exists() for path in _journals(workspace, book, name)):
        return []
    return [found for _, found in paired(workspace, book, name) if found]


def paired(workspace: Workspace, book: Book, name: str) -> list[tuple[Page, Page | None]]:
    """Each of `pages`, with its row if the caption set covers it."""
    stored, checked = caption_sets.stored(workspace, name, book), matches.overlay(workspace, book, name)
    fields, records, pairs = caption_sets.fields(workspace, name), workspace.records(book), []
    members = cast.of(workspace, book, records) if name == ANNOTATIONS else None
    for page, past in _included(workspace, book, records):
        caption = caption_of(page, name, stored, members)
        found = row(page, past, name, caption, stored)
        if found and fields:
            values = (caption.page_fields, caption.panel_fields) if caption else ({}, {})
            found = extra_fields.added(found, fields, *values)
        pairs.append((page, found and checked(found, past)))
    return pairs


def inputs(workspace: Workspace, book: Book, name: str) -> list[Path]:
    """The files besides the book's records that `rows` reads. They need not exist."""
    overlays = [*cast.inputs(workspace, book), *matches.inputs(workspace, book, name)]
    return [*_journals(workspace, book, name), moves.path(workspace, book.records), *overlays]


def _journals(workspace: Workspace, book: Book, name: str) -> list[Path]:
    moved = moves.read(workspace, book)
    folders = caption_sets.folder(workspace, name) / caption_sets.BOOKS, workspace.root / corrections.FOLDER
    return [path for folder in folders for path in moves.journals(folder, book, moved)]


def caption_of(page: Page, name: str, stored: dict[str, list[Caption]], members: Cast | None = None) -> Caption | None:
    """A set's own text for a page, given `caption_sets.stored`. The book's cast names speakers who are not drawn."""
    return describe(page, members) if name == ANNOTATIONS else caption_sets.current(page, stored)


def row(page: Page, past: History, name: str, caption: Caption | None, stored: approvals.Stored) -> Page | None:
    """A page with a set's caption and the edits to it. Without a caption, it takes an edit of every panel."""
    ids = [panel.id for panel in page.panels]
    edits = {key: found for key, found in past.edits(name).items() if key is None or key in ids}
    if caption:
        page = captioned(page, caption, derived=name == ANNOTATIONS)
    elif not (all(key in edits for key in ids) and any(edit.captions == name for edit, _ in edits.values())):
        return None
    if edits:
        texts = {key: edit.text for key, (edit, _) in edits.items()}
        moved = not all(caption_sets.is_view_of(seen, page) for _, seen in edits.values())
        page = page.model_copy(
            update={
                "panels": [
                    each.model_copy(update={"caption": texts.get(each.id, each.caption)}) for each in page.panels
                ],
                "story": texts.get(None, page.story),
                "needs_review": page.needs_review or moved,
                "origins": page.origins.model_copy(update={"captions": "corrected"}),
            }
        )
    if page.needs_review and approvals.approves_captions(page, past, name, stored):
        return page.model_copy(update={"needs_review": False})
    return page


def captioned(page: Page, caption: Caption, *, derived: bool = False) -> Page:
    if caption.translations:
        page = translations.translated(page, caption.translations)
    flags, origins = page.flags, {"captions": "derived" if derived else "model"}
    if page.origins.flags != "corrected":
        flags, origins = caption.flags, origins | ({} if caption.flags is None else {"flags": "model"})
    return page.model_copy(
        update={
            "panels": [panel.model_copy(update={"caption": caption.panels.get(panel.id)}) for panel in page.panels],
            "story": caption.story,
            "captioner": caption.captioner,
            "flags": flags,
            "needs_review": not derived and not caption_sets.is_view_of(caption.view, page),
            "origins": page.origins.model_copy(update=origins),
        }
    )


def _included(workspace: Workspace, book: Book, records: list[Page]) -> list[tuple[Page, History]]:
    stored = corrections.stored(workspace, book)
    found = ((record, corrections.history(record, stored)) for record in records)
    named = cast.overlay(workspace, book)
    return [(named(corrections.applied(record, past, workspace)), past) for record, past in found if not past.excluded]
