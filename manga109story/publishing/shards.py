"""The `shards` command: a caption set as WebDataset tars for training. See docs/shards.md."""

import math
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple

from manga109story.cli.progress import progress
from manga109story.cli.runner import seldom_collecting
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.publishing.coverage import survey
from manga109story.schema import SPLITS, Page, Split
from manga109story.shard_format import MAX_PANELS, Shard, ShardManifest, is_url, locate
from manga109story.shard_format import folder as shard_folder
from manga109story.storage import files, locks
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.caption_sets import ANNOTATIONS
from manga109story.workspace.folder import Workspace, WorkspaceOption

PAGES_PER_SHARD = 250  # About 75 MB of Manga109.
MIN_SHARDS = 8  # So that even a small dataset has some for several workers, and an order of shards to shuffle.
WRITERS = 4  # Threads. Most of their time goes to the disk and to SHA-256, which release the GIL.
NAMED = 10  # How many excluded pages a message names.
UNCAPTIONED = "without a caption for every panel"
DOUBTFUL = "doubtful captions"
MASK = "mask.png"


class Sample(NamedTuple):
    """A page on its way into a tar. Its JSON waits in a spool file, so that memory stays flat."""

    id: str
    image: str
    mask: str
    start: int
    size: int


@dataclass
class Selection:
    samples: dict[Split, list[Sample]] = field(default_factory=lambda: {split: [] for split in SPLITS})
    captioners: set[str] = field(default_factory=set)
    test_pages: list[str] = field(default_factory=list)
    train_books: list[str] = field(default_factory=list)
    excluded: set[str] = field(default_factory=set)
    left_out: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Sharded:
    folder: Path
    manifest: ShardManifest
    earlier: shard_folder.Earlier
    removed: bool
    """Whether `earlier` was deleted."""
    excluded: list[str]
    """Pages that are excluded now, and still in the earlier tars."""

    def __str__(self) -> str:
        manifest = self.manifest
        lines = [f"Wrote the caption set {manifest.captions!r} to {self.folder}"]
        lines += [
            f"  {split}: {manifest.pages(split)} pages in {len(tars)} shards"
            for split, tars in manifest.splits.items()
            if tars
        ]
        lines += [f"  left out, {reason}: {count}" for reason, count in manifest.left_out.items()]
        if manifest.uncaptioned_test_pages:
            lines.append(f"Test pages that lack a caption: {', '.join(manifest.uncaptioned_test_pages)}")
        if not manifest.pages("train"):
            lines.append("There is no training page, so these shards serve only for evaluation.")
        if self.earlier and self.removed:
            lines.append(f"Removed the earlier versions, and freed {self.earlier.size / 1e6:,.1f} MB.")
        elif self.earlier:
            lines.append(str(self.earlier))
        if self.excluded:
            named = ", ".join(self.excluded[:NAMED]) + (", ..." if len(self.excluded) > NAMED else "")
            lines.append(
                f"The earlier tars still hold {len(self.excluded)} page(s) that were excluded since ({named}), "
                "and a run that resumes trains on them. Remove those tars before you pass the folder on."
            )
        return "\n".join(lines)


@seldom_collecting()
def shards(
    folder: Path | str,
    /,
    captions: str | None = None,
    keep_flagged: bool = False,
    pages_per_shard: int = PAGES_PER_SHARD,
    workspace: WorkspaceOption = None,
    remove_earlier: bool = False,
    keep_doubtful: bool = False,
) -> Sharded:
    """Write WebDataset shards for training, with a manifest.

    Args:
        folder: Where to write. Earlier shards there stay, for the runs that began on them.
        captions: The caption set, if not the default one.
        keep_flagged: Train also on pages that the captioner flagged as sexual or graphically violent.
        pages_per_shard: The most pages in one shard.
        remove_earlier: Delete the folder's earlier shards. A run that began on them cannot go on.
        keep_doubtful: Train also on pages whose captions `check` doubted, and that nobody approved.
    """
    if pages_per_shard < 1:
        raise UsageError("--pages-per-shard must be at least 1.")
    if is_url(folder):
        raise UsageError(f"Shards are written to a folder, not to {folder}. Write them here, then upload them.")
    folder = Path(locate(folder, ""))
    space = Workspace.open(workspace)
    with space.reading():
        name = _caption_set(space, captions)
        folder.mkdir(parents=True, exist_ok=True)
        with locks.held(folder / shard_folder.LOCK, f"Another command is writing to {folder}. Wait for it to end."):
            shard_folder.prepare(folder)
            with files.scratch(folder) as spool:
                with spool.open("wb") as file:
                    selection = _select(space, name, keep_flagged, keep_doubtful, file)
                splits = _write(folder, selection, pages_per_shard, spool, space)
            manifest = _manifest(space, name, selection, splits)
            earlier = shard_folder.commit(folder, manifest)
            if remove_earlier:
                earlier.remove()
    excluded = selection.excluded & earlier.page_ids() if selection.excluded and not remove_earlier else set()
    return Sharded(folder, manifest, earlier, remove_earlier, sorted(excluded))


def _caption_set(space: Workspace, asked: str | None) -> str:
    if asked is not None:
        caption_sets.check_exists(space, asked)
        return asked
    written = [each.name for each in caption_sets.model_sets(space)]
    if not written:
        return ANNOTATIONS
    published = survey(space)
    if not (published.chosen or published.complete):
        coverage = ", ".join(f"{name} has {published.coverage.get(name, 0)}" for name in written)
        raise UsageError(
            f"No model-written caption set is complete: of {published.pages} pages, {coverage}. "
            f"Finish one with `manga109story caption NAME`, or pass --captions NAME (or --captions {ANNOTATIONS})."
        )
    return published.default


def _unfit(page: Page) -> str | None:
    """Why the model cannot take this page, whatever its captions."""
    if not page.panels:
        return "without a panel"
    if len(page.panels) > MAX_PANELS:
        return f"more than {MAX_PANELS} panels"
    return "landscape" if page.width > page.height else None


def _select(space: Workspace, name: str, keep_flagged: bool, keep_doubtful: bool, spool: IO[bytes]) -> Selection:
    selection = Selection()
    for book in space.books():
        pages = rows.paired(space, book, name)
        selection.left_out += Counter({"excluded in review": book.pages - len(pages)})
        if len(pages) < book.pages:
            selection.excluded |= {page.id for page in space.records(book)} - {page.id for page, _ in pages}
        trained_on = len(selection.samples["train"])
        for page, row in pages:
            if reason := _unfit(page):
                selection.left_out[reason] += 1
                continue
            if book.split == "test":
                selection.test_pages.append(page.id)
            if row is None or not all(panel.caption for panel in row.panels):
                selection.left_out[UNCAPTIONED] += 1
            elif row.flags and book.split == "train" and not keep_flagged:
                selection.left_out["flagged"] += 1
            elif "captions" in row.doubts and book.split == "train" and not keep_doubtful:
                selection.left_out[DOUBTFUL] += 1
            else:
                selection.samples[book.split].append(_spooled(row, spool))
                selection.captioners.add(row.captioner or name)
        if len(selection.samples["train"]) > trained_on:
            selection.train_books.append(book.title)
    if not any(selection.samples.values()):
        reasons = "; ".join(f"{reason}: {count}" for reason, count in selection.left_out.items())
        raise Manga109StoryError(f"The set {name!r} leaves no page to write ({reasons}). See `manga109story status`.")
    return selection


def _spooled(row: Page, spool: IO[bytes]) -> Sample:
    members = {"image": f"{row.id}.jpg", "bubble_mask": f"{row.id}.{MASK}"}
    record = row.model_copy(update=members).model_dump_json().encode()
    return Sample(row.id, row.image, row.bubble_mask, start=spool.tell(), size=spool.write(record))


def _deal(samples: list[Sample], pages_per_shard: int) -> list[list[Sample]]:
    """Shuffle by a digest of the ids, which is the same everywhere, and deal the pages out like cards."""
    mixed = sorted(samples, key=lambda sample: files.digest(sample.id))
    count = max(math.ceil(len(mixed) / pages_per_shard), min(len(mixed), MIN_SHARDS))
    return [mixed[index::count] for index in range(count)]


def _write(
    folder: Path, selection: Selection, pages_per_shard: int, spool: Path, space: Workspace
) -> dict[Split, list[Shard]]:
    plan = [(split, tar) for split, samples in selection.samples.items() for tar in _deal(samples, pages_per_shard)]

    def write(split: Split, samples: list[Sample]) -> tuple[Split, Shard]:
        return split, shard_folder.write_tar(folder, split, _members(samples, spool, space))

    splits: dict[Split, list[Shard]] = {split: [] for split in SPLITS}
    with ThreadPoolExecutor(WRITERS) as pool, progress("Writing shards", sum(len(tar) for _, tar in plan)) as advance:
        for split, shard in pool.map(lambda each: write(*each), plan):
            splits[split].append(shard)
            advance(shard.pages)
    return splits


def _members(samples: list[Sample], spool: Path, space: Workspace) -> Iterator[dict[str, Any]]:
    with spool.open("rb") as records:
        for sample in samples:
            records.seek(sample.start)
            pictures = {"jpg": space.read(sample.image), MASK: space.read(sample.mask)}
            yield {"__key__": sample.id, "json": records.read(sample.size), **pictures}


def _manifest(space: Workspace, name: str, selection: Selection, splits: dict[Split, list[Shard]]) -> ShardManifest:
    written = {sample.id for sample in selection.samples["test"]}
    return ShardManifest(
        captions=name,
        captioners=sorted(selection.captioners),
        digest=files.digest([(shard.file, shard.digest) for tars in splits.values() for shard in tars]),
        splits=splits,
        train_books=selection.train_books,
        validation_books=[book.title for book in space.books() if book.split == "validation"],
        test_books=[book.title for book in space.books() if book.split == "test"],
        test_pages=selection.test_pages,
        uncaptioned_test_pages=[page for page in selection.test_pages if page not in written],
        left_out=dict(sorted(selection.left_out.items())),
    )
