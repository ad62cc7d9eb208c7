"""Downloading all that a preset needs, for nodes with no internet. scripts/fetch_weights.py runs this."""

from pathlib import Path

import torch

from manga109story.errors import Manga109StoryError
from manga109story.scoring import CLIP, DINO, SIGLIP
from manga109story.scoring.networks import load_networks
from reference_model import pretrained
from reference_model.commands.flags import with_flags
from reference_model.config import PIXELS, RANDOM, Preset, configure
from reference_model.encoders import MODEL_FILES, fetch_t5
from reference_model.hub import fetch


@with_flags(["init", "vae", "text_encoder"])
def fetch_weights(
    preset: Preset,
    /,
    *,
    metrics: bool = True,
    inception: Path | None = None,
    clip: str = CLIP,
    dino: str = DINO,
    siglip: str = SIGLIP,
    **changes: str,
) -> None:
    """Fill the caches under HF_HOME and TORCH_HOME. Only the metrics' small networks are loaded into memory.

    Args:
        preset: Whose starting weights, VAE and T5 to fetch.
        metrics: Also fetch the networks of `evaluate`.
        inception: As for `evaluate`.
        clip: As for `evaluate`.
        dino: As for `evaluate`.
        siglip: As for `evaluate`.
    """
    config = configure(preset, **changes)
    print("T5:", fetch_t5(config.text_encoder)[0])
    if config.vae != PIXELS:
        print("VAE:", fetch(config.vae, "the VAE", *MODEL_FILES))
    if config.init != RANDOM:
        print("Transformer:", pretrained.find(config.init))
    if metrics:
        networks, reasons = load_networks(inception, clip, dino, torch.device("cpu"), siglip)
        print("Networks of the metrics:", ", ".join(networks) or "none")
        if reasons:
            raise Manga109StoryError("\n".join(f"No {name}: {reason}" for name, reason in reasons.items()))
