"""A scan's annotations, checked against its image and shared out among its pages."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from manga109story.annotate import spread
from manga109story.errors import Damaged
from manga109story.geometry import Box, area, clip, scale, share_inside, shift
from manga109story.schema import Character, Page, Panel, Text
from manga109story.sources.scan import Marks
from manga109story.storage.files import digest

SAME_SHAPE = 0.01  # Resizing rounds each side, which changes the aspect by less than this.
ON_IMAGE = 0.5  # A frame that is mostly off the image was drawn on another copy of it.

Mark = TypeVar("Mark", Panel, Text, Character)


class OcrMisfit(Damaged):
    """The image is sound, and only its OCR cannot be used."""


def fingerprint(source: str, side: str, marks: Marks) -> str:
    """Captions are stored under this digest, so a change to how it is computed would turn every one of them stale.

    It leaves out the speakers and all ids but the frames', so adding Manga109Dialog or renumbering costs no caption.
    """
    return digest(source, side, *_annotations(marks))


def annotations_of(page: Page) -> str:
    """A digest of what the source itself says of a page. OCR is no part of that."""
    return digest(*_annotations(Marks(page.panels, *page.contents()))) if page.origins.panels == "annotated" else ""


def _annotations(marks: Marks) -> tuple[object, ...]:
    return (
        sorted((frame.id, frame.box) for frame in marks.frames or []),
        sorted((text.box, text.text) for text in marks.texts or []),
        sorted((one.name, box) for one in marks.characters or [] for box in (one.box, one.face) if box),
    )


def fitted(marks: Marks, width: int, height: int) -> Marks:
    """The marks in this image's pixels."""
    if marks.size and marks.texts:
        across, down = width / marks.size[0], height / marks.size[1]
        if abs(across / down - 1) > SAME_SHAPE:
            raise OcrMisfit(f"it is {width}×{height}, but its OCR is of a {marks.size[0]}×{marks.size[1]} image")
        marks = replace(marks, texts=[text.model_copy(update={"box": scale(text.box, down)}) for text in marks.texts])
    for frame in marks.frames or []:
        if share_inside(frame.box, (0, 0, width, height)) < ON_IMAGE:
            raise Damaged(f"frame {frame.id} lies outside the {width}×{height} image. Use the images as released")
    for text in marks.texts or []:
        if not area(clip(text.box, (0, 0, width, height))):
            fault = OcrMisfit if marks.size else Damaged
            raise fault(f"text {text.id} has no area inside the {width}×{height} image")
    for character in marks.characters or []:
        if not area(clip(character.bounds, (0, 0, width, height))):
            raise Damaged(f"a body or face of {character.name} lies outside the {width}×{height} image")
    if spread.is_strip(width, height) and marks.frames is None and marks.texts:  # So that each lies on a slice.
        on_image = [text.model_copy(update={"box": clip(text.box, (0, 0, width, height))}) for text in marks.texts]
        return replace(marks, texts=on_image)
    return marks


def on_part(part: spread.Part, marks: Marks) -> Marks:
    """The marks of one page, in its own pixels."""
    return Marks(_on(part, marks.frames), _on(part, marks.texts), _on(part, marks.characters))


def _on(part: spread.Part, marks: Sequence[Mark] | None) -> list[Mark] | None:
    if marks is None:
        return None
    left, top, right, bottom = part.bounds

    def moved(box: Box) -> Box:
        xmin, ymin, xmax, ymax = box  # A face can lie past the fold from its body; it keeps a pixel on the page.
        reaching = min(xmin, right - 1), min(ymin, bottom - 1), max(xmax, left + 1), max(ymax, top + 1)
        return shift(clip(reaching, part.bounds), -left, -top)

    return [
        mark.model_copy(update={name: moved(box) for name in ("box", "face") if (box := getattr(mark, name, None))})
        for mark in marks
        if spread.lies_on(part, mark)
    ]
