"""The generator that a name on the command line stands for, and the commands that draw with it."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from manga109story.errors import UsageError
from manga109story.stories import commands
from manga109story.stories.generator import Generator

Options = ParamSpec("Options")
Result = TypeVar("Result")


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
) -> Generator:
    """A diffusers pipeline if the folder or Hub name holds one, and otherwise a run."""
    from manga109story.stories.diffusers_generator import DiffusersGenerator, pipeline_index

    if pipeline_index(name):
        if vae or text_encoder:
            raise UsageError(f"{name} is a diffusers model, and --vae and --text-encoder are for runs. Leave them out.")
        return DiffusersGenerator(name, steps, guidance, lora, style, whole_page)
    if lora or style is not None or whole_page:
        raise UsageError(
            f"--lora, --style and --whole-page are for diffusers models, and {name} holds none, or cannot be reached. "
            "Name a folder with a model_index.json, or such a model on the Hub."
        )
    from reference_model.commands.run_generator import RunGenerator

    return RunGenerator(name, steps, guidance, vae, text_encoder)


def _with_loader(command: Callable[Concatenate[commands.Loader, Options], Result]) -> Callable[Options, Result]:
    @wraps(command)
    def loaded(*arguments: Options.args, **options: Options.kwargs) -> Result:
        return command(load_generator, *arguments, **options)

    loaded.__signature__ = inspect.signature(partial(command, load_generator))  # type: ignore[attr-defined]
    return loaded


generate, redraw = _with_loader(commands.generate), _with_loader(commands.redraw)
