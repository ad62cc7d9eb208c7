"""The questions that caption a page: one for all of it, or one for each panel and then one for the story."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image

from manga109story import geometry
from manga109story.annotate import marks, panel_numbers
from manga109story.captioning import extras, prompt, reply, variables
from manga109story.captioning.attempts import Attempt
from manga109story.captioning.settings import PAPER, Settings
from manga109story.captioning.variables import NOTHING, Surroundings
from manga109story.llm.chat import Question
from manga109story.llm.faults import CUT_OFF, TOO_LONG, Rejected
from manga109story.schema import Page, Panel

LONGEST_SIDE = 2048  # Pixels. Services shrink anything larger themselves.
JPEG_QUALITY = 80

# Limits on a reply's tokens, unless the user sets one.
PAGE_TOKENS = 4096  # Room for two dozen panels, or for a reasoning model to think.
PANEL_TOKENS = 64
STORY_TOKENS = 96

# The likely length of each, for estimates.
CAPTION_TOKENS, TRANSLATION_TOKENS, FIELD_TOKENS = 70, 25, 10

LOOK_AGAIN = "Look closely, and describe only what is really drawn in the panel."


def about_page(
    page: Page, settings: Settings, local: bool = False, earlier: Sequence[Attempt] = (), around: Surroundings = NOTHING
) -> Question:
    """Each question comes without its image, which is enough to price it."""
    scale, count = _scale(page.width, page.height), len(page.panels)
    lines = len(variables.lines(page)) if settings.translate else 0
    values = sum(count if field.per == "panel" else 1 for field in settings.fields)
    likely = CAPTION_TOKENS * (count + 2) + TRANSLATION_TOKENS * lines + FIELD_TOKENS * values
    text = _text(settings, variables.variables(page, settings, around, scale))
    text = f"{text}\n\n{extras.instructions(settings.fields, lines, settings.language)}".strip()
    question = _question(
        _for_doubted(text, around),
        settings,
        2 * likely if local else PAGE_TOKENS,  # A small local model may loop, and take minutes to reach the limit.
        schema=reply.schema(count, settings.fields, lines),
        pixels=page.width * page.height * scale**2,
        likely_tokens=likely,
        reminder=f"Give only the JSON, with each of the numbers 1 to {count} exactly once. Be brief."
        + (" Include every key that was asked for, with a value of its kind." if values or lines else ""),
    )
    # The limit that failed before would fail again. A server lowers it by itself, but not in a batch.
    for attempt in () if local else earlier:
        if (attempt.failure or "").startswith(CUT_OFF):
            question = question.with_more_room()
        elif (attempt.failure or "").startswith(TOO_LONG) and attempt.batch:
            question = replace(question, max_tokens=max(question.max_tokens // 2, min(question.max_tokens, likely)))
    return question


def about_panel(page: Page, panel: Panel, settings: Settings, around: Surroundings = NOTHING) -> Question:
    text = _text(settings, variables.variables(page, settings, around, only=panel))
    pixels = min(geometry.area(panel.box), LONGEST_SIDE**2)
    return _question(_for_doubted(text, around), settings, PANEL_TOKENS, pixels=pixels, likely_tokens=PANEL_TOKENS)


def about_story(captions: list[str], settings: Settings) -> Question:
    text = prompt.render(prompt.built_in("story"), language=settings.language, captions=captions)
    return _question(text, settings, STORY_TOKENS, likely_tokens=STORY_TOKENS)


def all_about(
    page: Page, settings: Settings, local: bool = False, earlier: Sequence[Attempt] = (), around: Surroundings = NOTHING
) -> list[Question]:
    """Everything that a page is asked, with stand-ins for the captions that its story is made from."""
    if not settings.per_panel:
        return [about_page(page, settings, local, earlier, around)]
    stand_ins = ["word " * (PANEL_TOKENS // 2)] * len(page.panels)
    return [*(about_panel(page, panel, settings, around) for panel in page.panels), about_story(stand_ins, settings)]


def page_image(root: Path, page: Page, settings: Settings) -> bytes:
    scale = _scale(page.width, page.height)
    if settings.prompt == PAPER and scale == 1:
        return _read(root / page.image)
    pixels = _shrunk(_decode(root / page.image))
    if settings.knows_cast:
        marks.draw(pixels, marks.placed(page, variables.letters(page) if settings.marks_figures else {}, scale))
    elif settings.prompt != PAPER:
        faces = [one.face for panel in page.panels for one in panel.characters or [] if one.face]
        words = [bubble.box for bubble in page.bubbles] + [text.box for text in page.texts]
        clear = [geometry.scale(box, scale) for box in (*faces, *words)]
        panels = [geometry.scale(panel.box, scale) for panel in page.panels]
        panel_numbers.number_panels(
            pixels, panel_numbers.places(panels, clear, panel_numbers.radius(pixels.shape[1], pixels.shape[0]))
        )
    return _encode(pixels)


def panel_image(root: Path, page: Page, panel: Panel, settings: Settings) -> bytes:
    pixels, (left, top, right, bottom) = _decode(root / page.image), panel.box
    if settings.edition == 1:
        return _encode(_shrunk(pixels[top:bottom, left:right]))
    from manga109story.annotate.crops import crop_panel  # OpenCV is slow to import.

    return _encode(_shrunk(crop_panel(pixels, page.panels, page.panels.index(panel))))


def _question(text: str, settings: Settings, limit: int, **details: Any) -> Question:
    chosen = settings.max_tokens
    return Question(text, chosen or limit, sampling=settings.sampling, fixed_limit=chosen is not None, **details)


def _for_doubted(text: str, around: Surroundings) -> str:
    """The same question would often get the same answer."""
    return f"{text}\n\n{LOOK_AGAIN}" if around.doubtful else text


def _text(settings: Settings, values: dict[str, Any]) -> str:
    return prompt.render(settings.whole_template, **values, language=settings.language, reply_form=prompt.REPLY_FORM)


def _scale(width: int, height: int) -> float:
    return min(1.0, LONGEST_SIDE / max(width, height))


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Rejected(f"{path} cannot be read ({error.strerror}). Run `build` again.") from None


def _decode(path: Path) -> np.ndarray:
    try:
        return simplejpeg.decode_jpeg(_read(path), fastdct=True, fastupsample=True, strict=False)
    except ValueError:
        raise Rejected(f"{path} is damaged. Delete it and run `build` again.") from None


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    height, width = pixels.shape[:2]
    if (scale := _scale(width, height)) == 1:
        return pixels
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return np.array(Image.fromarray(pixels).resize(size, reducing_gap=1))


def _encode(pixels: np.ndarray) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), JPEG_QUALITY, colorsubsampling="420", fastdct=True)
