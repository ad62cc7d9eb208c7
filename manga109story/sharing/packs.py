"""The `pack` and `unpack` commands: sharing captions without sharing Manga109. See docs/sharing.md."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manga109story.cli.progress import progress
from manga109story.cli.runner import seldom_collecting
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.publishing.loader import Published, publish
from manga109story.sharing import pack_format, pack_hub
from manga109story.sharing.packing import packed
from manga109story.sharing.unpacking import Restorer
from manga109story.storage import files, outputs
from manga109story.workspace import caption_sets, cast, extra_fields
from manga109story.workspace.caption_sets import ANNOTATIONS, Caption, CaptionSet
from manga109story.workspace.folder import Book, Workspace, WorkspaceOption

SETTINGS = "(settings)"  # Stands among the page ids in `Unpacked.failures`.
PAGES_NAMED = 50  # For each reason. Another release can differ on thousands.


@dataclass(frozen=True)
class Packed:
    name: str
    file: str
    pages: int
    shortened: int
    """How many of them lost a quotation."""

    def __str__(self) -> str:
        said = f"Packed {self.pages:,} pages of {self.name!r} into {self.file}. `manga109story unpack` restores them."
        if self.shortened:
            return f"{said}\nOn {self.shortened:,} page(s), quotations that match no known text were left out."
        return said


@dataclass(frozen=True)
class Unpacked:
    name: str
    restored: int
    failures: dict[str, str]
    """Why, by page id, a page of the pack was not restored."""
    published: Published

    def __str__(self) -> str:
        by_reason: dict[str, list[str]] = {}
        for page, reason in self.failures.items():
            by_reason.setdefault(reason, []).append(page)
        lines = [f"Restored {self.restored:,} pages as {self.name!r}." if self.restored else "No page was restored."]
        for reason, pages in by_reason.items():
            more = f" and {len(pages) - PAGES_NAMED:,} more" if pages[PAGES_NAMED:] else ""
            lines.append(f"Not restored, {reason} ({len(pages):,}): {', '.join(pages[:PAGES_NAMED])}{more}")
        return "\n".join([*lines, str(self.published)])


@seldom_collecting()
def pack(name: str, file: Path | str, /, public: bool = False, workspace: WorkspaceOption = None) -> Packed:
    """Write a caption set and its cast to a file that holds no image, no box and no dialogue.

    Args:
        name: The caption set.
        file: Where to write it. A path such as hf://datasets/USER/REPO/captions.pack pushes it to the Hub.
        public: Let anybody read the Hub repository. Without this it must be private, and a new one is.
    """
    space = Workspace.open(workspace)
    caption_sets.check_exists(space, name)
    chosen = caption_sets.model_set(space, name)
    if chosen is None:
        raise UsageError(f"Every build makes the set {ANNOTATIONS!r} itself. Name a model-written set.")
    remote = pack_hub.on_hub(file)
    if public and not remote:
        raise UsageError(f"--public is for a path such as {pack_hub.EXAMPLE}.")
    if not remote:
        path = outputs.claim(file, lambda path: _is_pack_of(path, chosen), f"an earlier pack of {name!r}")
    header, pages, shortened = packed(space, chosen)
    if not pages:
        raise Manga109StoryError(f"{name!r} covers no page of this build. Run `manga109story caption {name}` first.")
    content = b"".join([pack_format.to_line(header), *pages])
    if remote:
        pack_hub.push(content, remote, public)
    else:
        files.write(path, content)
    return Packed(name, str(file), len(pages), shortened)


@seldom_collecting()
def unpack(file: Path | str, /, name: str | None = None, workspace: WorkspaceOption = None) -> Unpacked:
    """Restore a packed caption set on this build. Pages that do not match are reported and left out.

    Args:
        file: The pack: a file, or a path such as hf://datasets/USER/REPO/captions.pack.
        name: What to call the set here, if not what the pack calls it.
    """
    space = Workspace.open(workspace)
    with tempfile.TemporaryDirectory() as downloads:
        remote = pack_hub.on_hub(file)
        path = pack_hub.fetch(remote, Path(downloads)) if remote else files.named(file)
        with pack_format.opened(path, str(file)) as (header, pages), progress("Unpacking", header.pages) as advance:
            name = _usable_name(space, header.name if name is None else name)
            restorer = Restorer(space)
            captions, failures = restorer.captions(pages, advance)
    settings, whole = restorer.settings(header)
    if captions:
        if not whole:
            failures[SETTINGS] = "the prompt quotes a page that differs, so this set cannot be continued"
        extra_fields.declared(settings)  # A set whose fields are damaged could not be served.
        with caption_sets.locked(space, name):
            _store(space, name, header.model, settings, captions)
        restorer.store_cast()
    return Unpacked(name, sum(map(len, captions.values())), failures, publish(space))


def _is_pack_of(path: Path, chosen: CaptionSet) -> bool:
    with pack_format.opened(path, str(path)) as (header, _):
        return (header.name, header.model) == (chosen.name, chosen.model)


def _usable_name(space: Workspace, name: str) -> str:
    try:
        caption_sets.check_name(space, name)
    except UsageError as error:
        raise UsageError(f"{error} Pass it with --name.") from None
    return name


def _store(
    space: Workspace, name: str, model: str, settings: dict[str, Any], captions: dict[Book, list[Caption]]
) -> None:
    existing = caption_sets.model_set(space, name)
    held = _held(space, name, captions)
    if held is None or (existing and (existing.model, existing.settings) != (model, settings)):
        raise UsageError(f"A different caption set is already named {name!r}. Pass --name to unpack beside it.")
    if not existing:
        caption_sets.create(space, name, model, settings)
    for book, some in captions.items():
        if new := [caption for caption in some if caption.page not in held]:
            caption_sets.add(space, name, book.title, *new)


def _held(space: Workspace, name: str, captions: dict[Book, list[Caption]]) -> set[str] | None:
    """The pages whose captions the set already has. None if it is another set: it disagrees, or shares no page."""
    held = set()
    for book, some in captions.items():
        stored = caption_sets.stored(space, name, book)
        for caption in some:
            same_page = [each for each in stored.get(caption.page, []) if each.fingerprint == caption.fingerprint]
            if same_page:
                if not _same_words(same_page[-1], caption):
                    return None
                held.add(caption.page)
    has_captions = any((caption_sets.folder(space, name) / caption_sets.BOOKS).glob("*.jsonl"))
    return held if held or not has_captions else None


def _same_words(ours: Caption, packed: Caption) -> bool:
    """Ours has the names of this workspace's cast, which may have changed since."""
    changes = {english: ours.names.get(name, english) for name, english in packed.names.items()}
    panels = {panel: cast.renamed(text, changes) for panel, text in packed.panels.items()}
    return (ours.panels, ours.story) == (panels, cast.renamed(packed.story, changes))
