"""A few convolutions over a panel's pixels. Without a VAE's decoder, each patch is drawn alone and seams would show."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from reference_model.canvas import FIGURE_CHANNELS, as_floats
from reference_model.config import Config

CELL = 2  # They work on squares of this many pixels, which is four times cheaper than on single ones.
BLOCKS = 2


def convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class Refiner(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        channels, width, self.patch = config.shape[0], config.refiner, config.patch
        self.trust = nn.Linear(config.width, 1)  # How much of the noisy canvas to look at, given the timestep.
        self.first = convolution((2 * channels + FIGURE_CHANNELS * bool(config.references)) * CELL**2, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.SiLU(), convolution(width, width), nn.SiLU(), convolution(width, width))
            for _ in range(BLOCKS)
        )
        self.last = convolution(width, channels * CELL**2)

    def forward(self, rough: Tensor, noisy: Tensor, time: Tensor, inside: Tensor, figures: Tensor | None) -> Tensor:
        """One panel's canvas (c h w) from the transformer's. Only the tokens in its box are worked on."""
        top, bottom, left, right = (*self._span(inside[0].any(1)), *self._span(inside[0].any(0)))
        box = slice(None), slice(top, bottom), slice(left, right)
        parts = [rough[box], noisy[box] * self.trust(time), *([] if figures is None else [as_floats(figures[box])])]
        x = functional.pixel_unshuffle(torch.cat(parts)[None], CELL)
        x = self.first(x.contiguous(memory_format=torch.channels_last))
        for block in self.blocks:
            x = x + block(x)
        x = functional.pixel_shuffle(self.last(x), CELL)[0]
        return functional.pad(x, (left, rough.shape[2] - right, top, rough.shape[1] - bottom))

    def _span(self, touched: Tensor) -> tuple[int, int]:
        first, last = (touched.nonzero()[[0, -1], 0] // self.patch).tolist()
        return first * self.patch, (last + 1) * self.patch
