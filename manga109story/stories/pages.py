"""Drawing scenes as lettered pages, and one panel of such a page again."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from manga109story.cli.progress import progress
from manga109story.storage import files
from manga109story.stories import page_files
from manga109story.stories.layouts import Layout, to_box, to_fractions
from manga109story.stories.lettering import letter, readable_size, rescale
from manga109story.stories.page_files import PageRecord, PanelRecord, sibling
from manga109story.stories.splitting import Scene, paginate
from manga109story.stories.typesetting import NOTO, checked_font
from reference_model.canvas import own_part
from reference_model.pipeline import Drawing, MangaDiffusion


def blank_record(
    pipeline: MangaDiffusion, scenes: Sequence[Scene], font: Path | None, story: str | None, split_by: str | None
) -> PageRecord:
    """What the records of a story's pages have in common."""
    speeches = [speech for scene in scenes for speech in scene.dialogue]
    checked_font(font, speeches)
    return PageRecord(
        **pipeline.config.model_dump(include={"preset", "sample_steps", "guidance"}),
        step=pipeline.step,
        captions=pipeline.captions.name,
        story=story,
        split_by=split_by,
        size=readable_size(pipeline.config.size) if speeches else pipeline.config.size,
        lettered=bool(speeches),
        font=font,
        panels=[],
        files=[],
    )


def draw_story(
    pipeline: MangaDiffusion,
    blank: PageRecord,
    scenes: Sequence[Scene],
    layout: Layout | None,
    seed: int,
    out: Path,
    save_panels: bool,
) -> dict[Path, PageRecord]:
    """Draw and save as many pages as the scenes need, in place of those that were generated for `out` before."""
    first = page_files.first_page(out)
    plan = {sibling(first, number) if number > 1 else first: page for number, page in enumerate(paginate(scenes), 1)}
    planned = {path for page in plan for path in page_files.paths(page, blank.lettered, len(plan[page]) * save_panels)}
    for stale in page_files.claim(out, planned) - planned:  # First, since the new records will not list them.
        stale.unlink()
    records = {}
    with progress("Drawing", len(plan)) as advance:
        for page_seed, page in enumerate(plan, seed):
            record = records[page] = blank.model_copy(update={"first": files.as_text(first.name)})
            record.files = page_files.names(path for path in planned if path.name.startswith(f"{page.stem}."))
            record.story = blank.story if page == first else None
            _draw_page(pipeline, page, record, plan[page], layout, page_seed, save_panels)
            advance(1)
    return records


def _draw_page(
    pipeline: MangaDiffusion,
    page: Path,
    record: PageRecord,
    scenes: Sequence[Scene],
    layout: Layout | None,
    seed: int,
    save_panels: bool,
) -> None:
    """Draw and save a page, and fill in its record's panels."""
    drawing = pipeline.draw([scene.script for scene in scenes], layout=layout, seed=seed)
    layout = layout or [to_fractions(box, drawing.page.size) for box in drawing.boxes]
    if len(layout) < len(scenes):  # `pixart` draws the page as one picture.
        scenes = [Scene(drawing.scripts[0], [speech for scene in scenes for speech in scene.dialogue])]
    boxes, clean = [to_box(box, record.size) for box in layout], rescale(drawing.page, layout, record.size)
    picture, bubbles = letter(clean, boxes, [scene.dialogue for scene in scenes], record.font or NOTO)
    record.panels = [
        PanelRecord(script=scene.script, box=box, dialogue=list(scene.dialogue), bubbles=placed, seed=seed)
        for scene, box, placed in zip(scenes, boxes, bubbles, strict=True)
    ]
    page_files.save_page(page, record, picture, clean)
    for index, canvas in enumerate(drawing.panels if save_panels else []):
        page_files.save_png(sibling(page, f"panel{index + 1}"), rescale(canvas, [layout[index]], record.size))


def redraw_panel(
    pipeline: MangaDiffusion, record: PageRecord, index: int, before: Image.Image, clean: Image.Image, font: Path
) -> tuple[Image.Image, Image.Image]:
    """The lettered page and the clean one, with a panel drawn anew from its record, which gains its bubbles."""
    target, layout = record.panels[index], [to_fractions(panel.box, clean.size) for panel in record.panels]
    small = rescale(clean, layout, pipeline.config.size)
    drawing = Drawing(small, [], [to_box(box, small.size) for box in layout], [each.script for each in record.panels])
    drawing = pipeline.redraw(drawing, index, seed=target.seed, steps=record.sample_steps, guidance=record.guidance)

    own = own_part(layout, index, clean.size)
    clean = Image.composite(rescale(drawing.page, layout, clean.size), clean, own)
    dialogues = [each.dialogue if each is target else [] for each in record.panels]
    after, bubbles = letter(clean, [each.box for each in record.panels], dialogues, font)
    target.bubbles = bubbles[index]
    return Image.composite(after, before, own), clean


def unread(pipeline: MangaDiffusion, scripts: Sequence[str]) -> list[str]:
    """A note on the scripts that the text encoder did not read in full."""
    tokenizer, most = pipeline.encoders.t5[0], pipeline.config.max_tokens
    tokens = tokenizer(list(scripts), verbose=False).input_ids
    counts = {
        f"are over {most} tokens long, and the model read only that much": sum(len(each) > most for each in tokens),
        "have characters that T5 cannot read. It reads English": sum(tokenizer.unk_token_id in t for t in tokens),
    }
    return [f"{count} of {len(scripts)} script(s) {fault}." for fault, count in counts.items() if count]
