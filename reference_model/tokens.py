"""What the model is told about a batch: its panels, which tokens those have, and which tokens see each other."""

from dataclasses import dataclass, field, replace
from functools import partial
from math import gcd
from typing import NamedTuple

import torch
from torch import Tensor

from reference_model.attention import Groups, can_pack, packed, padded
from reference_model.canvas import coarser, figure_canvases
from reference_model.conditions import Values
from reference_model.config import Config
from reference_model.devices import moved, uses_bf16

ROW = 16  # The most tokens in a row. A page's last row is filled up with hidden copies of its last token.
PACKING_DEVICES = ("cuda",)


class Tokens(NamedTuple):
    """A batch's tokens, in r rows of n."""

    page: Tensor  # r
    panel: Tensor  # r n
    rank: Tensor  # r n: the panel's place in its page's reading order.
    place: Tensor  # r n: the position on the page.
    slot: Tensor  # r n: the position among those of all canvases. Copies have one past the last.
    within_panel: Groups
    own_caption: Groups
    across_panels: Groups


@dataclass(frozen=True)
class Panels:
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
    figures: Tensor | None = None
    """The `figure_canvases`, for a model with references."""
    tokens: Tokens | None = None
    """Set by `prepared`."""


def packs(config: Config, device: torch.device) -> bool:
    able = device.type in PACKING_DEVICES and uses_bf16(config, device)
    return able and can_pack(torch.empty(0, device=device).device, config.width // config.heads)  # `cuda` is `cuda:0`.


def prepared(panels: Panels, config: Config, device: torch.device, compiled: bool = False) -> Panels:
    """Panels from the CPU on the device, with their tokens."""
    captions = panels.captions
    if compiled and sum(map(len, captions)) == 1:  # A size of 1 would compile again. Two equal keys act as one.
        captions = [captions[0].repeat(2, 1)]
    tokens = tokens_of(replace(panels, captions=captions), config, packs(config, device), compiled)
    figures = panels.figures
    if config.references and figures is None:
        figures = figure_canvases([None] * len(captions), config.size)
    captions, inside, visible, figures, tokens = moved(
        (captions, panels.inside, panels.visible, figures, tokens), device
    )
    return Panels(panels.counts, captions, inside, visible, panels.conditions, figures, tokens)


def tokens_of(panels: Panels, config: Config, pack: bool, compiled: bool) -> Tokens:
    """This is where the layout presets differ from the paper's."""
    boxed, visible = config.draws_in_boxes, ~coarser(~panels.visible, config.patch).flatten(1)  # panels, places
    exists = coarser(panels.inside, config.patch).flatten(1) if boxed else torch.ones_like(visible)
    pages, places = numbered(panels.counts), exists.shape[1]
    row = gcd(ROW, places)  # So whole canvases need no copies.
    found = exists.flatten().nonzero()[:, 0]
    source, real = filled(pages[found // places].bincount(), row)
    slot = found[source]
    panel, place = slot // places, slot % places
    page, seen = pages[panel], visible.flatten()[slot] & real
    shown = None if seen.all() and not (boxed or config.mask_bubbles) else seen

    groups = packed if pack else partial(padded, regular=compiled)
    if boxed:  # The whole page.
        across_panels = groups(page, page, shown)
    else:  # One position of it, which makes groups of a few tokens.
        partners = page * places + place
        across_panels = padded(partners, partners, shown, regular=pack or compiled)._replace(unfused=pack)
    return Tokens(
        page=page[::row].clone(),
        panel=panel.view(-1, row),
        rank=(panel - torch.searchsorted(pages, page)).view(-1, row),
        place=place.view(-1, row),
        slot=slot.where(real, exists.numel()).view(-1, row),
        within_panel=groups(panel, panel, shown),
        own_caption=groups(panel, numbered([len(each) for each in panels.captions])),
        across_panels=across_panels,
    )


def filled(sizes: Tensor, row: int) -> tuple[Tensor, Tensor]:
    """Indices that fill up each page's last row, and which are no copies. Sizes 3 and 2 give 0 1 2 2 3 4 in twos."""
    times = torch.ones(int(sizes.sum()), dtype=torch.long)
    times[sizes.cumsum(0) - 1] += -sizes % row
    source = torch.repeat_interleave(times)
    return source, source.diff(prepend=torch.tensor([-1])) > 0


def numbered(sizes: list[int]) -> Tensor:
    """[2, 3] gives [0, 0, 1, 1, 1]."""
    return torch.repeat_interleave(torch.tensor(sizes))
