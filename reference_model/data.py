"""A page as a preset sees it, and the order in which training sees the pages."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import safetensors.torch
from PIL import Image
from torch import Tensor

from manga109story.errors import Manga109StoryError
from manga109story.shard_format import Shard, ShardManifest
from manga109story.shard_format.reader import decoded, joined, samples, scripts_of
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


def example(sample: dict[str, Any], config: Config) -> Example:
    page, image = decoded(sample)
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
            try:
                return [example(sample, config) for sample in samples(shards, shard)]
            except OSError as error:  # From Pillow. The tar itself was checked against the manifest.
                cause = f"{shard.file} in {shards} holds a damaged image ({error})"
                raise Manga109StoryError(f"{cause}. Build again, and write the shards again.") from None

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
