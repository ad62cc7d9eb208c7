"""Drawing a story's scenes as lettered pages."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from random import Random

from manga109story.cli.progress import progress
from manga109story.storage import files
from manga109story.stories import page_files
from manga109story.stories.cast import Member
from manga109story.stories.casting import cast_story
from manga109story.stories.figures import bodies_in, drop_unused_pictures, figures_of, put_figures
from manga109story.stories.generator import Asked, Generator
from manga109story.stories.inputs import Places
from manga109story.stories.layouts import WHOLE_PAGE, Layout, choose, to_box, to_fractions
from manga109story.stories.lettering import letter
from manga109story.stories.page_files import sibling
from manga109story.stories.page_record import Generated, PageRecord, PanelRecord
from manga109story.stories.pictures import save_png
from manga109story.stories.scaling import readable_size, rescale
from manga109story.stories.splitting import Scene, paginate
from manga109story.stories.staging import roomiest
from manga109story.stories.typesetting import checked_font

BY_LLM = "The LLM retold the story as scripts. Read them in the .json records, since it may have left things out."
BY_SENTENCES = "No LLM was named with --model, so the story was split at sentences, and its speeches are the dialogue."
MAIN_CAST = 12  # Every page's record keeps the story's first characters, so that `redraw` can bring them in.
OTHER_LAYOUTS = 12


def draw_story(
    generator: Generator,
    scenes: Sequence[Scene],
    out: Path,
    *,
    layout: Layout | None = None,
    places: Sequence[Places | None] = (),
    layouts: Sequence[Layout] | None = None,
    cast: Sequence[Member] = (),
    seed: int = 0,
    font: Path | None = None,
    save_panels: bool = False,
    story: str | None = None,
    llm: str | None = None,
) -> Generated:
    """Draw and save as many pages as the scenes need, in place of those that were generated for `out` before.

    `places` are where `layout` puts the characters. Without `layout`, each page takes one of `layouts`, or else the
    generator's own. `story` is what the scenes were split from, and `llm` the model that split it.
    """
    speeches = [speech for scene in scenes for speech in scene.dialogue]
    font_file = checked_font(font, speeches)
    first = page_files.first_page(out)
    plan = {sibling(first, number) if number > 1 else first: page for number, page in enumerate(paginate(scenes), 1)}
    planned = {path for page in plan for path in page_files.paths(page, bool(speeches), len(plan[page]) * save_panels)}
    stale = page_files.claim(out, planned) - planned
    casting = cast_story(scenes, cast, generator.cast, [None if each is None else list(each) for each in places])
    presences = iter(casting.panels)

    records, asked = {}, {}
    for page_seed, (page, own) in enumerate(plan.items(), seed):
        record = records[page] = _record(generator, bool(speeches), font)
        record.story, record.split_by = story if page == first else None, story and (llm or "sentences")
        record.files = page_files.names(path for path in planned if path.name.startswith(f"{page.stem}."))
        record.first = files.as_text(first.name)
        present = list(islice(presences, len(own)))
        boxes = layout or _layout(generator, layouts, [len(each.members) for each in present], page_seed)
        record.panels = [
            PanelRecord(
                script=scene.script, box=to_box(box, record.size), dialogue=list(scene.dialogue), seed=page_seed
            )
            for scene, box in zip(own, boxes or [WHOLE_PAGE] * len(own), strict=True)
        ]
        if boxes:  # A model that finds its layout as it draws cannot be told where anyone stands.
            here = (member for presence in present for member in presence.members)
            record.cast = list(dict.fromkeys([*casting.members[:MAIN_CAST], *here]))
            for index, presence in enumerate(present):
                put_figures(generator, record, index, presence, font_file, places[index] if places else None)
        asked[page] = [scene.script for scene in own], boxes, page_seed, figures_of(record)
        drop_unused_pictures(generator, record)

    for path in stale:  # Before any page is saved, since the new records do not list them.
        path.unlink()
    generator.expect(asked.values())
    with progress("Drawing", len(plan)) as advance:
        for page, record in records.items():
            _draw_page(generator, page, record, asked[page], font_file, save_panels)
            advance(1)

    notes = [BY_LLM if llm else BY_SENTENCES] if story else []
    if generator.draws_figures or generator.takes_looks:
        notes += casting.notes
    elif cast or any(places):
        notes.append(f"The {generator.preset} run was not trained on characters, so it ignored their looks and places.")
    if out not in records:
        page_files.bind(out, list(records))
        notes.append(f"Bound {len(records)} page(s) into {out}.")
    scripts = [panel.script for record in records.values() for panel in record.panels]
    return Generated(records, notes + generator.script_notes(scripts))


def _layout(generator: Generator, layouts: Sequence[Layout] | None, counts: Sequence[int], seed: int) -> Layout | None:
    """The seed's layout for panels with so many figures each. If it would crowd them, a few others are tried."""
    seeds = [seed, *Random(seed).sample(range(2**30), OTHER_LAYOUTS if generator.draws_figures else 0)]
    tried = [
        choose(layouts, len(counts), each) if layouts else generator.layout_for(len(counts), each) for each in seeds
    ]
    return roomiest(filter(None, tried), counts, generator.size) if tried[0] else None


def _record(generator: Generator, lettered: bool, font: Path | None) -> PageRecord:
    """What all of a story's pages share."""
    size = readable_size(generator.size) if lettered else generator.size
    return PageRecord(
        preset=generator.preset,
        step=generator.step,
        captions=generator.trained_on["name"],
        sample_steps=generator.sample_steps,
        guidance=generator.guidance,
        story=None,
        split_by=None,
        size=size,
        lettered=lettered,
        font=font,
        panels=[],
        files=[],
        framed=generator.draws_in_boxes and size != generator.size,  # Enlarging blurs the model's own frames.
        lora=generator.lora,
        style=generator.style,
    )


def _draw_page(
    generator: Generator, page: Path, record: PageRecord, asked: Asked, font: Path, save_panels: bool
) -> None:
    """Draw and save a page. Its record gains the bubbles, and the boxes if the model chose them."""
    drawing = generator.draw(*asked)
    layout = asked[1] or [to_fractions(box, drawing.page.size) for box in drawing.boxes]
    if generator.draws_whole_page:
        speeches = [speech for panel in record.panels for speech in panel.dialogue]
        record.panels = [record.panels[0].model_copy(update={"script": drawing.scripts[0], "dialogue": speeches})]
    boxes = [to_box(box, record.size) for box in layout]
    clean = rescale(drawing.page, layout, record.size, record.framed)
    bodies = [bodies_in(generator, panel) for panel in record.panels]
    picture, bubbles = letter(clean, boxes, [panel.dialogue for panel in record.panels], font, bodies)
    for panel, box, placed in zip(record.panels, boxes, bubbles, strict=True):
        panel.box, panel.bubbles = box, placed
    page_files.save_page(page, record, picture, clean)
    for index, canvas in enumerate(drawing.panels if save_panels else []):
        alone = rescale(canvas, [layout[index]], record.size, record.framed)
        save_png(sibling(page, f"panel{index + 1}"), alone)
