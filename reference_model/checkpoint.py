"""A run's files.

Each file is whole in itself and replaced atomically, so no crash can leave halves of two different steps.
"""

import copy
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from manga109story.errors import Manga109StoryError
from manga109story.storage import files
from reference_model.model import Transformer
from reference_model.runs import HEADER, MODEL, TRAINING, Header

NUMBERED = re.compile(r"model-(\d+)\.safetensors")


@dataclass
class State:
    """All that a training step changes."""

    model: Transformer
    average: Transformer
    optimizers: list[Optimizer]
    step: int = 0
    pages: set[tuple[str, str]] = field(default_factory=set)
    """The book and signs of each page that was trained on since the start or the resume."""

    @contextmanager
    def averaged(self) -> Iterator[Transformer]:
        """The averaged model, uncompiled, in the raw weights' memory. A small GPU has no room for both."""
        plain = copy.copy(self.model)
        plain.compiled, plain.recompute = None, False
        self._exchange()
        try:
            yield plain
        finally:
            self._exchange()

    @torch.no_grad()
    def _exchange(self) -> None:
        tensors = ([*each.parameters(), *each.buffers()] for each in (self.model, self.average))
        for raw, average in zip(*tensors, strict=True):
            kept = raw.clone()
            raw.copy_(average)
            average.copy_(kept)


def write(path: Path, header: Header, tensors: dict[str, Tensor]) -> None:
    """Write in a folder of our own, so that the next write removes whatever a killed one left there."""
    stage = path.with_name(".saving")
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir()
    try:
        save_file(tensors, stage / path.name, {HEADER: header.model_dump_json()})
    except SafetensorError as error:
        raise Manga109StoryError(f"{path} cannot be written ({error}). Make room and run this again.") from None
    (stage / path.name).chmod(stage.stat().st_mode & 0o666)  # safetensors ignores the umask.
    files.sync(stage / path.name)
    (stage / path.name).replace(path)
    stage.rmdir()


class Saver:
    """Writes checkpoints in a thread, from a copy, while training goes on. Leaving the `with` block waits for it."""

    def __init__(self, run: Path, header: Header, keep: int) -> None:
        self.run, self.header, self.keep = run, header, keep
        self.thread = ThreadPoolExecutor(1)
        self.writing: Future[None] = self.thread.submit(lambda: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.thread.shutdown()

    def check(self) -> None:
        """Raise the error of a write that failed."""
        if self.writing.done():
            self.writing.result()

    def save(self, state: State, wait: bool) -> None:
        self.writing.result()
        books = {title: set(signs) for title, signs in (self.header.books or {}).items()}
        for title, sign in state.pages:
            books.setdefault(title, set()).add(sign)
        listed = {title: sorted(books[title]) for title in sorted(books)}
        tensors = nn.ModuleDict({"model": state.model, "average": state.average}).state_dict()
        for kind, optimizer in enumerate(state.optimizers):
            for number, moments in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer{kind}.{number}.{name}": value for name, value in moments.items()}
        copies = {key: each.to("cpu", copy=not wait) for key, each in tensors.items()}
        header = self.header.model_copy(update={"step": state.step, "books": listed})
        self.writing = self.thread.submit(self._write, header, copies)
        if wait:
            self.writing.result()

    def _write(self, header: Header, tensors: dict[str, Tensor]) -> None:
        write(self.run / TRAINING, header, tensors)
        write(self.run / MODEL, header, _average(tensors))
        if self.keep:
            write(self.run / f"model-{header.step:06}.safetensors", header, _average(tensors))
            steps = {int(found[1]): path for path in self.run.iterdir() if (found := NUMBERED.fullmatch(path.name))}
            for step in sorted(step for step in steps if step <= header.step)[: -self.keep]:
                steps[step].unlink()


def _average(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key.removeprefix("average."): each for key, each in tensors.items() if key.startswith("average.")}


def restore(run: Path, state: State, step: int) -> None:
    tensors, state.step = load_file(run / TRAINING), step
    for kind, optimizer in enumerate(state.optimizers):
        moments: dict[int, dict[str, Tensor]] = {}
        for key in [key for key in tensors if key.startswith(f"optimizer{kind}.")]:
            _, number, name = key.split(".")
            moments.setdefault(int(number), {})[name] = tensors.pop(key).clone()  # Or the file would stay mapped.
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    nn.ModuleDict({"model": state.model, "average": state.average}).load_state_dict(tensors)


def averaged_weights(path: Path) -> dict[str, Tensor]:
    """The weights that draw, from any file of a run."""
    tensors = load_file(path)
    return _average(tensors) or tensors


def load_average(model: nn.Module, path: Path, device: torch.device) -> None:
    """The model gets copies, since training may replace the file meanwhile."""
    weights = {key: each.to(device, torch.float32, copy=True) for key, each in averaged_weights(path).items()}
    if unfit := model.state_dict().keys() ^ weights.keys():
        raise Manga109StoryError(f"{path} and this model differ in their weights, such as {min(unfit)}. Copy it again.")
    model.load_state_dict(weights, assign=True)
