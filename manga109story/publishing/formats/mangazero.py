"""Pages of frames with their captions, characters and dialogue, as DiffSensei reads them."""

from collections.abc import Hashable

from manga109story.geometry import area, clip
from manga109story.publishing.export_folder import Export
from manga109story.publishing.formats.common import Item, copy_page, json_list, write_crop
from manga109story.schema import Page, Split, is_named

REFERENCE = 0  # The `type` of a character that DiffSensei may crop as a reference.


def write(export: Export) -> str:
    export.contents = (
        "Manga pages in MangaZero's form, for DiffSensei. Each split's `annotations.json` lists its pages' frames, "
        "with their captions, characters and dialogue."
    )
    for split, pages in export.splits():
        export.write_parts(f"{split}/annotations.json", json_list(_page(export, split, page) for page in pages))
    return f"Give DiffSensei {export.folder / 'train'} as image_root, and the annotations.json in it as ann_path."


def _page(export: Export, split: Split, page: Page) -> Item:
    from manga109story.publishing.crop import Crop, lettering, outline

    path = f"images/{page.id}.jpg"
    if export.options.blank_bubbles:
        whole = outline((0, 0, page.width, page.height))
        write_crop(export, f"{split}/{path}", Crop(picture=page.image, outlines=[whole], blanked=lettering(page)))
    else:
        copy_page(export, f"{split}/{path}", page)
    return {"image_path": path, "frames": _frames(page)}


def _frames(page: Page) -> list[Item]:
    """Boxes are in the page's pixels, and cut to their frame, of which DiffSensei takes them as fractions.

    It draws a character from another box of the same id on the page. So each figure of a catch-all has its own id.
    """
    ids: dict[Hashable, int] = {}
    frames = []
    for panel in page.panels:
        characters = []
        for figure in panel.characters or []:
            if area(box := clip(figure.bounds, panel.box)):
                who = figure.id if is_named(figure.name) else object()
                characters.append({"id": ids.setdefault(who, len(ids)), "bbox": box, "type": REFERENCE})
        dialogs = [{"bbox": box} for text in panel.texts or [] if area(box := clip(text.box, panel.box))]
        frames.append({"bbox": panel.box, "caption": panel.caption, "characters": characters, "dialogs": dialogs})
    return frames
