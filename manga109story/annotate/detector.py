"""Panels, bubbles, texts, faces and bodies from a transformers object-detection checkpoint."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from PIL import Image

from manga109story.annotate import draft
from manga109story.annotate.annotator import Annotator, Pixels
from manga109story.annotate.bubbles import bubbles_of, with_bubbles
from manga109story.annotate.ocr.texts import read_boxes, with_texts
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.geometry import Box, area, clip, iou, share_inside
from manga109story.schema import Character, Page
from manga109story.storage.files import digest

# Whole labels, in lower case and with their letters alone. `text_bubble` is the text inside a bubble.
LABELS = {
    "panels": re.compile(r"(comic|manga)?(panel|frame|koma)s?"),
    "bubbles": re.compile(r"(comic|manga)?(speech|thought|dialog|dialogue|word)?(bubble|balloon)s?"),
    "texts": re.compile(r"(free)?texts?(bubble|free|block|box|region)?|dialog|dialogue"),
    "faces": re.compile(r"(anime|character)?faces?"),
    "bodies": re.compile(r"body|bodies|characters?|persons?|people"),
}
CONFIDENT = 0.5
SAME_OBJECT = 0.8  # Boxes that overlap more are one thing found twice. Slanted neighbours overlap less.
FACE_IN_BODY = 0.5
TRACED = 0.4  # Even a spiky bubble fills this much of its box, so less means that its outline was not found.
ANYONE = "Others"  # Manga109's catch-all. A detector does not know who is who.
LABELS_SHOWN, CAUSE_SHOWN = 20, 300


class Detector:
    """A checkpoint on the Hub or in a folder. Its own code, if it has any, is never run."""

    finds: frozenset[str]
    """Which kinds of `LABELS` its labels cover."""
    identity: str
    """A digest that changes when the checkpoint does."""

    def __init__(self, name: str) -> None:
        with _loading(name):
            import transformers

            from manga109story.devices import default_device

            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            self._kinds = _kinds(name, config.id2label)
            self._processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            model, loaded = transformers.AutoModelForObjectDetection.from_pretrained(
                name, trust_remote_code=False, dtype="float32", output_loading_info=True
            )
        if loaded["missing_keys"]:  # transformers would fill them with random numbers.
            raise UsageError(f"{name} has no weights for {min(loaded['missing_keys'])}. Name a trained detector.")
        self._model = model.to(default_device())
        self.finds = frozenset(self._kinds.values())
        self.identity = _identity(name)
        self._found: WeakKeyDictionary[Pixels, dict[str, list[Box]]] = WeakKeyDictionary()

    def annotators(self, ocr: bool) -> dict[str, Annotator]:
        """Those of "texts", "panels", "bubbles" and "characters" that it can do. Without OCR, texts have no words."""
        steps = {
            "texts": self._add_texts if ocr else self._add_text_boxes,
            "panels": self._add_panels,
            "bubbles": self._add_bubbles,
            "characters": self._add_characters,
        }
        kinds = {"characters" if kind in ("faces", "bodies") else kind for kind in self.finds}
        return {kind: Annotator(steps[kind], self.identity, ignores=("direction",)) for kind in kinds}

    def _add_texts(self, page: Page, pixels: Pixels) -> Page:
        if page.contents()[0] is not None:
            return page
        boxes = self._boxes(pixels)["texts"]
        return with_texts(page, zip(boxes, read_boxes(pixels.colour, pixels.grey, boxes), strict=True))

    def _add_text_boxes(self, page: Page, pixels: Pixels) -> Page:
        has_texts = page.contents()[0] is not None
        return page if has_texts else with_texts(page, ((box, "") for box in self._boxes(pixels)["texts"]))

    def _add_characters(self, page: Page, pixels: Pixels) -> Page:
        if page.origins.panels == "annotated":
            return page
        found = self._boxes(pixels)
        characters = _characters(found.get("bodies", []), found.get("faces", []))
        origins = page.origins.model_copy(update={"characters": "detected"})
        panels = draft.holding(page.panels, page.contents()[0], characters)
        return page.model_copy(update={"panels": panels, "origins": origins})

    def _add_panels(self, page: Page, pixels: Pixels) -> Page:
        return page if draft.has_panels(page) else draft.with_detected_panels(page, self._boxes(pixels)["panels"])

    def _add_bubbles(self, page: Page, pixels: Pixels) -> Page:
        boxes, (_, traced) = self._boxes(pixels)["bubbles"], bubbles_of(page, pixels)
        return with_bubbles(page, pixels, boxes, _mask_of(boxes, traced))

    def _boxes(self, pixels: Pixels) -> dict[str, list[Box]]:
        """One pass of the model serves all annotators."""
        colour = pixels.colour
        if pixels not in self._found:
            self._found[pixels] = self.detect(Image.fromarray(colour[..., ::-1]))
        return self._found[pixels]

    def detect(self, image: Image.Image) -> dict[str, list[Box]]:
        """The boxes of each kind in `finds`, clipped to the page, surest first."""
        import torch

        inputs = self._processor(images=image.convert("RGB"), return_tensors="pt").to(self._model.device)
        with torch.inference_mode():
            outputs = self._model(**inputs)
        (found,) = self._processor.post_process_object_detection(
            outputs, threshold=CONFIDENT, target_sizes=[(image.height, image.width)]
        )
        boxes: dict[str, list[Box]] = {kind: [] for kind in self.finds}
        for index in found["scores"].argsort(descending=True, stable=True):
            kind = self._kinds.get(int(found["labels"][index]))
            box = clip(found["boxes"][index].round().int().tolist(), (0, 0, image.width, image.height))
            if kind and area(box) and all(iou(box, other) < SAME_OBJECT for other in boxes[kind]):
                boxes[kind].append(box)
        return boxes


def _mask_of(bubbles: list[Box], traced: np.ndarray) -> np.ndarray:
    """In each box, the shape that was traced there, or else the ellipse that fills the box."""
    mask = np.zeros_like(traced)
    for xmin, ymin, xmax, ymax in bubbles:
        shape = traced[ymin:ymax, xmin:xmax]
        if np.count_nonzero(shape) < TRACED * shape.size:
            shape = 255 * cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (xmax - xmin, ymax - ymin))
        mask[ymin:ymax, xmin:xmax] |= shape
    return mask


def _characters(bodies: list[Box], faces: list[Box]) -> list[Character]:
    """Each face goes to the smallest body that holds it and has none yet."""
    free, characters = sorted(bodies, key=area), []
    for face in faces:
        body = next((body for body in free if share_inside(face, body) >= FACE_IN_BODY), None)
        free = [other for other in free if other != body]
        characters.append(Character(id=ANYONE, name=ANYONE, box=body, face=face))
    return characters + [Character(id=ANYONE, name=ANYONE, box=body) for body in free]


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except Manga109StoryError:
        raise
    except Exception as error:  # A damaged checkpoint raises whatever the library that reads each file chooses.
        if isinstance(error, ModuleNotFoundError) and error.name in ("torch", "transformers"):
            raise Manga109StoryError('--detector needs torch. In the checkout, run: pip install ".[local]"') from None
        cause = textwrap.shorten(str(error), CAUSE_SHOWN)
        raise Manga109StoryError(
            f"transformers cannot load the detector {name}: {cause}\n"
            "Name an object-detection checkpoint on the Hub, or its folder."
        ) from None


def _kinds(name: str, labels: dict[int, str]) -> dict[int, str]:
    """The kind of each class that has one."""
    kinds = {
        number: kind
        for number, label in labels.items()
        for kind, pattern in LABELS.items()
        if pattern.fullmatch(re.sub("[^a-z]", "", label.lower()))
    }
    if not kinds:
        known = list(dict.fromkeys(labels.values()))
        more = f" and {len(known) - LABELS_SHOWN} more" if len(known) > LABELS_SHOWN else ""
        raise UsageError(
            f"{name} finds nothing that a page needs. Its labels are {', '.join(known[:LABELS_SHOWN])}{more}. "
            "Name a checkpoint with a label such as panel, frame, bubble, text, face or body, or leave out --detector."
        )
    return kinds


def _identity(name: str) -> str:
    """The Hub's cache keeps each revision in a folder of its own, so the files' places and stamps tell them apart."""
    from transformers.utils import cached_file

    folder = Path(cached_file(name, "config.json")).parent.resolve()
    files = sorted(path for path in folder.iterdir() if path.is_file())
    return digest([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files])
