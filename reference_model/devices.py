"""What differs between a CPU and a GPU."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

import psutil
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from reference_model.config import Config

Tensors = TypeVar("Tensors")


def moved(tensors: Tensors, device: torch.device) -> Tensors:
    """Copy nested CPU tensors to the device. From pinned memory, that does not wait for the device's other work."""

    def move(tensor: Tensor) -> Tensor:
        return (tensor.contiguous().pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)

    return tensors if device.type == "cpu" else tree_map_only(Tensor, move, tensors)


@cache
def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def uses_bf16(config: Config, device: torch.device) -> bool:
    """If the preset says so and the hardware can. Emulating it would be many times slower."""
    return config.precision == "bf16" and has_bf16(device)


def autocast(config: Config, device: torch.device) -> torch.autocast:
    """Each weight is used once in a pass, so a cache of their bf16 copies would only take memory."""
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bf16(config, device), cache_enabled=False)


def used_memory(device: torch.device) -> int:
    """The most bytes that tensors have taken on a GPU, or those that this process holds now."""
    return torch.cuda.max_memory_allocated(device) if device.type == "cuda" else psutil.Process().memory_info().rss


def compiled_block(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """One graph for each kind of block, whatever the batch. These settings hold for the whole process."""
    from torch._dynamo import config as tracing
    from torch._functorch import config as saving
    from torch.fx.experimental import _config as shapes

    tracing.optimize_ddp = False  # It would cut a block wherever one of DDP's buffers is full.
    shapes.use_duck_shape = False  # Sizes that are equal in the first batch need not be in the next.
    # The backward pass repeats norms, modulation and GELU, to keep less. It repeats no matrix product or attention.
    saving.ban_recompute_materialized_backward = False
    saving.ban_recompute_used_far_apart = saving.ban_recompute_long_fusible_chains = False
    return torch.compile(forward, dynamic=True)
