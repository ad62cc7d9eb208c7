"""The annotators that every page goes through, in order."""

from manga109story.annotate.annotator import Annotator
from manga109story.annotate.bubbles import add_bubbles
from manga109story.annotate.detector import Detector
from manga109story.annotate.ocr.texts import add_texts
from manga109story.annotate.panels import add_panels
from manga109story.annotate.polygons import add_polygons
from manga109story.annotate.reading import add_order


def annotators(detector: Detector | None, ocr: bool, keep_panels: Annotator) -> list[Annotator]:
    """Each one's result is cached by the page that it is given, so slow ones come before those that often change."""
    built_in = {"texts": Annotator(add_texts, ignores=("direction",))} if ocr else {}
    chosen = built_in | (detector.annotators(ocr) if detector else {})
    return [
        *(chosen[kind] for kind in ("texts", "characters") if kind in chosen),
        chosen.get("panels", Annotator(add_panels)),
        keep_panels,
        chosen.get("bubbles", Annotator(add_bubbles)),
        Annotator(add_polygons),
        Annotator(add_order),
    ]
