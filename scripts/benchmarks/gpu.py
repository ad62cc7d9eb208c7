"""A training step on one GPU beside diffusers' Latte, compiled. It needs no data, weights or network.

python -m scripts.benchmarks.gpu
python -m scripts.benchmarks.gpu --small

First it checks the device's loss and gradients against the CPU's plain path in fp32, and exits with 1 if they differ.
Then it times each side, with random weights. Latte gets the paper's 8 padded panels and 300 caption tokens, but no
encoder in its loop. Where it does not fit, it is given fewer pages a pass, and then activation checkpointing.
"""

import gc
import math
import sys
import time
from collections.abc import Callable
from itertools import islice

import torch
import tyro
from accelerate import Accelerator
from diffusers import LatteTransformer3DModel
from torch._dynamo.utils import counters
from torch.optim.swa_utils import get_ema_multi_avg_fn

from manga109story.shard_format import MAX_PANELS
from manga109story.shard_format.stream import within
from reference_model import memory
from reference_model.batches import collate
from reference_model.config import RANDOM, Config, configure
from reference_model.data import Example
from reference_model.devices import autocast, used_memory
from reference_model.diffusion import losses
from reference_model.encoders import Encoders
from reference_model.model import Transformer
from reference_model.processes import default_device
from reference_model.starting import compile_blocks, initial_state
from reference_model.tokens import packs
from reference_model.training import CLIP_NORM, agreed, backward, update
from scripts.benchmarks import made_up
from testbed.stand_ins import rival

PEAK_TFLOPS = {"H200": 989, "H100 PCIe": 756, "H100 NVL": 835, "H100": 989, "A100": 312, "L40S": 362, "4090": 165}
SMALL = {"depth": 1, "width": 32, "heads": 2, "text_width": 16, "page_height": 128, "page_width": 96, "max_tokens": 64}
WARM_UP = 3  # Steps.
LOSS_TOLERANCE, GRADIENT_TOLERANCE = 0.01, 0.05  # Relative. bf16 keeps 8 bits of each number.
GOALS = {"paper": (2, 0.4), "layout": (8, 0.3)}  # Times Latte's pages a second, and the share of the peak.
CPU = torch.device("cpu")


def pages_of(config: Config, count: int) -> list[Example]:
    return [made_up.page(boxes, config) for boxes in islice(made_up.layouts(), count)]


def check(config: Config, device: torch.device, compile: bool) -> bool:
    """Compare one pair of blocks at full width. The timed model then finds its blocks compiled already."""
    config, results = config.changed(depth=1), []
    pages = pages_of(config, 2)
    for each, where, compiled in (config.changed(precision="fp32"), CPU, False), (config, device, compile):
        torch.manual_seed(0)
        model, batch = Transformer(each).to(where), collate(pages, 0, Encoders(each, where), compiled)
        if compiled:
            compile_blocks(model, batch)
        model.recompute = False
        loss = losses(model, each, *batch).mean()
        loss.backward()
        # A bias on the keys cannot change attention, so its gradient is rounding alone.
        gradients = {name: w.grad.cpu() for name, w in model.named_parameters() if not name.endswith("to_k.bias")}
        results.append((loss.item(), gradients))
    (expected, plain), (found, gradients) = results
    errors = {name: float((gradients[name] - each).norm() / each.norm()) for name, each in plain.items()}
    worst = max(errors, key=errors.__getitem__)
    agrees = abs(found / expected - 1) < LOSS_TOLERANCE and all(each < GRADIENT_TOLERANCE for each in errors.values())
    print(
        f"{config.preset}: loss {found:.5f} against the CPU's {expected:.5f}, gradients within {errors[worst]:.2%} "
        f"({worst}): {'agrees' if agrees else 'DIFFERS'}. Packed: {packs(config, device)}. "
        f"Compiled: {bool(model.compiled)}."
    )
    return agrees


def flops(config: Config, page: Example) -> float:
    """Of a page's matrix products and attention, forwards and backwards. What is computed again is not counted."""
    d, words = config.width, made_up.CAPTION_TOKENS
    sizes = [memory.page_tokens(config, [box]) - memory.CAPTION_SHARE * config.max_tokens for box in page.boxes]
    partners = sum(sizes) if config.draws_in_boxes else len(sizes)
    pair = sum(n * (26 * d * d + 2 * d * (n + words + partners)) + 2 * words * d * d for n in sizes)
    return 6 * config.depth * pair


def timed(step: Callable[[int], None], steps: int, device: torch.device) -> tuple[float, float, int]:
    """Seconds for so many steps after the first few, the peak GiB, and the graphs compiled meanwhile."""
    for number in range(WARM_UP + steps):
        if number == WARM_UP:
            torch.get_device_module(device).synchronize()
            start, graphs = time.perf_counter(), counters["stats"]["unique_graphs"]
        step(number)
    torch.get_device_module(device).synchronize()
    return time.perf_counter() - start, used_memory(device) / memory.GIB, counters["stats"]["unique_graphs"] - graphs


def clear(device: torch.device) -> float:
    """Free what the last side held. Returns the free bytes."""
    gc.collect()
    if device.type != "cuda":
        return 80 * memory.GIB
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return torch.cuda.mem_get_info()[0]


def ours(config: Config, device: torch.device, steps: int, compile: bool) -> tuple[float, float, int, float]:
    free, accelerator, encoders = clear(device), Accelerator(cpu=device.type == "cpu"), Encoders(config, device)
    pages = pages_of(config, (WARM_UP + steps + 1) * config.batch)
    with device:
        model = Transformer(config).to(device)
    if compile:
        compile_blocks(model, collate(pages[:1], 0, encoders, compiled=True))
    lean = bool(model.compiled) and packs(config, device)
    budget = memory.budget(config, sum(each.numel() for each in model.parameters()), free, lean)
    state = initial_state(model, budget)

    def passes(number: int) -> list:
        batch = pages[number * config.batch :][: config.batch]
        parts = within(batch, budget.tokens, 1, lambda page: memory.page_tokens(config, page.boxes))
        return [collate(part, number, encoders, bool(model.compiled)) for part in parts]

    coming = [passes(0)]

    def step(number: int) -> None:
        loss, norm = backward(model, config, coming.pop(), 1 / config.batch, accelerator)
        coming.append(passes(number + 1))
        agreed(loss, norm, False, number, accelerator)
        update(state, config)

    work = sum(flops(config, page) for page in pages[WARM_UP * config.batch : -config.batch])
    return *timed(step, steps, device), work


def latte(config: Config, device: torch.device, steps: int, compile: bool, pages: int, recompute: bool) -> tuple:
    with device:
        model = rival(LatteTransformer3DModel, config, video_length=MAX_PANELS).to(device)
        latents = torch.randn(pages, config.shape[0], MAX_PANELS, *config.shape[1:])
        captions, timesteps = torch.randn(pages, config.max_tokens, config.text_width), torch.ones(pages)
    if recompute:
        model.enable_gradient_checkpointing()
    for block in [*model.transformer_blocks, *model.temporal_transformer_blocks] if compile else []:
        block.compile(dynamic=False)
    weights = list(model.parameters())
    optimizer, average = torch.optim.AdamW(weights, fused=True), [each.detach().clone() for each in weights]

    def step(_: int) -> None:
        for _ in range(config.batch // pages):
            with autocast(config, device):
                predicted = model(latents, timesteps, captions).sample
            (predicted[:, :4].float() - latents).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(weights, CLIP_NORM)
        optimizer.step()
        optimizer.zero_grad()
        get_ema_multi_avg_fn(config.ema)(average, weights, None)

    return timed(step, steps, device)


def lattes_speed(config: Config, device: torch.device, steps: int, compile: bool) -> float:
    for pages, recompute in (config.batch, False), (1, False), (1, True):
        clear(device)
        try:
            seconds, gib, _ = latte(config, device, steps, compile, pages, recompute)
        except torch.OutOfMemoryError:
            continue
        speed, way = steps * config.batch / seconds, f"{pages} page(s) a pass" + ", recomputed" * recompute
        print(f"Latte: {speed:.2f} pages a second, {gib:.1f} GiB, {way}")
        return speed
    print("Latte does not fit.")
    return math.nan


def main(small: bool = False, batch: int = 2, steps: int = 20, compile: bool = True, peak: float | None = None) -> None:
    """Run the benchmark.

    Args:
        small: A model that a CPU can run. It shows only that the benchmark works.
        batch: Pages a step. Each of four GPUs has 2 of the paper's 8.
        steps: How many to time.
        compile: Compile both sides.
        peak: The card's dense bf16 TFLOP a second, if this script does not know it.
    """
    device = default_device()
    if device.type != "cuda" and not small:
        sys.exit("There is no GPU here. Add --small, or run scripts.benchmarks.counts.")
    name = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    peak = peak or next((each for card, each in PEAK_TFLOPS.items() if card in name), None)
    print(f"{name}, torch {torch.__version__}")
    configs = [configure(preset, init=RANDOM, batch=batch, **SMALL if small else {}) for preset in GOALS]
    agrees = [check(config, device, compile) for config in configs]
    results = [ours(config, device, steps, compile) for config in configs]
    theirs = lattes_speed(configs[0], device, steps, compile)
    for (preset, (times, share)), (seconds, gib, graphs, work) in zip(GOALS.items(), results, strict=True):
        speed, rate = steps * batch / seconds, work / seconds / 1e12
        of_peak = f", {rate / peak:.0%} of the peak (goal {share:.0%})" if peak else ""
        print(
            f"{preset}: {speed:.2f} pages a second, {speed / theirs:.1f} times Latte's (goal {times}), {gib:.1f} GiB, "
            f"{rate:.3g} TFLOP a second{of_peak}, {graphs} graph(s) compiled after the warm-up"
        )
    sys.exit(not all(agrees))


if __name__ == "__main__":
    tyro.cli(main)
