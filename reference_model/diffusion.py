"""The loss and the sampler. Under both objectives, a noisy canvas is `signal * clean + sigma * noise`."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from reference_model.config import Config
from reference_model.devices import autocast, moved
from reference_model.tokens import Panels, numbered, prepared

TIMESTEPS = 1000
ALPHAS = (1 - torch.linspace(1e-4, 0.02, TIMESTEPS, dtype=torch.float64)).cumprod(0)  # Latte's linear betas.
SPREAD = 1.2  # Under flow matching, the deviation of the signal's logit.


def levels(config: Config, quantiles: Tensor) -> Tensor:
    """A row of (timestep, signal, sigma) for each quantile of the training noise. 0 is the cleanest, 1 the noisiest."""
    if config.predict == "noise":
        timestep = (quantiles * TIMESTEPS + 1e-6).long().clamp(max=TIMESTEPS - 1)
        return torch.stack([timestep, ALPHAS[timestep].sqrt(), (1 - ALPHAS[timestep]).sqrt()], dim=1).float()
    signal = torch.sigmoid(config.signal - SPREAD * torch.special.ndtri(quantiles))
    return torch.stack([TIMESTEPS * (1 - signal), signal, 1 - signal], dim=1).float()


def losses(model: nn.Module, config: Config, clean: Tensor, noise: Tensor, quantiles: Tensor, panels: Panels) -> Tensor:
    """Equation 1 for each page: the mean squared error outside the intra-panel mask."""
    page, level = moved((numbered(panels.counts), levels(config, quantiles)), clean.device)
    timestep, signal, sigma = level.to(clean.dtype).unbind(1)
    noisy = signal[page, None, None, None] * clean + sigma[page, None, None, None] * noise
    with autocast(config, clean.device):
        error = model(noisy, timestep, panels) - (noise if config.predict == "noise" else clean)
    counted = panels.visible & panels.inside if config.draws_in_boxes else panels.visible
    sums = (error.square().mean(1, keepdim=True) * counted).sum((1, 2, 3))
    zeros = sums.new_zeros(len(panels.counts))
    return zeros.index_add(0, page, sums) / zeros.index_add(0, page, counted.sum((1, 2, 3)).to(sums)).clamp(min=1)


@torch.no_grad()
def sample(
    model: nn.Module, config: Config, panels: Panels, blank: Tensor, noise: Tensor, held: tuple[Tensor, Tensor] | None
) -> Tensor:
    """Denoise some pages' canvases by DDIM, which under flow matching is Euler's method.

    `blank` is the empty caption, for guidance. `held` is a mask and the clean canvases that must appear under it.
    """
    first = 1 if config.predict == "image" else 0  # Flow matching starts at pure noise, and DDIM a step below it.
    quantiles = (torch.arange(config.sample_steps, dtype=torch.float64).flip(0) + first) / config.sample_steps
    path = [*levels(config, quantiles).tolist(), [0, 1, 0]]
    sides = 1 if config.guidance == 1 else 2  # Both sides of the guidance go through in one pass.
    panels = prepared(panels if sides == 1 else with_unguided(panels, blank), config, noise.device)
    x = noise if held is None else torch.where(held[0], path[0][1] * held[1] + path[0][2] * noise, noise)
    for (timestep, signal, sigma), (_, next_signal, next_sigma) in pairwise(path):
        with autocast(config, x.device):
            predicted = model(x.repeat(sides, 1, 1, 1), x.new_full([len(panels.counts)], timestep), panels)
        if sides == 2:
            predicted = torch.lerp(predicted[len(x) :], predicted[: len(x)], config.guidance)
        clean = (x - sigma * predicted) / signal if config.predict == "noise" else predicted.clamp(-1, 1)
        if held is not None:
            clean = torch.where(*held, clean)
        x = next_signal * clean + next_sigma * (x - signal * clean) / sigma
    return x


def with_unguided(panels: Panels, blank: Tensor) -> Panels:
    """The pages, and then the same ones with blank captions and no conditions or figures."""
    count = len(panels.captions)
    inside, visible = panels.inside.repeat(2, 1, 1, 1), panels.visible.repeat(2, 1, 1, 1)
    conditions = {name: [*values, *[None] * count] for name, values in panels.conditions.items()}
    figures = None if panels.figures is None else torch.cat([panels.figures, torch.zeros_like(panels.figures)])
    return Panels(panels.counts * 2, panels.captions + [blank] * count, inside, visible, conditions, figures)
