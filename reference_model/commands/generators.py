"""The generator that a name on the command line stands for."""

from pathlib import Path
from typing import TYPE_CHECKING

from manga109story.errors import UsageError

if TYPE_CHECKING:
    from manga109story.stories.diffusers_generator import DiffusersGenerator
    from reference_model.commands.run_generator import RunGenerator


def load_generator(
    name: Path | str,
    *,
    steps: int | None = None,
    guidance: float | None = None,
    lora: Path | str | None = None,
    style: str | None = None,
    whole_page: bool = False,
    vae: Path | str | None = None,
    text_encoder: Path | str | None = None,
) -> "RunGenerator | DiffusersGenerator":
    """A diffusers pipeline if the folder or Hub name holds one, and otherwise a run."""
    from manga109story.stories.diffusers_generator import DiffusersGenerator, pipeline_index

    if pipeline_index(name):
        if vae or text_encoder:
            raise UsageError(f"{name} is a diffusers model, and --vae and --text-encoder are for runs. Leave them out.")
        return DiffusersGenerator(name, steps, guidance, lora, style, whole_page)
    if lora or style is not None or whole_page:
        raise UsageError(f"--lora, --style and --whole-page are for diffusers models, and {name} holds none.")
    from reference_model.commands.run_generator import RunGenerator

    return RunGenerator(name, steps, guidance, vae, text_encoder)
