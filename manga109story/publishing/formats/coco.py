"""Pages with the outlines of their panels, bubbles, texts, bodies and faces, for detectors."""

import json
from collections.abc import Iterable, Iterator
from itertools import count

from manga109story.geometry import Box, Polygon, area, clip, corners, polygon_area
from manga109story.publishing.export_folder import Export
from manga109story.publishing.formats.common import Item, copy_page, json_list
from manga109story.schema import Page, Split

CATEGORIES = {"panel": 1, "bubble": 2, "text": 3, "body": 4, "face": 5}
HEAD = {
    "info": {"description": "Manga109Story"},
    "licenses": [{"id": 1, "name": "See README.md", "url": ""}],
    "categories": [{"id": number, "name": name, "supercategory": name} for name, number in CATEGORIES.items()],
}


def write(export: Export) -> str:
    export.contents = (
        "Manga pages with their panels, bubbles, texts, bodies and faces, in COCO's form. "
        "`annotations/instances_SPLIT.json` describes the pictures in `SPLIT/`. "
        "An image's `origins` says which of its objects were annotated, and which were detected by a program."
    )
    for split, pages in export.splits(needs_captions=False):
        export.write_parts(f"annotations/instances_{split}.json", _document(export, split, pages))
    return f"Open {export.folder / 'annotations' / 'instances_train.json'}, whose pictures are in train/."


def _document(export: Export, split: Split, pages: Iterable[Page]) -> Iterator[str]:
    images: list[str] = []

    def annotations() -> Iterator[Item]:
        ids = count(1)  # COCOeval takes an id of 0 for no match.
        for number, page in enumerate(pages, 1):
            copy_page(export, f"{split}/{page.id}.jpg", page)
            images.append(json.dumps(_image(page, number)))
            for each in _objects(export, page):
                if all(each["bbox"][2:]):
                    yield {"id": next(ids), "image_id": number, **each}

    yield json.dumps(HEAD).removesuffix("}") + ',\n"annotations": '
    yield from json_list(annotations())
    yield ',\n"images": [\n' + ",\n".join(images) + "\n]}\n"


def _image(page: Page, number: int) -> Item:
    texts, characters = page.contents()
    unknown = [*(["text"] if texts is None else []), *(["body", "face"] if characters is None else [])]
    return {
        "id": number,
        "file_name": f"{page.id}.jpg",
        "width": page.width,
        "height": page.height,
        "license": 1,
        "book": page.book,
        "origins": page.origins.model_dump(include={"panels", "bubbles", "texts", "characters"}),
        "doubts": page.doubts,
        "not_exhaustive_category_ids": [CATEGORIES[name] for name in unknown],  # As in LVIS.
    }


def _objects(export: Export, page: Page) -> Iterator[Item]:
    def described(category: str, box: Box, polygon: Polygon | None = None) -> Item:
        left, top, right, bottom = box = clip(box, (0, 0, page.width, page.height))
        return {
            "category_id": CATEGORIES[category],
            "bbox": [left, top, right - left, bottom - top] if area(box) else [0, 0, 0, 0],
            "area": polygon_area(polygon) if polygon else area(box),
            "segmentation": [[number for point in polygon or corners(box) for number in point]],
            "iscrowd": 0,
        }

    for index, panel in enumerate(page.panels):
        yield described("panel", panel.box, panel.polygon) | {"order": index}
        for text in panel.texts or []:
            yield described("text", text.box) | {"text": text.text}
        for figure in panel.characters or []:
            for category, box in ("body", figure.box), ("face", figure.face):
                if box:
                    yield described(category, box) | {"character": figure.name}
    for bubble in page.bubbles:
        yield described("bubble", bubble.box, _traced(export, page, bubble.box))


def _traced(export: Export, page: Page, box: Box) -> Polygon | None:
    """The outline of the largest part of the bubble mask within a box."""
    import cv2

    from manga109story.annotate.lettering import cut
    from manga109story.publishing.crop import mask_pixels

    mask = cut(mask_pixels(export.workspace, page.bubble_mask), box)
    found = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=box[:2])[0]
    points = cv2.approxPolyDP(max(found, key=cv2.contourArea), 1, closed=True)[:, 0].tolist() if found else []
    return points if len(points) > 2 else None
