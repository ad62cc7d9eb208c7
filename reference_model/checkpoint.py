"""A run's two files, and the pretrained weights that it starts from.

Each file is whole in itself and replaced atomically, so no crash can leave halves of two different steps.
"""

import json
import shutil
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from manga109story.errors import Manga109StoryError, check_format
from manga109story.schema import Record
from manga109story.storage import files
from manga109story.stories.layouts import Fractions
from reference_model.config import Config
from reference_model.hub import fetch

FORMAT = 1
MODEL = "model.safetensors"  # The averaged weights: all that drawing needs.
TRAINING = "training.safetensors"  # Those, the raw weights and the optimiser: all that resuming needs.
HEADER = "mangadiffusion"
PRETRAINED = "diffusion_pytorch_model*.safetensors"


class Captions(Record):
    """Which data a model was trained on."""

    name: str
    """The caption set."""
    captioners: list[str]
    digest: str
    """Of the shards' images, boxes and captions."""


class Header(Record):
    """Stored as JSON in the metadata of both files."""

    format: int = FORMAT
    step: int = 0
    config: Config
    captions: Captions
    layouts: list[list[Fractions]]
    """Of training pages."""


def write(path: Path, header: Header, tensors: dict[str, Tensor]) -> None:
    """Write in a folder of our own, so that the next write removes whatever a killed one left there."""
    stage = path.with_name(".saving")
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir()
    try:
        save_file(tensors, stage / path.name, {HEADER: header.model_dump_json()})
    except SafetensorError as error:
        raise Manga109StoryError(f"{path} cannot be written ({error}). Make room and run this again.") from None
    (stage / path.name).chmod(stage.stat().st_mode & 0o666)  # safetensors ignores the umask and shuts everyone out.
    files.sync(stage / path.name)
    (stage / path.name).replace(path)
    stage.rmdir()


def read_header(path: Path) -> Header:
    if not path.is_file():
        raise Manga109StoryError(f"{path} does not exist. Name the --run folder of `mangadiffusion train`.")
    try:
        with safe_open(path, "pt") as file:
            fields = json.loads(file.metadata()[HEADER])
        check_format(path, "checkpoint", fields["format"], FORMAT)
        return Header.model_validate(fields)
    except (SafetensorError, ValidationError, ValueError, KeyError, TypeError):
        raise Manga109StoryError(f"{path} is damaged, or is not a checkpoint of this model. Copy it again.") from None


def save(run: Path, header: Header, model: nn.Module, average: nn.Module, optimizers: list[Optimizer]) -> None:
    tensors = nn.ModuleDict({"model": model, "average": average}).state_dict()
    for kind, optimizer in enumerate(optimizers):
        for number, state in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer{kind}.{number}.{name}": value for name, value in state.items()}
    write(run / TRAINING, header, tensors)
    write(run / MODEL, header, average.state_dict())


def restore(run: Path, model: nn.Module, average: nn.Module, optimizers: list[Optimizer]) -> None:
    tensors = load_file(run / TRAINING)
    for kind, optimizer in enumerate(optimizers):
        state: dict[int, dict[str, Tensor]] = {}
        for key in [key for key in tensors if key.startswith(f"optimizer{kind}.")]:
            _, number, name = key.split(".")
            state.setdefault(int(number), {})[name] = tensors.pop(key).clone()  # Or the file would stay mapped.
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    nn.ModuleDict({"model": model, "average": average}).load_state_dict(tensors)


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
    needed = {key: tensor for key, tensor in model.state_dict().items() if key != "box_embed"}
    unfit = [key for key, tensor in needed.items() if key not in found or found[key].shape != tensor.shape]
    if unfit:
        raise Manga109StoryError(
            f"{name} lacks {len(unfit)} of the model's {len(needed)} weights or has them in another shape, such as "
            f"{unfit[0]}. Give --init the folder of a transformer of this size, which holds {PRETRAINED}."
        )
    model.load_state_dict({key: found[key] for key in needed}, strict=False)
