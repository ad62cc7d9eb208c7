"""The frozen VAE and T5. Each is loaded when first used, so training on encoded shards needs neither."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from manga109story.errors import Manga109StoryError, UsageError
from reference_model.canvas import WHITE
from reference_model.config import LATENT_CELL, LATENT_CHANNELS, PIXELS, Config
from reference_model.hub import fetch

CAPTION_CACHE_BYTES = 1 << 30
MODEL_FILES = ("*.json", "*.model", "*model.safetensors", "*model-*-of-*.safetensors")


class Encoders:
    def __init__(self, config: Config, device: torch.device) -> None:
        self.config, self.device = config, device
        self.caption = lru_cache(CAPTION_CACHE_BYTES // (4 * config.max_tokens * config.text_width))(self._caption)

    @torch.no_grad()
    def _caption(self, text: str) -> Tensor:
        """tokens × width. Each caption goes through alone, so no padding is computed and no batch changes its bits."""
        tokenizer, t5 = self.t5
        ids = tokenizer(text, truncation=True, max_length=self.config.max_tokens, return_tensors="pt").input_ids
        return t5(ids.to(self.device)).last_hidden_state[0].cpu()

    @torch.no_grad()
    def encode(self, canvases: Tensor) -> tuple[Tensor, Tensor | None]:
        """The mean and deviation of each canvas's scaled latent. Pixels are their own mean and have no deviation."""
        if self.config.vae == PIXELS:
            return canvases, None
        latents = [self.vae.encode(canvas[None].to(self.device)).latent_dist for canvas in canvases]
        scale = self.vae.config.scaling_factor
        return scale * torch.cat([z.mean for z in latents]).cpu(), scale * torch.cat([z.std for z in latents]).cpu()

    @torch.no_grad()
    def decode(self, latents: Tensor) -> Tensor:
        if self.config.vae == PIXELS:
            return latents.cpu()
        return torch.cat([self.vae.decode(z[None] / self.vae.config.scaling_factor).sample.cpu() for z in latents])

    @cached_property
    def white(self) -> Tensor:
        """The encoding of a blank page."""
        return self.encode(torch.full((1, 3, self.config.page_height, self.config.page_width), WHITE))[0]

    @cached_property
    def t5(self) -> tuple[Any, Any]:
        from transformers import AutoTokenizer, T5EncoderModel

        name, dtype = self.config.text_encoder, torch.bfloat16 if self.device.type == "cuda" else torch.float32
        folder, tokenizer = fetch_t5(name)
        t5 = _load_whole(T5EncoderModel, folder, dtype=dtype)
        if t5.config.d_model != self.config.text_width:
            raise UsageError(f"{name} is {t5.config.d_model} wide. Add --text-width {t5.config.d_model}.")
        return _load(AutoTokenizer, tokenizer), t5.to(self.device)

    @cached_property
    def vae(self) -> Any:
        from diffusers import AutoencoderKL

        vae = _load_whole(AutoencoderKL, fetch(self.config.vae, "the VAE", *MODEL_FILES))
        if vae.config.latent_channels != LATENT_CHANNELS or 2 ** (len(vae.encoder.down_blocks) - 1) != LATENT_CELL:
            raise UsageError(f"{self.config.vae} does not have Stable Diffusion's latent shape. Name a VAE that has.")
        return vae.to(self.device)


def fetch_t5(name: str) -> tuple[Path, Path]:
    """The folders of a T5 and of its tokenizer, which a diffusers pipeline keeps beside it."""
    folder, beside = fetch(name, "the text encoder", *MODEL_FILES), Path(name).parent / "tokenizer"
    return folder, fetch(beside, "the tokenizer", *MODEL_FILES) if folder.name == "text_encoder" else folder


def _load_whole(kind: Any, folder: Path, **options: Any) -> Any:
    """The libraries would fill missing weights with random ones, and only log it."""
    model, report = _load(kind, folder, output_loading_info=True, **options)
    if missing := report["missing_keys"]:
        raise Manga109StoryError(
            f"{folder} holds no {kind.__name__} (it lacks {min(missing)}). Name a folder that does."
        )
    return model


def _load(kind: Any, folder: Path, **options: Any) -> Any:
    try:
        return kind.from_pretrained(folder, local_files_only=True, **options)
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).splitlines()[0]
        raise Manga109StoryError(f"{folder} holds no {kind.__name__} ({cause}). Name a folder that does.") from None
