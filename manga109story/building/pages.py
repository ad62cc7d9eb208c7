"""From one scan to its page records: split, order, assign, find the bubbles, store the pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from PIL import Image

from manga109story.annotate import panels, spread
from manga109story.annotate.assign import assign, outline
from manga109story.annotate.bubbles import find_bubbles
from manga109story.annotate.detector import Detector
from manga109story.annotate.order import order_panels
from manga109story.annotate.shapes import shapes_in
from manga109story.errors import Damaged
from manga109story.geometry import Box, area, clip, scale, share_inside, shift
from manga109story.schema import Bubble, Character, Page, Panel, Text
from manga109story.sources.scan import MAX_FRAMES, Count, Marks, Scan, Skipped
from manga109story.storage.files import digest, slug
from manga109story.storage.images import MAX_BYTES, Decoded, decode
from manga109story.workspace.folder import Workspace

JPEG_SETTINGS = (cv2.IMWRITE_JPEG_QUALITY, 92)  # Screentone survives, at about the size of the source.
PNG_SETTINGS = (
    cv2.IMWRITE_PNG_STRATEGY,
    cv2.IMWRITE_PNG_STRATEGY_RLE,
    cv2.IMWRITE_PNG_FILTER,
    cv2.IMWRITE_PNG_FILTER_NONE,
)
SAME_SHAPE = 0.01  # Resizing rounds each side, which changes the aspect by less than this.
ON_IMAGE = 0.5  # A frame that is mostly off the image was drawn on another copy of it.

Mark = TypeVar("Mark", Panel, Text, Character)


class _OcrMisfit(Damaged):
    """The image is sound, and only its OCR cannot be used."""


class Outcome(NamedTuple):
    size: int
    """How many printed pages the scan shows."""
    pages: list[Page]
    skipped: list[Skipped]
    failure: str | None = None


@dataclass(frozen=True)
class PageMaker:
    workspace: Workspace
    title: str
    detector: Detector | None = None

    def __call__(self, scan: Scan) -> Outcome:
        try:
            decoded = decode(scan.image.read(MAX_BYTES))
            height, width = decoded.pixels.shape[:2]
            marks = _fitted(scan.marks, width, height)
        except _OcrMisfit as cause:
            plain = self(replace(scan, marks=Marks(), origins=scan.origins.model_copy(update={"texts": None})))
            plain.skipped.append(Skipped("damaged", Count(texts=len(scan.marks.texts or []))))
            return plain._replace(failure=f"{self.title}/{scan.file}: {cause}. The page was built without dialogue.")
        except Damaged as cause:
            size = 1 if scan.marks.frames is None else 2
            lost = Skipped("damaged", Count(size, len(scan.marks.frames or []), len(scan.marks.texts or [])))
            return Outcome(size, [], [lost], f"{self.title}/{scan.file}: {cause}. The page was skipped.")
        grey = cv2.cvtColor(decoded.pixels, cv2.COLOR_BGR2GRAY)
        is_spread = spread.is_spread(width, height)
        split = is_spread and not (
            panels.spans_fold(grey) if marks.frames is None else spread.frames_span_fold(marks.frames, width)
        )
        outcome = Outcome(2 if is_spread else 1, [], [])
        source = digest(decoded.content)
        for part in spread.parts(width, height, split=split, direction=scan.direction):
            own = Marks(_on(part, marks.frames), _on(part, marks.texts), _on(part, marks.characters))
            fold = spread.fold_of(part.side, width, height)
            if page := self._page(replace(scan, marks=own), part, decoded, grey, source, fold):
                outcome.pages.append(page)
            else:
                outcome.skipped.append(Skipped("no panel", Count(2 if fold else 1, texts=len(own.texts or []))))
        return outcome

    def _page(
        self, scan: Scan, part: spread.Part, decoded: Decoded, grey: np.ndarray, source: str, fold: int | None
    ) -> Page | None:
        marks = scan.marks
        if marks.frames is not None and not marks.frames:
            return None
        pixels, grey = (each[:, part.bounds[0] : part.bounds[2]] for each in (decoded.pixels, grey))
        detected = self.detector.detect(Image.fromarray(pixels[..., ::-1])) if self.detector else {}
        frames = marks.frames or _named(detected["panels"] if "panels" in detected else panels.find_panels(grey))
        if not frames:
            return None
        frames = sorted(frames, key=lambda frame: frame.id)
        boxes = [frame.box for frame in frames]
        order = order_panels(boxes, scan.direction, fold)
        bubbles, mask = find_bubbles(grey, None if marks.texts is None else [text.box for text in marks.texts], boxes)
        if "bubbles" in detected:
            bubbles, mask = detected["bubbles"], shapes_in(detected["bubbles"], mask)
        content = (
            decoded.content if part.side == "whole" and decoded.is_plain else _encoded(".jpg", pixels, JPEG_SETTINGS)
        )
        return Page(
            id=f"{slug(self.title)}--{slug(scan.file.removesuffix('.jpg'))}--{part.side}",
            book=self.title,
            file=scan.file,
            side=part.side,
            image=self.workspace.store("images", content, ".jpg"),
            width=grey.shape[1],
            height=grey.shape[0],
            offset=part.bounds[0],
            direction=scan.direction,
            panels=assign([frames[index] for index in order.indices], marks.texts, marks.characters, scan.direction),
            order_sure=order.sure,
            bubbles=[Bubble(box=box) for box in bubbles],
            bubble_mask=self.workspace.store("masks", _encoded(".png", mask, PNG_SETTINGS), ".png"),
            origins=scan.origins,
            fingerprint=fingerprint(source, part.side, marks),
        )


def fingerprint(source: str, side: str, marks: Marks) -> str:
    """Captions are stored under this digest, so a change to how it is computed would turn every one of them stale.

    It leaves out the speakers and all ids but the frames', so adding Manga109Dialog or renumbering costs no caption.
    """
    return digest(
        source,
        side,
        sorted((frame.id, frame.box) for frame in marks.frames or []),
        sorted((text.box, text.text) for text in marks.texts or []),
        sorted((one.name, box) for one in marks.characters or [] for box in (one.box, one.face) if box),
    )


def _fitted(marks: Marks, width: int, height: int) -> Marks:
    """The marks in this image's pixels."""
    if marks.size and marks.texts:
        across, down = width / marks.size[0], height / marks.size[1]
        if abs(across / down - 1) > SAME_SHAPE:
            raise _OcrMisfit(f"it is {width}×{height}, but its OCR is of a {marks.size[0]}×{marks.size[1]} image")
        marks = replace(marks, texts=[text.model_copy(update={"box": scale(text.box, down)}) for text in marks.texts])
    for frame in marks.frames or []:
        if share_inside(frame.box, (0, 0, width, height)) < ON_IMAGE:
            raise Damaged(f"frame {frame.id} lies outside the {width}×{height} image. Use the images as released")
    for text in marks.texts or []:
        if not area(clip(text.box, (0, 0, width, height))):
            fault = _OcrMisfit if marks.size else Damaged
            raise fault(f"text {text.id} has no area inside the {width}×{height} image")
    for character in marks.characters or []:
        if not area(clip(outline(character), (0, 0, width, height))):
            raise Damaged(f"a body or face of {character.name} lies outside the {width}×{height} image")
    return marks


def _on(part: spread.Part, marks: Sequence[Mark] | None) -> list[Mark] | None:
    """The marks of one page, in its own pixels."""
    if marks is None:
        return None
    left, top, right, bottom = part.bounds

    def moved(box: Box) -> Box:
        xmin, ymin, xmax, ymax = box  # A face can lie past the fold from its body; it keeps a pixel on the page.
        reaching = min(xmin, right - 1), min(ymin, bottom - 1), max(xmax, left + 1), max(ymax, top + 1)
        return shift(clip(reaching, part.bounds), -left)

    return [
        mark.model_copy(update={name: moved(box) for name in ("box", "face") if (box := getattr(mark, name, None))})
        for mark in marks
        if spread.lies_on(part, mark)
    ]


def _named(boxes: list[Box]) -> list[Panel]:
    """A detected panel's id comes from its box, so a caption never passes to another panel."""
    return [Panel(id=digest(box)[:8], box=box) for box in sorted(set(boxes), key=area, reverse=True)[:MAX_FRAMES]]


def _encoded(suffix: str, pixels: np.ndarray, settings: Sequence[int]) -> bytes:
    return cv2.imencode(suffix, pixels, settings)[1].tobytes()
