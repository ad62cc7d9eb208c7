"""The `shards` command: a caption set as WebDataset tars for training. See docs/shards.md."""

import io
import math
import tarfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.publishing import shard_folder
from manga109story.publishing.loader import survey
from manga109story.schema import SPLITS, Page, Split
from manga109story.shard_format import MAX_PANELS, Shard, ShardManifest, is_url, locate
from manga109story.storage import files
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.caption_sets import ANNOTATIONS
from manga109story.workspace.folder import Workspace, WorkspaceOption

PAGES_PER_SHARD = 250  # About 75 MB of Manga109.
MIN_SHARDS = 8  # So that even a small dataset has some for several workers, and an order of shards to shuffle.
COPY_BYTES = 1 << 20  # A whole page in one write.
WRITERS = 4  # Threads. Most of their time goes to the disk and to SHA-256, which release the GIL.
SPOOL = "records"
UNCAPTIONED = "without a caption for every panel"


class Sample(NamedTuple):
    """A page on its way into a tar. Its JSON waits in a spool file, so that memory stays flat."""

    id: str
    image: str
    start: int
    size: int


@dataclass
class Selection:
    samples: dict[Split, list[Sample]] = field(default_factory=lambda: {split: [] for split in SPLITS})
    captioners: set[str] = field(default_factory=set)
    test_pages: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class Sharded:
    folder: Path
    manifest: ShardManifest

    def __str__(self) -> str:
        manifest = self.manifest
        lines = [f"Wrote the caption set {manifest.captions!r} to {self.folder}"]
        lines += [
            f"  {split}: {manifest.pages(split)} pages in {len(tars)} shards" for split, tars in manifest.splits.items()
        ]
        lines += [f"  left out, {reason}: {count}" for reason, count in manifest.left_out.items()]
        if manifest.uncaptioned_test_pages:
            lines.append(f"Test pages that lack a caption: {', '.join(manifest.uncaptioned_test_pages)}")
        if not manifest.pages("train"):
            lines.append("There is no training page, so these shards serve only for evaluation.")
        return "\n".join(lines)


def shards(
    folder: Path | str,
    /,
    captions: str | None = None,
    keep_flagged: bool = False,
    pages_per_shard: int = PAGES_PER_SHARD,
    workspace: WorkspaceOption = None,
) -> Sharded:
    """Write WebDataset shards for training, with a manifest.

    Args:
        folder: Where to write. The shards of an earlier run there are replaced.
        captions: The caption set, if not the default one.
        keep_flagged: Train also on pages that the captioner flagged as sexual or graphically violent.
        pages_per_shard: The most pages in one shard.
    """
    if pages_per_shard < 1:
        raise UsageError("--pages-per-shard must be at least 1.")
    if is_url(folder):
        raise UsageError(f"Shards are written to a folder, not to {folder}. Write them here, then upload them.")
    folder = Path(locate(folder, ""))
    space = Workspace.open(workspace)
    with space.locked():
        name = _caption_set(space, captions)
        with shard_folder.staging(folder) as stage:
            with (stage / SPOOL).open("wb") as spool:
                selection = _select(space, name, keep_flagged, spool)
            plan = {split: _deal(split, samples, pages_per_shard) for split, samples in selection.samples.items()}
            tars = {file: samples for each in plan.values() for file, samples in each.items()}
            shard_folder.check_free(folder, tars)
            written = _write_all(stage, tars, space)
            splits = {split: [written[file] for file in each] for split, each in plan.items()}
            manifest = _manifest(space, name, selection, splits)
            shard_folder.commit(folder, manifest)
    return Sharded(folder, manifest)


def _caption_set(space: Workspace, asked: str | None) -> str:
    if asked is not None:
        caption_sets.check_exists(space, asked)
        return asked
    written = [each.name for each in caption_sets.model_sets(space)]
    if not written:
        return ANNOTATIONS
    published = survey(space)
    if published.default == ANNOTATIONS and not published.chosen:
        coverage = ", ".join(f"{name} has {published.coverage.get(name, 0)}" for name in written)
        raise UsageError(
            f"No model-written caption set is the default yet: of {published.pages} pages, {coverage}. "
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


def _select(space: Workspace, name: str, keep_flagged: bool, spool: IO[bytes]) -> Selection:
    selection = Selection()
    for book in space.books():
        pages = rows.paired(space, book, name)
        selection.left_out += Counter({"excluded in review": book.pages - len(pages)})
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
            else:
                selection.samples[book.split].append(_spooled(row, spool))
                selection.captioners.add(row.captioner or name)
    if not any(selection.samples.values()):
        reasons = "; ".join(f"{reason}: {count}" for reason, count in selection.left_out.items())
        raise Manga109StoryError(f"The set {name!r} leaves no page to write ({reasons}). See `manga109story status`.")
    return selection


def _spooled(row: Page, spool: IO[bytes]) -> Sample:
    record = row.model_copy(update={"image": f"{row.id}.jpg", "bubble_mask": ""}).model_dump_json().encode()
    return Sample(row.id, row.image, start=spool.tell(), size=spool.write(record))


def _deal(split: Split, samples: list[Sample], pages_per_shard: int) -> dict[str, list[Sample]]:
    """Shuffle by a digest of the ids, which is the same everywhere, and deal the pages out like cards."""
    mixed = sorted(samples, key=lambda sample: files.digest(sample.id))
    count = max(math.ceil(len(mixed) / pages_per_shard), min(len(mixed), MIN_SHARDS))
    return {f"{split}-{index:06}.tar": mixed[index::count] for index in range(count)}


def _write_all(stage: Path, tars: dict[str, list[Sample]], space: Workspace) -> dict[str, Shard]:
    written = {}
    with ThreadPoolExecutor(WRITERS) as pool, progress("Writing shards", sum(map(len, tars.values()))) as advance:
        for shard in pool.map(lambda file: _write(stage / file, tars[file], space), tars):
            written[shard.file] = shard
            advance(shard.pages)
    return written


def _write(path: Path, samples: list[Sample], space: Workspace) -> Shard:
    with files.atomic(path) as partial:
        with tarfile.TarFile(partial, "w", copybufsize=COPY_BYTES) as tar, path.with_name(SPOOL).open("rb") as spool:
            for sample in samples:
                spool.seek(sample.start)
                _add(tar, f"{sample.id}.jpg", _image(space, sample))
                _add(tar, f"{sample.id}.json", spool.read(sample.size))
        files.sync(partial)
    return Shard(file=path.name, pages=len(samples), digest=files.sha256(path))


def _image(space: Workspace, sample: Sample) -> bytes:
    path = space.root / sample.image
    if not path.exists():
        raise Manga109StoryError(f"{path}, the image of {sample.id}, is missing. Run `manga109story build` again.")
    return path.read_bytes()


def _add(tar: tarfile.TarFile, name: str, content: bytes) -> None:
    member = tarfile.TarInfo(name)  # Its time, owner and mode are constants, which keeps the bytes the same.
    member.size = len(content)
    tar.addfile(member, io.BytesIO(content))


def _manifest(space: Workspace, name: str, selection: Selection, splits: dict[Split, list[Shard]]) -> ShardManifest:
    written = {sample.id for sample in selection.samples["test"]}
    return ShardManifest(
        captions=name,
        captioners=sorted(selection.captioners),
        digest=files.digest({shard.file: shard.digest for tars in splits.values() for shard in tars}),
        splits=splits,
        test_books=[book.title for book in space.books() if book.split == "test"],
        test_pages=selection.test_pages,
        uncaptioned_test_pages=[page for page in selection.test_pages if page not in written],
        left_out=dict(sorted(selection.left_out.items())),
    )
