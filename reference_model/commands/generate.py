"""The `generate` command."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Unpack

from manga109story import llm
from manga109story.errors import UsageError
from manga109story.llm.options import ServerOptions, check_keywords
from manga109story.stories import page_files
from manga109story.stories.inputs import read_layout, read_scripts, read_text
from manga109story.stories.page_files import Generated
from manga109story.stories.splitting import Scene, paginate, speeches_of, split_story
from manga109story.stories.typesetting import checked_font


def generate(
    run: Path | str,
    /,
    *,
    out: Path | str,
    story: str | None = None,
    story_file: Path | str | None = None,
    scripts: Path | str | None = None,
    panels: int | None = None,
    layout: Path | str | None = None,
    seed: int = 0,
    steps: int | None = None,
    guidance: float | None = None,
    font: Path | str | None = None,
    lettering: bool = True,
    save_panels: bool = False,
    vae: Path | str | None = None,
    text_encoder: Path | str | None = None,
    **server: Unpack[ServerOptions],
) -> Generated:
    """Draw a story or scripts. More than eight panels become several pages.

    Args:
        run: The folder of `train`, a model file in it, or OWNER/NAME on the Hub.
        out: A .png, .cbz or .pdf file. Each page gets a .json record beside it.
        story: The story.
        story_file: A text file that holds the story.
        scripts: A text file with one panel's script on each line. Speech is lettered.
        panels: How many panels the story gets in all. By default the LLM chooses, or each sentence gets one.
        layout: A JSON list of [xmin, ymin, xmax, ymax] in reading order, as fractions of the page or in pixels.
        seed: The same seed gives the same page.
        steps: Denoising steps, instead of the preset's.
        guidance: Classifier-free guidance, instead of the preset's.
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
    story = read_text(story_file) if story_file else story
    scenes = read_scripts(scripts) if scripts else []
    typed = read_layout(layout, len(scenes) or panels) if layout else None
    # Whatever can fail does so before the LLM is paid, and nothing says yet which files its plan will need.
    font_file = checked_font(font, speeches_of(story) if story and lettering else [])
    page_files.claim(out, page_files.namesakes(out) if model else set())
    from manga109story.stories.pages import draw_story
    from reference_model.commands.run_generator import RunGenerator

    generator = RunGenerator(run, steps, guidance, vae, text_encoder)
    boxes = typed.fractions(generator.size) if typed else None
    if boxes:
        generator.check(boxes)
    with llm.asking(**server) if model else nullcontext() as ask:
        scenes = scenes or split_story(story or "", len(boxes) if boxes else panels, ask)
    scenes = scenes if lettering else [Scene(scene.script) for scene in scenes]
    font = font_file if font else None
    pages = ([scene.script for scene in page] for page in paginate(scenes))
    generator.expect((page, boxes, page_seed, None) for page_seed, page in enumerate(pages, seed))
    generated = draw_story(
        generator, scenes, out, layout=boxes, seed=seed, font=font, save_panels=save_panels, story=story, llm=model
    )
    generated.notes.extend(typed.notes(generator.size) if typed else [])
    return generated
