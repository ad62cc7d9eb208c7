"""A page as a preset sees it, and the pages that one process reads for each step."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from PIL import Image
from torch import Tensor

from manga109story.errors import Manga109StoryError
from manga109story.schema import Page
from manga109story.shard_format import ShardManifest
from manga109story.shard_format.index import Outline
from manga109story.shard_format.reader import decoded, joined, scripts_of
from manga109story.shard_format.stream import Listed, Order, balanced, within
from manga109story.stories.generator import Figure, Figures
from manga109story.stories.layouts import WHOLE_PAGE, Fractions, layout_of, to_box, to_fractions
from manga109story.stories.references import References
from reference_model.conditions import Values, chosen
from reference_model.config import Config
from reference_model.memory import page_tokens

IN_MEMORY_BYTES = 2 << 30  # A split whose resized pages fit in this is read once, not once an epoch.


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
    figures: Figures | None = None


def scripts_for(page: Page | Outline, config: Config) -> list[str]:
    return [joined(scripts_of(page))] if config.draws_whole_page else scripts_of(page)


def boxes_for(page: Page | Outline, config: Config) -> list[Fractions]:
    return [WHOLE_PAGE] if config.draws_whole_page else layout_of(page)


def example(sample: dict[str, Any], config: Config, references: References | None = None) -> Example:
    page, image = decoded(sample)
    image.draft("RGB", (2 * config.page_width, 2 * config.page_height))  # A JPEG decodes faster at a half or less.
    words = [bubble.box for bubble in page.bubbles] + [text.box for text in page.texts]
    bubbles = [to_fractions(box, (page.width, page.height)) for box in words]
    encoded = safetensors.torch.load(sample["safetensors"]) if "safetensors" in sample else None
    image = image if encoded else resized(image, config)
    conditions = {name: [kind.read(page, panel) for panel in page.panels] for name, kind in chosen(config).items()}
    figures = fitted(references.figures(page), config) if references else None
    scripts, boxes = scripts_for(page, config), boxes_for(page, config)
    return Example(page.id, image, scripts, boxes, bubbles, encoded, conditions, figures)


def fitted(figures: Figures, config: Config) -> Figures:
    """With each picture at the size of its box, so that no step resizes it again."""

    def fit(figure: Figure) -> Figure:
        left, top, right, bottom = to_box(figure.box, config.size)
        return replace(figure, picture=figure.picture and figure.picture.resize((right - left, bottom - top)))

    return [panel and list(map(fit, panel)) for panel in figures]


def resized(page: Image.Image, config: Config) -> Image.Image:
    return page.convert("RGB").resize(config.size, Image.Resampling.BICUBIC)


class Share(NamedTuple):
    """One process's part of a step."""

    batch: list[Outline]
    """The pages of all processes."""
    passes: list[list[Example]]
    weight: float
    """Of each page's loss, such that the processes' mean is the batch's mean."""


class Stream:
    """The pages of a folder of shards, in one seeded order that no number of processes or workers changes."""

    def __init__(self, shards: Path | str, manifest: ShardManifest, config: Config, workers: int) -> None:
        self.manifest, self.config, self.workers = manifest, config, workers
        self.train = Order(shards, manifest, "train", config.seed)
        self.validation = Order(shards, manifest, "validation", seed=0)
        size = self.train.pages * config.page_height * config.page_width * (8 if config.references else 4)
        self._kept: dict[str, Example] | None = None if manifest.encoding or size > IN_MEMORY_BYTES else {}

    @cached_property
    def references(self) -> References | None:
        return References([*self.train.epoch(0), *self.validation.epoch(0)]) if self.config.references else None

    def load(self, page: Listed) -> Example:
        kept, key = {} if self._kept is None else self._kept, page.entry.span.checksum
        try:
            if key not in kept:
                kept[key] = example(page.sample(), self.config, self.references)
        except OSError as error:  # From Pillow. The bytes themselves were checked against the manifest.
            cause = f"{page.tar.source} holds a damaged image ({error})"
            raise Manga109StoryError(f"{cause}. Build again, and write the shards again.") from None
        return kept[key]

    def tokens(self, page: Listed) -> float:
        return page_tokens(self.config, boxes_for(page.entry.page, self.config))

    def shares(self, step: int, rank: int, ranks: int, most_tokens: float, least_passes: int) -> Iterator[Share]:
        """A process's pages for each step after `step`. Processes and passes get about equally many tokens."""
        with ThreadPoolExecutor(max(1, self.workers)) as pool:
            for batch in self.train.batches(self.config.batch, step):
                own = balanced(batch, ranks, self.tokens)[rank]
                # A process with no page must still join the others, so it takes one that counts for nothing.
                parts = within(own or batch[:1], most_tokens, least_passes, self.tokens)
                passes = [list(pool.map(self.load, part)) for part in parts]
                yield Share([page.entry.page for page in batch], passes, ranks / len(batch) if own else 0)
