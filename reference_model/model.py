"""The denoiser of the paper's Figure 4.

In shapes, b counts pages, p their panels together, n the positions on a page, t the tokens, s the captions' tokens
and d the width. A canvas is c h w, and a patch of it c i j.
The paper pads each page to 8 panels and masks the padding. Leaving it out gives the same result.
"""

from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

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
from reference_model.conditions import Values, chosen
from reference_model.config import PIXELS, Config
from reference_model.layers import Block, Groups, PatchEmbedding, Time, modulate

POSITIONS = 32  # Latte and PixArt-Σ spread any grid of tokens over this range of coordinates.


@dataclass(frozen=True)
class Panels:
    """What the model is told about a batch of pages."""

    counts: list[int]
    """How many panels each page has."""
    captions: list[Tensor]
    """The T5 output of each panel's caption, with no padding."""
    inside: Tensor
    """p 1 h w: true inside the panel's box. Only the layout presets' model reads it."""
    visible: Tensor
    """p 1 h w: false on the tokens under the intra-panel mask."""
    conditions: Values = field(default_factory=dict)
    """A condition that is left out is unknown for every panel."""


class Tokens(NamedTuple):
    """A batch as one flat list. Each tensor has a number for each token."""

    page: Tensor
    panel: Tensor
    rank: Tensor  # The panel's place in its page's reading order.
    place: Tensor  # The position on the page.
    within_panel: Groups
    own_caption: Groups
    across_panels: Groups


class Transformer(nn.Module):
    places: Tensor
    ranks: Tensor
    recompute = False  # Activation checkpointing.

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
        self.conditions = nn.ModuleDict({name: kind(config) for name, kind in chosen(config).items()})

        places = get_2d_sincos_pos_embed(d, (rows // patch, columns // patch), base_size=POSITIONS, output_type="pt")
        ranks = get_1d_sincos_pos_embed_from_grid(d, torch.arange(MAX_PANELS), output_type="pt")
        self.register_buffer("places", places.float(), persistent=False)
        self.register_buffer("ranks", ranks.float(), persistent=False)

    def forward(self, noisy: Tensor, timestep: Tensor, panels: Panels) -> Tensor:
        """From canvases (p c h w) and each page's timestep (b) to a prediction for each canvas (p c h w)."""
        # fmt: off
        tokens = self.tokens(panels)
        time, last_time = self.times(timestep, tokens, noisy.dtype)  # b 6 d, b 1 d
        captions = torch.cat(panels.captions).to(noisy.dtype)        # s text_width
        captions = self.caption_projection(captions)                 # s d

        x = self.patches(noisy)                                      # p n (c i j)
        x = x[tokens.panel, tokens.place]                            # t (c i j): only the tokens that exist
        x = self.pos_embed(x)                                        # t d
        x = x + self.places[tokens.place]                            # t d: where on the page
        x = self.conditioned(x, panels, tokens)                      # t d
        for depth, (intra, inter) in enumerate(zip_longest(self.transformer_blocks, self.temporal_transformer_blocks)):
            x = self.through(intra, x, time, tokens.within_panel, (captions, tokens.own_caption))
            if inter and depth == 0:
                x = x + self.ranks[tokens.rank]                      # t d: where in the reading order
            if inter:
                x = self.through(inter, x, time, tokens.across_panels)
        x = modulate(x, *last_time.vectors(self.scale_shift_table))  # t d
        x = self.proj_out(x)                                         # t (i j c)
        x = self.canvases(x, tokens, len(noisy))                     # p c h w
        # fmt: on
        return x.to(noisy.dtype)

    def times(self, timestep: Tensor, tokens: Tokens, dtype: torch.dtype) -> tuple[Time, Time]:
        """The timestep's embedding for the blocks, and for the last layer."""
        blocks, last = self.adaln_single(timestep, hidden_dtype=dtype)
        return Time(rearrange(blocks, "b (six d) -> b six d", six=6), tokens.page), Time(last[:, None], tokens.page)

    def conditioned(self, x: Tensor, panels: Panels, tokens: Tokens) -> Tensor:
        """Add what the paper's model is not told: where the boxes end, and any conditions."""
        if self.config.draws_in_boxes:
            outside = self.patches(~panels.inside)[tokens.panel, tokens.place]  # t (i j)
            x = x + functional.linear(outside.to(x), self.box_embed)
        for name, condition in self.conditions.items():
            added = condition(panels.conditions.get(name, [None] * len(panels.captions)))  # p 1 d, or p n d
            x = x + added.expand(-1, len(self.places), -1)[tokens.panel, tokens.place]
        return x

    def tokens(self, panels: Panels) -> Tokens:
        """Which tokens exist and which see each other. This is where the layout presets differ from the paper's."""
        boxed, visible = self.config.draws_in_boxes, self.patches(panels.visible).all(-1)  # p n
        exists = self.patches(panels.inside).any(-1) if boxed else torch.ones_like(visible)
        panel, place = exists.nonzero(as_tuple=True)
        pages = numbered(panels.counts, panel.device)  # p
        page, first_of_page = pages[panel], torch.searchsorted(pages, pages)[panel]
        partners = page if boxed else page * len(self.places) + place  # The whole page, or one position of it.
        return Tokens(
            page=page,
            panel=panel,
            rank=panel - first_of_page,
            place=place,
            within_panel=Groups(panel, panel, visible[exists]),
            own_caption=Groups(panel, numbered([len(each) for each in panels.captions], panel.device)),
            across_panels=Groups(partners, partners, visible[exists]),
        )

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
        return checkpoint(block, *inputs, use_reentrant=False) if self.recompute else block(*inputs)

    def patches(self, canvases: Tensor) -> Tensor:
        return rearrange(canvases, "p c (h i) (w j) -> p (h w) (c i j)", i=self.config.patch, j=self.config.patch)

    def canvases(self, x: Tensor, tokens: Tokens, count: int) -> Tensor:
        """Put each token's patch on its panel's canvas, which is zero where no token exists."""
        (channels, rows, _), side = self.config.shape, self.config.patch
        patches = x.new_zeros(count, len(self.places), x.shape[-1]).index_put_((tokens.panel, tokens.place), x)
        return rearrange(patches, "p (h w) (i j c) -> p c (h i) (w j)", h=rows // side, i=side, j=side)[:, :channels]


def numbered(sizes: list[int], device: torch.device) -> Tensor:
    """[2, 3] gives [0, 0, 1, 1, 1]."""
    return torch.repeat_interleave(torch.tensor(sizes, device=device))


def autocast(config: Config, device: torch.device) -> torch.autocast:
    """Compute in bf16 if the preset says so and the hardware can; emulating it would be many times slower."""
    if device.type == "cuda":
        able = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        able = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=able and config.precision == "bf16")
