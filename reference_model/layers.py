"""Latte's transformer block, under Latte's parameter names.

Tokens come in short rows (r n d), each from one page, so that a page's modulation is given once a row.
"""

import torch
from diffusers.models.attention import FeedForward
from torch import Tensor, nn
from torch.nn import functional

from reference_model.attention import Groups


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_q, self.to_k, self.to_v = (nn.Linear(width, width) for _ in range(3))
        self.to_out = nn.Sequential(nn.Linear(width, width))

    def forward(self, x: Tensor, context: Tensor, groups: Groups) -> Tensor:
        keys = groups.keys(context.flatten(0, -2))
        q, k, v = (
            each.unflatten(1, (self.heads, -1))
            for each in (self.to_q(x.flatten(0, 1)), self.to_k(keys), self.to_v(keys))
        )
        return self.to_out(groups.attend(q, k, v).reshape(x.shape))


class PatchEmbedding(nn.Module):
    """Latte stores this as a convolution. Here it is applied only to the patches that exist."""

    def __init__(self, channels: int, width: int, patch: int) -> None:
        super().__init__()
        self.proj = nn.Conv2d(channels, width, patch)

    def forward(self, patches: Tensor) -> Tensor:
        return functional.linear(patches, self.proj.weight.flatten(1), self.proj.bias)


def vectors(table: Tensor, time: Tensor) -> tuple[Tensor, ...]:
    """adaLN-single: the timestep is embedded once, and each layer adds its own table to that. Each vector is r 1 d."""
    return (table + time).split(1, dim=1)


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], eps=1e-6) * (1 + scale) + shift


class Block(nn.Module):
    """An intra-panel block if it reads captions, and otherwise an inter-panel block."""

    def __init__(self, width: int, heads: int, *, reads_captions: bool) -> None:
        super().__init__()
        self.scale_shift_table = nn.Parameter(torch.randn(6, width) / width**0.5)
        self.attn1 = Attention(width, heads)
        self.attn2 = Attention(width, heads) if reads_captions else None
        self.ff = FeedForward(width, activation_fn="gelu-approximate")

    def forward(self, x: Tensor, time: Tensor, groups: Groups, captions: tuple[Tensor, Groups] | None = None) -> Tensor:
        shift, scale, gate, ff_shift, ff_scale, ff_gate = vectors(self.scale_shift_table, time)
        normed = modulate(x, shift, scale)
        x = x + gate * self.attn1(normed, normed, groups)
        if self.attn2 and captions:
            x = x + self.attn2(x, *captions)
        return x + ff_gate * self.ff(modulate(x, ff_shift, ff_scale))
