"""From encoded captions to canvases in pixels. The pipeline and training's sample pages both draw with this."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor, nn

from manga109story.stories.layouts import WHOLE_PAGE, Layout
from reference_model.batches import seeded
from reference_model.canvas import WHITE, coarser, masks, to_canvases
from reference_model.conditions import Values
from reference_model.config import Config
from reference_model.diffusion import sample
from reference_model.encoders import Encoders
from reference_model.model import Panels


def draw_canvases(
    model: nn.Module,
    config: Config,
    encoders: Encoders,
    captions: Sequence[Tensor],
    blank: Tensor,
    conditions: Values,
    layout: Layout | None,
    seed: int,
    redrawn: tuple[int, Image.Image] | None = None,
) -> Tensor:
    """Each caption's canvas, white outside its box. With `redrawn`, a panel's index and its page, only that one."""
    device = encoders.device
    inside = masks(layout or [WHOLE_PAGE] * len(captions), config.size)
    cells = coarser(inside, config.cell).to(device)
    held, wanted = None, slice(None)
    if redrawn:
        index, page = redrawn
        wanted = slice(index, index + 1)
        others = torch.arange(len(cells), device=device)[:, None, None, None] != index
        held = (~cells | others, encoders.encode(to_canvases(page, inside))[0].to(device))
    elif layout:
        held = (~cells, encoders.white.to(device))
    panels = Panels([len(captions)], [each.to(device) for each in captions], cells, torch.ones_like(cells), conditions)
    noise = torch.randn(len(captions), *config.shape, generator=seeded(seed)).to(device)
    latents = sample(model, config, panels, blank.to(device), noise, held)
    return torch.where(inside[wanted], encoders.decode(latents[wanted]), WHITE)
