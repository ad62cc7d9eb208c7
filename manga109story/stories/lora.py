"""A LoRA's file, as diffusers' training scripts, kohya or peft saved it. Nothing but safetensors is read."""

from pathlib import Path
from typing import Any

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.storage import files

USUAL_NAMES = ("pytorch_lora_weights.safetensors", "adapter_model.safetensors")
PEFT_CONFIG = "adapter_config.json"


def lora_file(name: Path | str) -> Path:
    """The file itself, or the one in a trainer's output folder."""
    path = files.named(name)
    found = sorted(path.glob("*.safetensors")) if path.is_dir() else [path]
    found = [each for each in found if each.name in USUAL_NAMES] or found
    if len(found) != 1 or found[0].suffix != ".safetensors" or not found[0].is_file():
        raise UsageError(f"--lora {name} is not a .safetensors file, or a folder with one. Name the LoRA's file.")
    return found[0]


def trigger_phrase(lora: Path) -> str:
    """The words that its header says prompts need. A LoRA of the `imagefolder` export has none."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(lora, "numpy") as file:
            return (file.metadata() or {}).get("modelspec.trigger_phrase", "")
    except SafetensorError as error:
        raise Manga109StoryError(f"{lora} is not a safetensors file ({error}). Copy it again.") from None


def denoiser(pipeline: Any) -> Any:
    return getattr(pipeline, "transformer", None) or getattr(pipeline, "unet", None)


def apply_lora(pipeline: Any, lora: Path) -> None:
    """Raises unless some layer took it. diffusers would only log that."""
    from peft import PeftConfig, PeftModel
    from peft.tuners.tuners_utils import BaseTunerLayer

    family, cause = type(pipeline).__name__, "no layer's name matches"
    try:
        if lora.name == USUAL_NAMES[1] and lora.with_name(PEFT_CONFIG).exists():
            wrapped = PeftModel(denoiser(pipeline), PeftConfig.from_pretrained(str(lora.parent)))  # In place.
            if strange := wrapped.load_adapter(str(lora.parent), "default", torch_device="cpu").unexpected_keys:
                raise ValueError(f"it has no {strange[0]}")
        elif hasattr(pipeline, "load_lora_weights"):
            pipeline.load_lora_weights(str(lora.parent), weight_name=lora.name, use_safetensors=True)
        else:
            cause = f"it takes one only as peft saves it, with an {PEFT_CONFIG}"
        networks = (each for each in pipeline.components.values() if hasattr(each, "modules"))
        if any(isinstance(layer, BaseTunerLayer) for network in networks for layer in network.modules()):
            return
    except (ValueError, RuntimeError, LookupError) as error:
        cause = " ".join(str(error).split())[:200]
    raise Manga109StoryError(f"{lora} does not fit this {family} ({cause}). Name the model that it was trained on.")
