"""How many tokens a pass may have, so that no batch can fill the GPU. scripts/benchmarks/counts.py checks the sums."""

from typing import NamedTuple

from manga109story.shard_format import MAX_PANELS
from manga109story.stories.layouts import WHOLE_PAGE, Layout, to_box
from reference_model.config import Config

GIB = 1 << 30
SPARE = 2 * GIB  # For NCCL's buffers, the VAE at work and the allocator's gaps.
# Bytes for each parameter.
TRAINED, AVERAGE, CAST = 16, 4, 2  # The weight, its gradient and two moments; its average; its bf16 copy.
# Bytes for each token and unit of width.
KEPT, KEPT_TO_RECOMPUTE = 30, 4  # By each block for the backward pass: when compiled and packed, or its input alone.
WORKING = 200  # By the one block that is running.
CAPTION_SHARE = 0.1  # What a caption's token costs beside a picture's: only its keys and values.


class Budget(NamedTuple):
    tokens: float
    recompute: bool
    """Activation checkpointing."""
    average_on_cpu: bool = False


def page_tokens(config: Config, boxes: Layout) -> float:
    """A page's tokens, with its captions counted as if they were of the greatest length."""
    side, total = config.cell * config.patch, 0.0
    for box in [WHOLE_PAGE] if config.draws_whole_page else boxes:
        left, top, right, bottom = to_box(box if config.draws_in_boxes else WHOLE_PAGE, config.size)
        total += (-(-right // side) - left // side) * (-(-bottom // side) - top // side)
        total += CAPTION_SHARE * config.max_tokens
    return total


def budget(config: Config, parameters: int, free: float, lean: bool) -> Budget:
    """The fastest way in which the largest page fits `free` bytes. `lean` says that blocks are compiled and packed."""
    blocks, room = config.depth * (1 if config.draws_whole_page else 2), free - SPARE - TRAINED * parameters
    kept, recomputed = (config.width * (blocks * each + WORKING) for each in (KEPT, KEPT_TO_RECOMPUTE))
    ways = [Budget((room - (AVERAGE + CAST) * parameters) / kept, recompute=False)] if lean else []
    ways.append(Budget((room - AVERAGE * parameters) / recomputed, recompute=True))
    fitting = (way for way in ways if way.tokens >= page_tokens(config, [WHOLE_PAGE] * MAX_PANELS))
    return next(fitting, Budget(room / recomputed, recompute=True, average_on_cpu=True))
