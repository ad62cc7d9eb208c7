"""The `generate` and `redraw` commands, for any generator. A model's package gives them its `Loader`."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Unpack

from manga109story import llm
from manga109story.errors import UsageError
from manga109story.llm.options import ServerOptions, check_keywords
from manga109story.stories import page_files
from manga109story.stories.cast import read_cast
from manga109story.stories.generator import Generator
from manga109story.stories.inputs import read_layout, read_scripts, read_text
from manga109story.stories.layouts import WHOLE_PAGE, from_shards
from manga109story.stories.page_record import Generated, PageRecord
from manga109story.stories.splitting import Scene, speeches_of, split_story
from manga109story.stories.typesetting import checked_font

Loader = Callable[..., Generator]  # Takes a model's name, and its options as keywords.


def generate(
    load: Loader,
    run: Path | str,
    /,
    *,
    out: Path | str,
    story: str | None = None,
    story_file: Path | str | None = None,
    scripts: Path | str | None = None,
    panels: int | None = None,
    cast: Path | str | None = None,
    layout: Path | str | None = None,
    shards: Path | str | None = None,
    seed: int = 0,
    steps: int | None = None,
    guidance: float | None = None,
    lora: Path | str | None = None,
    style: str | None = None,
    font: Path | str | None = None,
    lettering: bool = True,
    save_panels: bool = False,
    vae: Path | str | None = None,
    text_encoder: Path | str | None = None,
    **server: Unpack[ServerOptions],
) -> Generated:
    """Draw a story or scripts. More than eight panels become several pages.

    Args:
        run: `example`, a run's folder or model file, a diffusers model's folder, or OWNER/NAME on the Hub.
        out: A .png, .cbz or .pdf file. Each page gets a .json record beside it.
        story: The story.
        story_file: A text file that holds the story.
        scripts: A text file with one panel's script on each line. Speech is lettered.
        panels: How many panels the story gets in all. By default the LLM chooses, or each sentence gets one.
        cast: A YAML file with each character's name, look and picture.
        layout: A JSON list of [xmin, ymin, xmax, ymax] in reading order, as fractions of the page or in pixels.
        shards: Take each page's layout from the training pages of these shards.
        seed: The same seed gives the same page.
        steps: Denoising steps, instead of the model's.
        guidance: Classifier-free guidance, instead of the model's.
        lora: A LoRA for a diffusers model: its .safetensors file, or the trainer's output folder.
        style: What starts each prompt of a diffusers model, such as a LoRA's trigger word.
        font: A TTF or OTF file for the dialogue, instead of Noto Sans JP.
        lettering: Draw the dialogue in bubbles.
        save_panels: Also save each panel on its own canvas.
        vae: Where the run's VAE is, if it has moved.
        text_encoder: Where the run's T5 is, if it has moved.
        server: The LLM that splits the story. Without --model it is split at sentences.
    """
    check_keywords(server, ServerOptions)
    model = server.get("model")
    out = page_files.checked_out(out, ".png", ".cbz", ".pdf")
    if [story, story_file, scripts].count(None) != 2 or (story and os.path.isfile(story)):  # noqa: PTH113
        raise UsageError("Give one of --story TEXT (the words themselves), --story-file FILE and --scripts FILE.")
    if (scripts and (panels is not None or model)) or (not model and any(server.values())):
        raise UsageError("--panels and --model split a story; --base-url, --local and --api-key-env need --model.")
    if layout and shards:
        raise UsageError("--layout and --shards both give the layout. Give one of them.")
    story = read_text(story_file) if story_file else story
    scenes = read_scripts(scripts) if scripts else []
    typed = read_layout(layout, len(scenes) or panels) if layout else None
    members, choices = read_cast(cast) if cast else [], from_shards(shards) if shards else None
    # Whatever can fail does so before the LLM is paid, and nothing says yet which files its plan will need.
    font_file = checked_font(font, speeches_of(story) if story and lettering else [])
    page_files.claim(out, page_files.namesakes(out) if model else set())
    from manga109story.stories.pages import draw_story

    generator = load(run, steps=steps, guidance=guidance, lora=lora, style=style, vae=vae, text_encoder=text_encoder)
    boxes, places = (typed.fractions(generator.size), typed.places(generator.size)) if typed else (None, [])
    if boxes or shards:
        generator.check(boxes or [WHOLE_PAGE])
    with llm.asking(**server) if model else nullcontext() as ask:
        names = [member.names for member in members]
        scenes = scenes or split_story(story or "", len(boxes) if boxes else panels, ask, names)
    generated = draw_story(
        generator,
        scenes if lettering else [Scene(scene.script) for scene in scenes],
        out,
        layout=boxes,
        places=places,
        layouts=choices,
        cast=members,
        seed=seed,
        font=font_file if font else None,
        save_panels=save_panels,
        story=story,
        llm=model,
    )
    generated.notes.extend(typed.notes(generator.size) if typed else [])
    return generated


def redraw(
    load: Loader,
    run: Path | str,
    page: Path | str,
    /,
    *,
    panel: int,
    out: Path | str,
    script: str | None = None,
    cast: Path | str | None = None,
    seed: int | None = None,
    lora: Path | str | None = None,
    font: Path | str | None = None,
    vae: Path | str | None = None,
    text_encoder: Path | str | None = None,
) -> Generated:
    """Draw one panel of a generated page again. The others stay the same, pixel for pixel.

    Args:
        run: The model that drew the page, named as for `generate`.
        page: A PNG that `generate` or `redraw` wrote, with its .json beside it.
        panel: Which panel, counted from 1 in reading order.
        out: The PNG to write. It may be the page itself.
        script: The panel's new script. On a lettered page, its speeches become the panel's dialogue.
        cast: A YAML file of characters that are new, or have changed. The page's record keeps the others.
        seed: By default, one more than the panel's last.
        lora: The LoRA that the page was drawn with.
        font: A TTF or OTF file for the dialogue, instead of the page's.
        vae: Where the run's VAE is, if it has moved.
        text_encoder: Where the run's T5 is, if it has moved.
    """
    from manga109story.stories.diffusers_generator import pipeline_index
    from manga109story.stories.redrawing import redraw_panel

    def load_for(record: PageRecord) -> Generator:
        is_painted = record.style is not None and pipeline_index(run) is not None
        if is_painted and record.lora and not lora:
            raise UsageError(f"{page} was drawn with the LoRA {record.lora}. Name that file with --lora.")
        return load(run, lora=lora, style=record.style if is_painted else None, vae=vae, text_encoder=text_encoder)

    members = read_cast(cast) if cast else []
    return redraw_panel(load_for, page, panel, out, script=script, cast=members, seed=seed, font=font)
