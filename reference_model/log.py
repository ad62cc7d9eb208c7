"""A run's progress bar and TensorBoard log."""

import errno
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError
from reference_model.batches import encoded
from reference_model.canvas import to_image
from reference_model.data import Example, Stream
from reference_model.encoders import Encoders
from reference_model.sampling import draw_canvases


@dataclass(frozen=True)
class Log:
    writer: SummaryWriter
    advance: Callable[[int], None]
    preview: Example
    encoders: Encoders

    def add_loss(self, loss: float, step: int) -> None:
        self.writer.add_scalar("loss", loss, step)
        self.advance(1)

    def add_page(self, model: nn.Module, step: int) -> None:
        """Draw a page from the captions of `preview`."""
        preview, config, tensors = self.preview, self.encoders.config, encoded(self.preview, self.encoders)
        captions = [tensors[f"caption{number}"] for number in range(len(preview.boxes))]
        layout = preview.boxes if config.draws_in_boxes else None
        canvases = draw_canvases(
            model, config, self.encoders, captions, tensors["blank"], preview.conditions, layout, config.seed
        )
        self.writer.add_image("page", np.asarray(to_image(canvases.amin(0))), step, dataformats="HWC")


@contextmanager
def open_log(run: Path, step: int, stream: Stream, encoders: Encoders) -> Iterator[Log]:
    """The log of the steps after `step`. What a killed run logged past that step is dropped."""
    config, preview = stream.config, stream.load(stream.shards[0])[0]
    # Encoding it now makes encoders that do not fit fail before there is a checkpoint.
    preview = preview._replace(encoded=encoded(preview, encoders))
    report = threading.excepthook  # The writer's thread hands its OSError to this one, so it needs no traceback.
    threading.excepthook = lambda fault: isinstance(fault.exc_value, OSError) or report(fault)
    try:
        with (
            SummaryWriter(run / "logs", purge_step=step + 1) as writer,
            progress(f"Training {config.preset}", max(0, config.steps - step)) as advance,
        ):
            yield Log(writer, advance, preview, encoders)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        raise Manga109StoryError(f"The disk of {run} is full. Make room and run this again.") from None
    finally:
        threading.excepthook = report
