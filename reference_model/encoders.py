"""The frozen VAE and T5. Each is loaded when first used, so training on encoded shards needs no T5."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.language.romanising import romanised
from manga109story.language.t5 import readable
from reference_model.canvas import WHITE
from reference_model.config import LATENT_CELL, LATENT_CHANNELS, PIXELS, Config
from reference_model.hub import fetch

CAPTION_CACHE_BYTES = 1 << 30
MODEL_FILES = ("*.json", "*.model", "*model.safetensors", "*model-*-of-*.safetensors")


class Encoders:
    def __init__(self, config: Config, device: torch.device) -> None:
        self.config, self.device = config, device
        self.caption = lru_cache(CAPTION_CACHE_BYTES // (4 * config.max_tokens * config.text_width))(self._caption)

    def treated(self, text: str) -> str:
        """A caption or script as T5 is given it, in training and in drawing alike."""
        text = romanised(text) if self.config.romanise else text
        return text.lower() if self.config.lowercase else text

    def notes(self, texts: Iterable[str], kind: str) -> list[str]:
        """How many of these texts T5 does not read as they are written."""
        times, most = Counter(texts), self.config.max_tokens
        lengths = (len(self.tokenizer(self.treated(text), verbose=False).input_ids) for text in times)
        cut = sum(count for count, length in zip(times.values(), lengths, strict=True) if length > most)
        foreign = sum(count for text, count in times.items() if not readable(text))
        remedy = ", and were romanised" if self.config.romanise else ". It reads English"
        counts = {
            f"are over {most} tokens long, and the model reads only that much": cut,
            f"have characters that T5 cannot read{remedy}": foreign,
        }
        return [f"{count} of {times.total()} {kind}(s) {fault}." for fault, count in counts.items() if count]

    @torch.no_grad()
    def _caption(self, text: str) -> Tensor:
        """tokens × width. Each caption goes through alone, so no padding is computed and no batch changes its bits."""
        (tokenizer, t5), text = self.t5, self.treated(text)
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
    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return _load(AutoTokenizer, fetch_t5(self.config.text_encoder)[1])

    @cached_property
    def t5(self) -> tuple[Any, Any]:
        from transformers import T5EncoderModel

        name, dtype = self.config.text_encoder, torch.bfloat16 if self.device.type == "cuda" else torch.float32
        t5 = _load_whole(T5EncoderModel, fetch_t5(name)[0], dtype=dtype)
        if t5.config.d_model != self.config.text_width:
            raise UsageError(f"{name} is {t5.config.d_model} wide. Add --text-width {t5.config.d_model}.")
        return self.tokenizer, t5.to(self.device)

    @cached_property
    def vae(self) -> Any:
        from diffusers import AutoencoderKL

        vae = _load_whole(AutoencoderKL, fetch(self.config.vae, "the VAE, --vae", *MODEL_FILES))
        if vae.config.latent_channels != LATENT_CHANNELS or 2 ** (len(vae.encoder.down_blocks) - 1) != LATENT_CELL:
            raise UsageError(f"{self.config.vae} does not have Stable Diffusion's latent shape. Name a VAE that has.")
        return vae.to(self.device)


def fetch_t5(name: str) -> tuple[Path, Path]:
    """The folders of a T5 and of its tokenizer, which a diffusers pipeline keeps beside it."""
    folder, beside = fetch(name, "the T5, --text-encoder", *MODEL_FILES), Path(name).parent / "tokenizer"
    with suppress(OSError, ValueError, KeyError):  # Loading it says what is wrong with such a file.
        if (kind := json.loads((folder / "config.json").read_bytes())["model_type"]) != "t5":
            raise UsageError(f"{name} is a {kind} model, and the text encoder must be a T5. Name one.")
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
