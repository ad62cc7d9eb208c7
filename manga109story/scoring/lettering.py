"""How much lettering a page has. A drawn page should have none, since its dialogue is lettered afterwards."""

import cv2
import numpy as np

from manga109story.annotate.ocr.lines import SURE
from manga109story.annotate.ocr.networks import text_map
from manga109story.errors import Manga109StoryError
from manga109story.scoring.sample import NotComputed, Sample

FOOTER_HEIGHT, FOOTER_LINES = 64, (22, 46)
FOOTER = "The quick brown fox jumps over the lazy dog"


def lettering(sample: Sample) -> float:
    """The percentage of the page that the OCR's finder marks as lines of text. It marks made-up letters too."""
    page = np.asarray(sample.scaled.convert("RGB"))
    try:
        odds = text_map(_with_footer(page))[: len(page)]
    except Manga109StoryError as error:
        raise NotComputed(str(error).partition("\n")[0]) from None
    return 100 * float((odds > SURE).mean())


def _with_footer(page: np.ndarray) -> np.ndarray:
    """In a picture with no print at all, the finder takes faces and whole panels for text: 8% of a manga page."""
    footer = np.full((FOOTER_HEIGHT, *page.shape[1:]), 255, np.uint8)
    for y in FOOTER_LINES:
        cv2.putText(footer, FOOTER, (8, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
    return np.vstack([page, footer])
