"""An export's README.md: what it holds, its statistics and its terms."""

import html
import re

import yaml

from manga109story.publishing import figure
from manga109story.publishing.export_folder import CARD, Export
from manga109story.publishing.tally import Table, tables
from manga109story.workspace.caption_sets import ANNOTATIONS

FIGURE = "stats.svg"  # A PNG would be taken for a sample by loaders that search the folder for pictures.
MARKDOWN = re.compile(r"[\\`*_\[\]~|$]")
DIALOG = "Speakers from Manga109Dialog (Li, Aizawa and Matsui 2024) are CC BY 4.0."
LICENCES = {
    "manga109": "Pages and annotations from a source in Manga109's layout keep that source's terms. Those of "
    "[Manga109](http://www.manga109.org/en/) (Matsui et al. 2017; Aizawa et al. 2020) forbid redistribution and "
    f"passing it to third parties, which covers captions that quote its dialogue. {DIALOG}",
    "manga109-s": "Pages and annotations from [Manga109-s](https://huggingface.co/datasets/hal-utokyo/Manga109-s) "
    "(Matsui et al. 2017; Aizawa et al. 2020) keep its terms, which are in full at that address. They allow commercial "
    "use of the results of machine learning and image processing, and published results, models included, must say "
    "that Manga109-s was used. They forbid passing the dataset to third parties, which covers captions that quote its "
    "dialogue, selling its images with results, and offering its images, changed or not, as a product. At most 20% of "
    f"a book's pages may be published, with credit to the author. {DIALOG}",
    "own": "Pages that were built from plain images keep the terms of their authors.",
}


def write(export: Export, format: str) -> None:
    export.write(FIGURE, figure.svg(export.tally), aside=True)
    export.write(CARD, _card(export, format), aside=True)


def left_out(export: Export) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in export.left_out.items())
    return reasons and f"Pages left out: {reasons}."


def _card(export: Export, format: str) -> str:
    header = {"license": "other", "pretty_name": "Manga109Story", **export.header}
    writers = ", ".join(map(_code, sorted(export.tally.captioners)))
    how = "derived from the annotations by rule" if export.captions == ANNOTATIONS else "written by a model"
    blanked = " The lettering inside bubbles is erased." if export.options.blank_bubbles else ""
    parts = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n# Manga109Story",
        export.contents + blanked,
        f"Format: `{format}`. Caption set: `{export.captions}`, {how}. Captioner: {writers}.",
        "## Statistics",
        *map(_markdown, tables(export.tally)),
        left_out(export),
        f"![Panels per page, caption lengths, characters per panel and the commonest layouts]({FIGURE})",
        "## Licence",
        *(LICENCES.get(each, each) for each in sorted(export.tally.licences)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _code(text: str) -> str:
    """Markdown is read inside <code> too, so its marks are written as entities."""
    escaped = html.escape(" ".join(text.split()))
    return f"<code>{MARKDOWN.sub(lambda mark: f'&#{ord(mark[0])};', escaped)}</code>"


def _markdown(table: Table) -> str:
    head, *body = table
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))
