"""The training loop: start or resume a run, and keep its checkpoint and log."""

import errno
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch.utils.tensorboard import SummaryWriter

from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.stories import layouts
from reference_model import checkpoint
from reference_model.batches import encoded
from reference_model.canvas import to_image
from reference_model.checkpoint import Captions, Header
from reference_model.config import MAY_CHANGE, Config, differences
from reference_model.data import Example, Stream
from reference_model.pipeline import MangaDiffusion, default_device
from reference_model.processes import claimed, deferred_stop
from reference_model.trainer import Trainer

LAYOUT_PAGES = 1000  # Enough to meet the rare panel counts, without reading the whole split first.


def fit(
    stream: Stream, run: Path, save_every: int, accumulate: int, recompute: bool, compile: bool
) -> tuple[int, int, float | None]:
    """Train up to the preset's last step. Returns the step that it began at, the step reached and the last loss."""
    config = stream.config
    accelerator = Accelerator(cpu=default_device().type == "cpu")
    with claimed(run, "training", "--run"):
        header = _header(run, stream)
        if len(set(gather_object([header.step]))) > 1:
            raise UsageError(f"The nodes see different checkpoints in {run}. Put it on a disk that they all share.")
        trainer = Trainer(config, accelerator, run, header.step)
        trainer.model.recompute = recompute
        for block in trainer.model.blocks if compile else []:
            block.compile(dynamic=True)

        loss, remaining, stopped = None, max(0, config.steps - header.step), False
        recording = _recording(trainer, header, stream, remaining) if accelerator.is_main_process else nullcontext()
        with recording as record, deferred_stop() as asked_to_stop:
            for batch in islice(stream.batches(header.step), remaining):
                loss = trainer.backward(batch, accumulate)
                if stopped := asked_to_stop():
                    break
                if record and trainer.step > header.step and trainer.step % save_every == 0:
                    record.save_and_draw()  # Only now are these weights known to give a finite loss.
                trainer.update()
                if record:
                    record.step(loss)
            if record and stopped:
                record.save()
            elif record:
                record.save_and_draw()
            accelerator.wait_for_everyone()
    if stopped:
        raise KeyboardInterrupt
    return header.step, trainer.step, loss


@dataclass(frozen=True)
class Recorder:
    """Writes the checkpoints, the TensorBoard log and the progress bar."""

    trainer: Trainer
    header: Header
    preview: Example
    log: SummaryWriter
    advance: Callable[[int], None]

    def step(self, loss: float) -> None:
        self.log.add_scalar("loss", loss, self.trainer.step)
        self.advance(1)

    def save(self) -> Header:
        trainer, header = self.trainer, self.header.model_copy(update={"step": self.trainer.step})
        checkpoint.save(trainer.run, header, trainer.model, trainer.average, trainer.optimizers)
        return header

    def save_and_draw(self) -> None:
        """Write the checkpoint, and log a page drawn from the captions of `preview`."""
        trainer, config = self.trainer, self.trainer.config
        page = encoded(self.preview, trainer.encoders)  # First, so that encoders that do not fit leave no checkpoint.
        header = self.save()
        captions = [page[f"caption{number}"] for number in range(len(self.preview.boxes))]
        layout = self.preview.boxes if config.tokens == "box" else None
        pipeline = MangaDiffusion(trainer.average, header, trainer.encoders)
        canvases = pipeline.canvases(captions, page["blank"], layout, config.seed, config)
        self.log.add_image("page", np.asarray(to_image(canvases.amin(0))), trainer.step, dataformats="HWC")


@contextmanager
def _recording(trainer: Trainer, header: Header, stream: Stream, steps: int) -> Iterator[Recorder]:
    report = threading.excepthook  # The log's thread hands its OSError to this one, so it need print no traceback.
    threading.excepthook = lambda fault: isinstance(fault.exc_value, OSError) or report(fault)
    try:
        with (
            SummaryWriter(trainer.run / "logs", purge_step=header.step + 1) as log,
            progress(f"Training {header.config.preset}", steps) as advance,
        ):
            yield Recorder(trainer, header, stream.load(stream.shards[0])[0], log, advance)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise Manga109StoryError(f"The disk of {trainer.run} is full. Make room and run this again.") from None
    finally:
        threading.excepthook = report


def _header(run: Path, stream: Stream) -> Header:
    """The header of the run's checkpoint if it may be resumed, or that of a new run."""
    config, manifest = stream.config, stream.manifest
    captions = Captions(name=manifest.captions, captioners=manifest.captioners, digest=manifest.digest)
    if not (run / checkpoint.TRAINING).exists():
        if (run / checkpoint.MODEL).exists():
            raise UsageError(f"{run} has a model but no {checkpoint.TRAINING} to resume from. Name a new --run.")
        seen = islice(stream.epoch(0), LAYOUT_PAGES if config.tokens == "box" else 0)
        return Header(config=config, captions=captions, layouts=layouts.collect(example.boxes for example in seen))
    stored = checkpoint.read_header(run / checkpoint.TRAINING)
    if changed := differences(_recipe(stored.config, stored.captions), _recipe(config, captions)):
        raise UsageError(f"{run} was trained with {changed}. Repeat its command to resume, or name a new --run.")
    return stored.model_copy(update={"config": config})


def _recipe(config: Config, captions: Captions) -> dict[str, Any]:
    return config.model_dump(exclude=set(MAY_CHANGE)) | {"captions": captions.name, "data": captions.digest}
