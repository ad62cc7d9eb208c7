"""A training step beside the paper's recipe: in counted FLOPs at full size, and by the clock at a small size.

python -m scripts.benchmarks.training OPEN_MANGA

The paper's recipe is diffusers' Latte on 8 padded panels and 300 caption tokens, with the VAE and T5 in the loop.
Ours is the real step on encoded pages, with 64 tokens a caption. The layouts are those of OPEN_MANGA/labels.json.
"""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random
from statistics import fmean

import torch
import tyro
from accelerate import Accelerator
from diffusers import AutoencoderKL, LatteTransformer3DModel
from einops import rearrange
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode
from transformers import T5Config, T5EncoderModel

from manga109story.shard_format import MAX_PANELS
from manga109story.stories.layouts import to_fractions
from reference_model.batches import collate
from reference_model.config import RANDOM, Config, configure
from reference_model.data import Example
from reference_model.encoders import Encoders
from reference_model.memory import Budget
from reference_model.model import Transformer
from reference_model.starting import initial_model, initial_state
from reference_model.training import CLIP_NORM, backward, update
from scripts.benchmarks.made_up import CAPTION_TOKENS
from scripts.benchmarks.stopwatch import Stopwatch
from testbed.stand_ins import rival

OURS = ("paper", "layout")
FULL_VAE = (128, 256, 512, 512)
FULL_T5 = {"d_model": 4096, "d_ff": 10240, "num_layers": 24, "num_heads": 64, "feed_forward_proj": "gated-gelu"}
# The encoders shrink with the transformer, so that their share of the FLOPs does not grow.
SMALL = {"depth": 2, "width": 288, "heads": 4, "text_width": 512, "batch": 2}
SMALL_VAE = (8, 16, 32, 32)
SMALL_T5 = {"d_model": 512, "d_ff": 2048, "num_layers": 6, "num_heads": 8}
# fp32 on both sides: on a CPU, bf16 would slow diffusers' attention down and flatter ours.
SETTINGS = {"init": RANDOM, "precision": "fp32", "caption_dropout": 0}


class PaperRecipe:
    def __init__(self, config: Config, vae: tuple[int, ...], t5: dict) -> None:
        self.config = config
        self.latte = rival(LatteTransformer3DModel, config, video_length=MAX_PANELS)
        self.optimizer = torch.optim.AdamW(self.latte.parameters())
        self.t5 = T5EncoderModel(T5Config(**t5)).eval()
        blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
        self.vae = AutoencoderKL(**blocks, block_out_channels=vae, layers_per_block=2, norm_num_groups=8)

    def gradient(self, pages: int, measure: Callable) -> None:
        config, canvases = self.config, pages * MAX_PANELS
        with measure("encoders"), torch.no_grad():
            pixels = torch.rand(canvases, 3, config.page_height, config.page_width)
            latents = torch.cat([self.vae.encode(each[None]).latent_dist.mean for each in pixels])
            tokens = self.t5.shared(torch.ones(canvases, config.max_tokens, dtype=torch.long))
            captions = self.t5(inputs_embeds=tokens).last_hidden_state
        with measure("transformer"):
            latents = rearrange(latents, "(b k) c h w -> b c k h w", b=pages)
            noise = torch.randn_like(latents)
            predicted = self.latte(latents + noise, torch.ones(pages), captions[::MAX_PANELS]).sample
            (predicted[:, :4] - noise).square().mean().backward()

    def update(self) -> None:
        torch.nn.utils.clip_grad_norm_(self.latte.parameters(), CLIP_NORM)
        self.optimizer.step()
        self.optimizer.zero_grad()


def real_layouts(open_manga: Path) -> list[list]:
    layouts = []
    for page in json.loads((open_manga / "labels.json").read_text(encoding="utf-8")):
        with Image.open(open_manga / "pages" / page["book"] / page["page"]) as image:
            layouts.append([to_fractions(box, image.size) for box in page["panels"]])
    return [layout for layout in layouts if 1 <= len(layout) <= MAX_PANELS]


def batches(layouts: list[list], config: Config) -> Iterator[list[Example]]:
    def encoded(boxes: list) -> Example:
        tensors = {name: torch.rand(len(boxes), *config.shape) for name in ("mean", "std")}
        tensors |= {f"caption{n}": torch.randn(CAPTION_TOKENS, config.text_width) for n in range(len(boxes))}
        return Example("page", Image.new("RGB", config.size), [""] * len(boxes), boxes, [], tensors)

    for start in range(0, len(layouts), config.batch):
        yield [encoded(boxes) for boxes in layouts[start : start + config.batch]]


@contextmanager
def counted(totals: Counter, name: str) -> Iterator[None]:
    with FlopCounterMode(display=False) as counter:
        yield
    totals[name] += counter.get_total_flops() / 1e12


def count(layouts: list[list]) -> Counter:
    """TFLOP for all the pages. On the meta device attention is not fused, so it is counted, padding included."""
    totals: Counter = Counter()
    with torch.device("meta"):
        PaperRecipe(configure("paper"), FULL_VAE, FULL_T5).gradient(1, partial(counted, totals))
    totals = Counter({name: cost * len(layouts) for name, cost in totals.items()})
    for preset in OURS:
        config = configure(preset, **SETTINGS)
        with torch.device("meta"):
            model = Transformer(config)
        for batch in batches(layouts, config):
            clean, _, quantiles, panels = collate(batch, 0, Encoders(config, torch.device("meta")))
            with counted(totals, preset):
                model(clean, quantiles.to("meta"), panels).sum().backward()
    return totals


def clock(layouts: list[list]) -> Stopwatch:
    """Seconds by the clock and of CPU time. The recipes take turns, so that other load falls on all alike."""
    configs = {preset: configure(preset, **SETTINGS | SMALL) for preset in OURS}
    theirs = PaperRecipe(configs["paper"], SMALL_VAE, SMALL_T5)
    accelerator = Accelerator(cpu=True)
    budget = Budget(math.inf, recompute=False)
    ours = {preset: initial_state(initial_model(each, accelerator.device), budget) for preset, each in configs.items()}

    def turn(batch: list[Example], measure: Callable) -> None:
        theirs.gradient(len(batch), measure)
        with measure("transformer"):
            theirs.update()
        for preset, state in ours.items():
            with measure(preset):
                inputs = collate(batch, state.step, Encoders(configs[preset], accelerator.device))
                backward(state.model, configs[preset], [inputs], 1 / len(batch), accelerator)
                update(state, configs[preset])

    steps, watch = list(batches(layouts, configs["paper"])), Stopwatch()
    turn(steps[0], Stopwatch())  # To warm up.
    for batch in steps:
        turn(batch, watch)
    return watch


def report(title: str, totals: Counter, layouts: list[list]) -> None:
    transformer, both = totals["transformer"], totals["transformer"] + totals["encoders"]
    print(f"{title}, over {len(layouts)} pages of {fmean(map(len, layouts)):.1f} panels")
    print(f"  the paper's recipe {both / len(layouts):7.2f}, its transformer alone {transformer / len(layouts):.2f}")
    for preset in OURS:
        cost = totals[preset]
        print(f"  {preset:<18} {cost / len(layouts):7.2f}: {both / cost:.2f}x, and {transformer / cost:.2f}x alone")


def main(open_manga: Path, /, timed_pages: int = 16) -> None:
    layouts = real_layouts(open_manga)
    report("TFLOP a page at full size", count(layouts), layouts)
    if some := Random(0).sample(layouts, timed_pages):
        watch = clock(some)
        for title, totals in ("Seconds a page", watch.clock), ("CPU seconds a page", watch.cpu):
            report(f"{title} at depth {SMALL['depth']} and width {SMALL['width']}", totals, some)


if __name__ == "__main__":
    tyro.cli(main)
