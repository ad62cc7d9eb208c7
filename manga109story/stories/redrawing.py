"""Drawing one panel of a generated page again."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image

from manga109story.errors import UsageError
from manga109story.storage import files
from manga109story.stories import page_files
from manga109story.stories.cast import Member
from manga109story.stories.casting import cast_story
from manga109story.stories.figures import bodies_in, drop_unused_pictures, figures_of, put_figures
from manga109story.stories.generator import Drawing, Generator
from manga109story.stories.layouts import on_white, own_part, to_box, to_fractions
from manga109story.stories.lettering import letter
from manga109story.stories.names import Names
from manga109story.stories.page_files import sibling
from manga109story.stories.page_record import Generated, PageRecord
from manga109story.stories.pictures import save_png
from manga109story.stories.scaling import rescale
from manga109story.stories.speech import dialogue
from manga109story.stories.splitting import Scene
from manga109story.stories.typesetting import checked_font

NOT_LETTERED = "The page was generated without lettering, so the speech was not drawn. Generate the page again."


def redraw_panel(
    load: Callable[[PageRecord], Generator],
    page: Path | str,
    panel: int,
    out: Path | str,
    *,
    script: str | None = None,
    cast: Sequence[Member] = (),
    seed: int | None = None,
    font: Path | str | None = None,
) -> Generated:
    """Save the page as `out`, with a panel (counted from 1) drawn again.

    `load` gets the page's record once the input is checked. `cast` adds to the page's characters, or replaces them.
    """
    page, out = files.named(page), page_files.checked_out(out, ".png")
    record, before, clean = page_files.read_page(page)
    if not 1 <= panel <= len(record.panels):
        raise UsageError(f"{page} has panels 1 to {len(record.panels)}, so panel {panel} cannot be redrawn.")
    if script is not None and not script.strip():
        raise UsageError("--script is empty. Leave it out to keep the panel's script.")
    target, notes = record.panels[panel - 1], []
    if script and record.lettered and (dialogue(script) or dialogue(target.script)):
        target.dialogue = dialogue(script)
    elif script and dialogue(script):
        notes.append(NOT_LETTERED)
    target.script, target.seed = script or target.script, target.seed + 1 if seed is None else seed
    font = checked_font(font or record.font, target.dialogue)

    planned = page_files.paths(out, record.lettered, 0)
    in_place = out.resolve() == page.resolve()
    story = record.first if in_place else None
    earlier = page_files.claim(out, planned, story)
    record.files = page_files.names(planned | earlier)
    record.first = story or files.as_text(out.name)

    generator = load(record)
    if script or cast:
        notes += _recast(generator, record, panel - 1, cast, bool(script), font)
    picture, clean = _redrawn(generator, record, panel - 1, before, clean, font)
    if generator.preset == record.preset:
        drop_unused_pictures(generator, record)
    page_files.save_page(out, record, picture, clean)
    for number, each in enumerate(record.panels, 1):
        if (path := sibling(out, f"panel{number}")) in earlier and (each is target or not in_place):
            save_png(path, on_white(clean, each.box))
    if in_place and (book := page_files.bind_again(out)):
        notes.append(f"Bound the pages into {book} again.")
    return Generated({out: record}, notes + generator.script_notes([target.script]))


def _recast(
    generator: Generator, record: PageRecord, index: int, cast: Sequence[Member], is_rewritten: bool, font: Path
) -> list[str]:
    """Update a panel's figures and the page's cast. Returns notes on who plays whom."""
    if generator.draws_whole_page:
        return []
    target, given = record.panels[index], Names(cast)
    known = []
    for member in record.cast:  # A given one keeps the name that the other panels' figures have.
        new = next(filter(None, map(given.owner, member.names)), member)
        aliases = tuple(name for name in dict.fromkeys((*member.aliases, *new.names)) if name != member.name)
        known.append(new.model_copy(update={"name": member.name, "aliases": aliases}))
    known += [member for member in cast if not any(map(Names(record.cast).owner, member.names))]

    stood = {figure.name: to_fractions(figure.box, record.size) for figure in target.figures or []}
    speakers = [] if is_rewritten else [name or "" for name in target.speakers]
    scene = Scene(target.script, target.dialogue, speakers)
    casting = cast_story([scene], known, generator.cast, [None if is_rewritten else list(stood) or None], list(stood))
    presence = casting.panels[0]
    record.cast = list({member.name: member for member in (*known[: len(record.cast)], *casting.members)}.values())
    names = [member.name for member in presence.members]
    stays = names and set(names) == set(stood) and all(figure.fixed for figure in target.figures or [])
    put_figures(generator, record, index, presence, font, {name: stood[name] for name in names} if stays else None)
    return casting.notes if generator.draws_figures else []


def _redrawn(
    generator: Generator, record: PageRecord, index: int, before: Image.Image, clean: Image.Image, font: Path
) -> tuple[Image.Image, Image.Image]:
    """The lettered page and the clean one, with a panel drawn again from its record, which gains its bubbles."""
    target, layout = record.panels[index], record.layout
    small, scripts = rescale(clean, layout, generator.size), [each.script for each in record.panels]
    drawing = Drawing(small, [], [to_box(box, small.size) for box in layout], scripts, figures_of(record))
    if generator.preset == record.preset:
        drawing = generator.redraw(drawing, index, target.seed, record.sample_steps, record.guidance)
    else:  # One model's steps and guidance would ruin another's picture.
        drawing = generator.redraw(drawing, index, target.seed, generator.sample_steps, generator.guidance)

    own = own_part(layout, index, clean.size)
    clean = Image.composite(rescale(drawing.page, layout, clean.size, record.framed), clean, own)
    dialogues = [each.dialogue if each is target else [] for each in record.panels]
    bodies = [bodies_in(generator, each) for each in record.panels]
    after, bubbles = letter(clean, [each.box for each in record.panels], dialogues, font, bodies)
    target.bubbles = bubbles[index]
    return Image.composite(after, before, own), clean
