"""Workspaces and caption sets written directly, for tests that need exact pages and words."""

import io

from PIL import Image

from manga109story.schema import Character, Page, Panel, Text
from manga109story.storage import files
from manga109story.workspace import caption_sets
from manga109story.workspace.folder import Book, Manifest, Workspace


def page(page_id, lines=(), people=(), panels=2, width=60, height=80):
    """A page of the book named before the id's hyphen. Its first panel holds all the lines and people."""
    texts = [Text(id=f"t{n}", box=(n, 0, n + 5, 9), text=line) for n, line in enumerate(lines)]
    characters = [Character(id=name, name=name, box=(0, 0, 9, 9)) for name in people]
    return Page(
        id=page_id,
        book=page_id.split("-")[0],
        file="000.jpg",
        side="whole",
        image="",
        width=width,
        height=height,
        panels=[
            Panel(
                id=f"p{n}",
                box=(0, n * 8, width, n * 8 + 7),
                texts=[] if n else texts,
                characters=[] if n else characters,
            )
            for n in range(panels)
        ],
        bubbles=[],
        bubble_mask="",
        fingerprint=files.digest(page_id, list(lines), panels),
    )


def built(root, pages, test_books=()):
    """A workspace whose latest build is these pages."""
    space = Workspace.open(root, create=True)
    books = []
    for title in sorted({each.book for each in pages}):
        records = [_with_image(space, each).model_dump_json() for each in pages if each.book == title]
        stored = space.store("records", "\n".join(records).encode(), ".jsonl")
        split = "test" if title in test_books else "train"
        books.append(Book(title=title, split=split, records=stored, pages=len(records), licence="CC0"))
    files.write(space.manifest, Manifest(books=books).model_dump_json())
    return space


def _with_image(space, record):
    content = io.BytesIO()
    Image.new("L", (record.width, record.height), 255).save(content, "JPEG", comment=record.id)
    image = space.store("images", content.getvalue(), ".jpg")
    return record.model_copy(update={"image": image, "bubble_mask": image})


def caption(space, name, record, *captions, story="A story.", settings=None, **fields):
    """Add a page to a set, which is made if need be. Panels beyond `captions` get a plain one."""
    if name not in caption_sets.names(space):
        caption_sets.create(space, name, f"{name}-model", settings or {})
    texts = [*captions, *(f"Panel {n} of {record.id}." for n in range(len(captions), len(record.panels)))]
    written = caption_sets.Caption(
        page=record.id,
        fingerprint=record.fingerprint,
        view=caption_sets.view(record),
        captioner=f"{name}-model",
        panels={panel.id: text for panel, text in zip(record.panels, texts, strict=True)},
        story=story,
        **fields,
    )
    caption_sets.add(space, name, record.book, written)
