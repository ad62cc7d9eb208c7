"""Pages and masks for the browser, and small pictures of pages and faces."""

import io
from typing import Annotated

from pydantic import BeforeValidator, Field

from manga109story.geometry import Box, area, clip
from manga109story.reviewing import document
from manga109story.reviewing.book_view import BookView
from manga109story.schema import Record
from manga109story.workspace import corrections
from manga109story.workspace.folder import Workspace

FACES = 3


class Wanted(Record):
    name: Annotated[str, Field(pattern=r"^[a-z-]+/[0-9a-f]{2}/[0-9a-f]{32}\.(jpg|png)$")]
    size: Annotated[int, Field(gt=0)] | None = None
    """The longer side. Without it, the file is sent as it is."""
    box: Annotated[Box, BeforeValidator(lambda text: text.split(","))] | None = None


def read(workspace: Workspace, wanted: Wanted) -> tuple[bytes, str]:
    """A picture's bytes, and the suffix of their format."""
    content = workspace.read(wanted.name)
    if wanted.size is None:
        return content, wanted.name[-4:]
    from PIL import Image

    with Image.open(io.BytesIO(content)) as image:
        box = clip(wanted.box, (0, 0, *image.size)) if wanted.box else None
        small = image.crop(box) if box and area(box) else image
        small.thumbnail((wanted.size, wanted.size))
        small.convert("RGB").save(reduced := io.BytesIO(), "JPEG")
    return reduced.getvalue(), ".jpg"


def faces(book: BookView) -> dict[str, list[dict[str, object]]]:
    """Each member's clearest faces, or else bodies, by `document.key_of`."""
    from manga109story.casting.sheet import clearest

    pages = (corrections.applied(each, corrections.history(each, book.corrections)) for each in book.records.values())
    crops = clearest(pages)
    return {
        document.key_of(member): [crop._asdict() for crop in crops.get((member.id, member.name), [])[:FACES]]
        for member in book.cast
    }
