"""The denoiser of the paper's Figure 4.

In shapes, b counts pages, p their panels together, s the captions' tokens and d the width. The pages' tokens lie in r
rows of n. A canvas is c h w, and a patch of it c i j.
The paper pads each page to 8 panels and masks the padding. Leaving it out gives the same result.
"""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import cast

import torch
from diffusers.models.embeddings import (
    PixArtAlphaTextProjection,
    get_1d_sincos_pos_embed_from_grid,
    get_2d_sincos_pos_embed,
)
from diffusers.models.normalization import AdaLayerNormSingle
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from manga109story.shard_format import MAX_PANELS
from reference_model.canvas import FIGURE_CHANNELS, as_floats
from reference_model.conditions import chosen
from reference_model.config import PIXELS, Config
from reference_model.layers import Block, PatchEmbedding, modulate, vectors
from reference_model.refiner import Refiner
from reference_model.tokens import Panels, Tokens, prepared

POSITIONS = 32  # Latte and PixArt-Σ spread any grid of tokens over this range of coordinates.


class Transformer(nn.Module):
    places: Tensor
    ranks: Tensor
    recompute = False  # Activation checkpointing.
    compiled: Callable[..., Tensor] | None = None  # `Block.forward`, which serves all the blocks.

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        (channels, rows, columns), d, patch = config.shape, config.width, config.patch
        block = partial(Block, d, config.heads)
        pairs = 0 if config.draws_whole_page else config.depth
        outputs = channels if config.vae == PIXELS else 2 * channels  # Latte also has a variance, which goes unused.

        self.pos_embed = PatchEmbedding(channels, d, patch)
        self.adaln_single = AdaLayerNormSingle(d)
        self.caption_projection = PixArtAlphaTextProjection(config.text_width, d)
        self.transformer_blocks = nn.ModuleList(block(reads_captions=True) for _ in range(config.depth))
        self.temporal_transformer_blocks = nn.ModuleList(block(reads_captions=False) for _ in range(pairs))
        self.scale_shift_table = nn.Parameter(torch.randn(2, d) / d**0.5)
        self.proj_out = nn.Linear(d, patch * patch * outputs)
        if config.draws_in_boxes:  # Shows where in a token the box ends. It starts at zero, as Latte has none.
            self.box_embed = nn.Parameter(torch.zeros(d, patch * patch))
        if config.references:  # It reads pixels, with no VAE, and starts at zero too.
            self.figure_embed = nn.Linear(FIGURE_CHANNELS * (config.cell * patch) ** 2, d, bias=False)
            nn.init.zeros_(self.figure_embed.weight)
        self.refiner = Refiner(config) if config.refiner else None
        self.conditions = nn.ModuleDict({name: kind(config) for name, kind in chosen(config).items()})

        places = get_2d_sincos_pos_embed(d, (rows // patch, columns // patch), base_size=POSITIONS, output_type="pt")
        ranks = get_1d_sincos_pos_embed_from_grid(d, torch.arange(MAX_PANELS), output_type="pt")
        self.register_buffer("places", places.float(), persistent=False)
        self.register_buffer("ranks", ranks.float(), persistent=False)

    def forward(self, noisy: Tensor, timestep: Tensor, panels: Panels) -> Tensor:
        """From canvases (p c h w) and each page's timestep (b) to a prediction for each canvas (p c h w)."""
        panels = panels if panels.tokens else prepared(panels, self.config, noisy.device, bool(self.compiled))
        tokens = cast(Tokens, panels.tokens)
        # fmt: off
        time, last_time = self.times(timestep, tokens, noisy.dtype)   # r 6 d, r 1 d
        captions = torch.cat(panels.captions).to(noisy.dtype)         # s text_width
        captions = self.caption_projection(captions)                  # s d

        x = self.patches(noisy)[tokens.panel, tokens.place]           # r n (c i j): only the tokens that exist
        x = self.pos_embed(x)                                         # r n d
        x = x + self.places[tokens.place]                             # r n d: where on the page
        x = self.conditioned(x, panels, tokens)                       # r n d
        for depth, (intra, inter) in enumerate(zip_longest(self.transformer_blocks, self.temporal_transformer_blocks)):
            x = self.through(intra, x, time, tokens.within_panel, (captions, tokens.own_caption))
            if inter and depth == 0:
                x = x + self.ranks[tokens.rank]                       # r n d: where in the reading order
            if inter:
                x = self.through(inter, x, time, tokens.across_panels)
        x = modulate(x, *vectors(self.scale_shift_table, last_time))  # r n d
        x = self.proj_out(x)                                          # r n (i j c)
        x = self.canvases(x, tokens, len(noisy))                      # p c h w
        # fmt: on
        if self.refiner:
            first_rows = torch.searchsorted(tokens.panel.flatten(), torch.arange(len(x), device=x.device))
            times = last_time[first_rows // tokens.panel.shape[1], 0]
            figures = [None] * len(x) if panels.figures is None else panels.figures
            x = torch.stack(list(map(self.refiner, x, noisy, times, panels.inside, figures)))
        return x.to(noisy.dtype)

    def times(self, timestep: Tensor, tokens: Tokens, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Each row's embedded timestep for the blocks, and for the last layer."""
        embedded = self.adaln_single(timestep, hidden_dtype=dtype)
        blocks, last = (each.to(dtype).index_select(0, tokens.page) for each in embedded)
        return rearrange(blocks, "r (six d) -> r six d", six=6), last[:, None]

    def conditioned(self, x: Tensor, panels: Panels, tokens: Tokens) -> Tensor:
        """Add what the paper's model is not told: where the boxes end, who stands where, and any conditions."""
        if self.config.draws_in_boxes:
            outside = self.patches(~panels.inside)[tokens.panel, tokens.place]  # r n (i j)
            x = x + functional.linear(outside.to(x), self.box_embed)
        if panels.figures is not None:
            figures = self.patches(panels.figures, self.config.cell)[tokens.panel, tokens.place]  # r n (6 i j)
            x = x + self.figure_embed(as_floats(figures).to(x))
        for name, condition in self.conditions.items():
            added = condition(panels.conditions.get(name, [None] * len(panels.captions)))  # p 1 d, or p places d
            x = x + added.expand(-1, len(self.places), -1)[tokens.panel, tokens.place]
        return x

    @property
    def blocks(self) -> list[Block]:
        return [module for module in self.modules() if isinstance(module, Block)]

    @torch.no_grad()
    def prepare_random_start(self) -> None:
        """Set the gates to 1 and scale down the input, which is mostly noise. A random start then learns sooner."""
        self.pos_embed.proj.weight *= 0.2
        self.adaln_single.linear.weight.zero_()
        self.proj_out.weight.zero_()
        for block in self.blocks:
            block.scale_shift_table[[2, 5]] = 1

    def through(self, block: nn.Module, *inputs: object) -> Tensor:
        run = partial(self.compiled, block) if self.compiled else block
        return checkpoint(run, *inputs, use_reentrant=False) if self.recompute else run(*inputs)

    def patches(self, canvases: Tensor, cell: int = 1) -> Tensor:
        side = cell * self.config.patch
        return rearrange(canvases, "p c (h i) (w j) -> p (h w) (c i j)", i=side, j=side)

    def canvases(self, x: Tensor, tokens: Tokens, count: int) -> Tensor:
        """Put each token's patch on its panel's canvas, which is zero where no token exists."""
        (channels, rows, _), side = self.config.shape, self.config.patch
        slots = x.new_zeros(count * len(self.places) + 1, x.shape[-1])
        patches = slots.index_copy(0, tokens.slot.flatten(), x.flatten(0, 1))[:-1]
        pattern = "(p h w) (i j c) -> p c (h i) (w j)"
        return rearrange(patches, pattern, p=count, h=rows // side, i=side, j=side)[:, :channels]
