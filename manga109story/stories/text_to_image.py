"""One picture from any diffusers text-to-image pipeline, whatever its family calls its options."""

import inspect
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import diffusers
import torch
from PIL import Image, ImageOps

from manga109story.devices import default_device
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.stories.lora import apply_lora, denoiser

NEEDED = {"prompt", "height", "width", "num_inference_steps", "generator"}
OTHER_TASKS = {"strength", "mask_image", "control_image", "controlnet_conditioning_scale", "num_frames", "video_length"}
FEW_STEPS_NAME = re.compile(r"turbo|lightning|schnell", re.IGNORECASE)
USUAL_SIDE = 1024
SIDE_STEP = 64  # Every family's sides may be multiples of this, and SDXL's were in training.
WIDEST = 3  # A panel that is wider or taller than this is cropped from a picture of this shape.
CHAT_TOKENS = 64  # What a chat template adds to a prompt, with FLUX.2's system message.
WORKING_BYTES = 3 * 2**30  # Of a GPU, beside the weights. Decoding a megapixel takes most of it.


class TextToImage:
    def __init__(self, name: str, index: Path, lora: Path | None) -> None:
        """`name` is a folder or a Hub name, and `index` its model_index.json."""
        kind = _pipeline_class(name, index)
        self.defaults = {key: each.default for key, each in inspect.signature(kind.__call__).parameters.items()}
        device = torch.device(default_device())
        self.pipeline = _load(kind, name, device)
        self.pipeline.set_progress_bar_config(disable=True)
        if lora:
            apply_lora(self.pipeline, lora)
        place(self.pipeline, device)

        self.takes_references: bool = kind.__name__.startswith("Flux2")  # Elsewhere `image` is a picture to edit.
        scales = (key for key in ("guidance_scale", "true_cfg_scale") if self.defaults.get(key) is not None)
        self.guidance_option = next(scales, None)
        self.steps, self.guidance = self._sampling(name)
        self.blacked_out = 0
        """How many pictures the pipeline's own safety checker has replaced."""

        tokenizers = (getattr(self.pipeline, f"tokenizer{number}", None) for number in ("_3", "_2", ""))
        longest = next((each for each in tokenizers if each is not None), None)  # The last is the T5, if it has one.
        self._tokenizer: Any = getattr(longest, "tokenizer", longest)  # FLUX.2 dev has a processor in its place.
        # These UNets attend to any number of tokens, though their CLIP reads 77 at a time.
        self._reads_in_parts = kind.__name__ in ("StableDiffusionPipeline", "StableDiffusionXLPipeline")

    def _sampling(self, name: str) -> tuple[int, float]:
        """A distilled model shares its class, and so its defaults, with one that needs ten times the steps."""
        pipeline, scheduler = self.pipeline, getattr(self.pipeline, "scheduler", None)
        steps, guidance = self.defaults["num_inference_steps"], self.defaults.get(self.guidance_option or "", 0.0)
        family = type(pipeline).__name__
        is_distilled = (
            pipeline.config.get("is_distilled")
            or (family == "FluxPipeline" and not pipeline.transformer.config.guidance_embeds)
            or type(scheduler).__name__ in ("LCMScheduler", "TCDScheduler")
            or FEW_STEPS_NAME.search(Path(name).name)
        )
        if not is_distilled or steps <= 4:
            return steps, guidance
        return 9 if family.startswith("ZImage") else 4, 1.0 if self.takes_references else 0.0

    @property
    def side(self) -> int:
        """Of the square pictures that it was trained on."""
        if self.defaults["height"]:
            return self.defaults["height"]
        latents = getattr(self.pipeline, "default_sample_size", None)
        latents = latents or getattr(denoiser(self.pipeline), "config", {}).get("sample_size")
        return latents * getattr(self.pipeline, "vae_scale_factor", 1) if isinstance(latents, int) else USUAL_SIDE

    def reads_whole(self, prompt: str) -> bool:
        return self._reads_in_parts or self._fits(prompt)

    def _fits(self, prompt: str) -> bool:
        if self._tokenizer is None:
            return True
        most = self.defaults.get("max_sequence_length") or self._tokenizer.model_max_length
        added = CHAT_TOKENS if getattr(self._tokenizer, "chat_template", None) else 0
        return len(self._tokenizer(prompt, verbose=False).input_ids) + added <= most

    @property
    def reads_only_english(self) -> bool:
        return type(self._tokenizer).__name__.startswith(("CLIP", "T5"))

    def paint(
        self,
        prompt: str,
        size: tuple[int, int],
        seed: int,
        steps: int,
        guidance: float,
        avoided: str | None = None,
        references: Sequence[Image.Image] = (),
    ) -> Image.Image:
        """A picture of this size. It is drawn at this shape with the area that the model knows, and then resized."""
        stretch = math.sqrt(min(max(size[0] / size[1], 1 / WIDEST), WIDEST))
        options: dict[str, Any] = {
            "width": _rounded(self.side * stretch),
            "height": _rounded(self.side / stretch),
            "num_inference_steps": steps,
            "generator": torch.Generator().manual_seed(seed),
            "clean_caption": False,  # It would drop Japanese, and needs two more packages.
            self.guidance_option or "": guidance,
        }
        if references:
            square = _rounded(self.side / 2)
            options["image"] = [ImageOps.pad(each, (square, square), color="white") for each in references]
        try:
            if self._reads_in_parts and not self._fits(prompt):
                options |= self._embeddings(prompt, avoided)
            else:  # Qwen-Image is guided only if it has a negative prompt.
                is_needed = self.guidance_option == "true_cfg_scale"
                options |= {"prompt": prompt} | ({"negative_prompt": avoided or " "} if avoided or is_needed else {})
            result = self.pipeline(**{key: value for key, value in options.items() if key in self.defaults})
        except torch.OutOfMemoryError:
            raise Manga109StoryError("The GPU is out of memory. Free some, or name a smaller model.") from None
        self.blacked_out += any(getattr(result, "nsfw_content_detected", None) or [])
        return ImageOps.fit(result.images[0].convert("RGB"), size, Image.Resampling.LANCZOS)

    @torch.no_grad()
    def _embeddings(self, prompt: str, avoided: str | None) -> dict[str, torch.Tensor]:
        """A long prompt, encoded in parts that CLIP reads whole. SDXL's pooled embeddings are the first part's."""
        parts = [""]
        for word in re.findall(r"\s*(?:[!-~]{1,40}|\S)", prompt):
            parts[-1:] = [parts[-1] + word] if self._fits(parts[-1] + word) else [parts[-1], word]
        settings = {"num_images_per_prompt": 1, "do_classifier_free_guidance": True, "negative_prompt": avoided}
        device = self.pipeline._execution_device
        wanted, unwanted, *pooled = zip(
            *(self.pipeline.encode_prompt(prompt=part, device=device, **settings) for part in parts), strict=True
        )
        names = ("prompt_embeds", "negative_prompt_embeds", "pooled_prompt_embeds", "negative_pooled_prompt_embeds")
        return dict(zip(names, [torch.cat(wanted, 1), torch.cat(unwanted, 1), *(p[0] for p in pooled)], strict=False))


def _rounded(side: float) -> int:
    return max(1, round(side / SIDE_STEP)) * SIDE_STEP


def _pipeline_class(name: str, index: Path) -> Any:
    """diffusers' own class for a model. This refuses it before any weights are downloaded."""
    try:
        content = json.loads(index.read_bytes())
        class_name = content.pop("_class_name")
        libraries = {part[0] for key, part in content.items() if key[:1] != "_" and isinstance(part, list) and part}
    except (ValueError, KeyError, AttributeError, TypeError):
        raise Manga109StoryError(f"{index} does not describe a diffusers pipeline. Download it again.") from None
    libraries -= {None, "diffusers", "transformers"}
    if not isinstance(class_name, str) or not all(hasattr(diffusers.pipelines, str(each)) for each in libraries):
        raise Manga109StoryError(f"{name} needs code of its own, which is never run. Name another model.")
    if not class_name.endswith("Pipeline") or not hasattr(diffusers, class_name):
        raise Manga109StoryError(f"{name} needs {class_name}, which this diffusers lacks. Upgrade diffusers.")
    kind = getattr(diffusers, class_name)
    options = set(inspect.signature(kind.__call__).parameters)
    if not options >= NEEDED or options & OTHER_TASKS:
        raise UsageError(f"{name} is a {class_name}, which does not draw a picture from text alone. Name another.")
    return kind


def _load(kind: Any, name: str, device: torch.device) -> Any:
    dtype = torch.float32 if device.type == "cpu" else torch.bfloat16  # Most CPUs would emulate bf16, slowly.
    if device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        dtype = torch.float16
    options = {"dtype": dtype, "use_safetensors": True, "trust_remote_code": False}
    causes = []
    for variant in None, "fp16":  # Some models are published in half precision alone.
        try:
            return kind.from_pretrained(name, variant=variant, **options)
        except (OSError, ValueError, ImportError) as error:
            causes.append(" ".join(str(error).split())[:400])
    raise Manga109StoryError(
        f"diffusers cannot load {name}: {causes[0]}\nName a whole pipeline whose weights are .safetensors files."
    )


def place(pipeline: Any, device: torch.device) -> None:
    """Keep as much on the GPU as fits: everything, one network at a time, or one layer at a time."""
    if device.type != "cuda":
        pipeline.to(device)
        return
    networks = (each for each in pipeline.components.values() if isinstance(each, torch.nn.Module))
    sizes = [sum(weights.nbytes for weights in network.parameters()) for network in networks]
    device = torch.device("cuda", torch.cuda.current_device())  # Offloading would otherwise take the first GPU.
    room = torch.cuda.mem_get_info(device)[0] - WORKING_BYTES
    if sum(sizes) <= room:
        pipeline.to(device)
    elif max(sizes) <= room:
        pipeline.enable_model_cpu_offload(device=device)
    else:
        pipeline.enable_sequential_cpu_offload(device=device)
