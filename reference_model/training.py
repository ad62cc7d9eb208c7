"""The training loop, for every preset, on a CPU, a GPU or many."""

from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from manga109story.errors import Manga109StoryError
from manga109story.shard_format.stream import ahead
from reference_model.batches import Batch, collate
from reference_model.checkpoint import State
from reference_model.config import Config
from reference_model.data import Share, Stream
from reference_model.diffusion import losses
from reference_model.log import open_log
from reference_model.optimizers import learning_rate
from reference_model.processes import deferred_stop
from reference_model.runs import Header, Options, signs
from reference_model.starting import set_up

CLIP_NORM = 1.0
STEPS_AHEAD = 4  # Whose pages a thread has read already.


def train(stream: Stream, header: Header, run: Path, options: Options) -> tuple[int, float | None]:
    """Train from the header's step to the preset's last. Returns the step reached and the last loss."""
    config, loss = header.config, None
    accelerator, state, model, encoders, budget = set_up(stream, header, run, options)
    rank, ranks = accelerator.process_index, accelerator.num_processes
    shares = stream.shares(state.step, rank, ranks, budget.tokens, options.accumulate)

    def on_device(share: Share, step: int) -> tuple[Share, list[Batch]]:
        return share, [collate(part, step, encoders, bool(state.model.compiled)) for part in share.passes]

    numbers = range(state.step, config.steps)
    steps = map(on_device, ahead(islice(shares, len(numbers)), STEPS_AHEAD), numbers)
    with deferred_stop() as stop, open_log(run, header, options, stream, encoders, accelerator) as log:
        coming = next(steps, None)
        while coming and not stop.reason:
            share, passes = coming
            own_loss, norm = backward(model, config, passes, share.weight, accelerator)
            coming = stop.next(steps)  # The CPU prepares the next step while the GPU works on this one.
            loss, size, stopping = agreed(own_loss, norm, stop.is_wanted, state.step, accelerator)
            if stopping:
                stop.share_reason()
            # Saving comes between the loss and the update, when these weights are known to give a finite loss.
            if state.step > header.step and state.step % options.save_every == 0 and not stopping:
                log.checkpoint(state)
            update(state, config)
            state.pages.update((page.book, sign) for page in share.batch for sign in signs(page))
            log.step(state.step, loss, size, len(share.batch))
        log.checkpoint(state, last=True, review=not stop.reason)
    return state.step, loss


def backward(
    model: nn.Module, config: Config, passes: list[Batch], weight: float, accelerator: Accelerator
) -> tuple[Tensor, Tensor]:
    """Compute the clipped gradient of the whole batch's mean loss. Returns this process's loss, and the norm."""
    total = torch.zeros((), device=accelerator.device)
    for batch in passes:
        with nullcontext() if batch is passes[-1] else accelerator.no_sync(model):
            loss = weight * losses(model, config, *batch).sum()
            loss.backward()
        total += loss.detach()
    return total, torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM, foreach=True)


def agreed(loss: Tensor, norm: Tensor, stop: bool, step: int, accelerator: Accelerator) -> tuple[float, float, bool]:
    """The batch's loss, its gradient's norm, and whether any process wants to stop. A step's only wait is here."""
    means = accelerator.reduce(torch.stack([loss, norm, torch.full_like(loss, stop)]), "mean").cpu()
    if not means.isfinite().all():
        raise Manga109StoryError(
            f"The loss or its gradient is NaN or infinite at step {step + 1}, so training stopped. Any checkpoint "
            "in the run is from before that. Try a lower --learning-rate in a new --run."
        )
    return float(means[0]), float(means[1]), bool(means[2])


def update(state: State, config: Config) -> None:
    for optimizer in state.optimizers:
        optimizer.param_groups[0]["lr"] = learning_rate(config, state.step)
        optimizer.step()
        optimizer.zero_grad(set_to_none=not torch.distributed.is_initialized())  # There they lie in DDP's buffers.
    state.step += 1
    decay = min(config.ema, state.step / (state.step + 9))  # Early on, the start must not outweigh the rest.
    averages = list(state.average.parameters())
    weights = [each.detach().to(averages[0].device) for each in state.model.parameters()]
    get_ema_multi_avg_fn(decay)(averages, weights, None)
