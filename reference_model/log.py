"""What a run leaves behind as it goes: checkpoints, the validation loss, sample pages, and each step's figures."""

import errno
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError
from reference_model.batches import collate, encoded
from reference_model.canvas import to_image
from reference_model.checkpoint import Saver, State
from reference_model.data import Example, Stream
from reference_model.devices import used_memory
from reference_model.diffusion import losses
from reference_model.encoders import Encoders
from reference_model.memory import GIB
from reference_model.optimizers import learning_rate
from reference_model.processes import own_share
from reference_model.runs import Header, Options
from reference_model.sampling import Request, draw_canvases

VALIDATION_PAGES = 256
PREVIEW_STEPS = 20  # The other processes wait while the first one draws.


@dataclass
class Log:
    """Every process has one, since they share the validation pages. Only the first has a writer and a saver."""

    stream: Stream
    encoders: Encoders
    accelerator: Accelerator
    preview: Example
    writer: SummaryWriter | None = None
    saver: Saver | None = None
    advance: Callable[[int], None] = lambda _: None
    clock: float = field(default_factory=time.perf_counter)

    def add(self, step: int, **values: float) -> None:
        if self.writer:
            for name, value in values.items():
                self.writer.add_scalar(name, value, step)
            self.accelerator.log(values, step)  # Other trackers get these numbers, and never a page or a caption.

    def step(self, step: int, loss: float, norm: float, pages: int) -> None:
        before, self.clock = self.clock, time.perf_counter()
        rate, used = learning_rate(self.stream.config, step - 1), used_memory(self.encoders.device) / GIB
        speed = pages / (self.clock - before)
        self.add(step, loss=loss, learning_rate=rate, gradient_norm=norm, pages_per_second=speed, memory_gib=used)
        self.advance(1)
        if self.saver:
            self.saver.check()

    def checkpoint(self, state: State, last: bool = False, review: bool = True) -> None:
        if self.saver:
            self.saver.save(state, wait=last)
        if review:
            with state.averaged() as model:
                self.add_validation(model, state.step)
                self.add_page(model, state.step)

    @torch.no_grad()
    def add_validation(self, model: nn.Module, step: int) -> None:
        """The loss of the same pages under the same noise each time, with no caption dropped."""
        if pages := list(islice(self.stream.validation.epoch(0), VALIDATION_PAGES)):
            total = torch.zeros((), device=self.encoders.device)
            for page in own_share(pages):
                batch = collate([self.stream.load(page)], 0, self.encoders, dropout=0)
                total += losses(model, self.stream.config, *batch).sum()
            self.add(step, validation_loss=float(self.accelerator.reduce(total, "sum")) / len(pages))

    def add_page(self, model: nn.Module, step: int) -> None:
        """Draw a page from the captions of `preview`."""
        if self.writer:
            preview, config, tensors = self.preview, self.stream.config, encoded(self.preview, self.encoders)
            config = config.changed(sample_steps=min(config.sample_steps, PREVIEW_STEPS))
            captions = [tensors[f"caption{number}"] for number in range(len(preview.boxes))]
            layout = preview.boxes if config.draws_in_boxes else None
            page = Request(captions, preview.conditions, layout, config.seed, preview.figures)
            (canvases,) = draw_canvases(model, config, self.encoders, [page], tensors["blank"])
            self.writer.add_image("page", np.asarray(to_image(canvases.amin(0))), step, dataformats="HWC")


@contextmanager
def open_log(
    run: Path, header: Header, options: Options, stream: Stream, encoders: Encoders, accelerator: Accelerator
) -> Iterator[Log]:
    """The log of the steps after the header's. What a killed run logged past that step is dropped."""
    config, log = header.config, Log(stream, encoders, accelerator, stream.load(next(stream.train.epoch(0))))
    with _full_disk_explained(run), ExitStack() as stack:
        if accelerator.is_main_process:
            log.writer = stack.enter_context(SummaryWriter(run / "logs", purge_step=header.step + 1))
            log.saver = stack.enter_context(Saver(run, header, options.keep))
            log.advance = stack.enter_context(progress(f"Training {config.preset}", max(0, config.steps - header.step)))
            accelerator.init_trackers("mangadiffusion", header.without_paths().config.model_dump(mode="json"))
            for tracker in accelerator.trackers:
                stack.callback(tracker.finish)
        yield log
    accelerator.wait_for_everyone()


@contextmanager
def _full_disk_explained(run: Path) -> Iterator[None]:
    report = threading.excepthook  # The writer's thread hands its OSError to this one, so it needs no traceback.
    threading.excepthook = lambda fault: isinstance(fault.exc_value, OSError) or report(fault)
    try:
        yield
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise Manga109StoryError(f"The disk of {run} is full. Make room and run this again.") from None
    finally:
        threading.excepthook = report
