"""The `redraw` command."""

from pathlib import Path

from manga109story.errors import UsageError
from manga109story.storage import files
from manga109story.stories import page_files
from manga109story.stories.page_files import Generated
from manga109story.stories.splitting import quoted
from manga109story.stories.typesetting import checked_font

NOT_LETTERED = "The page was generated without lettering, so the speech was not drawn. Generate the page again."


def redraw(
    run: Path | str,
    page: Path | str,
    /,
    *,
    panel: int,
    out: Path | str,
    script: str | None = None,
    seed: int | None = None,
    font: Path | str | None = None,
) -> Generated:
    """Draw one panel of a generated page again. The others stay the same, pixel for pixel.

    Args:
        run: The folder of `train`, its model file, or OWNER/NAME on the Hub.
        page: A PNG that `generate` or `redraw` wrote, with its .json beside it.
        panel: Which panel, counted from 1 in reading order.
        out: The PNG to write. It may be the page itself.
        script: The panel's new script. On a lettered page, its quoted speech becomes the panel's dialogue.
        seed: By default, one more than the panel's last.
        font: A TTF or OTF file for the dialogue, instead of the page's.
    """
    page, out = files.named(page), page_files.checked_out(out, ".png")
    record, before, clean = page_files.read_page(page)
    if not 1 <= panel <= len(record.panels):
        raise UsageError(f"{page} has panels 1 to {len(record.panels)}, so panel {panel} cannot be redrawn.")
    if script is not None and not script.strip():
        raise UsageError("--script is empty. Leave it out to keep the panel's script.")
    target, notes = record.panels[panel - 1], []
    if script and record.lettered and (quoted(script) or quoted(target.script)):
        target.dialogue = quoted(script)
    elif script and quoted(script):
        notes.append(NOT_LETTERED)
    target.script, target.seed = script or target.script, target.seed + 1 if seed is None else seed
    font = checked_font(font or record.font, target.dialogue)
    planned = page_files.paths(out, record.lettered, 0)
    story = record.first if out.resolve() == page.resolve() else None
    record.files = page_files.names(planned | page_files.claim(out, planned, story))
    record.first = story or files.as_text(out.name)
    from manga109story.stories import pages
    from reference_model.pipeline import MangaDiffusion

    pipeline = MangaDiffusion.from_pretrained(run)
    page_files.save_page(out, record, *pages.redraw_panel(pipeline, record, panel - 1, before, clean, font))
    return Generated({out: record}, notes + pages.unread(pipeline, [target.script]))
