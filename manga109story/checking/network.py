"""The image-text model. No other module of `check` needs torch."""

import platform
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps

from manga109story.devices import default_device
from manga109story.errors import Manga109StoryError, loading_model

Precision = Literal["fp32", "fp16", "bf16", "int8"]

CPU_BATCH = 8  # Larger ones no longer fit the processor's cache.
GPU_BATCH = 64


def fastest_precision() -> Precision:
    if default_device().type != "cpu":
        return "fp16"
    if platform.machine().lower() not in ("x86_64", "amd64") or not torch.backends.mkldnn.is_available():
        return "fp32"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "int8"  # Emulated bf16 is slower than fp32.


class Network:
    """Embeds pictures and texts as unit vectors."""

    def __init__(self, name: str, precision: Precision | None = None) -> None:
        self.name = name
        self.precision = precision or fastest_precision()
        self._device = default_device()
        self._batch = CPU_BATCH if self._device.type == "cpu" else GPU_BATCH
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()  # It warns of token ids in SigLIP's config that nothing uses.
        try:
            with loading_model(name, "Name a SigLIP or CLIP model or its folder."):
                self._load()
        finally:
            transformers.logging.set_verbosity(verbosity)

    def _load(self) -> None:
        source: dict[str, Any] = {"pretrained_model_name_or_path": self.name, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(**source)
        if config.model_type not in ("siglip", "clip"):
            raise ValueError(f"it is a model of the kind {config.model_type!r}.")
        self._side, self.length = config.vision_config.image_size, config.text_config.max_position_embeddings
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(**source)
        self._prepare = transformers.AutoProcessor.from_pretrained(**source).image_processor
        dtype = {"fp16": torch.float16, "bf16": torch.bfloat16}.get(self.precision, torch.float32)
        model, report = transformers.AutoModel.from_pretrained(**source, dtype=dtype, output_loading_info=True)
        if report["missing_keys"]:
            raise ValueError("some of its weights are missing.")
        self._model = model.to(self._device).eval()

    @cached_property
    def _see(self) -> Callable[..., Any]:
        self._quantize(self._model.vision_model.encoder)
        return self._model.get_image_features

    @cached_property
    def _read(self) -> Callable[..., Any]:
        self._quantize(self._model.text_model.encoder)
        return self._model.get_text_features

    def _quantize(self, encoder: torch.nn.Module) -> None:
        for module in list(encoder.modules()) if self.precision == "int8" else []:
            for name, child in module.named_children():
                if isinstance(child, torch.nn.Linear):
                    setattr(module, name, Int8Linear(child))

    def pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        squares = [_square(picture, self._side) for picture in pictures]
        pixels = self._prepare(images=squares, return_tensors="pt")["pixel_values"]
        return self._embed(self._see, pixels.to(self._model.dtype))

    def tokens(self, text: str) -> int:
        return len(self._tokenizer.tokenize(text, split_special_tokens=True, verbose=False))

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        # SigLIP was trained on padded text, and reads its result at the last position.
        options = {"padding": "max_length", "max_length": self.length, "truncation": True, "return_tensors": "pt"}
        return self._embed(self._read, self._tokenizer(texts, split_special_tokens=True, **options)["input_ids"])

    def _embed(self, encode: Callable[..., Any], inputs: torch.Tensor) -> np.ndarray:
        try:
            with torch.inference_mode():
                found = [encode(batch.to(self._device)).pooler_output for batch in inputs.split(self._batch)]
        except torch.OutOfMemoryError:
            raise Manga109StoryError(f"{self.name} ran out of memory. Free the GPU, and run this again.") from None
        return torch.nn.functional.normalize(torch.cat(found).float(), dim=-1).cpu().numpy()


def _square(picture: Image.Image, side: int) -> Image.Image:
    """The picture on white. That it keeps its shape halves the errors on swapped captions."""
    scale = side / max(picture.size)
    fitted = picture.resize([max(round(each * scale), 1) for each in picture.size], Image.Resampling.BICUBIC)
    return ImageOps.pad(fitted, (side, side), color="white")


class Int8Linear(torch.nn.Module):
    """A linear layer in 8 bits, with a scale for each token. With one for all, as torch has it, SigLIP loses much."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        weight, self.bias = layer.weight.detach(), layer.bias
        self.scales = _scales(weight, 63).flatten()  # Seven bits, or AVX2's 16-bit sums would overflow.
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        self.packed = torch.ops.onednn.qlinear_prepack((weight / self.scales[:, None]).round().to(torch.int8), None)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        tokens = inputs.flatten(0, -2)
        scales = _scales(tokens, 127)
        unsigned = (tokens / scales).add_(128.5).to(torch.uint8)
        sums = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, sums, scales, out=sums).unflatten(0, inputs.shape[:-1])


def _scales(rows: torch.Tensor, largest: int) -> torch.Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_min(1e-8) / largest
