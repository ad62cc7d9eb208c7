"""What training starts from: a header, weights, compiled blocks and a budget of memory."""

import copy
import math
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.tracking import get_available_trackers
from accelerate.utils import broadcast_object_list, gather_object
from torch import nn

from manga109story.errors import UsageError
from manga109story.stories import layouts
from reference_model import checkpoint, memory, pretrained
from reference_model.batches import Batch, collate
from reference_model.checkpoint import State
from reference_model.config import PIXELS, RANDOM, Config
from reference_model.data import Stream, boxes_for, scripts_for
from reference_model.devices import compiled_block
from reference_model.diffusion import losses
from reference_model.encoders import Encoders
from reference_model.layers import Block
from reference_model.model import Transformer
from reference_model.optimizers import optimizers
from reference_model.processes import process, say
from reference_model.runs import Header, Options, captions_of, resumed_header, signs
from reference_model.tokens import packs


class Start(NamedTuple):
    accelerator: Accelerator
    state: State
    model: nn.Module
    """That of `state`, wrapped to share its gradients among the processes."""
    encoders: Encoders
    budget: memory.Budget


def starting_header(run: Path, stream: Stream) -> Header:
    """The checkpoint's header, or a new one that describes the shards."""
    header, config = resumed_header(run, stream.config, stream.manifest), stream.config
    if len(set(gather_object([header.step if header else 0]))) > 1:
        raise UsageError(f"The nodes see different checkpoints in {run}. Put it on a disk that they all share.")
    if process().is_main_process and not (header and header.books):
        pages = stream.train.outlines()
        header = header or Header(
            config=config,
            captions=captions_of(stream.manifest),
            layouts=layouts.collect(boxes_for(page, config) for page in pages if config.draws_in_boxes),
        )
        books, unlisted = pretrained.seen_by(config.init) if header.step == 0 else ({}, None)
        for page in pages:  # A resumed format 1 run may have seen any page. A new run has seen none.
            books.setdefault(page.book, []).extend(signs(page) if header.step else [])
        header = header.model_copy(update={"books": books, "unlisted": unlisted})
    return broadcast_object_list([header])[0]


def set_up(stream: Stream, header: Header, run: Path, options: Options) -> Start:
    if missing := set(options.log_with) - {str(each) for each in get_available_trackers()}:
        raise UsageError(f"accelerate has no tracker named {min(missing)!r} here. Check the name, and pip install it.")
    sharing = DistributedDataParallelKwargs(gradient_as_bucket_view=True)
    trackers = [name for name in options.log_with if name != "tensorboard"] or None  # That is always written.
    accelerator = Accelerator(
        cpu=process().device.type == "cpu", kwargs_handlers=[sharing], log_with=trackers, project_dir=run / "logs"
    )
    config, device = header.config, accelerator.device
    on_gpu, encoders = device.type == "cuda", Encoders(config, device)
    # Encoders that do not fit fail here, before there is a checkpoint, and those that do take their memory.
    first = [stream.load(next(stream.train.epoch(0)))]
    batch = collate(first, 0, encoders, compiled=True)
    if accelerator.is_main_process:
        if config.vae != PIXELS:
            _ = encoders.vae  # For the sample pages, which need it on encoded shards too.
        scripts = (script for page in stream.train.outlines() for script in scripts_for(page, config))
        say(*stream.manifest.encoding_notes if stream.manifest.encoding else encoders.notes(scripts, "caption"))
    free = min(_free_memory(device), (options.gpu_memory or math.inf) * memory.GIB)

    model = initial_model(config, device, load=header.step == 0)
    if on_gpu if options.compile is None else options.compile:
        compile_blocks(model, batch)
    lean = bool(model.compiled) and packs(config, device) and not options.recompute
    budget = memory.Budget(math.inf, options.recompute)
    if on_gpu or options.gpu_memory:
        budget = memory.budget(config, sum(each.numel() for each in model.parameters()), free, lean)
        say(_described(budget, free))
    state = initial_state(model, budget)
    if header.step:
        checkpoint.restore(run, state, header.step)
    for weight in model.parameters() if accelerator.num_processes > 1 else []:
        weight.grad = torch.zeros_like(weight)  # DDP moves these into its buffers, and never holds them twice.
    return Start(accelerator, state, accelerator.prepare(model), encoders, budget)


def _free_memory(device: torch.device) -> float:
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else math.inf


def _described(budget: memory.Budget, free: float) -> str:
    text = (
        f"With {free / memory.GIB:.1f} GiB free, a pass takes up to {max(0, budget.tokens):,.0f} tokens, or one page."
    )
    text += " Each block is computed again in the backward pass." * budget.recompute
    return text + " The averaged weights stay in the CPU's memory." * budget.average_on_cpu


def initial_model(config: Config, device: torch.device, load: bool = True) -> Transformer:
    torch.manual_seed(config.seed)
    model = Transformer(config)
    if config.init == RANDOM:
        model.prepare_random_start()
    elif load:
        say(*pretrained.load(model, config.init))
    return model.to(device)


def initial_state(model: Transformer, budget: memory.Budget) -> State:
    average = copy.deepcopy(model).requires_grad_(False).to("cpu" if budget.average_on_cpu else model.places.device)
    model.recompute = budget.recompute
    return State(model, average, optimizers(model, model.config))


def compile_blocks(model: Transformer, batch: Batch) -> None:
    """Compile now, forwards and backwards, so that a compiler that fails costs speed and not the run."""
    model.compiled, model.recompute = compiled_block(Block.forward), True
    try:
        losses(model, model.config, *batch).sum().backward()
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # The compiler's errors share no narrower base.
        model.compiled = None
        say(f"torch.compile failed here ({shorten(str(error), 200)}), so the blocks run as they are, more slowly.")
    model.zero_grad()
