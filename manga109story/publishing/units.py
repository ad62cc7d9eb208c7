"""Tables whose rows are panels or characters. They are derived from the page tables, and hold no pixels."""

import json
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from manga109story.geometry import Box, area, clip, clip_polygon, corners, polygon_area, shift
from manga109story.publishing import crop_files, tables
from manga109story.publishing.crop import Crop, Lettering, clamp, outline, panel_id, with_neighbours
from manga109story.publishing.features import schema_of
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.storage.code import code_digest
from manga109story.workspace.folder import Book, Workspace

Row = dict[str, Any]  # As a table stores it. Its features have the same shape.

PICTURE = {"_type": "Image", "mode": "RGB"}
PAGE_FIELDS = frozenset(Page.model_fields)
SHARED = ("book", "number", "direction", "story", "captioner", "flags", "doubts", "needs_review", "origins")


class Source(NamedTuple):
    """What a book's rows are made from."""

    workspace: Workspace
    book: Book
    pages: list[Row]
    blank_bubbles: bool

    def cell(self, crop: Crop, name: str) -> Row:
        return {"bytes": None, "path": crop_files.url(self.workspace, crop, name)}

    def lettering(self, page: Row) -> Lettering | None:
        if not self.blank_bubbles:
            return None
        bubbles = tuple(bubble["box"] for bubble in page["bubbles"])
        texts = tuple(text["box"] for panel in page["panels"] for text in panel["texts"] or [])
        return Lettering(mask=tables.stored_name(page["bubble_mask"]), bubbles=bubbles, texts=texts)


def panel_features(page: Row) -> Row:
    panel, text, number = page["panels"]["feature"], page["id"], page["width"]
    first = {"id": text, "page": text, "index": number, "image": PICTURE, "width": number, "height": number}
    own = {name: feature for name, feature in panel.items() if name not in ("id", "box")}
    bubbles = {name: page[name] for name in ("bubbles", "bubble_mask")}
    return first | own | bubbles | _shared(page) | {"page_box": panel["box"], "previous": text, "next": text}


def _shared(page: Row) -> Row:
    """What each panel takes from its page, the caption set's own fields included."""
    return {name: value for name, value in page.items() if name in SHARED or name not in PAGE_FIELDS}


def panel_rows(source: Source) -> Iterator[Row]:
    links = _links(source)
    before, after = {second: first for first, second in links}, dict(links)
    for page in source.pages:
        image, mask, blanked = (
            tables.stored_name(page["image"]),
            tables.stored_name(page["bubble_mask"]),
            source.lettering(page),
        )
        outlines = [outline(panel["box"], panel["polygon"]) for panel in page["panels"]]
        for index, panel in enumerate(page["panels"]):
            name, own = panel_id(page["id"], panel["id"]), with_neighbours(outlines, index)
            left, top, right, bottom = panel["box"]
            yield {
                **_in_own_pixels(panel, page["bubbles"]),
                **_shared(page),
                "id": name,
                "page": page["id"],
                "index": index,
                "image": source.cell(Crop(picture=image, outlines=own, blanked=blanked), name),
                "bubble_mask": source.cell(Crop(picture=mask, outlines=own, is_mask=True), f"{name}--mask"),
                "width": right - left,
                "height": bottom - top,
                "page_box": panel["box"],
                "previous": before.get(name),
                "next": after.get(name),
            }


def _links(source: Source) -> list[tuple[str, str]]:
    """The ids of each two panels that follow each other. A page that is excluded or not in the set breaks the chain."""
    present = {page["id"]: page for page in source.pages}
    chain: list[str | None] = []
    for record in source.workspace.records(source.book):
        page = present.get(record.id)
        chain += [panel_id(record.id, panel["id"]) for panel in page["panels"]] if page else [None]
    return [(first, second) for first, second in pairwise(chain) if first and second]


def _in_own_pixels(panel: Row, bubbles: list[Row]) -> Row:
    """A panel with the bubbles that it shows, and with every box moved and cut to its picture."""
    left, top, *_ = frame = panel["box"]

    def moved(item: Row) -> Row:
        return item | {key: shift(clamp(item[key], frame), -left, -top) for key in ("box", "face") if item.get(key)}

    def shows(box: Box) -> bool:
        return bool(area(clip(box, frame)) and polygon_area(clip_polygon(panel["polygon"] or corners(frame), box)) >= 1)

    shown = [index for index, bubble in enumerate(bubbles) if shows(bubble["box"])]
    renumbered = {old: new for new, old in enumerate(shown)}
    return panel | {
        "polygon": panel["polygon"] and [(x - left, y - top) for x, y in panel["polygon"]],
        "characters": panel["characters"] and [moved(character) for character in panel["characters"]],
        "texts": panel["texts"]
        and [moved(text) | {"bubble": renumbered.get(text["bubble"])} for text in panel["texts"]],
        "bubbles": [moved(bubbles[index]) for index in shown],
    }


def character_features(page: Row) -> Row:
    character, text = page["panels"]["feature"]["characters"]["feature"], page["id"]
    first = {"id": text, "character": text, "page": text, "panel": text, "body": PICTURE, "face": PICTURE}
    own = {name: feature for name, feature in character.items() if name not in ("id", "box", "face")}
    boxes = {"body_box": character["box"], "face_box": character["face"]}
    return first | own | boxes | {name: page[name] for name in ("book", "number", "flags")}


def character_rows(source: Source) -> Iterator[Row]:
    for page in source.pages:
        for panel in page["panels"]:
            place = panel_id(page["id"], panel["id"])
            for index, character in enumerate(panel["characters"] or []):
                name = f"{place}--{index}"
                yield {
                    **character,
                    **{field: page[field] for field in ("book", "number", "flags")},
                    "id": name,
                    "character": character["id"],
                    "page": page["id"],
                    "panel": place,
                    "body": _box_cell(source, page, character["box"], f"{name}--body"),
                    "face": _box_cell(source, page, character["face"], f"{name}--face"),
                    "body_box": character["box"],
                    "face_box": character["face"],
                }


def _box_cell(source: Source, page: Row, box: Box | None, name: str) -> Row | None:
    """A figure may break out of its panel, so nothing around it is whitened."""
    if not box or not area(box := clip(box, (0, 0, page["width"], page["height"]))):
        return None
    crop = Crop(picture=tables.stored_name(page["image"]), outlines=[outline(box)], blanked=source.lettering(page))
    return source.cell(crop, name)


UNITS: dict[str, tuple[Callable[[Row], Row], Callable[[Source], Iterator[Row]]]] = {
    "panel": (panel_features, panel_rows),
    "character": (character_features, character_rows),
}


def table(workspace: Workspace, book: Book, captions: str, unit: str, blank_bubbles: bool) -> Path | None:
    """A book's table of a unit, or None if it has no row. Its name starts as the page table's does, for `clean`."""
    pages = tables.table(workspace, book, captions)
    if not pages.rows:
        return None
    variant = files.digest(code_digest(__name__), pages.path.name, unit, blank_bubbles)
    path = tables.place(workspace, f"{pages.key}-{variant[:16]}.parquet")
    if not files.has_content(path):
        content = tables.read(pages)
        features_of, rows_of = UNITS[unit]
        schema = schema_of(features_of(json.loads(content.schema.metadata[b"huggingface"])["info"]["features"]))
        if not (rows := list(rows_of(Source(workspace, book, content.to_pylist(), blank_bubbles)))):
            return None
        with files.atomic(path) as partial, partial.open("wb") as file:
            pq.write_table(pa.Table.from_pylist(rows, schema), file, tables.ROW_GROUP)
    return path
