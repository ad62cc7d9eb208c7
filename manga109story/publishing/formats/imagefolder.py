"""Panels with their captions, for diffusers' training scripts and for kohya."""

import glob
from collections.abc import Iterator

from manga109story.publishing.export_folder import Export
from manga109story.publishing.formats.common import Item, write_crop, write_image_folders
from manga109story.schema import Page, Split


def write(export: Export) -> str:
    export.contents = (
        "Manga panels, with their neighbours whitened. Each split is a folder of pictures, with their captions in "
        "`metadata.jsonl` for diffusers, and in a `.txt` beside each for kohya."
    )
    write_image_folders(export, _panels)
    place = (export.folder / "train").resolve().as_posix()
    if (pattern := glob.escape(place)) != place:  # diffusers reads the path as a pattern.
        return f"Give {pattern} to diffusers as --train_data_dir, or {place} to kohya as image_dir."
    return f"Give {place} to diffusers as --train_data_dir, or to kohya as image_dir."


def _panels(export: Export, split: Split, page: Page) -> Iterator[Item]:
    from manga109story.publishing.crop import Crop, lettering, outline, panel_id, with_neighbours

    outlines = [outline(panel.box, panel.polygon) for panel in page.panels]
    blanked = lettering(page) if export.options.blank_bubbles else None
    for index, panel in enumerate(page.panels):
        name = panel_id(page.id, panel.id)
        crop = Crop(picture=page.image, outlines=with_neighbours(outlines, index), blanked=blanked)
        caption = " ".join((panel.caption or "").split())  # kohya reads only the first line.
        write_crop(export, f"{split}/{name}.jpg", crop)
        export.write(f"{split}/{name}.txt", caption)
        item = {"file_name": f"{name}.jpg", "text": caption, "id": name, "page": page.id}
        fields = (page.model_extra or {}) | (panel.model_extra or {})
        yield item | {field: value for field, value in fields.items() if field not in item}
