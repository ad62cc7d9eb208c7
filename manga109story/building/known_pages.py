"""The pages that were ever captioned or corrected: how to know each again, its detected panels and its earlier names.

They are kept in a journal, since the records that they are learnt from can be cleaned away.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count

from pydantic import BaseModel

from manga109story.building.marks import annotations_of
from manga109story.building.scan_image import ScanImage, side_digest
from manga109story.errors import Manga109StoryError
from manga109story.schema import Page, Panel, Record
from manga109story.storage import journal
from manga109story.workspace import corrections, pictures
from manga109story.workspace.folder import Book, Workspace, load
from manga109story.workspace.moves import Key
from manga109story.workspace.pictures import Signs

JOURNAL = "known-pages.jsonl"


class Known(Record):
    key: Key
    signs: list[str]
    """Digests, of which one is enough to know the picture again."""
    annotations: str | None = None
    """A digest of the source's own annotations. None if only the key was ever seen."""
    panels: list[Panel] | None = None
    """Those that were detected."""
    repeat: int = 0
    """How many earlier pages of its book are the same picture."""
    former: list[Key] = []
    lost: bool = False
    """Whether it had already left the dataset when it was first noted, so that its present name is not known."""

    @classmethod
    def of(cls, page: Page, pixels: str, repeat: int) -> "Known":
        detected = page.origins.panels == "detected"
        return cls(
            key=Key(page.id, page.fingerprint),
            signs=[page.fingerprint, pixels, page.image] if pixels else [page.fingerprint],
            annotations=annotations_of(page),
            panels=[Panel(id=panel.id, box=panel.box) for panel in page.panels] if detected else None,
            repeat=repeat,
        )


class _Named(BaseModel):
    page: str
    fingerprint: str


class _Batch(BaseModel):
    tickets: list[_Named]


class KnownPages:
    def __init__(self, workspace: Workspace, last_build: list[Book]) -> None:
        self._workspace = workspace
        self.by_key: dict[Key, Known] = {}
        self._by_sign: dict[str, list[Key]] = {}
        self._ages: dict[Key, int] = {}
        self._clock = count()
        for known in journal.read(workspace.root / JOURNAL, Known):
            self._index(known)
        self.add(_learnt(workspace, _paid_or_typed(workspace).difference(self.by_key), last_build))

    def add(self, pages: Iterable[Known]) -> None:
        if changed := [known for known in pages if self.by_key.get(known.key) != known]:
            journal.append(self._workspace.root / JOURNAL, *changed)
        for known in changed:
            self._index(known)

    def matching(self, signs: Iterable[str]) -> list[Known]:
        """The known pages of this picture, oldest first."""
        keys = sorted({key for sign in signs for key in self._by_sign.get(sign, [])}, key=self._ages.__getitem__)
        return [self.by_key[key] for key in keys]

    def _index(self, known: Known) -> None:
        self.by_key[known.key] = known
        self._ages[known.key] = next(self._clock)
        for sign in known.signs:
            self._by_sign.setdefault(sign, []).append(known.key)


def _paid_or_typed(workspace: Workspace) -> set[Key]:
    """Every page with a caption in any set, a request in an open batch, or a correction."""
    root = workspace.root
    files = [*root.glob("captions/**/books/*.jsonl"), *root.glob(f"{corrections.FOLDER}/*.jsonl")]
    groups: list[Iterable[_Named]] = [journal.read(file, _Named) for file in files]
    groups += [load(file, _Batch).tickets for file in root.glob("captions/**/batches/*.json")]
    return {Key(each.page, each.fingerprint) for group in groups for each in group}


def _learnt(workspace: Workspace, keys: set[Key], last_build: list[Book]) -> list[Known]:
    """These pages as the last build has them, or else as the newest older one does."""
    missing, found = set(keys), []
    last = [book.records for book in last_build]
    older = sorted(workspace.root.glob("records/*/*.jsonl"), key=lambda file: -file.stat().st_mtime) if keys else []
    for records in dict.fromkeys([*last, *(file.relative_to(workspace.root).as_posix() for file in older)]):
        if not missing:
            break
        signs = pictures.read(workspace, records)
        for page, repeat in with_repeats(readable(workspace, records), signs):
            if (key := Key(page.id, page.fingerprint)) in missing:
                missing.remove(key)
                known = Known.of(page, signs[page.id].pixels if signs else _stored_pixels(workspace, page), repeat)
                found.append(known.model_copy(update={"lost": records not in last}))
    found += [Known(key=key, signs=[key.fingerprint], lost=True) for key in sorted(missing)]
    return sorted(found, key=lambda known: not known.lost)


def with_repeats(pages: Iterable[Page], signs: dict[str, Signs]) -> Iterator[tuple[Page, int]]:
    """A book's pages, each with its `Known.repeat`."""
    seen: Counter[str] = Counter()
    for page in pages:
        picture = signs[page.id].pixels or page.fingerprint if signs else page.image
        yield page, seen[picture]
        seen[picture] += 1


def readable(workspace: Workspace, records: str) -> Iterator[Page]:
    """An earlier build's pages. A damaged file has none, and the build that is under way repairs it."""
    with suppress(Manga109StoryError):
        yield from map(Page.model_validate_json, workspace.read(records).splitlines())


def _stored_pixels(workspace: Workspace, page: Page) -> str:
    """For records of format 1. An uncut JPEG was stored as it came; any other page is known by its stored image."""
    if page.side == "whole":
        with suppress(Manga109StoryError):
            return side_digest(ScanImage(workspace, workspace.read(page.image)).measure()["pixels"], page.side)
    return page.image
