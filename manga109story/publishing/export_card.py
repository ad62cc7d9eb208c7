"""An export's README.md: what it holds, and under which terms."""

import html

import yaml

from manga109story.publishing.export_folder import Export
from manga109story.schema import SPLITS
from manga109story.workspace.caption_sets import ANNOTATIONS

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


def card(export: Export) -> str:
    header = {"license": "other", "pretty_name": "Manga109Story", **export.header}
    writers = ", ".join(f"<code>{html.escape(' '.join(each.split()))}</code>" for each in sorted(export.captioners))
    how = "derived from the annotations by rule" if export.captions == ANNOTATIONS else "written by a model"
    lines = [
        f"---\n{yaml.safe_dump(header, sort_keys=False)}---",
        "# Manga109Story",
        "",
        "Manga pages with their panels in reading order, a caption for each panel, a story and a bubble mask.",
        "",
        f"Caption set: `{export.captions}`, {how}. Captioner: {writers}.",
        "",
        "| split | books | pages |",
        "|---|---|---|",
        *(f"| {split} | {len(counts)} | {sum(counts)} |" for split in SPLITS if (counts := export.counts(split))),
        "",
        "## Licence",
        *(f"\n{LICENCES.get(each, each)}" for each in sorted({book.licence for book in export.pages})),
    ]
    return "\n".join(lines) + "\n"
