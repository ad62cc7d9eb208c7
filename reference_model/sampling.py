"""From encoded captions to canvases in pixels. The pipeline and training's sample pages both draw with this."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from manga109story.stories.generator import Figures
from manga109story.stories.layouts import WHOLE_PAGE, Layout
from reference_model.batches import seeded
from reference_model.canvas import WHITE, coarser, figure_canvases, masks, to_canvases
from reference_model.conditions import Values
from reference_model.config import Config
from reference_model.devices import moved
from reference_model.diffusion import sample
from reference_model.encoders import Encoders
from reference_model.tokens import Panels


class Request(NamedTuple):
    """A page to draw."""

    captions: list[Tensor]
    conditions: Values
    layout: Layout | None
    seed: int
    figures: Figures | None = None
    redrawn: tuple[int, Image.Image] | None = None
    """A panel's index and its page, to draw only that panel."""


def draw_canvases(
    model: nn.Module, config: Config, encoders: Encoders, pages: Sequence[Request], blank: Tensor
) -> list[Tensor]:
    """For each page, each caption's canvas, white outside its box. All the pages go through the model together."""
    counts = [len(page.captions) for page in pages]
    inside = [masks(page.layout or [WHOLE_PAGE] * len(page.captions), config.size) for page in pages]
    cells = coarser(torch.cat(inside), config.cell)
    conditions = {
        name: [value for page in pages for value in page.conditions.get(name, [None] * len(page.captions))]
        for name in config.conditions
    }
    figures = [each for page in pages for each in page.figures or [None] * len(page.captions)]
    pasted = figure_canvases(figures, config.size) if config.references else None
    captions = [each for page in pages for each in page.captions]
    panels = Panels(counts, captions, cells, cells | True, conditions, pasted)
    noise = torch.cat([torch.randn(len(page.captions), *config.shape, generator=seeded(page.seed)) for page in pages])
    mask, known = map(torch.cat, zip(*map(_held, pages, inside, [encoders] * len(pages)), strict=True))
    latents = sample(model, config, panels, blank, *moved((noise, (mask, known)), encoders.device))
    drawn = []
    for page, shown, each in zip(pages, inside, latents.split(counts), strict=True):
        wanted = slice(page.redrawn[0], page.redrawn[0] + 1) if page.redrawn else slice(None)
        drawn.append(torch.where(shown[wanted], encoders.decode(each[wanted]), WHITE))
    return drawn


def _held(page: Request, inside: Tensor, encoders: Encoders) -> tuple[Tensor, Tensor]:
    """Where a page's canvases are known already, and what they show there."""
    outside = ~coarser(inside, encoders.config.cell)
    if page.redrawn:
        index, picture = page.redrawn
        others = torch.arange(len(inside))[:, None, None, None] != index
        return outside | others, encoders.encode(to_canvases(picture, inside))[0]
    white = encoders.white if page.layout else torch.zeros(())
    return outside, white.expand(len(inside), *encoders.config.shape)
