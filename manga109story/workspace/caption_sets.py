"""Caption sets as they are stored: `captions/NAME/set.json`, and a journal of captions for each book."""

import re
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from pydantic import Field

from manga109story.annotate.assign import by_boxes
from manga109story.errors import UsageError
from manga109story.schema import Flag, Page, Record
from manga109story.storage import files, journal, locks
from manga109story.workspace import cast, extra_fields, moves
from manga109story.workspace.extra_fields import ExtraField, Values
from manga109story.workspace.folder import Book, Workspace, load
from manga109story.workspace.translations import Translation

ANNOTATIONS = "annotations"
# A name becomes a `datasets` config and a folder, so it must suit both on every platform.
SET_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,62}[A-Za-z0-9])?")
RESERVED = (ANNOTATIONS, "default")
BOOKS = "books"


class CaptionSet(Record):
    """What a model-written set remembers about itself."""

    name: str
    model: str
    created: float
    """Seconds since 1970."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """The prompt and sampling settings."""


class Original(Record):
    """A reply's own words."""

    panels: dict[str, str]
    story: str


class Caption(moves.Entry):
    """A model's validated text for one page."""

    page: str
    fingerprint: str
    """The page's fingerprint when it was captioned. With any other, the caption is stale."""
    view: str
    """`view(page)` when it was captioned. With any other, the caption is kept and marked for review."""
    captioner: str
    panels: dict[str, str]
    """Captions by panel id."""
    story: str
    flags: list[Flag] | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    batch: str | None = None
    """The Batch API job that it came from, at that API's price."""
    panel_fields: dict[str, Values] = {}
    """The values of the set's extra fields, by panel id."""
    page_fields: Values = {}
    translations: list[Translation] = []
    original: Original | None = None
    """The reply, if `panels` and `story` had to be mended for T5 to read them."""
    names: dict[str, str] = {}
    """The English names that `panels` and `story` use, by the source's names. They follow a change to the cast."""
    imported: bool = False


def view(page: Page) -> str:
    """A digest of what a captioner is shown beyond the fingerprint: the order, the boxes and the speakers."""
    origins = page.origins
    return _view(page, with_texts=origins.texts == "annotated" or origins.speakers in ("annotated", "corrected"))


def is_view_of(seen: str, page: Page) -> bool:
    """Whether a stored `view` is the page's. In format 1 it also depended on how many texts OCR had found."""
    return seen == view(page) or (page.origins.texts == "detected" and seen == first_format_view(page))


def first_format_view(page: Page) -> str:
    return _view(page, with_texts=True)


def _view(page: Page, with_texts: bool) -> str:
    panels = by_boxes(page) if with_texts else page.panels
    return files.digest([(p.id, p.box, [t.speakers for t in p.texts or [] if with_texts]) for p in panels])


def check_name(workspace: Workspace, name: str) -> None:
    """Refuse a name that a model-written set cannot have."""
    if name.lower() in RESERVED:
        raise UsageError(f"The name {name!r} is reserved. Choose another name for the caption set.")
    if not SET_NAME.fullmatch(name) or ".." in name:
        raise UsageError(
            f"{name!r} cannot name a caption set. Use up to 64 letters, digits, dots, hyphens and underscores, "
            "starting and ending with a letter or digit, as in qwen2.5-7b."
        )
    for other in model_sets(workspace):
        if other.name != name and other.name.lower() == name.lower():
            raise UsageError(f"{name!r} differs from the set {other.name!r} only in case. Use that name or a new one.")


def check_exists(workspace: Workspace, name: str) -> None:
    known = names(workspace)
    if name not in known:
        raise UsageError(f"There is no caption set named {name!r}. The sets are: {', '.join(known)}.")


def folder(workspace: Workspace, name: str) -> Path:
    return workspace.root / "captions" / name


def locked(workspace: Workspace, name: str) -> AbstractContextManager[None]:
    """Hold the right to write to a set. A second writer is refused, since the first may run for hours."""
    busy = f"Another command is writing the set {name!r}. Wait for it to end."
    return locks.held(workspace.root / f"captions-{name.lower()}.lock", busy)


def create(workspace: Workspace, name: str, model: str, settings: dict[str, Any]) -> CaptionSet:
    check_name(workspace, name)
    created = CaptionSet(name=name, model=model, created=time.time(), settings=settings)
    files.write(folder(workspace, name) / "set.json", created.model_dump_json(indent=2))
    return created


def model_sets(workspace: Workspace) -> list[CaptionSet]:
    """The model-written sets, oldest first. A set goes by its folder's name, so a folder may be copied or renamed."""
    found = [
        load(path, CaptionSet).model_copy(update={"name": path.parent.name})
        for path in (workspace.root / "captions").glob("*/set.json")
        if SET_NAME.fullmatch(path.parent.name) and path.parent.name.lower() not in RESERVED
    ]
    return sorted(found, key=lambda each: (each.created, each.name))


def model_set(workspace: Workspace, name: str) -> CaptionSet | None:
    return next((each for each in model_sets(workspace) if each.name == name), None)


def fields(workspace: Workspace, name: str) -> list[ExtraField]:
    """The extra fields that a set declares."""
    path = folder(workspace, name) / "set.json"
    return extra_fields.declared(load(path, CaptionSet).settings) if path.exists() else []


def names(workspace: Workspace) -> list[str]:
    return [ANNOTATIONS, *(each.name for each in model_sets(workspace))]


def journal_path(workspace: Workspace, name: str, title: str) -> Path:
    return folder(workspace, name) / BOOKS / f"{files.slug(title)}.jsonl"


def add(workspace: Workspace, name: str, title: str, *captions: Caption) -> None:
    journal.append(journal_path(workspace, name, title), *map(moves.timed, captions))


def stored(workspace: Workspace, name: str, book: Book) -> dict[str, list[Caption]]:
    """Every caption ever stored for a book's pages, by page id, oldest first."""
    found = moves.entries(workspace, book, folder(workspace, name) / BOOKS, Caption)
    if not any(caption.names for captions in found.values() for caption in captions):
        return found
    names = cast.english_names(cast.read(cast.path(workspace, book)))
    return {page: [_renamed(caption, names) for caption in captions] for page, captions in found.items()}


def _renamed(caption: Caption, names: dict[str, str]) -> Caption:
    """A caption with the names that the cast has now."""
    now = {name: names.get(name, english) for name, english in caption.names.items()}
    if now == caption.names:
        return caption
    changes = {english: now[name] for name, english in caption.names.items()}
    panels = {panel: cast.renamed(text, changes) for panel, text in caption.panels.items()}
    return caption.model_copy(update={"panels": panels, "story": cast.renamed(caption.story, changes), "names": now})


def current(page: Page, captions: dict[str, list[Caption]]) -> Caption | None:
    """The newest of `stored` captions that still fits the page, or None when it has none or only stale ones."""
    for caption in reversed(captions.get(page.id, [])):
        # A panel that a person added later has no caption yet, which does not void the others.
        covers = any if page.origins.panels == "corrected" else all
        if caption.fingerprint == page.fingerprint and covers(panel.id in caption.panels for panel in page.panels):
            return caption
    return None
