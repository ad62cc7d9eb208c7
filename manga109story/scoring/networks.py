"""The networks that embed pages. Each metric is computed by its own network or not at all."""

import hashlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx2
import numpy as np
import torch
from huggingface_hub import is_offline_mode
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

from manga109story.checking.network import Network
from manga109story.devices import default_device
from manga109story.errors import Manga109StoryError
from manga109story.scoring import CLIP, DINO, SIGLIP
from manga109story.storage import files

INCEPTION_URL = "https://nvlabs-fi-cdn.nvidia.com/stylegan2-ada-pytorch/pretrained/metrics/inception-2015-12-05.pt"
# TorchScript is code, and another network's distance is not FID, so no other file is ever loaded.
INCEPTION_SHA256 = "f58cb9b6ec323ed63459aa4fb441fe750cfe39fafad6da5cb504a16f19e958f4"

Embed = Callable[[Image.Image], np.ndarray]


def load_inception(file: Path | str | None, device: torch.device) -> Embed:
    """StyleGAN2-ADA's port of the 2015 TensorFlow Inception. It takes bytes, and resizes them itself."""
    path = files.named(file or Path(torch.hub.get_dir(), "checkpoints", "inception-2015-12-05.pt"))
    if not (file or path.exists() or is_offline_mode()):
        response = httpx2.get(INCEPTION_URL, follow_redirects=True).raise_for_status()
        files.write(path, checked_inception(response.content))
    network = torch.jit.load(io.BytesIO(checked_inception(path.read_bytes())), map_location=device).eval()

    @torch.no_grad()
    def embed(page: Image.Image) -> np.ndarray:
        pixels = torch.from_numpy(np.array(page)).permute(2, 0, 1)
        return network(pixels[None].to(device), return_features=True)[0].double().cpu().numpy()

    return embed


def checked_inception(inception: bytes) -> bytes:
    if hashlib.sha256(inception).hexdigest() != INCEPTION_SHA256:
        raise ValueError("the file's SHA-256 is not that of FID's Inception")
    return inception


def load_transformer(kind: str, name: str, device: torch.device) -> Embed:
    """CLIP's projected image embedding, or DINOv2's class token."""
    network, report = AutoModel.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
    if network.config.model_type != kind or report["missing_keys"]:
        raise ValueError(f"{name} is not a whole {kind} model")
    prepare = AutoImageProcessor.from_pretrained(name)
    encode = getattr(network.to(device).eval(), "get_image_features", network)

    @torch.no_grad()
    def embed(page: Image.Image) -> np.ndarray:
        return encode(**prepare(page, return_tensors="pt").to(device)).pooler_output[0].double().cpu().numpy()

    return embed


def load_networks(
    inception: Path | str | None, clip: str, dino: str, device: torch.device | None = None, siglip: str = SIGLIP
) -> tuple[dict[str, Any], dict[str, str]]:
    """The networks that loaded, and for each of the others the reason. SigLIP is a `Network`, and the rest `Embed`."""
    device = device or default_device(cuda_only=True)
    networks, reasons = {}, {}
    for name, source, load in (
        ("inception", INCEPTION_URL, lambda: load_inception(inception, device)),
        ("clip", CLIP, lambda: load_transformer("clip", clip, device)),
        ("dino", DINO, lambda: load_transformer("dinov2", dino, device)),
        ("siglip", SIGLIP, lambda: Network(siglip)),
    ):
        try:
            networks[name] = load()
        except (OSError, ValueError, RuntimeError, httpx2.HTTPError, Manga109StoryError) as error:
            cause = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0].rstrip(".")
            reasons[name] = f"{cause}. Name a copy of {source} with --{name}."
    return networks, reasons
