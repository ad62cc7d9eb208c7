"""Reading shards, and the order in which training sees their pages."""

import hashlib
import io
import tarfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from http.client import HTTPException
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from urllib.request import urlopen

import safetensors.torch
from PIL import Image
from torch import Tensor
from webdataset.tariterators import group_by_keys

from manga109story.errors import Manga109StoryError
from manga109story.schema import Page, Split
from manga109story.shard_format import TIMEOUT_SECONDS, Shard, ShardManifest, is_url, locate, read_manifest
from manga109story.stories.layouts import WHOLE_PAGE, Fractions, layout_of, to_fractions
from reference_model.conditions import Values, chosen
from reference_model.config import Config
from reference_model.runs import short_fingerprint

IN_MEMORY_BYTES = 1 << 30  # A split whose resized pages fit in this is read once, not once an epoch.


class Example(NamedTuple):
    """A page as a preset sees it."""

    id: str
    image: Image.Image
    """At the preset's size. Nothing reads that of an `encoded` page, so it is left undecoded."""
    scripts: list[str]
    boxes: list[Fractions]
    bubbles: list[Fractions]
    """The boxes of bubbles and texts."""
    encoded: dict[str, Tensor] | None
    conditions: Values = {}
    book: str = ""
    fingerprint: str = ""


def samples(shards: Path | str, shard: Shard) -> Iterator[dict[str, Any]]:
    """One tar's WebDataset samples, as bytes by extension. The tar is first checked against the manifest."""
    source = locate(shards, shard.file)
    try:
        with _opened(source) as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != shard.digest:
                raise Manga109StoryError(f"{source} is not the file that the manifest lists. Copy or write it again.")
            file.seek(0)
            tar = tarfile.TarFile(fileobj=file)  # webdataset's own reader copies 10 kB at a time.
            members = ((each.name, tar.extractfile(each)) for each in tar)
            yield from group_by_keys({"fname": name, "data": m.read(), "__url__": source} for name, m in members if m)
    except (OSError, HTTPException) as error:
        raise Manga109StoryError(f"{source} cannot be read ({error}). Restore it and run this again.") from None


def _opened(source: str) -> io.BytesIO | io.BufferedReader:
    if not is_url(source):
        return Path(source).open("rb")
    with urlopen(source, timeout=TIMEOUT_SECONDS) as reply:
        return io.BytesIO(reply.read())


def pages(shards: Path | str, split: Split) -> Iterator[tuple[Page, Image.Image]]:
    """Every page of a split with its image, which is decoded when it is first used."""
    for shard in read_manifest(shards).splits.get(split, []):
        for sample in samples(shards, shard):
            yield _decoded(sample)


def _decoded(sample: dict[str, Any]) -> tuple[Page, Image.Image]:
    return Page.model_validate_json(sample["json"]), Image.open(io.BytesIO(sample["jpg"]))


def scripts_of(page: Page) -> list[str]:
    return [panel.caption or "" for panel in page.panels]


def joined(scripts: Iterable[str]) -> str:
    """The prompt of a model that draws the page as one picture."""
    return " ".join(scripts)


def example(sample: dict[str, Any], config: Config) -> Example:
    page, image = _decoded(sample)
    image.draft("RGB", (2 * config.page_width, 2 * config.page_height))  # A JPEG decodes faster at a half or less.
    scripts, boxes = scripts_of(page), layout_of(page)
    if config.draws_whole_page:
        scripts, boxes = [joined(scripts)], [WHOLE_PAGE]
    words = [bubble.box for bubble in page.bubbles] + [text.box for text in page.texts]
    bubbles = [to_fractions(box, (page.width, page.height)) for box in words]
    encoded = safetensors.torch.load(sample["safetensors"]) if "safetensors" in sample else None
    image = image if encoded else resized(image, config)
    conditions = {name: [kind.read(page, panel) for panel in page.panels] for name, kind in chosen(config).items()}
    return Example(page.id, image, scripts, boxes, bubbles, encoded, conditions, page.book, short_fingerprint(page))


def resized(page: Image.Image, config: Config) -> Image.Image:
    return page.convert("RGB").resize(config.size, Image.Resampling.BICUBIC)


class Stream:
    """The training pages in one seeded order, which no number of processes or workers changes.

    Each epoch shuffles the shards and the pages in each. Every process reads this same stream and takes its share.
    """

    def __init__(self, shards: Path | str, manifest: ShardManifest, config: Config, workers: int) -> None:
        self.shards, self.pages = manifest.splits["train"], manifest.pages("train")
        self.location, self.manifest, self.config, self.workers = shards, manifest, config, workers

        def load(shard: Shard) -> list[Example]:
            return [example(sample, config) for sample in samples(shards, shard)]

        small = not manifest.encoding and self.pages * config.page_height * config.page_width * 4 <= IN_MEMORY_BYTES
        self.load: Callable[[Shard], list[Example]] = cache(load) if small else load

    def batches(self, step: int) -> Iterator[list[Example]]:
        """The global batches after `step`, without end. An epoch's last one may be short."""
        first, done = divmod(step, -(-self.pages // self.config.batch))
        for epoch in count(first):
            examples = self.epoch(epoch, skip=done * self.config.batch if epoch == first else 0)
            while batch := list(islice(examples, self.config.batch)):
                yield batch

    def epoch(self, number: int, skip: int = 0) -> Iterator[Example]:
        name = f"{self.config.seed} {number}"
        shards = deque(Random(name).sample(self.shards, len(self.shards)))
        while shards and shards[0].pages <= skip:
            skip -= shards.popleft().pages
        for examples in self.read_ahead(shards):
            yield from Random(f"{name} {examples[0].id}").sample(examples, len(examples))[skip:]
            skip = 0

    def read_ahead(self, shards: Iterable[Shard]) -> Iterator[list[Example]]:
        with ThreadPoolExecutor(max(1, self.workers)) as pool:
            coming: deque[Future[list[Example]]] = deque()
            for shard in filter(lambda each: each.pages, shards):
                coming.append(pool.submit(self.load, shard))
                if len(coming) > self.workers:
                    yield coming.popleft().result()
            while coming:
                yield coming.popleft().result()
