"""Who sees whom: a query attends to the visible keys that have its group number.

The groups are worked out on the CPU, as indices, so that the device never has to report a size.
"""

from contextlib import nullcontext
from functools import cache
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from reference_model.processes import say

try:
    from torch.nn.attention.varlen import varlen_attn
except ImportError:  # Before torch 2.10.
    varlen_attn = None  # type: ignore[assignment]

LENGTH_STEP = 64  # Groups whose lengths round up to the same multiple of this share one call of fused attention.
FEW = 8  # A GPU's fused kernels work in tiles of 64 tokens or more, which groups this short would leave almost empty.
UNFUSED = [SDPBackend.MATH]
NOT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, *UNFUSED]  # cuDNN plans anew for each shape.


class Packed(NamedTuple):
    """Groups that lie end to end, for one call of FlashAttention with no padding. Only a GPU has that."""

    shown: Tensor | None  # The tokens that are keys, if not all.
    query_starts: Tensor
    key_starts: Tensor
    most_queries: int
    most_keys: int

    def keys(self, context: Tensor) -> Tensor:
        return context if self.shown is None else context.index_select(0, self.shown)

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return varlen_attn(q, k, v, self.query_starts, self.key_starts, self.most_queries, self.most_keys)  # type: ignore[return-value]


class Padded(NamedTuple):
    """Groups gathered into rectangles, for one call of torch's attention each."""

    rectangles: list[tuple[Tensor, Tensor, Tensor | None]]  # Rows of queries, rows of keys, and which keys are real.
    back: Tensor  # Where each query went.
    unfused: bool

    def keys(self, context: Tensor) -> Tensor:
        return context

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        dtype, results = q.dtype, []
        if q.is_cpu or self.unfused:  # On a CPU, fused attention is several times slower in bf16 than in fp32.
            q, k, v = (each.to(torch.promote_types(dtype, torch.float32)) for each in (q, k, v))
        kernels = sdpa_kernel(UNFUSED if self.unfused else NOT_CUDNN) if self.unfused or q.is_cuda else nullcontext()
        with torch.autocast("cuda" if q.is_cuda else "cpu", enabled=False), kernels:
            for asking, answering, real in self.rectangles:
                inputs = gather(q, asking), gather(k, answering), gather(v, answering)
                x = functional.scaled_dot_product_attention(*inputs, attn_mask=real)
                results.append(rearrange(x, "g h n e -> (g n) h e"))
        return torch.cat(results).index_select(0, self.back).to(dtype)


Groups = Packed | Padded


def gather(x: Tensor, rows: Tensor) -> Tensor:
    return x.index_select(0, rows.flatten()).unflatten(0, rows.shape).transpose(1, 2)


def shown_keys(keys: Tensor, visible: Tensor | None) -> Tensor:
    """A group with no visible key keeps them all. Its queries are hidden too, so nothing reads their result."""
    if visible is None:
        return torch.arange(len(keys))
    blind = keys[visible].bincount(minlength=int(keys.max()) + 1) == 0
    return (visible | blind[keys]).nonzero()[:, 0]


def packed(queries: Tensor, keys: Tensor, visible: Tensor | None = None) -> Packed:
    """Both lists of group numbers must be sorted, and hold the same groups."""
    shown = shown_keys(keys, visible)
    sizes = [numbers.unique_consecutive(return_counts=True)[1] for numbers in (queries, keys[shown])]
    query_starts, key_starts = (functional.pad(each.cumsum(0), (1, 0)).int() for each in sizes)
    most_queries, most_keys = (max(2, int(each.max())) for each in sizes)  # The compiler treats 1 as a special case.
    return Packed(None if visible is None else shown, query_starts, key_starts, most_queries, most_keys)


def padded(queries: Tensor, keys: Tensor, visible: Tensor | None = None, *, regular: bool = False) -> Padded:
    """`regular` gives every batch one masked rectangle, as a compiled block needs. Otherwise padding is kept small."""
    shown, sizes = shown_keys(keys, visible), queries.bincount()
    lengths = (sizes > 0).long() if regular else (sizes + LENGTH_STEP - 1) // LENGTH_STEP
    rectangles, slots = [], []
    for length in lengths[lengths > 0].unique():
        groups = (lengths == length).nonzero()[:, 0]
        asking, asks = members(queries, groups, FEW if regular else 1)
        answering, real = members(keys[shown], groups, FEW if regular else 1)
        rectangles.append((asking, shown[answering], real[:, None, None] if regular or not real.all() else None))
        slots.append(asking.where(asks, len(queries)).flatten())
    return Padded(rectangles, torch.cat(slots).argsort()[: len(queries)], unfused=False)


def members(numbers: Tensor, groups: Tensor, least: int) -> tuple[Tensor, Tensor]:
    """A row of token indices for each of `groups`, and which entries of it are real."""
    sizes = numbers.bincount()
    starts, slot = sizes.cumsum(0) - sizes, torch.arange(max(least, int(sizes[groups].max())))
    real = slot < sizes[groups, None]
    return numbers.argsort(stable=True)[starts[groups, None] + slot * real], real


@cache
def can_pack(device: torch.device, head_width: int) -> bool:
    """Whether FlashAttention runs on this card, forwards and backwards. It is tried, since the conditions are many."""
    try:
        with torch.enable_grad():
            x = torch.ones(4, 2, head_width, dtype=torch.bfloat16, device=device, requires_grad=True)
            starts = torch.tensor([0, 2, 4], dtype=torch.int32, device=device)
            Packed(None, starts, starts, 2, 2).attend(x, x, x).sum().backward()
    except (RuntimeError, TypeError) as error:
        cause = str(error).partition("\n")[0] if varlen_attn is not None else "it needs torch 2.10"
        say(f"Packed attention does not run here ({cause}), so the slower padded kind is used.")
        return False
    return True
