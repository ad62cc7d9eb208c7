"""The training loop, for every preset, on a CPU, a GPU or many."""

import copy
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from manga109story.errors import Manga109StoryError
from reference_model import checkpoint
from reference_model.batches import collate
from reference_model.checkpoint import State
from reference_model.config import RANDOM, Config
from reference_model.data import Example, Stream
from reference_model.diffusion import losses
from reference_model.encoders import Encoders
from reference_model.log import open_log
from reference_model.model import Transformer
from reference_model.optimizers import learning_rate, optimizers
from reference_model.processes import deferred_stop, process
from reference_model.runs import Header

CLIP_NORM = 1.0


def train(
    stream: Stream, header: Header, run: Path, save_every: int, accumulate: int, recompute: bool, compile: bool
) -> tuple[int, float | None]:
    """Train from the header's step to the preset's last. Returns the step reached and the last loss."""
    config, accelerator = header.config, Accelerator(cpu=process().device.type == "cpu")
    state = initial_state(config, accelerator.device, pretrained=header.step == 0)
    if header.step:
        checkpoint.restore(run, state, header.step)
    state.model.recompute = recompute
    for block in state.model.blocks if compile else []:
        block.compile(dynamic=True)
    model, encoders = accelerator.prepare(state.model), Encoders(config, accelerator.device)
    batches, loss = islice(stream.batches(state.step), max(0, config.steps - state.step)), None
    first_process_log = open_log(run, state.step, stream, encoders) if accelerator.is_main_process else nullcontext()

    with first_process_log as log, deferred_stop() as stop:
        for batch in stop.on_error(batches):
            loss = backward(model, batch, state.step, encoders, accelerator, accumulate)
            if stop.requested():
                break
            # Saving comes between the loss and the update, when these weights are known to give a finite loss.
            if log and state.step > header.step and state.step % save_every == 0:
                checkpoint.save(run, header, state)
                log.add_page(state.average, state.step)
            update(state, config)
            state.pages.update((example.book, example.fingerprint) for example in batch)
            if log:
                log.add_loss(loss, state.step)
        if log:
            checkpoint.save(run, header, state)
        if log and not stop.reason:
            log.add_page(state.average, state.step)
        accelerator.wait_for_everyone()
    return state.step, loss


def initial_state(config: Config, device: torch.device, pretrained: bool = True) -> State:
    torch.manual_seed(config.seed)
    model = Transformer(config).to(device)
    if config.init == RANDOM:
        model.prepare_random_start()
    elif pretrained:
        checkpoint.load_pretrained(model, config.init)
    return State(model, copy.deepcopy(model).requires_grad_(False), optimizers(model, config))


def backward(
    model: nn.Module, batch: list[Example], step: int, encoders: Encoders, accelerator: Accelerator, passes: int = 1
) -> float:
    """Compute the clipped gradient of the global batch's mean loss, in so many passes a rank, and return that loss."""
    ranks, total = accelerator.num_processes, torch.zeros((), device=accelerator.device)
    for part in range(passes):
        share = batch[accelerator.process_index + part * ranks :: ranks * passes]
        weight = ranks / len(batch) if share else 0  # A rank with no page left must still join the others.
        with accelerator.no_sync(model) if part < passes - 1 else nullcontext():
            inputs = collate(share or batch[:1], step, encoders)
            loss = weight * losses(model, encoders.config, *inputs).sum()
            loss.backward()
        total += loss.detach()
    total = accelerator.reduce(total, "mean")
    norm = torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM, foreach=True)
    if not (total + norm).isfinite():
        raise Manga109StoryError(
            f"The loss or its gradient is NaN or infinite at step {step + 1}, so training stopped. Any checkpoint "
            "in the run is from before that. Try a lower --learning-rate in a new --run."
        )
    return float(total)


def update(state: State, config: Config) -> None:
    for optimizer in state.optimizers:
        optimizer.param_groups[0]["lr"] = learning_rate(config, state.step)
        optimizer.step()
        optimizer.zero_grad()
    state.step += 1
    decay = min(config.ema, state.step / (state.step + 9))  # Early on, the start must not outweigh the rest.
    get_ema_multi_avg_fn(decay)(list(state.average.parameters()), list(state.model.parameters()), None)
