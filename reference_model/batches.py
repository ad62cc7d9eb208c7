"""From pages to the tensors of one training step."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from einops import repeat
from torch import Tensor

from manga109story.storage.files import digest
from manga109story.stories.generator import Figure
from reference_model.canvas import coarser, figure_canvases, masks, to_canvases
from reference_model.config import Config
from reference_model.data import Example
from reference_model.devices import moved
from reference_model.encoders import Encoders
from reference_model.tokens import Panels, prepared


class Batch(NamedTuple):
    clean: Tensor
    noise: Tensor
    quantiles: Tensor
    panels: Panels


def seeded(*names: object) -> torch.Generator:
    return torch.Generator().manual_seed(int(digest(*names)[:15], 16))


def encoded(example: Example, encoders: Encoders) -> dict[str, Tensor]:
    """The encoders' outputs for a page. `encode` stores them, and otherwise they are computed here."""
    if example.encoded:
        return example.encoded
    mean, deviation = encoders.encode(to_canvases(example.image, masks(example.boxes, example.image.size)))
    captions = {f"caption{number}": encoders.caption(script) for number, script in enumerate(example.scripts)}
    return {"mean": mean, "blank": encoders.caption("")} | captions | ({} if deviation is None else {"std": deviation})


def visible(example: Example, inside: Tensor, config: Config) -> Tensor:
    """The intra-panel mask (Figure 5): false on each token of a canvas that a bubble or text in its panel touches."""
    if not config.mask_bubbles:
        return torch.ones(len(inside), 1, *config.shape[1:], dtype=torch.bool)
    hidden = coarser(inside & masks(example.bubbles, config.size).any(0), config.cell * config.patch)
    return repeat(~hidden, "p 1 h w -> p 1 (h i) (w j)", i=config.patch, j=config.patch)


def collate(
    examples: list[Example], step: int, encoders: Encoders, compiled: bool = False, dropout: float | None = None
) -> Batch:
    """Random numbers are seeded by the step and the page, so a restart or more processes do not change them."""
    config, device = encoders.config, encoders.device
    dropout = config.caption_dropout if dropout is None else dropout
    rows, quantiles, captions = [], [], []
    figures: list[Sequence[Figure] | None] = []
    conditions: dict[str, list[Any]] = {name: [] for name in config.conditions}
    for example in examples:
        page, generator = encoded(example, encoders), seeded(config.seed, step, example.id)
        quantile, chance = torch.rand(2, generator=generator, dtype=torch.float64)
        clean, inside = page["mean"], masks(example.boxes, config.size)
        if "std" in page:
            clean = clean + page["std"] * torch.randn(clean.shape, generator=generator)
        noise = torch.randn(clean.shape, generator=generator)
        rows.append((clean, noise, coarser(inside, config.cell), visible(example, inside, config)))
        quantiles.append(quantile)
        unguided = chance < dropout
        captions += [page["blank" if unguided else f"caption{number}"] for number in range(len(clean))]
        for name, values in example.conditions.items():
            # Each is also dropped on its own, so that the model learns to draw from captions alone.
            dropped = unguided or torch.rand(1, generator=generator) < dropout
            conditions[name] += [None] * len(values) if dropped else values
        told = example.figures and not unguided and torch.rand(1, generator=generator) < config.references
        figures += example.figures if told and example.figures else [None] * len(clean)
    clean, noise, inside, shown = (torch.cat(column) for column in zip(*rows, strict=True))
    counts = [len(example.boxes) for example in examples]
    pasted = figure_canvases(figures, config.size) if config.references else None
    panels = prepared(Panels(counts, captions, inside, shown, conditions, pasted), config, device, compiled)
    return Batch(*moved((clean, noise), device), torch.stack(quantiles), panels)
