"""A run's two files, and the pretrained weights that it starts from.

Each file is whole in itself and replaced atomically, so no crash can leave halves of two different steps.
"""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from manga109story.errors import Manga109StoryError
from manga109story.storage import files
from reference_model.hub import fetch
from reference_model.model import Transformer
from reference_model.runs import HEADER, MODEL, TRAINING, Header

PRETRAINED = "diffusion_pytorch_model*.safetensors"
NOT_PRETRAINED = ("box_embed", "conditions.")  # Latte has no such weights, so they keep their initial values.


@dataclass
class State:
    """All that a training step changes."""

    model: Transformer
    average: Transformer
    optimizers: list[Optimizer]
    step: int = 0
    pages: set[tuple[str, str]] = field(default_factory=set)
    """The book and short fingerprint of each page that was trained on since the start or the resume."""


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


def save(run: Path, header: Header, state: State) -> None:
    books = {title: set(fingerprints) for title, fingerprints in (header.books or {}).items()}
    for title, fingerprint in state.pages:
        books.setdefault(title, set()).add(fingerprint)
    header = header.model_copy(update={"step": state.step, "books": {key: sorted(books[key]) for key in sorted(books)}})
    tensors = nn.ModuleDict({"model": state.model, "average": state.average}).state_dict()
    for kind, optimizer in enumerate(state.optimizers):
        for number, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer{kind}.{number}.{name}": value for name, value in moments.items()}
    write(run / TRAINING, header, tensors)
    write(run / MODEL, header, state.average.state_dict())


def restore(run: Path, state: State, step: int) -> None:
    tensors, state.step = load_file(run / TRAINING), step
    for kind, optimizer in enumerate(state.optimizers):
        moments: dict[int, dict[str, Tensor]] = {}
        for key in [key for key in tensors if key.startswith(f"optimizer{kind}.")]:
            _, number, name = key.split(".")
            moments.setdefault(int(number), {})[name] = tensors.pop(key).clone()  # Or the file would stay mapped.
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
    nn.ModuleDict({"model": state.model, "average": state.average}).load_state_dict(tensors)


def load_average(model: nn.Module, path: Path, device: torch.device) -> None:
    """Give a model the weights that draw, from either file, as copies: training may replace the file meanwhile."""
    tensors = load_file(path)
    kept = {key.removeprefix("average."): each for key, each in tensors.items() if key.startswith("average.")}
    weights = {key: each.to(device, copy=True) for key, each in (kept or tensors).items()}
    if unfit := model.state_dict().keys() ^ weights.keys():
        raise Manga109StoryError(f"{path} and this model differ in their weights, such as {min(unfit)}. Copy it again.")
    model.load_state_dict(weights, assign=True)


def load_pretrained(model: nn.Module, name: str) -> None:
    """Load a diffusers Latte or PixArt-Σ transformer by name. Every weight must be there."""
    try:
        paths = sorted(fetch(name, "the weights to start from", PRETRAINED).glob(PRETRAINED), reverse=True)
        found = {key: tensor for path in paths for key, tensor in load_file(path).items()}
    except SafetensorError as error:
        raise Manga109StoryError(f"The weights in {name} are damaged ({error}). Download them again.") from None
    needed = {key: tensor for key, tensor in model.state_dict().items() if not key.startswith(NOT_PRETRAINED)}
    unfit = [key for key, tensor in needed.items() if key not in found or found[key].shape != tensor.shape]
    if unfit:
        raise Manga109StoryError(
            f"{name} lacks {len(unfit)} of the model's {len(needed)} weights or has them in another shape, such as "
            f"{unfit[0]}. Give --init the folder of a transformer of this size, which holds {PRETRAINED}."
        )
    model.load_state_dict({key: found[key] for key in needed}, strict=False)
