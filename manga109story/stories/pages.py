"""Drawing a story's scenes as lettered pages."""

from collections.abc import Sequence
from pathlib import Path

from manga109story.cli.progress import progress
from manga109story.storage import files
from manga109story.stories import page_files
from manga109story.stories.generator import Generator
from manga109story.stories.layouts import Layout, to_box, to_fractions
from manga109story.stories.lettering import letter
from manga109story.stories.page_files import Generated, PageRecord, PanelRecord, sibling
from manga109story.stories.scaling import readable_size, rescale
from manga109story.stories.splitting import Scene, paginate
from manga109story.stories.typesetting import NOTO, checked_font

BY_LLM = "The LLM retold the story as scripts. Read them in the .json records, since it may have left things out."
BY_SENTENCES = "No LLM was named with --model, so the story was split at sentences, and its speeches are the dialogue."


def draw_story(
    generator: Generator,
    scenes: Sequence[Scene],
    out: Path,
    *,
    layout: Layout | None = None,
    seed: int = 0,
    font: Path | None = None,
    save_panels: bool = False,
    story: str | None = None,
    llm: str | None = None,
) -> Generated:
    """Draw and save as many pages as the scenes need, in place of those that were generated for `out` before.

    `story` is what the scenes were split from, and `llm` the model that split it.
    """
    speeches = [speech for scene in scenes for speech in scene.dialogue]
    checked_font(font, speeches)
    first = page_files.first_page(out)
    plan = {sibling(first, number) if number > 1 else first: page for number, page in enumerate(paginate(scenes), 1)}
    planned = {path for page in plan for path in page_files.paths(page, bool(speeches), len(plan[page]) * save_panels)}
    for stale in page_files.claim(out, planned) - planned:  # First, since the new records will not list them.
        stale.unlink()

    records = {}
    with progress("Drawing", len(plan)) as advance:
        for page_seed, page in enumerate(plan, seed):
            records[page] = PageRecord(
                preset=generator.preset,
                step=generator.step,
                captions=generator.trained_on["name"],
                sample_steps=generator.sample_steps,
                guidance=generator.guidance,
                story=story if page == first else None,
                split_by=story and (llm or "sentences"),
                size=readable_size(generator.size) if speeches else generator.size,
                lettered=bool(speeches),
                font=font,
                panels=[],
                files=page_files.names(path for path in planned if path.name.startswith(f"{page.stem}.")),
                first=files.as_text(first.name),
            )
            _draw_page(generator, page, records[page], plan[page], layout, page_seed, save_panels)
            advance(1)

    notes = [BY_LLM if llm else BY_SENTENCES] if story else []
    if out not in records:
        page_files.bind(out, list(records))
        notes.append(f"Bound {len(records)} page(s) into {out}.")
    scripts = [panel.script for record in records.values() for panel in record.panels]
    return Generated(records, notes + generator.script_notes(scripts))


def _draw_page(
    generator: Generator,
    page: Path,
    record: PageRecord,
    scenes: Sequence[Scene],
    layout: Layout | None,
    seed: int,
    save_panels: bool,
) -> None:
    """Draw and save a page, and fill in its record's panels."""
    drawing = generator.draw([scene.script for scene in scenes], layout, seed)
    layout = layout or [to_fractions(box, drawing.page.size) for box in drawing.boxes]
    if generator.draws_whole_page:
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
