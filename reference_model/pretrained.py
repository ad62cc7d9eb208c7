"""The weights that `--init` names: a diffusers Latte or PixArt-Σ transformer, or a run of this model."""

import re
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.storage import files
from reference_model.checkpoint import averaged_weights
from reference_model.config import RANDOM, differences
from reference_model.hub import fetch
from reference_model.model import Transformer
from reference_model.runs import MODEL, read_header

DIFFUSERS = "diffusion_pytorch_model*.safetensors"
LATTES = re.compile(  # These must be there. Any other parameter was added to Latte, and may start fresh.
    r"((temporal_)?transformer_blocks\.\d+\.)?(scale_shift_table|attn[12]\.to_(q|k|v|out)|ff\.net)\b"
    r"|(pos_embed\.proj|adaln_single\.(emb|linear)|caption_projection\.linear_[12]|proj_out)\b"
)
UNUSED = "caption_projection.y_embedding"  # In Latte-1's file, but not in its model.
MUST_MATCH = {"depth", "width", "heads", "patch", "text_width", "predict"}


def find(name: str) -> Path:
    """A run's model file, or a diffusers folder."""
    path = files.named(name)
    path = path if path.is_file() else fetch(name, "the weights to start from", DIFFUSERS, MODEL)
    return path / MODEL if (path / MODEL).is_file() else path


def seen_by(name: str) -> tuple[dict[str, list[str]], str | None]:
    """The `books` and `unlisted` that a fine-tuned run takes over, since it must not be tested on those either."""
    if name == RANDOM or not (path := find(name)).is_file():
        return {}, None
    header = read_header(path)
    return header.books or {}, header.unlisted_shards


def load(model: Transformer, name: str) -> list[str]:
    """Load the weights by name. Returns notes on those that only one side has."""
    path = find(name)
    if path.is_file():
        theirs, ours = (each.model_dump(include=MUST_MATCH) for each in (read_header(path).config, model.config))
        if unlike := differences(theirs, ours):
            raise UsageError(f"{name} was trained with {unlike}. Give `train` the same values to start from it.")
    try:
        parts = [averaged_weights(path)] if path.is_file() else map(load_file, sorted(path.glob(DIFFUSERS))[::-1])
        found = {key: tensor for part in parts for key, tensor in part.items() if key != UNUSED}
    except SafetensorError as error:
        raise Manga109StoryError(f"The weights in {name} are damaged ({error}). Download them again.") from None
    own = model.state_dict()
    fresh = [key for key in own if key not in found and not LATTES.match(key)]
    if unfit := [key for key in own if key not in fresh and (key not in found or found[key].shape != own[key].shape)]:
        raise Manga109StoryError(
            f"{name} lacks {len(unfit)} of the model's {len(own)} weights or has them in another shape, such as "
            f"{unfit[0]}. Give --init a run of this size, or a transformer's folder, which holds {DIFFUSERS}."
        )
    unused = model.load_state_dict(found, strict=False).unexpected_keys
    notes = {f"These are not in {name}, and start fresh": fresh, f"These are in {name}, but not in the model": unused}
    return [f"{note}: {', '.join(_by_kind(keys))}." for note, keys in notes.items() if keys]


def _by_kind(keys: list[str]) -> list[str]:
    """One name for a parameter that every block has."""
    return sorted({re.sub(r"blocks\.\d+", "blocks.N", key) for key in keys})
