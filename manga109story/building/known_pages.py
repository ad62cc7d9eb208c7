"""The pages that a workspace has held: how to know each again, its detected panels and its earlier names.

They are kept in a journal, since the records that they are learnt from can be cleaned away.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from manga109story.building.marks import annotations_of
from manga109story.building.scan_image import ScanImage, side_digest
from manga109story.errors import Manga109StoryError
from manga109story.schema import Page, Panel, Record
from manga109story.storage import journal
from manga109story.workspace import caption_sets, corrections, pictures
from manga109story.workspace.folder import Workspace, load
from manga109story.workspace.moves import Key

JOURNAL = "known-pages.jsonl"


class Known(Record):
    key: Key
    pixels: str = ""
    bare: str = ""
    """As in `pictures.Signs`."""
    image: str = ""
    repeat: int = 0
    """How many earlier pages of its book are the same picture."""
    annotations: str | None = None
    """A digest of the source's own annotations. None if only the key was ever seen."""
    panels: list[Panel] | None = None
    """Those that were detected."""
    views: tuple[str, str] | None = None
    """Its `view` as format 1 stored it, and as it is now, where OCR makes them differ."""
    former: list[Key] = []
    lost: bool = False
    """Whether it had already left the dataset when it was first noted, so that its present name is not known."""

    @property
    def signs(self) -> list[str]:
        """Digests, of which one is enough to know the picture again. A blank picture proves nothing."""
        return [self.key.fingerprint, self.bare, self.pixels, self.image] if self.pixels else [self.key.fingerprint]

    @property
    def scan(self) -> str:
        """The digest of the whole scan's pixels, which its pages share."""
        return self.pixels.partition("-")[0]


class _Named(BaseModel):
    page: str
    fingerprint: str


class _Batch(BaseModel):
    tickets: list[_Named]


class KnownPages:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.by_key: dict[Key, Known] = {}
        self._by_sign: dict[str, list[Key]] = {}
        self._ages: dict[Key, int] = {}
        self._clock = count()
        for known in journal.read(workspace.root / JOURNAL, Known):
            self._index(known)
        self._worked = {Key(each.page, each.fingerprint) for file in work_files(workspace) for each in _named(file)}

    def has_work(self, known: Known) -> bool:
        """Whether it has a caption in any set, a request in an open batch, or a correction."""
        return not self._worked.isdisjoint([known.key, *known.former])

    def learn(self, last_build: list[str]) -> None:
        """Note the pages of these records, and any page with work that only older records have, or none."""
        unread = (each for each in last_build if not self._has_all(each))
        last = {page.key: page for each in unread for page in pages_of(self._workspace, each)}
        missing, lost = self._worked.difference(self.by_key, last), []
        root = self._workspace.root
        for file in sorted(root.glob("records/*/*.jsonl"), key=lambda file: -file.stat().st_mtime):
            for page in pages_of(self._workspace, file.relative_to(root).as_posix()) if missing else ():
                if page.key in missing:
                    missing.remove(page.key)
                    lost.append(page)
        lost += [Known(key=key) for key in sorted(missing)]
        self.add(page.model_copy(update={"lost": True}) for page in lost)
        self.add(page for page in last.values() if page.key not in self.by_key)

    def add(self, pages: Iterable[Known]) -> None:
        if changed := [known for known in pages if self.by_key.get(known.key) != known]:
            journal.append(self._workspace.root / JOURNAL, *changed)
        for known in changed:
            self._index(known)

    def identify(self, cuts: Iterable[pictures.Signs]) -> None:
        """Give pages of format 1 the digest of their scan's pixels, which links them to its other cuts."""
        self.add(
            known.model_copy(update={"pixels": signs.pixels, "bare": signs.bare})
            for signs in cuts
            for known in self.matching([signs.fingerprint, signs.bare])
            if not known.bare
        )

    def matching(self, signs: Iterable[str]) -> list[Known]:
        """The known pages with any of these digests, oldest first."""
        keys = sorted({key for sign in signs for key in self._by_sign.get(sign, [])}, key=self._ages.__getitem__)
        return [self.by_key[key] for key in keys]

    def _has_all(self, records: str) -> bool:
        return (keys := keys_of(self._workspace, records)) <= self.by_key.keys() and bool(keys)

    def _index(self, known: Known) -> None:
        self.by_key[known.key] = known
        self._ages[known.key] = next(self._clock)
        for sign in filter(None, (*known.signs, known.scan)):
            self._by_sign.setdefault(sign, []).append(known.key)


def work_files(workspace: Workspace) -> list[Path]:
    patterns = "captions/**/books/*.jsonl", "captions/**/batches/*.json", f"{corrections.FOLDER}/*.jsonl"
    return sorted(file for pattern in patterns for file in workspace.root.glob(pattern))


def _named(file: Path) -> Iterable[_Named]:
    return load(file, _Batch).tickets if file.suffix == ".json" else journal.read(file, _Named)


def keys_of(workspace: Workspace, records: str) -> set[Key]:
    if signs := pictures.read(workspace, records):
        return {Key(page, each.fingerprint) for page, each in signs.items()}
    return {Key(page.id, page.fingerprint) for page in readable(workspace, records)}


def pages_of(workspace: Workspace, records: str) -> Iterator[Known]:
    signs, seen = pictures.read(workspace, records), Counter[str]()
    for page in readable(workspace, records):
        pixels = signs[page.id].pixels if signs else stored_pixels(workspace, page)
        views = caption_sets.first_format_view(page), caption_sets.view(page)
        detected = page.origins.panels == "detected"
        yield Known(
            key=Key(page.id, page.fingerprint),
            pixels=pixels,
            bare=signs[page.id].bare if signs else "",
            image=page.image,
            repeat=seen[pixels or page.fingerprint],
            annotations=annotations_of(page),
            panels=[Panel(id=panel.id, box=panel.box) for panel in page.panels] if detected else None,
            views=views if len(set(views)) > 1 and not signs else None,
        )
        seen[pixels or page.fingerprint] += 1


def readable(workspace: Workspace, records: str) -> Iterator[Page]:
    """An earlier build's pages. A damaged file has none, and the build that is under way repairs it."""
    with suppress(Manga109StoryError):
        yield from map(Page.model_validate_json, workspace.read(records).splitlines())


def stored_pixels(workspace: Workspace, page: Page) -> str:
    """For records of format 1. An uncut JPEG was stored as it came; any other page is known by its stored image."""
    if page.side == "whole":
        with suppress(Manga109StoryError):
            return side_digest(ScanImage(workspace, workspace.read(page.image)).measure()["pixels"], page.side)
    return page.image
